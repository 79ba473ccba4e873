/*
 * The life of a pageable page.
 *
 *               trim                  evict
 *   working set ----> standby, with its frame ----> the store
 *        ^---------------- fault ----------------------'
 *
 * Trimming happens all the time, so it waits for no other CPU. Those may go on using a trimmed page
 * until they raise their own IRQL, which does no harm while the page has its frame. Eviction is
 * rare, and flushes every TLB first.
 */
#include "fakekernel/mm/paging.h"
#include "fakekernel/mm/verifier.h"

enum {
    /* A page that keeps coming back is trimmed less often, or a loop would do little but fault. */
    TrimsUntilBusy = 1024,
    BusyTrimInterval = 64,
    EvictionBatch = 64,
    PagesPerPageOfOverhead = 16,
};

static STATIC_LIST(MiWorkingSet);
static STATIC_LIST(MiBusyWorkingSet);
static STATIC_LIST(MiStandbyPages); /* oldest first */

static VOID MiUnlistPage(MI_PAGE *Page)
{
    RemoveEntryList(&Page->Links);
    InitializeListHead(&Page->Links);
}

static VOID MiDropSlot(MI_PAGE *Page)
{
    if (Page->Slot != 0) {
        MiFreeSlot(Page->Slot);
        Page->Slot = 0;
    }
}

VOID MiMarkDirty(MI_PAGE *Page)
{
    MiDropSlot(Page);
    Page->IsModified = TRUE;
}

BOOLEAN MiCanCommit(SIZE_T Count)
{
    return Count + Count / PagesPerPageOfOverhead <= (SIZE_T)max(MiCommitAvailable, 0);
}

MI_PAGE *MiCreatePage(BOOLEAN IsShared)
{
    MI_PAGE *Page = MiAllocateFromSlab(sizeof(*Page));

    if (!Page) {
        return NULL;
    }
    *Page = (MI_PAGE){.IsShared = IsShared};
    InitializeListHead(&Page->Links);

    const KIRQL Irql = KiLock(&MiPagingLock);
    const BOOLEAN HasRoom = --MiCommitAvailable >= 0;
    KiUnlock(&MiPagingLock, Irql);

    if (!HasRoom) {
        MiDeletePage(Page);
        return NULL;
    }
    return Page;
}

VOID MiDeletePage(MI_PAGE *Page)
{
    const KIRQL Irql = KiLock(&MiPagingLock);

    MiUnlistPage(Page);
    MiDropSlot(Page);
    if (Page->Frame != 0) {
        MiReturnFrameOf(Page);
    }
    MiCommitAvailable++;
    KiUnlock(&MiPagingLock, Irql);
    MiFreeToSlab(Page);
}

VOID MiBringIn(MI_PAGE *Page)
{
    if (Page->Frame != 0) {
        MiUnlistPage(Page);
        return;
    }
    PVOID Contents = MiFrameAddress(MiTakeFrameFor(Page));

    if (Page->Slot != 0) {
        MiReadFromStore(Page->Slot, Contents);
    } else {
        RtlZeroMemory(Contents, PAGE_SIZE);
    }
}

VOID MiActivatePage(MI_PAGE *Page)
{
    MiUnlistPage(Page);
    if (!MiIsFrameLocked(Page->Frame)) {
        InsertTailList(Page->Trims < TrimsUntilBusy ? &MiWorkingSet : &MiBusyWorkingSet,
                       &Page->Links);
    } else {
        /* Whoever has the lock can write through an alias, whatever access it asked for. */
        MiDropSlot(Page);
    }
}

VOID MiInvalidateMapping(const MI_MAPPING *Mapping)
{
    if (*Mapping->Pte & PTE_PRESENT) {
        if (MiExchangePte(Mapping->Pte, PTE_PAGEABLE | MiPointerToPte(Mapping)) & PTE_DIRTY) {
            MiMarkDirty(Mapping->Page);
        }
        KiInvalidatePage(Mapping->Address);
    }
}

static VOID MiInvalidateMappingsOf(const MI_PAGE *Page)
{
    for (const MI_MAPPING *Mapping = Page->Mappings; Mapping; Mapping = Mapping->Next) {
        MiInvalidateMapping(Mapping);
    }
}

