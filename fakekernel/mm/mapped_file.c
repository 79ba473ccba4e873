/*
 * The segments of files.
 *
 * A file is read when its section is created or extended, and from then on the pages go to the
 * backing store like any others. So no page fault ever has to call a file system.
 */
#include "fakekernel/io/system.h"
#include "fakekernel/mm/region.h"
#include "fakekernel/ob/ob.h"

/* Held across file I/O, so that each file has one segment, and its writes stay in order. */
static KMUTEX MiFileLock;

VOID MiInitializeMappedFiles(VOID)
{
    KeInitializeMutex(&MiFileLock, 0);
}

static NTSTATUS MiReadImage(PFILE_OBJECT File, MI_SEGMENT **Segment)
{
    ULONG64 Size;
    NTSTATUS Status = IoQueryFileSize(File, &Size);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Size == 0 || Size > MiLargestSection) {
        return Size == 0 ? STATUS_INVALID_FILE_FOR_SECTION : STATUS_SECTION_TOO_BIG;
    }
    PUCHAR Copy = ExAllocatePoolWithTag(NonPagedPoolNx, (SIZE_T)Size, POOL_TAG("MmIm"));
    if (!Copy) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Status = IoReadFileRange(File, 0, Copy, (ULONG)Size);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Copy);
        return Status;
    }
    return MiLayOutImage(Copy, (SIZE_T)Size, Segment);
}

/* Reads a page from the file, or writes one to it. */
static NTSTATUS MiTransferPage(const MI_SEGMENT *Segment, ULONG Index, MM_ACCESS Access)
{
    const ULONG64 Offset = (ULONG64)Index << PAGE_SHIFT;
    const ULONG Frame = MiAllocateFrame();
    PVOID Buffer = MiFrameAddress(Frame);
    NTSTATUS Status;

    if (Frame == 0) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (Access == MmWriteAccess) {
        MiCopyPage(Segment->Pages[Index], 0, Buffer, PAGE_SIZE, MmReadAccess);
        Status = IoWriteFileRange(Segment->File, Offset, Buffer, PAGE_SIZE);
    } else {
        Status = IoReadFileRange(Segment->File, Offset, Buffer, PAGE_SIZE);
        MiCopyPage(Segment->Pages[Index], 0, Buffer, PAGE_SIZE, MmWriteAccess);
    }
    MiFreeFrames(Frame, 1);
    return Status;
}

static NTSTATUS MiReadMorePages(MI_SEGMENT *Segment, ULONG64 Size)
{
    NTSTATUS Status = Size > (ULONG64)Segment->PageCount << PAGE_SHIFT
                          ? MiGrowPageArray(Segment, Size, TRUE)
                          : STATUS_SUCCESS;

    while (NT_SUCCESS(Status) && Segment->PageCount < BYTES_TO_PAGES(Size)) {
        MI_PAGE *Page = MiCreatePage(TRUE);

        if (!Page) {
            return STATUS_COMMITMENT_LIMIT;
        }
        Segment->Pages[Segment->PageCount] = Page;
        Status = MiTransferPage(Segment, Segment->PageCount, MmReadAccess);
        if (NT_SUCCESS(Status)) {
            Segment->PageCount++;
        } else {
            MiDeletePage(Page);
        }
    }
    return Status;
}

static MI_SEGMENT *MiReferenceLinkedSegment(const PVOID *Link)
{
    MiLockRegions();
    MI_SEGMENT *Segment = *Link && ObReferenceObjectSafe(*Link) ? *Link : NULL;
    MiUnlockRegions();
    return Segment;
}

static VOID MiLinkSegment(MI_SEGMENT *Segment, PFILE_OBJECT File, PVOID *Link)
{
    ObReferenceObject(File);
    Segment->File = File;
    Segment->FileLink = Link;
    MiLockRegions();
    *Link = Segment;
    MiUnlockRegions();
}

NTSTATUS MiOpenImageSegment(PFILE_OBJECT File, MI_SEGMENT **Segment)
{
    PVOID *Link = &File->SectionObjectPointer->ImageSectionObject;
    NTSTATUS Status = STATUS_SUCCESS;

    KiLockMutex(&MiFileLock);
    *Segment = MiReferenceLinkedSegment(Link);
    if (!*Segment) {
        Status = MiReadImage(File, Segment);
        if (NT_SUCCESS(Status)) {
            MiLinkSegment(*Segment, File, Link);
        }
    }
    KiUnlockMutex(&MiFileLock);
    return Status;
}

NTSTATUS MiOpenFileSegment(PFILE_OBJECT File, ULONG64 Size, MI_SEGMENT **Result)
{
    PVOID *Link = &File->SectionObjectPointer->DataSectionObject;

    KiLockMutex(&MiFileLock);
    MI_SEGMENT *Segment = MiReferenceLinkedSegment(Link);
    if (!Segment) {
        Segment = MiAllocateSegment();
        if (Segment) {
            MiLinkSegment(Segment, File, Link);
        }
    }
    const NTSTATUS Status =
        Segment ? MiReadMorePages(Segment, Size) : STATUS_INSUFFICIENT_RESOURCES;
    KiUnlockMutex(&MiFileLock);

    if (NT_SUCCESS(Status)) {
        *Result = Segment;
    } else if (Segment) {
        ObDereferenceObject(Segment);
    }
    return Status;
}

NTSTATUS MiFlushSegment(MI_SEGMENT *Segment, ULONG FirstPage, ULONG Count)
{
    NTSTATUS Status = STATUS_SUCCESS;

    if (!Segment->File || Segment->Pe.data) {
        return Status;
    }
    KiLockMutex(&MiFileLock);
    for (ULONG Index = FirstPage; NT_SUCCESS(Status) && Index < FirstPage + Count; Index++) {
        if (MiTakeModified(Segment->Pages[Index])) {
            Status = MiTransferPage(Segment, Index, MmWriteAccess);
        }
    }
    KiUnlockMutex(&MiFileLock);
    return Status;
}

/* The buffer may fault, so it is not touched under the lock. */
VOID MmCopyMappedFile(const SECTION_OBJECT_POINTERS *Pointers, ULONG64 Offset, PVOID Buffer,
                      SIZE_T Size, MM_ACCESS Access)
{
    UCHAR Piece[512];

    for (SIZE_T Done = 0; Pointers->DataSectionObject && Done < Size; Done += sizeof(Piece)) {
        const SIZE_T Length = min(sizeof(Piece), Size - Done);

        RtlCopyMemory(Piece, (PUCHAR)Buffer + Done, Length);
        MiLockRegions();
        if (Pointers->DataSectionObject) {
            MiCopySegment(Pointers->DataSectionObject, Offset + Done, Piece, Length, Access);
        }
        MiUnlockRegions();
        if (Access == MmReadAccess) {
            RtlCopyMemory((PUCHAR)Buffer + Done, Piece, Length);
        }
    }
}
