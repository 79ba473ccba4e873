/* The exports of x64 alone. */

/* Spin locks */
KeAcquireSpinLockRaiseToDpc

/* Resources, remove locks, rundown protection and lookaside lists */
InitializeSListHead
ExQueryDepthSList
ExpInterlockedPushEntrySList
ExpInterlockedPopEntrySList
ExpInterlockedFlushSList

/* Exceptions and stopping */
__C_specific_handler
__chkstk
_local_unwind
ExRaiseStatus
RtlCaptureContext
RtlRestoreContext
RtlLookupFunctionEntry
RtlVirtualUnwind
RtlUnwind
RtlUnwindEx
KeLowerIrql = KiLowerIrqlForDriver
KeReleaseSpinLock
KeAcquireSpinLockAtDpcLevel
KeReleaseSpinLockFromDpcLevel
ExInterlockedInsertHeadList
ExInterlockedInsertTailList
ExInterlockedRemoveHeadList
