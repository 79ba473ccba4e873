/* Views of sections, in a process or in system space. */
#include "fakekernel/etw/etw.h"
#include "fakekernel/mm/region.h"
#include "fakekernel/ob/ob.h"

static ULONG MiPageInSection(const MI_REGION *Region, const UCHAR *Address)
{
    return Region->FirstPage + (ULONG)((Address - Region->Base) / PAGE_SIZE);
}

/* Maps a page of the section, if the view includes it and does not have it yet. */
static BOOLEAN MiMapSectionPage(const MI_REGION *View, ULONG Index, ULONG Protection)
{
    MI_PAGE *Page = View->Section->Segment->Pages[Index];

    if (!Page || Index < View->FirstPage || Index >= MiPageInSection(View, View->End)) {
        return TRUE;
    }
    PUCHAR Address = View->Base + (SIZE_T)(Index - View->FirstPage) * PAGE_SIZE;
    MMPTE *Pte = MiFindPte(View->Space->Root, Address, TRUE);

    return Pte && (*Pte != 0 || MiCreateMapping(Pte, Address, Page, Protection));
}

NTSTATUS MiCommitView(const MI_REGION *Region, const UCHAR *Start, const UCHAR *End)
{
    MI_SEGMENT *Segment = Region->Section->Segment;

    for (ULONG Index = MiPageInSection(Region, Start); Index < MiPageInSection(Region, End);
         Index++) {
        if (!Segment->Pages[Index]) {
            Segment->Pages[Index] = MiCreatePage(TRUE);
        }
        if (!Segment->Pages[Index]) {
            return STATUS_COMMITMENT_LIMIT;
        }
        FOR_EACH_ENTRY (MI_REGION, View, &Segment->Views, ViewLinks) {
            if (!MiMapSectionPage(View, Index, View->Protection)) {
                return STATUS_COMMITMENT_LIMIT;
            }
        }
    }
    return STATUS_SUCCESS;
}

static NTSTATUS MiFillView(MI_REGION *View)
{
    MI_SEGMENT *Segment = View->Section->Segment;
    const ULONG End = MiPageInSection(View, View->End);
    BOOLEAN Mapped = TRUE;

    if (Segment) {
        InsertTailList(&Segment->Views, &View->ViewLinks);
    }
    for (ULONG Index = View->FirstPage; Mapped && Index < End; Index++) {
        if (!Segment) {
            Mapped = MiMapUserFrame(View, Index - View->FirstPage, Index);
        } else if (View->Kind == MiImageRegion) {
            Mapped = MiMapSectionPage(View, Index, MiImageProtection(&Segment->Pe, Index));
        } else {
            Mapped = MiMapSectionPage(View, Index, View->Protection);
        }
    }
    return Mapped ? STATUS_SUCCESS : STATUS_NO_MEMORY;
}

NTSTATUS MiCreateView(MI_SECTION *Section, MM_SPACE *Space, MI_VIEW_REQUEST *Request,
                      MI_REGION_KIND Kind, MI_REGION **View)
{
    const ULONG Pages = (ULONG)(Request->Place.Size / PAGE_SIZE);

    if (Request->InSystemSpace) {
        Request->Place.Base = MiReservePages(Pages);
        if (!Request->Place.Base) {
            return STATUS_NO_MEMORY;
        }
    }
    NTSTATUS Status = MiCreateRegion(Space, Request->Place, Kind, Request->Protection, View);
    if (!NT_SUCCESS(Status)) {
        if (Request->InSystemSpace) {
            MiReleasePages(Request->Place.Base, Pages);
        }
        return Status;
    }
    (*View)->Section = Section;
    (*View)->FirstPage = (ULONG)(Request->Offset >> PAGE_SHIFT);
    Status = MiFillView(*View);
    if (NT_SUCCESS(Status) && Section->Segment && (Section->Attributes & SEC_RESERVE)) {
        Status =
            MiCommitView(*View, (*View)->Base, (*View)->Base + ROUND_TO_PAGES(Request->CommitSize));
    }
    if (!NT_SUCCESS(Status)) {
        MiDeleteRegion(*View);
    }
    return Status;
}

