/* The regions of an address space, and the entries of a range in one. */
#include "fakekernel/mm/region.h"
#include "fakekernel/ps/ps.h"

MI_REGION *MiFindRegion(const MM_SPACE *Space, const VOID *Address)
{
    FOR_EACH_ENTRY (MI_REGION, Region, &Space->Regions, Links) {
        if ((const UCHAR *)Address < Region->End) {
            return (const UCHAR *)Address >= Region->Base ? Region : NULL;
        }
    }
    return NULL;
}

MI_REGION *MiFindWholeRange(const MM_SPACE *Space, const UCHAR *Start, const UCHAR *End)
{
    MI_REGION *Region = MiFindRegion(Space, Start);
    return Region && End <= Region->End ? Region : NULL;
}

/* The lowest or highest gap that fits, or NULL. */
static PUCHAR MiFindGap(const MM_SPACE *Space, const MI_PLACE *Place)
{
    const ULONG_PTR Limit = Place->Limit != 0 ? Place->Limit : ARCH_USER_PROBE_LIMIT;
    ULONG_PTR Start = MmAllocationGranularity;
    ULONG_PTR Highest = 0;

    for (const LIST_ENTRY *Next = Space->Regions.Flink;; Next = Next->Flink) {
        const MI_REGION *Region = CONTAINING_RECORD(Next, MI_REGION, Links);
        const ULONG_PTR End = Next == &Space->Regions ? Limit : min((ULONG_PTR)Region->Base, Limit);

        if (range_fits(Start, Place->Size, End)) {
            if (!Place->TopDown) {
                return (PUCHAR)Start;
            }
            Highest = ALIGN_DOWN_BY(End - Place->Size, MmAllocationGranularity);
        }
        if (End == Limit) {
            return (PUCHAR)Highest;
        }
        Start = ALIGN_UP_BY(Region->End, MmAllocationGranularity);
    }
}

NTSTATUS MiCreateRegion(MM_SPACE *Space, MI_PLACE Place, MI_REGION_KIND Kind, ULONG Protection,
                        MI_REGION **Region)
{
    PLIST_ENTRY Successor = &Space->Regions;

    if (Space->IsClosed) {
        return STATUS_PROCESS_IS_TERMINATING;
    }
    Place.Base = Place.Base ? Place.Base : MiFindGap(Space, &Place);
    if (!Place.Base) {
        return STATUS_NO_MEMORY;
    }
    FOR_EACH_ENTRY (MI_REGION, Other, &Space->Regions, Links) {
        if (Place.Base < Other->End) {
            if (Other->Base < Place.Base + Place.Size) {
                return STATUS_CONFLICTING_ADDRESSES;
            }
            Successor = &Other->Links;
            break;
        }
    }
    *Region = MiAllocateFromSlab(sizeof(**Region));
    if (!*Region) {
        return STATUS_NO_MEMORY;
    }
    **Region = (MI_REGION){
        .Space = Space,
        .Base = Place.Base,
        .End = Place.Base + Place.Size,
        .Kind = Kind,
        .Protection = Protection,
    };
    InitializeListHead(&(*Region)->ViewLinks);
    InsertTailList(Successor, &(*Region)->Links);
    return STATUS_SUCCESS;
}

/* The thread may have moved since it changed the entries, so this CPU is flushed too. */
VOID MiFlushSpace(const MM_SPACE *Space)
{
    if (KeNumberProcessors > 1) {
        const KIRQL Irql = KiStayOnProcessor();

        KiFlushTlb();
        KeFlushOtherTbs(Space->Process ? Space->Process->Pcb.ActiveProcessors : KiAllProcessors(),
                        KiFlushNow);
        KiSetIrql(Irql);
    }
}

VOID MiEmptyRange(const MI_REGION *Region, PUCHAR Start, const UCHAR *End)
{
    MI_MAPPING *Removed = NULL;

    for (MMPTE *Pte; (Pte = MiNextPte(Region->Space->Root, &Start, End)) != NULL;) {
        if (*Pte & PTE_PAGEABLE) {
            MiRemoveMapping(Pte, 0, &Removed);
        } else {
            MiExchangePte(Pte, 0);
            KiInvalidatePage(Start);
        }
    }
    MiFlushSpace(Region->Space);
    MiDeleteMappings(Removed);
}

/* The caller sees to its reference to a section. */
VOID MiDeleteRegion(MI_REGION *Region)
{
    MiEmptyRange(Region, Region->Base, Region->End);
    if (MiIsSystemAddress(Region->Base)) {
        MiReleasePages(Region->Base, (ULONG)((Region->End - Region->Base) / PAGE_SIZE));
    }
    RemoveEntryList(&Region->ViewLinks);
    RemoveEntryList(&Region->Links);
    MiFreeToSlab(Region);
}

VOID MiProtectRange(const MI_REGION *Region, PUCHAR Start, const UCHAR *End, ULONG Protection)
{
    const BOOLEAN Copy = ((Region->Protection | Protection) & MiCopying) != 0;

    for (PUCHAR Page = Start; Page < End; Page += PAGE_SIZE) {
        MiProtectMapping(MiFindPte(Region->Space->Root, Page, FALSE), Protection, Copy);
    }
    MiFlushSpace(Region->Space);
}

SIZE_T MiCountCommitted(const MM_SPACE *Space, PUCHAR Start, const UCHAR *End)
{
    SIZE_T Count = 0;

    for (; MiNextPte(Space->Root, &Start, End); Start += PAGE_SIZE) {
        Count++;
    }
    return Count;
}

BOOLEAN MiMapUserFrame(const MI_REGION *Region, SIZE_T Page, ULONG64 Frame)
{
    MMPTE *Pte = MiFindPte(Region->Space->Root, Region->Base + Page * PAGE_SIZE, TRUE);

    if (Pte) {
        MiExchangePte(Pte, Frame << PAGE_SHIFT | MiPteBits(Region->Protection) | PTE_USER);
    }
    return Pte != NULL;
}
