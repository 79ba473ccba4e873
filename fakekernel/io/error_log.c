/* The error log, for which the debug output stands in. */
#include "fakekernel/io/verifier.h"
#include "fakekernel/mm/verifier.h"

typedef struct _IOP_LOG_ENTRY {
    ULONG Size;
    IO_ERROR_LOG_PACKET Packet;
} IOP_LOG_ENTRY;

PVOID NTAPI IoAllocateErrorLogEntry(PVOID Object, UCHAR Size)
{
    IOP_LOG_ENTRY *Entry =
        Size >= sizeof(IO_ERROR_LOG_PACKET) && Size <= ERROR_LOG_MAXIMUM_SIZE
            ? MmAllocateForCaller(offsetof(IOP_LOG_ENTRY, Packet) + Size, "IoEr", CALLER)
            : NULL;

    if (!Entry) {
        return NULL;
    }
    Entry->Size = Size;
    return &Entry->Packet;
}

VOID NTAPI IoFreeErrorLogEntry(PVOID Packet)
{
    ExFreePool(CONTAINING_RECORD(Packet, IOP_LOG_ENTRY, Packet));
}

/* Makes one text of the insertion strings, with spaces between them. */
static UNICODE_STRING IopJoinLogStrings(PIO_ERROR_LOG_PACKET Packet)
{
    const ULONG Size = CONTAINING_RECORD(Packet, IOP_LOG_ENTRY, Packet)->Size;
    const ULONG Start = min(Packet->StringOffset, Size);
    UNICODE_STRING Text = {0, (USHORT)(Size - Start), (PWCHAR)((PUCHAR)Packet + Start)};
    ULONG Left = Packet->NumberOfStrings;

    for (PWCHAR Next = Text.Buffer; Left != 0 && Text.Length + sizeof(WCHAR) <= Text.MaximumLength;
         Next++) {
        if (*Next == L'\0') {
            *Next = L' ';
            Left--;
        }
        Text.Length += Left != 0 ? sizeof(WCHAR) : 0;
    }
    return Text;
}

VOID NTAPI IoWriteErrorLogEntry(PVOID Entry)
{
    PIO_ERROR_LOG_PACKET Packet = Entry;
    const UNICODE_STRING Text = IopJoinLogStrings(Packet);

    DbgPrint("nt: error log: code 0x%08lx, status 0x%08lx%s%wZ\n", Packet->ErrorCode,
             Packet->FinalStatus, Text.Length != 0 ? ": " : "", &Text);
    IoFreeErrorLogEntry(Entry);
}