/* Also works out the view's size. An image is always mapped whole. */
static NTSTATUS MiCheckViewRequest(const MI_SECTION *Section, MI_VIEW_REQUEST *Request)
{
    const ULONG Alignment = Section->Segment ? MmAllocationGranularity : 1;
    const BOOLEAN IsImage = (Section->Attributes & SEC_IMAGE) != 0;
    const ACCESS_MASK Allowed = MiAccessForProtection(Section->Protection) | SECTION_MAP_READ;
    MI_PLACE *Place = &Request->Place;
    ULONG64 Size = Place->Size;

    if ((ULONG_PTR)Place->Base % MmAllocationGranularity != 0 ||
        (Request->Offset & (Alignment - 1))) {
        return STATUS_MAPPED_ALIGNMENT;
    }
    if (!IsImage && (MiAccessForProtection(Request->Protection) & ~Allowed)) {
        return STATUS_SECTION_PROTECTION;
    }
    if (Request->Offset >= Section->Size || (IsImage && Request->Offset != 0)) {
        return STATUS_INVALID_VIEW_SIZE;
    }
    if (Size == 0 || IsImage) {
        Size = (Section->Segment ? Section->Size : (ULONG64)MiFrameCount << PAGE_SHIFT) -
               Request->Offset;
    }
    if (!range_fits(Request->Offset, Size, Section->Size) || Size > MiLargestSection) {
        return STATUS_INVALID_VIEW_SIZE;
    }
    Place->Size = ROUND_TO_PAGES(Size + BYTE_OFFSET(Request->Offset));
    Request->Offset -= BYTE_OFFSET(Request->Offset);
    return MiIsUserRange(Place->Base, Place->Size) && Request->CommitSize <= Place->Size
               ? STATUS_SUCCESS
               : STATUS_INVALID_PARAMETER;
}

NTSTATUS MiMapView(MI_SECTION *Section, PEPROCESS Process, MI_VIEW_REQUEST *Request)
{
    MM_SPACE *Space = MiSpaceOf(Process);
    MI_REGION *View;

    if (!MiIsValidProtection(Request->Protection) ||
        (!Section->Segment && (Request->InSystemSpace || (Request->Protection & MiCopying)))) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    MiLockRegions();
    NTSTATUS Status = MiCheckViewRequest(Section, Request);
    if (NT_SUCCESS(Status)) {
        Status = Section->Attributes & SEC_IMAGE
                     ? MiMapImageView(Section, Space, Request, &View)
                     : MiCreateView(Section, Space, Request,
                                    Section->Segment ? MiViewRegion : MiFrameRegion, &View);
    }
    if (NT_SUCCESS(Status)) {
        ObReferenceObject(Section);
        Request->Place.Base = View->Base;
    }
    MiUnlockRegions();
    return Status;
}

/* Gives up the region lock and a reference to the section. */
static NTSTATUS MiFinishWithSection(MI_SECTION *Section, ULONG FirstPage, ULONG EndPage)
{
    MiUnlockRegions();

    const NTSTATUS Status = Section->Segment
                                ? MiFlushSegment(Section->Segment, FirstPage, EndPage - FirstPage)
                                : STATUS_SUCCESS;
    ObDereferenceObject(Section);
    return Status;
}

NTSTATUS MiUnmapView(PEPROCESS Process, const VOID *Address)
{
    MiLockRegions();
    MI_REGION *Region = MiFindRegion(MiSpaceOf(Process), Address);

    if (!Region || !Region->Section) {
        MiUnlockRegions();
        return STATUS_NOT_MAPPED_VIEW;
    }
    if (MiIsSecured(Region->Space, Region->Base, Region->End, PAGE_NOACCESS)) {
        MiUnlockRegions();
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    const MI_REGION View = *Region;
    /* A process that ends has reported its images already, and one that never started has none. */
    const BOOLEAN IsReported = Process && View.Kind == MiImageRegion && !View.Space->IsClosed;

    MiDeleteRegion(Region);
    ObReferenceObject(View.Section);
    MiFinishWithSection(View.Section, View.FirstPage, MiPageInSection(&View, View.End));
    if (IsReported) {
        EtwTraceUserImage(Process, View.Section, View.Base, FALSE);
    }
    ObDereferenceObject(View.Section);
    return STATUS_SUCCESS;
}

NTSTATUS MiFlushView(PEPROCESS Process, MI_PLACE *Place)
{
    if (!MiIsUserRange(Place->Base, Place->Size)) {
        return STATUS_INVALID_PARAMETER;
    }
    MiLockRegions();
    const MI_REGION *View = MiFindRegion(MiSpaceOf(Process), Place->Base);

    if (View && Place->Size == 0) {
        Place->Size = (SIZE_T)(View->End - Place->Base);
    }
    const UCHAR *End = MiRoundPlace(Place);
    if (!View || !View->Section || End > View->End) {
        MiUnlockRegions();
        return STATUS_NOT_MAPPED_VIEW;
    }
    ObReferenceObject(View->Section);
    return MiFinishWithSection(View->Section, MiPageInSection(View, Place->Base),
                               MiPageInSection(View, End));
}

ULONG NTAPI MmDoesFileHaveUserWritableReferences(PSECTION_OBJECT_POINTERS Pointers)
{
    ULONG Found = FALSE;

    MiLockRegions();
    const MI_SEGMENT *Segment = Pointers->DataSectionObject;
    if (Segment) {
        FOR_EACH_ENTRY (MI_REGION, View, &Segment->Views, ViewLinks) {
            Found |= (View->Protection & MiWritable) && !MiIsSystemAddress(View->Base);
        }
    }
    MiUnlockRegions();
    return Found;
}
