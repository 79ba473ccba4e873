#include "fakekernel/ex/verifier.h"

#include "fakekernel/mm/mm.h"

enum {
    FirstCapacity = 64
};

typedef struct _EX_RECORD {
    ULONG_PTR Address;
    EX_TRACKED Kind;
} EX_RECORD;

/* In order of address, and apart from what they describe, so that no driver can corrupt them. */
static EX_RECORD ExpFirstRecords[FirstCapacity];
static EX_RECORD *ExpRecords = ExpFirstRecords;
static ULONG ExpRecordCount;
static ULONG ExpRecordCapacity = FirstCapacity;
static KSPIN_LOCK ExpRecordLock;

VOID ExReportViolation(ULONG Violation, const VOID *Object)
{
    KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, Violation, (ULONG_PTR)Object, 0, 0);
}

/* The index of the first record at or above an address. */
static ULONG ExpSeek(const VOID *Address)
{
    ULONG Low = 0;

    for (ULONG High = ExpRecordCount; Low < High;) {
        const ULONG Middle = (Low + High) / 2;

        if (ExpRecords[Middle].Address < (ULONG_PTR)Address) {
            Low = Middle + 1;
        } else {
            High = Middle;
        }
    }
    return Low;
}

static BOOLEAN ExpIsRecordOf(ULONG Index, const VOID *Address, EX_TRACKED Kind)
{
    return Index < ExpRecordCount && ExpRecords[Index].Address == (ULONG_PTR)Address &&
           ExpRecords[Index].Kind == Kind;
}

/* Returns the block that the records have left, if any. */
static PVOID ExpGrowRecords(VOID)
{
    EX_RECORD *Old = ExpRecords;
    EX_RECORD *New = MmAllocateZeroed(sizeof(*New) * 2 * ExpRecordCapacity, "ExTr");

    if (!New) {
        return NULL;
    }
    ExpRecords = memcpy(New, Old, ExpRecordCount * sizeof(*New));
    ExpRecordCapacity *= 2;
    return Old != ExpFirstRecords ? Old : NULL;
}

BOOLEAN ExTrack(const VOID *Address, EX_TRACKED Kind)
{
    const KIRQL Irql = KiLock(&ExpRecordLock);
    const ULONG Index = ExpSeek(Address);
    const BOOLEAN Known = ExpIsRecordOf(Index, Address, Kind);
    PVOID Spare = ExpRecordCount == ExpRecordCapacity ? ExpGrowRecords() : NULL;

    if (ExpRecordCount < ExpRecordCapacity) {
        RtlMoveMemory(&ExpRecords[Index + 1], &ExpRecords[Index],
                      (ExpRecordCount++ - Index) * sizeof(*ExpRecords));
        ExpRecords[Index] = (EX_RECORD){(ULONG_PTR)Address, Kind};
    }
    KiUnlock(&ExpRecordLock, Irql);
    if (Spare) {
        ExFreePool(Spare); /* which takes the lock */
    }
    return Known;
}

VOID ExUntrack(const VOID *Address, EX_TRACKED Kind)
{
    const KIRQL Irql = KiLock(&ExpRecordLock);
    const ULONG Index = ExpSeek(Address);

    if (ExpIsRecordOf(Index, Address, Kind)) {
        RtlMoveMemory(&ExpRecords[Index], &ExpRecords[Index + 1],
                      (--ExpRecordCount - Index) * sizeof(*ExpRecords));
    }
    KiUnlock(&ExpRecordLock, Irql);
}

VOID ExCheckFreedMemory(const VOID *Start, SIZE_T Size)
{
    const KIRQL Irql = KiLock(&ExpRecordLock);
    const ULONG Index = ExpSeek(Start);
    const EX_RECORD Next = Index < ExpRecordCount ? ExpRecords[Index] : (EX_RECORD){0};

    KiUnlock(&ExpRecordLock, Irql);
    if (Next.Address - (ULONG_PTR)Start >= Size) {
        return;
    }
    if (Next.Kind == ExTrackedCallback) {
        KeBugCheckEx(DRIVER_UNLOADED_WITHOUT_CANCELLING_PENDING_OPERATIONS, Next.Address, 0,
                     Next.Address, 0);
    }
    KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION,
                 Next.Kind == ExTrackedResource ? VerifierResourceInFreedMemory
                                                : VerifierLookasideInFreedMemory,
                 Next.Address, (ULONG_PTR)Start, Size);
}
