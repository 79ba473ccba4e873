/* Describing user memory, and securing it against change. */
#include "fakekernel/mm/region.h"

typedef struct _MI_SECURED_RANGE {
    LIST_ENTRY Links;
    const UCHAR *Start;
    const UCHAR *End;
    ULONG ProbeMode;
} MI_SECURED_RANGE;

/* 0 for a page that is not committed. */
static ULONG MiProtectionAt(const MI_REGION *Region, const VOID *Address)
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

static BOOLEAN MiSatisfiesProbe(ULONG Protection, ULONG ProbeMode)
{
    return Protection != 0 && !(Protection & (PAGE_NOACCESS | PAGE_GUARD)) &&
           (ProbeMode == PAGE_READONLY || (Protection & (MiWritable | MiCopying)));
}

BOOLEAN MiIsSecured(const MM_SPACE *Space, const UCHAR *Start, const UCHAR *End, ULONG Protection)
{
    FOR_EACH_ENTRY (MI_SECURED_RANGE, Range, &Space->SecuredRanges, Links) {
        if (Start < Range->End && Range->Start < End &&
            !MiSatisfiesProbe(Protection, Range->ProbeMode)) {
            return TRUE;
        }
    }
    return FALSE;
}

VOID MiForgetSecuredRanges(MM_SPACE *Space)
{
    while (!IsListEmpty(&Space->SecuredRanges)) {
        MiFreeToSlab(RemoveHeadList(&Space->SecuredRanges));
    }
}

HANDLE NTAPI MmSecureVirtualMemory(PVOID Address, SIZE_T Size, ULONG ProbeMode)
{
    MM_SPACE *Space = MiSpaceOf(PsGetCurrentProcess());
    MI_PLACE Place = {.Base = Address, .Size = Size};

    if (Size == 0 || !MiIsUserRange(Address, Size)) {
        return NULL;
    }
    const UCHAR *End = MiRoundPlace(&Place);
    const UCHAR *Page = Place.Base;

    MiLockRegions();
    const MI_REGION *Region = MiFindWholeRange(Space, Place.Base, End);
    while (Region && Page < End && MiSatisfiesProbe(MiProtectionAt(Region, Page), ProbeMode)) {
        Page += PAGE_SIZE;
    }
    MI_SECURED_RANGE *Range = Page == End ? MiAllocateFromSlab(sizeof(*Range)) : NULL;
    if (Range) {
        *Range = (MI_SECURED_RANGE){.Start = Place.Base, .End = End, .ProbeMode = ProbeMode};
        InsertTailList(&Space->SecuredRanges, &Range->Links);
    }
    MiUnlockRegions();
    return Range;
}

/* The handle is good only in its own process, and only until that exits. */
VOID NTAPI MmUnsecureVirtualMemory(HANDLE Handle)
{
    MiLockRegions();
    FOR_EACH_ENTRY (MI_SECURED_RANGE, Range, &MiSpaceOf(PsGetCurrentProcess())->SecuredRanges,
                    Links) {
        if (Range == Handle) {
            RemoveEntryList(&Range->Links);
            MiFreeToSlab(Range);
            break;
        }
    }
    MiUnlockRegions();
}
