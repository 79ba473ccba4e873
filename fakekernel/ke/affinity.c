/* Which CPUs there are, and where a thread may run. All CPUs are in group 0 and on node 0. */
#include "fakekernel/ke/ke.h"

KAFFINITY NTAPI KeQueryActiveProcessors(VOID)
{
    return KiAllProcessors();
}

ULONG NTAPI KeQueryActiveProcessorCount(PKAFFINITY Active)
{
    if (Active) {
        *Active = KiAllProcessors();
    }
    return (ULONG)KeNumberProcessors;
}

ULONG NTAPI KeQueryActiveProcessorCountEx(USHORT Group)
{
    return Group == 0 || Group == ALL_PROCESSOR_GROUPS ? (ULONG)KeNumberProcessors : 0;
}

ULONG NTAPI KeQueryMaximumProcessorCount(VOID)
{
    return (ULONG)KeNumberProcessors;
}

USHORT NTAPI KeQueryActiveGroupCount(VOID)
{
    return 1;
}

KAFFINITY NTAPI KeQueryGroupAffinity(USHORT Group)
{
    return Group == 0 ? KiAllProcessors() : 0;
}

USHORT NTAPI KeQueryHighestNodeNumber(VOID)
{
    return 0;
}

VOID NTAPI KeQueryNodeActiveAffinity(USHORT Node, PGROUP_AFFINITY Affinity, PUSHORT Count)
{
    if (Affinity) {
        *Affinity = (GROUP_AFFINITY){.Mask = Node == 0 ? KiAllProcessors() : 0};
    }
    if (Count) {
        *Count = Node == 0 ? (UCHAR)KeNumberProcessors : 0;
    }
}

ULONG NTAPI KeGetRecommendedSharedDataAlignment(VOID)
{
    return SYSTEM_CACHE_ALIGNMENT_SIZE;
}

NTSTATUS NTAPI KeGetProcessorNumberFromIndex(ULONG Index, PPROCESSOR_NUMBER Number)
{
    if (Index >= (ULONG)KeNumberProcessors) {
        return STATUS_INVALID_PARAMETER;
    }
    *Number = (PROCESSOR_NUMBER){.Number = (UCHAR)Index};
    return STATUS_SUCCESS;
}

ULONG NTAPI KeGetProcessorIndexFromNumber(PPROCESSOR_NUMBER Number)
{
    return Number->Group == 0 && Number->Number < (UCHAR)KeNumberProcessors
               ? Number->Number
               : INVALID_PROCESSOR_INDEX;
}

ULONG NTAPI KeGetCurrentProcessorNumberEx(PPROCESSOR_NUMBER Number)
{
    const ULONG Current = KeGetCurrentProcessorNumber();

    if (Number) {
        KeGetProcessorNumberFromIndex(Current, Number);
    }
    return Current;
}

KAFFINITY NTAPI KeSetAffinityThread(PKTHREAD Thread, KAFFINITY Affinity)
{
    if (!(Affinity & KiAllProcessors())) {
        KeBugCheckEx(INVALID_AFFINITY_SET, (ULONG_PTR)Thread, Affinity, 0, 0);
    }
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const KAFFINITY Previous = Thread->UserAffinity;

    Thread->UserAffinity = Affinity & KiAllProcessors();
    if (!Thread->HasSystemAffinity) {
        Thread->Affinity = Thread->UserAffinity;
        KiReconsiderThread(Thread);
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

/* 0 stands for the user affinity, in the argument and in the result. */
static KAFFINITY KiExchangeSystemAffinity(KAFFINITY Affinity)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    PKTHREAD Thread = KeGetCurrentThread();
    const KAFFINITY Previous = Thread->HasSystemAffinity ? Thread->Affinity : 0;

    Thread->HasSystemAffinity = Affinity != 0;
    Thread->Affinity = Affinity != 0 ? Affinity : Thread->UserAffinity;
    KiReconsiderThread(Thread);
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

/* A set without any CPU that exists changes nothing. */
KAFFINITY NTAPI KeSetSystemAffinityThreadEx(KAFFINITY Affinity)
{
    const KTHREAD *Thread = KeGetCurrentThread();

    if (!(Affinity & KiAllProcessors())) {
        return Thread->HasSystemAffinity ? Thread->Affinity : 0;
    }
    return KiExchangeSystemAffinity(Affinity & KiAllProcessors());
}

VOID NTAPI KeSetSystemAffinityThread(KAFFINITY Affinity)
{
    KeSetSystemAffinityThreadEx(Affinity);
}

VOID NTAPI KeSetSystemGroupAffinityThread(PGROUP_AFFINITY Affinity, PGROUP_AFFINITY Previous)
{
    const KAFFINITY Mask =
        KeSetSystemAffinityThreadEx(Affinity->Mask & KeQueryGroupAffinity(Affinity->Group));

    if (Previous) {
        *Previous = (GROUP_AFFINITY){.Mask = Mask};
    }
}

VOID NTAPI KeRevertToUserAffinityThreadEx(KAFFINITY Affinity)
{
    KiExchangeSystemAffinity(Affinity & KiAllProcessors());
}

VOID NTAPI KeRevertToUserAffinityThread(VOID)
{
    KeRevertToUserAffinityThreadEx(0);
}

VOID NTAPI KeRevertToUserGroupAffinityThread(PGROUP_AFFINITY Previous)
{
    KeRevertToUserAffinityThreadEx(Previous->Mask);
}
