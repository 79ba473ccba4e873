/* Describing user memory. */
#include "fakekernel/mm/region.h"

ULONG MiProtectionAt(const MI_REGION *Region, const VOID *Address)
{
    return Region->Kind == MiFrameRegion
               ? Region->Protection
               : MiMappingProtection(MiFindPte(Region->Space->Root, Address, FALSE));
}

static VOID MiDescribeRun(const MI_REGION *Region, MEMORY_BASIC_INFORMATION *Information)
{
    PUCHAR End = Information->BaseAddress;

    Information->AllocationBase = Region->Base;
    Information->AllocationProtect = Region->Protection;
    Information->Protect = MiProtectionAt(Region, End);
    Information->State = Information->Protect != 0 ? MEM_COMMIT : MEM_RESERVE;
    Information->Type = Region->Section ? MEM_MAPPED : MEM_PRIVATE;
    if (Region->Kind == MiImageRegion) {
        Information->Type = MEM_IMAGE;
    }
    if (Information->State == MEM_RESERVE) {
        MiNextPte(Region->Space->Root, &End, Region->End);
    }
    while (End < Region->End && MiProtectionAt(Region, End) == Information->Protect) {
        End += PAGE_SIZE;
    }
    Information->RegionSize = (SIZE_T)(End - (PUCHAR)Information->BaseAddress);
}

VOID MiQueryMemory(PEPROCESS Process, const VOID *Address, MEMORY_BASIC_INFORMATION *Information)
{
    const ULONG_PTR Start = (ULONG_PTR)PAGE_ALIGN(Address);

    RtlZeroMemory(Information, sizeof(*Information));
    Information->BaseAddress = (PVOID)Start;
    Information->RegionSize = ARCH_USER_PROBE_LIMIT - Start;
    Information->State = MEM_FREE;
    Information->Protect = PAGE_NOACCESS;

    MiLockRegions();
    FOR_EACH_ENTRY (MI_REGION, Region, &MiSpaceOf(Process)->Regions, Links) {
        if (Start < (ULONG_PTR)Region->Base) {
            Information->RegionSize = min(Information->RegionSize, (ULONG_PTR)Region->Base - Start);
            break;
        }
        if (Start < (ULONG_PTR)Region->End) {
            MiDescribeRun(Region, Information);
            break;
        }
    }
    MiUnlockRegions();
}
