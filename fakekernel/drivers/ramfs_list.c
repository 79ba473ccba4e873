/* Listing a folder. A listing goes on after the last name that it gave, whatever has changed. */
#include "fakekernel/drivers/volume.h"

enum {
    DotEntries = 2, /* "." and "..", which the root lacks */
    EntryAlignment = 8,
};

typedef struct _RAMFS_LISTING {
    const RAMFS_NODE *Folder;
    RAMFS_OPEN *Open;
    const IO_DIRECTORY_LAYOUT *Layout;
    PUCHAR Buffer;
    ULONG Size;
    ULONG LastEntry;
    ULONG Used;
    BOOLEAN Single;
    NTSTATUS Status;
} RAMFS_LISTING;

static VOID RamFsFillEntry(PUCHAR Entry, const IO_DIRECTORY_LAYOUT *Layout, const RAMFS_NODE *Node,
                           ULONG NameSize)
{
    RtlZeroMemory(Entry, Layout->Name);
    if (Layout->Class == FileNamesInformation) {
        ((PFILE_NAMES_INFORMATION)Entry)->FileNameLength = NameSize;
        return;
    }
    /* Every other class starts as this one does. */
    const FILE_NETWORK_OPEN_INFORMATION Facts = RamFsDescribe(Node);
    PFILE_DIRECTORY_INFORMATION Common = (PVOID)Entry;

    Common->CreationTime = Facts.CreationTime;
    Common->LastAccessTime = Facts.LastAccessTime;
    Common->LastWriteTime = Facts.LastWriteTime;
    Common->ChangeTime = Facts.ChangeTime;
    Common->EndOfFile = Facts.EndOfFile;
    Common->AllocationSize = Facts.AllocationSize;
    Common->FileAttributes = Facts.FileAttributes;
    Common->FileNameLength = NameSize;
    if (Layout->Id != 0) {
        ((PLARGE_INTEGER)(Entry + Layout->Id))->QuadPart = Node->Id;
    }
}

/* Returns FALSE if the entry has to wait for the next request. Only a first entry is cut short. */
static BOOLEAN RamFsOfferEntry(RAMFS_LISTING *Listing, const RAMFS_NODE *Node,
                               PCUNICODE_STRING Name)
{
    const ULONG Start = (ULONG)align_up(Listing->Used, EntryAlignment);
    const ULONG NameStart = Start + Listing->Layout->Name;
    const BOOLEAN Fits = range_fits(NameStart, Name->Length, Listing->Size);

    if (!FsRtlIsNameInExpression(&Listing->Open->Pattern, (PUNICODE_STRING)Name, TRUE, NULL)) {
        return TRUE;
    }
    if (Start != 0 && (!Fits || Listing->Single)) {
        return FALSE;
    }
    const ULONG Copied = min(Name->Length, Listing->Size - NameStart);

    RamFsFillEntry(Listing->Buffer + Start, Listing->Layout, Node, Name->Length);
    RtlCopyMemory(Listing->Buffer + NameStart, Name->Buffer, Copied);
    ((PFILE_NAMES_INFORMATION)(Listing->Buffer + Listing->LastEntry))->NextEntryOffset =
        Start - Listing->LastEntry;
    Listing->LastEntry = Start;
    Listing->Used = NameStart + Copied;
    Listing->Status = Fits ? STATUS_SUCCESS : STATUS_BUFFER_OVERFLOW;
    return Fits;
}

static VOID RamFsListEntries(RAMFS_LISTING *Listing)
{
    static const UNICODE_STRING Dots[] = {RTL_CONSTANT_STRING(L"."), RTL_CONSTANT_STRING(L"..")};
    const RAMFS_NODE *Folder = Listing->Folder;
    RAMFS_OPEN *Open = Listing->Open;

    for (; Folder->Parent && Open->Listed < DotEntries; Open->Listed++) {
        if (!RamFsOfferEntry(Listing, Open->Listed == 0 ? Folder : Folder->Parent,
                             &Dots[Open->Listed])) {
            return;
        }
    }
    FOR_EACH_ENTRY (RAMFS_NODE, Child, &Folder->Children, Link) {
        if (RtlCompareUnicodeString(&Child->Name, &Open->Last, TRUE) > 0) {
            if (!RamFsOfferEntry(Listing, Child, &Child->Name)) {
                return;
            }
            RtlCopyUnicodeString(&Open->Last, &Child->Name);
        }
    }
}

/* The first request sets the pattern, and only one that starts again may change it. */
static NTSTATUS RamFsStartListing(RAMFS_OPEN *Open, PCUNICODE_STRING Pattern)
{
    static const UNICODE_STRING Everything = RTL_CONSTANT_STRING(L"*");
    const USHORT LastSize = RamFsLongestName * sizeof(WCHAR);
    const BOOLEAN Given = Pattern && Pattern->Length != 0;

    if (Given && !RamFsIsValidName(Pattern, TRUE)) {
        return STATUS_OBJECT_NAME_INVALID;
    }
    if (!Open->Last.Buffer) {
        RtlInitEmptyUnicodeString(&Open->Last, MmAllocateZeroed(LastSize, "RfLs"), LastSize);
        if (!Open->Last.Buffer) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
    }
    Open->Listed = 0;
    Open->Last.Length = 0;
    if (Open->Pattern.Buffer && !Given) {
        return STATUS_SUCCESS;
    }
    RtlFreeUnicodeString(&Open->Pattern);

    const NTSTATUS Status = ObJoinNames(&Open->Pattern, Given ? Pattern : &Everything, NULL);
    return NT_SUCCESS(Status) ? RtlUpcaseUnicodeString(&Open->Pattern, &Open->Pattern, FALSE)
                              : Status;
}

NTSTATUS RamFsListFolder(const RAMFS_REQUEST *Request)
{
    const IO_STACK_LOCATION *Location = Request->Location;
    const BOOLEAN First = !Request->Open->Pattern.Buffer;
    RAMFS_LISTING Listing = {
        .Folder = Request->Node,
        .Open = Request->Open,
        .Layout = IoDirectoryLayout(Location->Parameters.QueryDirectory.FileInformationClass),
        .Buffer = Request->Buffer,
        .Size = Location->Parameters.QueryDirectory.Length,
        .Single = (Location->Flags & SL_RETURN_SINGLE_ENTRY) != 0,
        .Status = First ? STATUS_NO_SUCH_FILE : STATUS_NO_MORE_FILES,
    };

    if (Location->MinorFunction != IRP_MN_QUERY_DIRECTORY) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    if (!RamFsIsFolder(Request->Node) || !Listing.Layout || Listing.Size < Listing.Layout->Name) {
        return STATUS_INVALID_PARAMETER;
    }
    if (First || (Location->Flags & SL_RESTART_SCAN)) {
        const NTSTATUS Status =
            RamFsStartListing(Request->Open, Location->Parameters.QueryDirectory.FileName);
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
    }
    RamFsListEntries(&Listing);
    Request->Irp->IoStatus.Information = Listing.Used;
    return Listing.Status;
}
