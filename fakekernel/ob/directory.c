/* Directories, and the names of the objects in them. Names ignore case. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/ob/internal.h"

/* A name holds a reference to its object, and one to its directory. */
typedef struct _OB_DIRECTORY {
    LIST_ENTRY Entries;
} OB_DIRECTORY;

typedef struct _OBJECT_DIRECTORY_INFORMATION {
    UNICODE_STRING Name;
    UNICODE_STRING TypeName;
} OBJECT_DIRECTORY_INFORMATION;

#define DIRECTORY_READ (STANDARD_RIGHTS_READ | DIRECTORY_QUERY | DIRECTORY_TRAVERSE)

OBJECT_TYPE ObpDirectoryType = {
    .Name = L"Directory",
    .Mapping = {DIRECTORY_READ,
                STANDARD_RIGHTS_WRITE | DIRECTORY_CREATE_OBJECT | DIRECTORY_CREATE_SUBDIRECTORY,
                DIRECTORY_READ, DIRECTORY_ALL_ACCESS},
    .ValidAccess = DIRECTORY_ALL_ACCESS,
};
PVOID ObpRootDirectory;
static FAST_MUTEX ObpNamespaceLock;

PVOID ObpAllocateDirectory(VOID)
{
    OB_DIRECTORY *Directory = ObAllocateObject(&ObpDirectoryType, sizeof(*Directory));

    if (Directory) {
        InitializeListHead(&Directory->Entries);
    }
    return Directory;
}

VOID ObpCreateRootDirectory(VOID)
{
    ExInitializeFastMutex(&ObpNamespaceLock);
    ObpRootDirectory = ObpAllocateDirectory();
}

static PVOID ObpFindName(const OB_DIRECTORY *Directory, PCUNICODE_STRING Name)
{
    FOR_EACH_ENTRY (OBJECT_HEADER, Header, &Directory->Entries, DirectoryEntry) {
        if (Header->Name.Length == Name->Length &&
            RtlEqualUnicodeString(&Header->Name, Name, TRUE)) {
            return Header + 1;
        }
    }
    return NULL;
}

static NTSTATUS ObpAddName(OB_DIRECTORY *Directory, PCUNICODE_STRING Name, PVOID Object)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);
    const NTSTATUS Status = ObJoinNames(&Header->Name, Name, NULL);

    if (NT_SUCCESS(Status)) {
        ObReferenceObject(Object);
        ObReferenceObject(Directory);
        Header->Directory = Directory;
        InsertTailList(&Directory->Entries, &Header->DirectoryEntry);
    }
    return Status;
}

NTSTATUS ObpFindOrInsert(PVOID Directory, PCUNICODE_STRING Name, PVOID Insert, PVOID *Found)
{
    NTSTATUS Status = STATUS_SUCCESS;

    ExAcquireFastMutex(&ObpNamespaceLock);
    *Found = ObpFindName(Directory, Name);
    if (!*Found) {
        *Found = Insert;
        Status = Insert ? ObpAddName(Directory, Name, Insert) : STATUS_OBJECT_NAME_NOT_FOUND;
    }
    if (NT_SUCCESS(Status)) {
        ObReferenceObject(*Found);
    }
    ExReleaseFastMutex(&ObpNamespaceLock);
    return Status;
}

static VOID ObpRemoveName(PVOID Object, BOOLEAN EvenIfInUse)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);
    PVOID Directory = NULL;

    if (!Header->Directory) {
        return;
    }
    ExAcquireFastMutex(&ObpNamespaceLock);
    if (Header->Directory && (EvenIfInUse || (!Header->Permanent && Header->Handles == 0))) {
        Directory = Header->Directory;
        Header->Directory = NULL;
        RemoveEntryList(&Header->DirectoryEntry);
        RtlFreeUnicodeString(&Header->Name);
    }
    ExReleaseFastMutex(&ObpNamespaceLock);
    if (Directory) {
        ObDereferenceObject(Directory);
        ObDereferenceObject(Object);
    }
}

VOID ObRemoveName(PVOID Object)
{
    ObpRemoveName(Object, TRUE);
}

VOID ObpRemoveNameIfUnused(PVOID Object)
{
    ObpRemoveName(Object, FALSE);
}

VOID NTAPI ObMakeTemporaryObject(PVOID Object)
{
    ObpHeaderOf(Object)->Permanent = FALSE;
    ObpRemoveNameIfUnused(Object);
}

NTSTATUS NTAPI NtMakeTemporaryObject(HANDLE Handle)
{
    PVOID Object;
    const NTSTATUS Status = ObReferenceForCaller(Handle, DELETE, NULL, &Object);

    if (NT_SUCCESS(Status)) {
        ObMakeTemporaryObject(Object);
        ObDereferenceObject(Object);
    }
    return Status;
}

