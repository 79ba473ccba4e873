/*
 * Driver Verifier's pool tracking and low resources simulation.
 *
 * `Caller` is the CALLER of the export that was called. It tells a driver's requests from
 * the kernel's own, which are neither accounted nor failed.
 */
#pragma once

#include "fakekernel/mm/caller.h"
#include "fakekernel/mm/mm.h"

/* Something that a driver has to give back before it unloads. */
typedef struct _MI_CLAIM {
    LIST_ENTRY Links; /* Flink is NULL if no driver made it */
    const VOID *Caller;
    PUCHAR Address;
    SIZE_T Size;
    ULONG Tag;
} MI_CLAIM;

/*
 * Spares the images that are loaded by now, and fails later ones' requests: each with the given
 * chance, and the Nth, counted from 1. 0 turns either off.
 */
VOID MmInjectAllocationFailures(ULONG64 Seed, ULONG PerMillion, ULONG Nth);

/* Counts a request, and tells whether it is to fail. */
BOOLEAN MmShouldFailRequest(const VOID *Caller);

/* pool_calls.c. Zeroed nonpaged pool on the account of the caller, or NULL. */
PVOID MmAllocateForCaller(SIZE_T Size, const CHAR Tag[4], const VOID *Caller);

/* The driver to which `Caller` belongs, or NULL. */
MM_IMAGE *MiVerifiedImage(const VOID *Caller);
VOID MiAddClaim(MI_CLAIM *Claim);
VOID MiRemoveClaim(MI_CLAIM *Claim);
VOID MiCheckForLeaks(const MM_IMAGE *Image);

/* More first parameters of DRIVER_VERIFIER_DETECTED_VIOLATION. */
enum {
    VerifierZeroByteAllocation = 0x00,
    VerifierPoolLeaked = 0x62,
    VerifierLockPagesIrql = 0x70,
    VerifierLockProcessPagesIrql = 0x71,
    VerifierMapIoSpaceIrql = 0x73,
    VerifierOldMapPagesIrql = 0x74, /* These three are one more for user mode. */
    VerifierMapPagesIrql = 0x76,
    VerifierUnmapPagesIrql = 0x79,
    VerifierUnlockPagesIrql = 0x78,
    VerifierUnmapIoSpaceIrql = 0x7b,
    VerifierUnlockOfUnlocked = 0x7c,
    VerifierUnlockOfNonPaged = 0x7d,
    VerifierPagesForMdlIrql = 0x7e,
    VerifierMdlOfPagedPool = 0x7f,
    VerifierLockWithWrongFlags = 0xb0,
    VerifierLockProcessWithWrongFlags = 0xb1,
    VerifierMapOfMapped = 0xb2,
    VerifierMapOfUnlocked = 0xb3,
    VerifierUnlockOfPartial = 0xb4,

    VerifierFreeOfMapped = 0xb8,
};

/* These stop the system with such a violation. The first two parameters follow the IRQL. */
static inline VOID MiRequireIrql(KIRQL Highest, ULONG Violation, ULONG_PTR First, ULONG_PTR Second)
{
    if (KeGetCurrentIrql() > Highest) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, Violation, KeGetCurrentIrql(), First,
                     Second);
    }
}

static inline DECLSPEC_NORETURN VOID MiMdlViolation(ULONG Violation, const MDL *Mdl, ULONG Flags)
{
    KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, Violation, (ULONG_PTR)Mdl,
                 (USHORT)Mdl->MdlFlags, Flags);
}

/* A random number, which depends on these two alone. */
ULONG MiDraw(ULONG64 Seed, ULONG Number);