static VOID MiTrimPage(MI_PAGE *Page)
{
    RemoveEntryList(&Page->Links);
    MiInvalidateMappingsOf(Page);
    Page->Trims += Page->Trims < TrimsUntilBusy;
    InsertTailList(&MiStandbyPages, &Page->Links);
}

static VOID MiTrimList(PLIST_ENTRY List)
{
    while (!IsListEmpty(List)) {
        MiTrimPage(CONTAINING_RECORD(List->Flink, MI_PAGE, Links));
    }
}

VOID MmTrimSomePages(ULONG64 Seed)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    ULONG Number = 0;

    for (PLIST_ENTRY Next = MiWorkingSet.Flink; Next != &MiWorkingSet;) {
        MI_PAGE *Page = CONTAINING_RECORD(Next, MI_PAGE, Links);

        Next = Next->Flink;
        if (MiDraw(Seed, ++Number) % 2 == 0) {
            MiTrimPage(Page);
        }
    }
    KeFlushOtherTbs(KiAllProcessors(), KiFlushLater);
    KiUnlock(&MiPagingLock, Irql);
}

VOID MmTrimPageableMemory(VOID)
{
    static _Atomic ULONG Calls;
    const BOOLEAN TrimBusy = !IsListEmpty(&MiBusyWorkingSet) && ++Calls % BusyTrimInterval == 0;

    if (TrimBusy || !IsListEmpty(&MiWorkingSet)) {
        const KIRQL Irql = KiLock(&MiPagingLock);

        MiTrimList(&MiWorkingSet);
        if (TrimBusy) {
            MiTrimList(&MiBusyWorkingSet);
        }
        KeFlushOtherTbs(KiAllProcessors(), KiFlushLater);
        KiUnlock(&MiPagingLock, Irql);
    }
    KiFlushStaleTb();
}

/* Frees some frames, or returns FALSE. */
BOOLEAN MiEvictPages(VOID)
{
    ULONG Evicted = 0;

    MiTrimList(&MiWorkingSet);
    MiTrimList(&MiBusyWorkingSet);
    KeFlushOtherTbs(KiAllProcessors(), KiFlushNow);

    for (PLIST_ENTRY Next = MiStandbyPages.Flink;
         Next != &MiStandbyPages && Evicted < EvictionBatch;) {
        MI_PAGE *Page = CONTAINING_RECORD(Next, MI_PAGE, Links);

        Next = Next->Flink;
        if (Page->Slot == 0) {
            Page->Slot = MiWriteToStore(MiFrameAddress(Page->Frame));
        }
        if (Page->Slot != 0) {
            MiUnlistPage(Page);
            MiReturnFrameOf(Page);
            Evicted++;
        }
    }
    return Evicted != 0;
}

/* `Buffer` is nonpaged. `Access` is what happens to the page. */
VOID MiCopyPage(MI_PAGE *Page, ULONG Offset, PVOID Buffer, ULONG Size, MM_ACCESS Access)
{
    const KIRQL Irql = KiLock(&MiPagingLock);

    MiBringIn(Page);
    if (Access == MmWriteAccess) {
        RtlCopyMemory(MiFrameAddress(Page->Frame) + Offset, Buffer, Size);
        MiDropSlot(Page);
    } else {
        RtlCopyMemory(Buffer, MiFrameAddress(Page->Frame) + Offset, Size);
    }
    MiActivatePage(Page);
    KiUnlock(&MiPagingLock, Irql);
}

BOOLEAN MiTakeModified(MI_PAGE *Page)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    const BOOLEAN IsLocked = Page->Frame != 0 && MiIsFrameLocked(Page->Frame);

    /* A locked page stays present, and may be written to at any time. */
    if (!IsLocked) {
        MiInvalidateMappingsOf(Page);
    }
    const BOOLEAN WasModified = IsLocked || Page->IsModified;
    if (WasModified && !IsLocked) {
        KeFlushOtherTbs(KiAllProcessors(), KiFlushNow);
        Page->IsModified = FALSE;
    }
    KiUnlock(&MiPagingLock, Irql);
    return WasModified;
}
