/* The mistakes that the I/O manager stops the system for, by Driver Verifier's numbers. */
#pragma once

#include "fakekernel/mm/caller.h"
#include "fakekernel/nt.h"

enum {
    IopVerifierBugCheck = 0xc9,        /* DRIVER_VERIFIER_IOMANAGER_VIOLATION */
    IopHeldCancelLockBugCheck = 0x11b, /* DRIVER_RETURNED_HOLDING_CANCEL_LOCK */
};

/* The first parameter of DRIVER_VERIFIER_IOMANAGER_VIOLATION. */
typedef enum _IOP_VIOLATION {
    IopFreedNonIrp = 0x01,
    IopFreedThreadedIrp = 0x02,
    IopSentNonIrp = 0x03,
    IopSentToNonDevice = 0x04,
    IopDispatchChangedIrql = 0x05,
    IopCompletedAsPending = 0x06,
    IopBadTransferBuffer = 0x08,
    IopBadControlBuffer = 0x09,
    IopTimerInitializedTwice = 0x0a,
    IopCompletedAboveDispatch = 0x0e,
    IopSentAboveDispatch = 0x10,
    IopFastIoChangedIrql = 0x11,

    /* With these, the second parameter is an address in the driver's code. */
    IopDeletedWhileAttached = 0x201,
    IopDetachedTwice = 0x202,
    IopSentWithCancelRoutine = 0x203,
    IopFreedIrpInUse = 0x20a,

    IopReturnedUnfinished = 0x226,
    IopPendingNotMarked = 0x23d,
    IopMarkedNotPending = 0x23e,
    IopDeletedTwice = 0x240,
    IopFileIoAbovePassive = 0x24a,
    IopInformationTooLarge = 0x312,
} IOP_VIOLATION;

/* The first parameter of DRIVER_VERIFIER_DETECTED_VIOLATION. */
enum {
    IopRemoveLockReleasedTwice = 0xd5,
    IopCompletionChangedIrql = 0xfa,
    IopRuleIrqlIoApcLte = 0x20009,
    IopRuleIrqlIoPassive1 = 0x2000a,
};

#define IOP_VIOLATION(Violation, Second, Third, Fourth)                                            \
    KeBugCheckEx(IopVerifierBugCheck, Violation, (ULONG_PTR)(Second), (ULONG_PTR)(Third),          \
                 (ULONG_PTR)(Fourth))

/* Both IRPs and devices start with their type. Freed pool is unmapped. */
static inline BOOLEAN IopHasType(const VOID *Object, CSHORT Type)
{
    return MmIsAddressValid((PVOID)Object) && *(const CSHORT *)Object == Type;
}
