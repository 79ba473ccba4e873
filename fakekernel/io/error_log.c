/* The error log, for which the debug output stands in. */
#include "fakekernel/io/verifier.h"
#include "fakekernel/mm/verifier.h"

PVOID NTAPI IoAllocateErrorLogEntry(PVOID Object, UCHAR Size)
{
    return Size >= sizeof(IO_ERROR_LOG_PACKET) && Size <= ERROR_LOG_MAXIMUM_SIZE
               ? MmAllocateForCaller(Size, "IoEr", CALLER)
               : NULL;
}

VOID NTAPI IoFreeErrorLogEntry(PVOID Entry)
{
    ExFreePool(Entry);
}

VOID NTAPI IoWriteErrorLogEntry(PVOID Entry)
{
    const IO_ERROR_LOG_PACKET *Packet = Entry;

    DbgPrint("nt: error log: code 0x%08lx, status 0x%08lx\n", Packet->ErrorCode,
             Packet->FinalStatus);
    IoFreeErrorLogEntry(Entry);
}
