/* Starting the memory manager, and what it says about the system. */
#include "fakekernel/mm/region.h"

enum {
    StoreShare = 8 /* One frame in so many goes to the backing store. */
};

/* exports.inc gives these their names, which the DDK headers declare in ways of their own. */
PVOID const MiHighestUserAddress = (PVOID)(ARCH_USER_PROBE_LIMIT - 1);
PVOID const MiSystemRangeStart = (PVOID)ARCH_SYSTEM_RANGE;
const ULONG_PTR MiUserProbeAddress = ARCH_USER_PROBE_LIMIT;

VOID MmInitialize(const struct boot_info *Boot)
{
    const ULONG StoreSlots = (Boot->memory_end >> PAGE_SHIFT) / StoreShare;
    const ULONG Frames = (Boot->memory_end >> PAGE_SHIFT) - StoreSlots;

    if (Boot->free_start >> PAGE_SHIFT >= Frames - StoreSlots) {
        KeBugCheck(INSTALL_MORE_MEMORY);
    }
    MiInitializeFrames(Boot->free_start >> PAGE_SHIFT, Frames, StoreSlots);
    MiInitializeStore(Frames, StoreSlots);
    MiInitializeSystemSpace();
    if (!MiCommitPages((PUCHAR)SharedUserData, 1, PTE_DATA)) {
        KeBugCheck(INSTALL_MORE_MEMORY);
    }
    RtlZeroMemory(SharedUserData, PAGE_SIZE);
    SharedUserData->NumberOfPhysicalPages = Frames;
}

VOID MmInitializeSystem(VOID)
{
    MiInitializeMappedFiles();
    if (!NT_SUCCESS(MiInitializeAddressSpaces()) || !NT_SUCCESS(MiCreatePhysicalSection())) {
        KeBugCheck(MEMORY1_INITIALIZATION_FAILED);
    }
}

MM_SYSTEMSIZE NTAPI MmQuerySystemSize(VOID)
{
    return MmLargeSystem;
}

BOOLEAN NTAPI MmIsThisAnNtAsSystem(VOID)
{
    return SharedUserData->NtProductType != NtProductWinNt;
}
