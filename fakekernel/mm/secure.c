/* MmSecureVirtualMemory: ranges that their process may not free, nor make less accessible. */
#include "fakekernel/mm/region.h"

typedef struct _MI_SECURED_RANGE {
    LIST_ENTRY Links;
    const UCHAR *Start;
    const UCHAR *End;
    ULONG ProbeMode;
} MI_SECURED_RANGE;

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
