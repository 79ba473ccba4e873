/* The checks that the executive, the object manager and the registry make on drivers. */
#pragma once

#include "fakekernel/nt.h"

/* The first parameter of DRIVER_VERIFIER_DETECTED_VIOLATION. */
enum {
    VerifierAcquireResourceWithApcs = 0x37,
    VerifierReleaseResourceWithApcs = 0x38,
    VerifierLookasideInitializedTwice = 0xca,
    VerifierLookasideNotInitialized = 0xcb,
    VerifierLookasideInFreedMemory = 0xcc,
    VerifierResourceInitializedTwice = 0xd0,
    VerifierResourceNotInitialized = 0xd1,
    VerifierResourceInFreedMemory = 0xd2,

    /* Named as Driver Verifier's rules are. */
    VerifierIrqlExApcLte2 = 0x20006,
    VerifierIrqlExApcLte3 = 0x20007,
    VerifierIrqlExPassive = 0x20008,
    VerifierIrqlObPassive = 0x2001b,
    VerifierIrqlRtlPassive = 0x2001e,
    VerifierIrqlZwPassive = 0x2001f,
};

/* Stops the system with DRIVER_VERIFIER_DETECTED_VIOLATION. */
DECLSPEC_NORETURN VOID ExReportViolation(ULONG Violation, const VOID *Object);

/* What the system keeps a pointer to, in a driver's memory. */
typedef enum _EX_TRACKED {
    ExTrackedResource,
    ExTrackedLookaside,
    ExTrackedCallback, /* a routine, which may be tracked many times */
} EX_TRACKED;

/* Returns whether it was tracked already. When memory is short, it goes untracked. */
BOOLEAN ExTrack(const VOID *Address, EX_TRACKED Kind);
VOID ExUntrack(const VOID *Address, EX_TRACKED Kind);

/* Stops the system if memory that is going away holds something tracked. */
VOID ExCheckFreedMemory(const VOID *Start, SIZE_T Size);
