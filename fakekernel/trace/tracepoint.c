#include "fakekernel/trace/tracepoint.h"

#include "cores/probe/tp_site.h"

enum {
    MostTracepoints = 1024
};

static enum tp_match KiTpCompareCode(uintptr_t Address, const uint8_t *Bytes, size_t Size)
{
    UCHAR Code[X86_MAX_LENGTH];

    if (!NT_SUCCESS(MmDbgCopyMemory(Address, Code, (ULONG)Size, 0))) {
        return TP_UNREADABLE;
    }
    for (SIZE_T Index = 0; Index < Size; Index++) {
        if (Code[Index] != Bytes[Index]) {
            return TP_DIFFERENT;
        }
    }
    return TP_SAME;
}

static bool KiTpWriteMemory(uintptr_t Address, uint8_t Byte)
{
    return NT_SUCCESS(MmDbgCopyMemory(Address, &Byte, sizeof(Byte), MM_DBG_COPY_WRITE));
}

/* A trap keeps the IRQL that it came at, so its thread may be waiting for this CPU. */
static void KiTpPause(void)
{
    KiSleepBriefly();
}

static const struct tp_port KiTpPort = {KiTpCompareCode, KiTpWriteMemory, KiTpFetchVectors,
                                        KiTpPause};
static struct address_slot KiTpHashTable[2 * MostTracepoints];
struct tp_engine KiTpEngine = {.port = &KiTpPort,
                               .table = {KiTpHashTable, COUNT_OF(KiTpHashTable)}};

ULONG KiTpFeatures;

static KMUTEX KiTpStateLock;
static STATIC_LIST(KiTpList);
static ULONG KiTpRegisteredCount;

VOID KiInitializeTracepoints(VOID)
{
    KeInitializeMutex(&KiTpStateLock, 0);
    KiTpFeatures = x86_native_features();
}

/* Of the routines that a trap itself calls, these are the ones that a driver can find. */
static BOOLEAN KiTpIsOnTrapPath(const VOID *Address)
{
    return Address == (PVOID)memcpy || Address == (PVOID)memset ||
           Address == (PVOID)RtlCaptureContext || Address == (PVOID)MmDbgCopyMemory ||
           Address == (PVOID)MmGetPhysicalAddress || Address == (PVOID)MmGetVirtualForPhysical;
}

static NTSTATUS KiTpRegister(const MM_IMAGE *Image, PUCHAR Address, KTRACEPOINT *Point)
{
    if (KiTpIsOnTrapPath(Address) ||
        tp_prepare(&Image->Pe, (ULONG)(Address - Image->Base), &Point->Core.instruction) != NULL) {
        return STATUS_NOT_SUPPORTED;
    }
    Point->Core.address = (ULONG_PTR)Address;
    Point->Core.callback = KiTpCallCallback;
    MmInitializeMdl(&Point->Mdl, Address, 1);
    MmProbeAndLockPages(&Point->Mdl, KernelMode, IoReadAccess);

    tp_register(&KiTpEngine, &Point->Core); /* The address is free, and a slot is. */
    InsertTailList(&KiTpList, &Point->Link);
    KiTpRegisteredCount++;
    KiDynamicTraceMask |= KiTraceTracepoints;
    tp_enable(&KiTpEngine, &Point->Core);
    return STATUS_SUCCESS;
}

static NTSTATUS KiTpAdd(PVOID Address, TRACE_POINT_CALLBACK *Callback, PVOID Context)
{
    const MM_IMAGE *Image = MmFindImage(Address);

    if (!Image) {
        return STATUS_INVALID_ADDRESS;
    }
    KTRACEPOINT *Point =
        KiTpRegisteredCount < MostTracepoints ? MmAllocateZeroed(sizeof(*Point), "Ftrp") : NULL;
    if (!Point) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Point->Callback = Callback;
    Point->Context = Context;

    const NTSTATUS Status = KiTpRegister(Image, Address, Point);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Point);
    }
    return Status;
}

static VOID KiTpRemove(KTRACEPOINT *Point)
{
    tp_disable(&KiTpEngine, &Point->Core);
    tp_remove(&KiTpEngine, &Point->Core);
    RemoveEntryList(&Point->Link);
    if (--KiTpRegisteredCount == 0) {
        KiDynamicTraceMask &= ~(ULONG)KiTraceTracepoints;
    }
    MmUnlockPages(&Point->Mdl);
    ExFreePool(Point);
}

NTSTATUS NTAPI KeSetTracepoint(PVOID Address, TRACE_POINT_CALLBACK *Callback, PVOID Context)
{
    NTSTATUS Status = STATUS_SUCCESS;

    if (Callback && !KeIsValidTraceCallbackTarget((PVOID)Callback)) {
        return STATUS_ACCESS_DENIED;
    }
    KiLockMutex(&KiTpStateLock);
    KTRACEPOINT *Point = address_table_find(&KiTpEngine.table, (ULONG_PTR)Address);

    if (Callback) {
        Status = Point ? STATUS_ALREADY_REGISTERED : KiTpAdd(Address, Callback, Context);
    } else if (Point) {
        KiTpRemove(Point);
    } else {
        Status = STATUS_NOT_FOUND;
    }
    KiUnlockMutex(&KiTpStateLock);
    return Status;
}

VOID KiTpImageUnload(const VOID *Base, SIZE_T Size)
{
    KiLockMutex(&KiTpStateLock);
    for (PLIST_ENTRY Link = KiTpList.Flink; Link != &KiTpList;) {
        KTRACEPOINT *Point = CONTAINING_RECORD(Link, KTRACEPOINT, Link);

        Link = Link->Flink;
        if (Point->Core.address - (ULONG_PTR)Base < Size) {
            KiTpRemove(Point);
        } else {
            KeCheckForRoutine((PVOID)Point->Callback, Base, Size);
        }
    }
    KiUnlockMutex(&KiTpStateLock);
}