NTSTATUS ObQueryFullName(PVOID Object, PUNICODE_STRING Name)
{
    static const UNICODE_STRING Separator = RTL_CONSTANT_STRING(L"\\");
    NTSTATUS Status = STATUS_SUCCESS;

    *Name = (UNICODE_STRING){0};
    if (ObGetObjectType(Object)->QueryName) {
        return ObGetObjectType(Object)->QueryName(Object, Name);
    }
    if (Object == ObpRootDirectory) {
        return ObJoinNames(Name, &Separator, NULL);
    }
    ExAcquireFastMutex(&ObpNamespaceLock);
    for (const OBJECT_HEADER *Header = ObpHeaderOf(Object); Header->Directory && NT_SUCCESS(Status);
         Header = ObpHeaderOf(Header->Directory)) {
        Status = ObPrependComponent(Name, &Header->Name);
    }
    ExReleaseFastMutex(&ObpNamespaceLock);
    return Status;
}

NTSTATUS NTAPI NtCreateDirectoryObject(PHANDLE Handle, ACCESS_MASK Access,
                                       POBJECT_ATTRIBUTES Attributes)
{
    return ObInsertForCaller(ObpAllocateDirectory(), Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenDirectoryObject(PHANDLE Handle, ACCESS_MASK Access,
                                     POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &ObpDirectoryType, Access, NULL, Handle);
}

/* A listing: its records, an empty one, and then their text. */
typedef struct _OB_LISTING {
    const OBJECT_HEADER *First;
    ULONG Count;
    ULONG Size;
    NTSTATUS Status;
} OB_LISTING;

/* Chooses the entries that fit. If a single one was asked for, the size is what it needs. */
static OB_LISTING ObpMeasureListing(const OB_DIRECTORY *Directory, ULONG Skip, BOOLEAN Single,
                                    ULONG Room)
{
    OB_LISTING Listing = {NULL, 0, sizeof(OBJECT_DIRECTORY_INFORMATION), STATUS_NO_MORE_ENTRIES};
    ULONG Index = 0;

    FOR_EACH_ENTRY (OBJECT_HEADER, Header, &Directory->Entries, DirectoryEntry) {
        if (Index++ < Skip) {
            continue;
        }
        const ULONG Size = (ULONG)(sizeof(OBJECT_DIRECTORY_INFORMATION) + Header->Name.Length +
                                   (wcslen(Header->Type->Name) + 2) * sizeof(WCHAR));
        if (Listing.Size + Size > Room) {
            Listing.Size += Single ? Size : 0;
            Listing.Status = Single ? STATUS_BUFFER_TOO_SMALL : STATUS_MORE_ENTRIES;
            break;
        }
        Listing = (OB_LISTING){Listing.First ? Listing.First : Header, Listing.Count + 1,
                               Listing.Size + Size, STATUS_SUCCESS};
        if (Single) {
            break;
        }
    }
    return Listing;
}

/* It runs at APC_LEVEL, where the caller's pages can still be brought in. */
static NTSTATUS ObpWriteListing(const OB_LISTING *Listing, OBJECT_DIRECTORY_INFORMATION *Records)
{
    const OBJECT_HEADER *Header = Listing->First;
    EX_REPLY Reply = ExStartReply(Records, Listing->Size, (Listing->Count + 1) * sizeof(*Records));

    for (ULONG Index = 0; Index < Listing->Count; Index++) {
        OBJECT_DIRECTORY_INFORMATION Record = {0};
        UNICODE_STRING TypeName;

        RtlInitUnicodeString(&TypeName, Header->Type->Name);
        ExAppendString(&Reply, &Header->Name, &Record.Name);
        ExAppendString(&Reply, &TypeName, &Record.TypeName);
        ExWriteReply(&Reply, Index * sizeof(Record), &Record, sizeof(Record));
        Header = CONTAINING_RECORD(Header->DirectoryEntry.Flink, OBJECT_HEADER, DirectoryEntry);
    }
    static const OBJECT_DIRECTORY_INFORMATION End;
    ExWriteReply(&Reply, Listing->Count * sizeof(End), &End, sizeof(End));
    return NT_SUCCESS(Reply.Status) ? Listing->Status : Reply.Status;
}

NTSTATUS NTAPI NtQueryDirectoryObject(HANDLE Handle, PVOID Buffer, ULONG Size, BOOLEAN Single,
                                      BOOLEAN Restart, PULONG Context, PULONG Needed)
{
    OB_DIRECTORY *Directory;
    ULONG Index = 0;
    NTSTATUS Status = Restart ? STATUS_SUCCESS : ExCopyFromCaller(&Index, Context, sizeof(Index));

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(Handle, DIRECTORY_QUERY, &ObpDirectoryType, &Directory);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    ExAcquireFastMutex(&ObpNamespaceLock);
    const OB_LISTING Listing = ObpMeasureListing(Directory, Index, Single, Size);
    Status = Listing.Size <= Size ? ObpWriteListing(&Listing, Buffer) : Listing.Status;
    ExReleaseFastMutex(&ObpNamespaceLock);
    ObDereferenceObject(Directory);

    Index += Listing.Count;
    if (NT_SUCCESS(Status)) {
        Status = ExReturn(Status, Context, &Index, sizeof(Index));
    }
    return ExReturn(Status, Needed, &Listing.Size, sizeof(Listing.Size));
}
