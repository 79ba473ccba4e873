/* Segments: the pages behind sections. */
#include "fakekernel/mm/region.h"
#include "fakekernel/ob/ob.h"

/* Its views have written their changes as they went. */
static VOID MiDeleteSegment(PVOID Object)
{
    MI_SEGMENT *Segment = Object;

    MiLockRegions();
    if (Segment->FileLink && *Segment->FileLink == Segment) {
        *Segment->FileLink = NULL;
    }
    MiUnlockRegions();

    for (ULONG Index = 0; Index < Segment->PageCount; Index++) {
        if (Segment->Pages[Index]) {
            MiDeletePage(Segment->Pages[Index]);
        }
    }
    if (Segment->Pages) {
        ExFreePool((PVOID)Segment->Pages);
    }
    if (Segment->Pe.data) {
        ExFreePool((PVOID)Segment->Pe.data);
    }
    if (Segment->File) {
        ObDereferenceObject(Segment->File);
    }
}

static OBJECT_TYPE MiSegmentType = {
    .Name = L"Segment",
    .Delete = MiDeleteSegment,
    .DeleteMayWait = TRUE,
};

NTSTATUS MiGrowPageArray(MI_SEGMENT *Segment, ULONG64 Size, BOOLEAN Commit)
{
    if (Size > MiLargestSection) {
        return STATUS_SECTION_TOO_BIG;
    }
    const SIZE_T Count = (SIZE_T)BYTES_TO_PAGES(Size);

    if (Commit && !MiCanCommit(Count - Segment->PageCount)) {
        return STATUS_COMMITMENT_LIMIT;
    }
    MI_PAGE **Old = Segment->Pages;
    MI_PAGE **New = (MI_PAGE **)MmAllocateZeroed(Count * sizeof(*New), "MmSt");
    if (!New) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (Old) {
        MiLockRegions();
        Segment->Pages = RtlCopyMemory((PVOID)New, (PVOID)Old, Segment->PageCount * sizeof(*New));
        MiUnlockRegions();
        ExFreePool((PVOID)Old);
    }
    Segment->Pages = New;
    return STATUS_SUCCESS;
}

MI_SEGMENT *MiAllocateSegment(VOID)
{
    MI_SEGMENT *Segment = ObAllocateObject(&MiSegmentType, sizeof(*Segment));

    if (Segment) {
        InitializeListHead(&Segment->Views);
    }
    return Segment;
}

NTSTATUS MiCreateSegment(ULONG64 Size, BOOLEAN Commit, MI_SEGMENT **Result)
{
    MI_SEGMENT *Segment = MiAllocateSegment();

    if (!Segment) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = MiGrowPageArray(Segment, Size, Commit);
    if (NT_SUCCESS(Status)) {
        Segment->PageCount = (ULONG)BYTES_TO_PAGES(Size);
    }
    for (ULONG Index = 0; Commit && NT_SUCCESS(Status) && Index < Segment->PageCount; Index++) {
        Segment->Pages[Index] = MiCreatePage(TRUE);
        Status = Segment->Pages[Index] ? STATUS_SUCCESS : STATUS_COMMITMENT_LIMIT;
    }
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Segment);
        return Status;
    }
    *Result = Segment;
    return Status;
}

VOID MiCopySegment(const MI_SEGMENT *Segment, ULONG64 Offset, const VOID *Buffer, SIZE_T Size,
                   MM_ACCESS Access)
{
    PUCHAR Bytes = (PUCHAR)Buffer;

    while (Size != 0 && Offset >> PAGE_SHIFT < Segment->PageCount) {
        const ULONG Piece = (ULONG)min(Size, PAGE_SIZE - BYTE_OFFSET(Offset));

        MiCopyPage(Segment->Pages[Offset >> PAGE_SHIFT], BYTE_OFFSET(Offset), Bytes, Piece, Access);
        Offset += Piece;
        Bytes += Piece;
        Size -= Piece;
    }
}

NTSTATUS MiLayOutImage(PUCHAR Copy, SIZE_T Size, MI_SEGMENT **Segment)
{
    struct pe_image Pe;
    const enum pe_status Opened = pe_image_open(&Pe, Copy, Size, PE_LAYOUT_FILE);
    NTSTATUS Status = STATUS_INVALID_IMAGE_FORMAT;

    if (Size < sizeof(USHORT) || load16(Copy) != PE_DOS_MAGIC) {
        Status = STATUS_INVALID_IMAGE_NOT_MZ;
    } else if (Opened == PE_OK && Pe.file->machine == ARCH_MACHINE) {
        Status = MiCreateSegment(Pe.optional->image_size, TRUE, Segment);
    }
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Copy);
        return Status;
    }
    (*Segment)->Pe = Pe;
    MiCopySegment(*Segment, 0, Copy, Pe.optional->headers_size, MmWriteAccess);
    for (ULONG Index = 0; Index < Pe.section_count; Index++) {
        const struct pe_section *Section = &Pe.sections[Index];

        MiCopySegment(*Segment, Section->rva, Copy + Section->file_offset,
                      pe_section_stored_size(Section), MmWriteAccess);
    }
    return STATUS_SUCCESS;
}
