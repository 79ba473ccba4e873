/* The pool's exports. There are no quotas, and one NUMA node. */
#include "fakekernel/mm/paging.h"
#include "fakekernel/mm/pool.h"

/* POOL_FLAGS. Those in the upper half are wishes, and may be ignored. */
enum {
    PoolFlagQuota = 0x001,
    PoolFlagUninitialized = 0x002,
    PoolFlagSession = 0x004,
    PoolFlagCacheAligned = 0x008,
    PoolFlagRaise = 0x020,
    PoolFlagNonPaged = 0x040,
    PoolFlagExecute = 0x080,
    PoolFlagPaged = 0x100,
    PoolFlagKinds = PoolFlagNonPaged | PoolFlagExecute | PoolFlagPaged,
    PoolFlagOptions = PoolFlagQuota | PoolFlagUninitialized | PoolFlagSession |
                      PoolFlagCacheAligned | PoolFlagRaise,

    PoolParameterPriority = 1,
    PoolParameterNumaNode = 3,
};

typedef struct _POOL_EXTENDED_PARAMETER {
    ULONG64 Type : 8;
    ULONG64 Optional : 1;
    ULONG64 Value;
} POOL_EXTENDED_PARAMETER;

static PVOID MiAllocatePool(ULONG Type, SIZE_T Size, ULONG Tag, const VOID *Caller)
{
    const MI_CLAIM Request = {.Caller = Caller, .Size = Size, .Tag = Tag};

    if (Type & PoolIsPaged) {
        MiRequireIrql(APC_LEVEL, VerifierPagedAllocationIrql, (USHORT)Type, Size);
    }
    MiRequireIrql(DISPATCH_LEVEL, VerifierNonPagedAllocationIrql, (USHORT)Type, Size);
    if (Size == 0 && MiVerifiedImage(Caller)) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, VerifierZeroByteAllocation,
                     KeGetCurrentIrql(), (USHORT)Type, 0);
    }
    PVOID Address = MmShouldFailRequest(Caller) ? NULL : MiAllocateBlock(Type, &Request);

    if (!Address && (Type & POOL_RAISE_IF_ALLOCATION_FAILURE)) {
        ExRaiseStatus(STATUS_INSUFFICIENT_RESOURCES);
    }
    return Address;
}

static ULONG MiTypeForPriority(ULONG Priority)
{
    const ULONG Underrun = LowPoolPrioritySpecialPoolUnderrun;
    return (Priority & Underrun) == Underrun ? PoolCatchesUnderrun : 0;
}

static ULONG MiTypeForQuota(ULONG Type)
{
    return Type & POOL_QUOTA_FAIL_INSTEAD_OF_RAISE ? Type : Type | POOL_RAISE_IF_ALLOCATION_FAILURE;
}

PVOID NTAPI ExAllocatePoolWithTag(POOL_TYPE Type, SIZE_T Size, ULONG Tag)
{
    return MiAllocatePool(Type, Size, Tag, CALLER);
}

PVOID NTAPI ExAllocatePool(POOL_TYPE Type, SIZE_T Size)
{
    return MiAllocatePool(Type, Size, POOL_TAG("None"), CALLER);
}

PVOID NTAPI ExAllocatePoolWithTagPriority(POOL_TYPE Type, SIZE_T Size, ULONG Tag,
                                          EX_POOL_PRIORITY Priority)
{
    return MiAllocatePool(Type | MiTypeForPriority(Priority), Size, Tag, CALLER);
}

PVOID NTAPI ExAllocatePoolWithQuotaTag(POOL_TYPE Type, SIZE_T Size, ULONG Tag)
{
    return MiAllocatePool(MiTypeForQuota(Type), Size, Tag, CALLER);
}

PVOID NTAPI ExAllocatePoolWithQuota(POOL_TYPE Type, SIZE_T Size)
{
    return MiAllocatePool(MiTypeForQuota(Type), Size, POOL_TAG("None"), CALLER);
}

static PVOID MiAllocateWithFlags(ULONG Flags, SIZE_T Size, ULONG Tag,
                                 const POOL_EXTENDED_PARAMETER *Parameters, ULONG Count,
                                 const VOID *Caller)
{
    BOOLEAN IsValid =
        Tag != 0 && MiIsOneBit(Flags & ~(ULONG)PoolFlagOptions) && (Flags & PoolFlagKinds) != 0;
    ULONG Type = (Flags & PoolFlagPaged ? PoolIsPaged : 0) |
                 (Flags & PoolFlagNonPaged ? PoolIsNoExecute : 0) |
                 (Flags & PoolFlagCacheAligned ? PoolIsCacheAligned : 0) |
                 (Flags & PoolFlagUninitialized ? 0 : PoolIsZeroed) |
                 (Flags & PoolFlagRaise ? POOL_RAISE_IF_ALLOCATION_FAILURE : 0);

    for (ULONG Index = 0; Index < Count; Index++) {
        if (Parameters[Index].Type == PoolParameterPriority) {
            Type |= MiTypeForPriority((ULONG)Parameters[Index].Value);
        } else if (Parameters[Index].Type != PoolParameterNumaNode && !Parameters[Index].Optional) {
            IsValid = FALSE;
        }
    }
    if (!IsValid && (Flags & PoolFlagRaise)) {
        ExRaiseStatus(STATUS_INVALID_PARAMETER);
    }
    return IsValid ? MiAllocatePool(Type, Size, Tag, Caller) : NULL;
}

PVOID NTAPI ExAllocatePool2(ULONG64 Flags, SIZE_T Size, ULONG Tag)
{
    return MiAllocateWithFlags((ULONG)Flags, Size, Tag, NULL, 0, CALLER);
}

PVOID NTAPI ExAllocatePool3(ULONG64 Flags, SIZE_T Size, ULONG Tag,
                            const POOL_EXTENDED_PARAMETER *Parameters, ULONG Count)
{
    return MiAllocateWithFlags((ULONG)Flags, Size, Tag, Parameters, Count, CALLER);
}

PVOID MmAllocateForCaller(SIZE_T Size, const CHAR Tag[4], const VOID *Caller)
{
    return MiAllocatePool(PoolIsNoExecute | PoolIsZeroed, Size, POOL_TAG(Tag), Caller);
}

PVOID MmAllocateZeroed(SIZE_T Size, const CHAR Tag[4])
{
    return MmAllocateForCaller(Size, Tag, NULL);
}

VOID NTAPI ExFreePoolWithTag(PVOID Address, ULONG Tag)
{
    MiFreeBlock(Address, Tag);
}

VOID NTAPI ExFreePool(PVOID Address)
{
    ExFreePoolWithTag(Address, 0);
}

/* The parameters are for secure pool alone. */
VOID NTAPI ExFreePool2(PVOID Address, ULONG Tag, const POOL_EXTENDED_PARAMETER *Parameters,
                       ULONG Count)
{
    ExFreePoolWithTag(Address, Tag);
}
