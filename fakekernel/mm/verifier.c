#include "fakekernel/mm/verifier.h"

#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/caller.h"

enum {
    Million = 1000000,

    /* Driver Verifier's options. */
    VerifySpecialPool = 0x01,
    VerifyIrql = 0x02,
    VerifyLowResources = 0x04,
    VerifyPoolTracking = 0x08,
    VerifyIo = 0x10,
};

static KSPIN_LOCK MiClaimLock;
static ULONG64 MiFailureSeed;
static ULONG MiFailuresPerMillion;
static ULONG MiRequestToFail;
static _Atomic ULONG MiRequestCount;

MM_IMAGE *MiVerifiedImage(const VOID *Caller)
{
    MM_IMAGE *Image = Caller ? MmFindImage(Caller) : NULL;
    return Image && Image->IsVerified ? Image : NULL;
}

VOID MiAddClaim(MI_CLAIM *Claim)
{
    MM_IMAGE *Owner = MiVerifiedImage(Claim->Caller);

    if (Owner) {
        const KIRQL Irql = KiLock(&MiClaimLock);

        InsertTailList(&Owner->Claims, &Claim->Links);
        KiUnlock(&MiClaimLock, Irql);
    }
}

VOID MiRemoveClaim(MI_CLAIM *Claim)
{
    if (Claim->Links.Flink) {
        const KIRQL Irql = KiLock(&MiClaimLock);

        RemoveEntryList(&Claim->Links);
        KiUnlock(&MiClaimLock, Irql);
    }
}

/* The third parameter, which Windows reserves, points to a description of the oldest block. */
VOID MiCheckForLeaks(const MM_IMAGE *Image)
{
    const KIRQL Irql = KiLock(&MiClaimLock);
    struct notice_leak Oldest;
    ULONG Count = 0;

    FOR_EACH_ENTRY (MI_CLAIM, Claim, &Image->Claims, Links) {
        if (Count++ == 0) {
            Oldest = (struct notice_leak){
                .address = (ULONG_PTR)Claim->Address,
                .size = Claim->Size,
                .caller = (ULONG_PTR)Claim->Caller,
                .tag = Claim->Tag,
            };
        }
    }
    KiUnlock(&MiClaimLock, Irql);
    if (Count != 0) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, VerifierPoolLeaked,
                     (ULONG_PTR)Image->BaseName.Buffer, (ULONG_PTR)&Oldest, Count);
    }
}

VOID MmInjectAllocationFailures(ULONG64 Seed, ULONG PerMillion, ULONG Nth)
{
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        Image->IsVerified = FALSE;
    }
    MiFailureSeed = Seed;
    MiFailuresPerMillion = PerMillion;
    MiRequestToFail = Nth;
}

/* SplitMix64, whose Nth number needs no state: a request's fate depends on its number alone. */
ULONG MiDraw(ULONG64 Seed, ULONG Number)
{
    ULONG64 Value = Seed + Number * 0x9e3779b97f4a7c15ULL;

    Value = (Value ^ Value >> 30) * 0xbf58476d1ce4e5b9ULL;
    Value = (Value ^ Value >> 27) * 0x94d049bb133111ebULL;
    return (ULONG)((Value ^ Value >> 31) >> 32);
}

BOOLEAN MmShouldFailRequest(const VOID *Caller)
{
    if (MiFailuresPerMillion == 0 && MiRequestToFail == 0) {
        return FALSE;
    }
    const MM_IMAGE *Image = MiVerifiedImage(Caller);
    if (!Image || MiIsTracer(Image)) {
        return FALSE;
    }
    const ULONG Number = ++MiRequestCount;

    if (Number != MiRequestToFail &&
        MiDraw(MiFailureSeed, Number) % Million >= MiFailuresPerMillion) {
        return FALSE;
    }
    KdSendNotice(NOTICE_ALLOCATION_FAILED,
                 &(struct notice_allocation){.caller = (ULONG_PTR)Caller, .number = Number});
    return TRUE;
}

NTSTATUS NTAPI MmIsVerifierEnabled(PULONG Flags)
{
    *Flags = VerifySpecialPool | VerifyIrql | VerifyPoolTracking | VerifyIo |
             (MiFailuresPerMillion != 0 || MiRequestToFail != 0 ? VerifyLowResources : 0);
    return STATUS_SUCCESS;
}

LOGICAL NTAPI MmIsDriverVerifyingByAddress(PVOID Address)
{
    return MiVerifiedImage(Address) != NULL;
}

LOGICAL NTAPI MmIsDriverVerifying(PDRIVER_OBJECT Driver)
{
    return MmIsDriverVerifyingByAddress(Driver->DriverStart);
}
