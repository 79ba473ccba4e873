/* The object namespace: directories and symbolic links. Names ignore case. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"

enum {
    LinkLimit = 32
};

typedef struct _OB_DIRECTORY {
    LIST_ENTRY Entries;
} OB_DIRECTORY;

typedef struct _OB_LINK {
    UNICODE_STRING Target;
} OB_LINK;

/* A walk down a path, which symbolic links rewrite as it goes. */
typedef struct _OB_WALK {
    UNICODE_STRING Path; /* in pool */
    UNICODE_STRING Last; /* the component that was looked up last */
    UNICODE_STRING Rest; /* empty, or starts with a backslash */
    OB_DIRECTORY *Parent;
    PVOID Object; /* NULL if `Parent` has no entry named `Last` */
} OB_WALK;

static VOID ObpDeleteLink(PVOID Object)
{
    RtlFreeUnicodeString(&((OB_LINK *)Object)->Target);
}

static OBJECT_TYPE ObpDirectoryType;
static OBJECT_TYPE ObpLinkType = {.Delete = ObpDeleteLink};
static OB_DIRECTORY ObpRoot = {{&ObpRoot.Entries, &ObpRoot.Entries}};
static FAST_MUTEX ObpNamespaceLock;

/* Makes a terminated string in nonpaged pool out of two. */
static NTSTATUS ObpJoin(PUNICODE_STRING Result, PCUNICODE_STRING First, PCUNICODE_STRING Second)
{
    const SIZE_T Size = (SIZE_T)First->Length + (Second ? Second->Length : 0) + sizeof(WCHAR);

    if (Size > MAXUSHORT) {
        return STATUS_NAME_TOO_LONG;
    }
    *Result = (UNICODE_STRING){0, (USHORT)Size, MmAllocateZeroed(Size, "ObNm")};
    if (!Result->Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    RtlAppendUnicodeStringToString(Result, First);
    return Second ? RtlAppendUnicodeStringToString(Result, Second) : STATUS_SUCCESS;
}

static PVOID ObpFindEntry(const OB_DIRECTORY *Directory, PCUNICODE_STRING Name)
{
    FOR_EACH_ENTRY (OBJECT_HEADER, Header, &Directory->Entries, DirectoryEntry) {
        if (RtlEqualUnicodeString(&Header->Name, Name, TRUE)) {
            return Header + 1;
        }
    }
    return NULL;
}

static VOID ObpTakeComponent(OB_WALK *Walk)
{
    const USHORT Count = Walk->Rest.Length / sizeof(WCHAR);
    USHORT End = 1;

    while (End < Count && Walk->Rest.Buffer[End] != L'\\') {
        End++;
    }
    Walk->Last.Buffer = Walk->Rest.Buffer + 1;
    Walk->Last.Length = (USHORT)((End - 1) * sizeof(WCHAR));
    Walk->Rest.Buffer += End;
    Walk->Rest.Length = (USHORT)((Count - End) * sizeof(WCHAR));
}

/* Goes down through directories, as far as they lead. */
static NTSTATUS ObpDescend(OB_WALK *Walk)
{
    if (Walk->Path.Length < sizeof(WCHAR) || Walk->Path.Buffer[0] != L'\\') {
        return STATUS_OBJECT_PATH_SYNTAX_BAD;
    }
    Walk->Rest = Walk->Path;
    Walk->Object = &ObpRoot;
    do {
        Walk->Parent = Walk->Object;
        ObpTakeComponent(Walk);
        if (Walk->Last.Length == 0) {
            return STATUS_OBJECT_NAME_INVALID;
        }
        Walk->Object = ObpFindEntry(Walk->Parent, &Walk->Last);
    } while (Walk->Object && ObpHeaderOf(Walk->Object)->Type == &ObpDirectoryType &&
             Walk->Rest.Length != 0);
    return Walk->Object || Walk->Rest.Length == 0 ? STATUS_SUCCESS : STATUS_OBJECT_PATH_NOT_FOUND;
}

/* Takes the namespace lock. ObpEndWalk follows, whatever the result. */
static NTSTATUS ObpWalk(OB_WALK *Walk, PCUNICODE_STRING Path, BOOLEAN FollowLastLink)
{
    *Walk = (OB_WALK){0};
    NTSTATUS Status = Path ? ObpJoin(&Walk->Path, Path, NULL) : STATUS_OBJECT_NAME_INVALID;

    ExAcquireFastMutex(&ObpNamespaceLock);
    for (ULONG Links = 0; NT_SUCCESS(Status) && Links < LinkLimit; Links++) {
        UNICODE_STRING Rewritten = {0};

        Status = ObpDescend(Walk);
        if (!NT_SUCCESS(Status) || !Walk->Object ||
            ObpHeaderOf(Walk->Object)->Type != &ObpLinkType ||
            (Walk->Rest.Length == 0 && !FollowLastLink)) {
            return Status;
        }
        Status = ObpJoin(&Rewritten, &((OB_LINK *)Walk->Object)->Target, &Walk->Rest);
        RtlFreeUnicodeString(&Walk->Path);
        Walk->Path = Rewritten;
    }
    return NT_SUCCESS(Status) ? STATUS_OBJECT_NAME_NOT_FOUND : Status;
}

static NTSTATUS ObpEndWalk(OB_WALK *Walk, NTSTATUS Status)
{
    ExReleaseFastMutex(&ObpNamespaceLock);
    RtlFreeUnicodeString(&Walk->Path);
    return Status;
}

NTSTATUS ObInsertName(PVOID Object, PCUNICODE_STRING Path)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);
    OB_WALK Walk;
    NTSTATUS Status = ObpWalk(&Walk, Path, FALSE);

    if (NT_SUCCESS(Status) && Walk.Object) {
        Status = Walk.Rest.Length ? STATUS_OBJECT_TYPE_MISMATCH : STATUS_OBJECT_NAME_COLLISION;
    }
    if (NT_SUCCESS(Status)) {
        Status = ObpJoin(&Header->Name, &Walk.Last, NULL);
    }
    if (NT_SUCCESS(Status)) {
        ObReferenceObject(Object);
        Header->Directory = Walk.Parent;
        InsertTailList(&Walk.Parent->Entries, &Header->DirectoryEntry);
    }
    return ObpEndWalk(&Walk, Status);
}

VOID ObRemoveName(PVOID Object)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);

    if (!Header->Directory) {
        return;
    }
    ExAcquireFastMutex(&ObpNamespaceLock);
    const BOOLEAN Named = Header->Directory != NULL;
    if (Named) {
        RemoveEntryList(&Header->DirectoryEntry);
        RtlFreeUnicodeString(&Header->Name);
        Header->Directory = NULL;
    }
    ExReleaseFastMutex(&ObpNamespaceLock);
    if (Named) {
        ObDereferenceObject(Object);
    }
}

NTSTATUS ObLookupName(PCUNICODE_STRING Path, POBJECT_TYPE Type, PVOID *Object, PUNICODE_STRING Rest)
{
    OB_WALK Walk;
    NTSTATUS Status = ObpWalk(&Walk, Path, Type != &ObpLinkType);

    if (!NT_SUCCESS(Status)) {
        return ObpEndWalk(&Walk, Status);
    }
    if (!Walk.Object) {
        return ObpEndWalk(&Walk, STATUS_OBJECT_NAME_NOT_FOUND);
    }
    if (ObpHeaderOf(Walk.Object)->Type != Type || (Walk.Rest.Length != 0 && !Type->ParsesNames)) {
        return ObpEndWalk(&Walk, STATUS_OBJECT_TYPE_MISMATCH);
    }
    if (Rest && Walk.Rest.Length != 0) {
        Status = ObpJoin(Rest, &Walk.Rest, NULL);
    }
    if (NT_SUCCESS(Status)) {
        ObReferenceObject(Walk.Object);
        *Object = Walk.Object;
    }
    return ObpEndWalk(&Walk, Status);
}

NTSTATUS NTAPI IoCreateSymbolicLink(PUNICODE_STRING Name, PUNICODE_STRING Target)
{
    OB_LINK *Link = ObAllocateObject(&ObpLinkType, sizeof(*Link));

    if (!Link) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = ObpJoin(&Link->Target, Target, NULL);
    if (NT_SUCCESS(Status)) {
        Status = ObInsertName(Link, Name);
    }
    ObDereferenceObject(Link);
    return Status;
}

NTSTATUS NTAPI IoDeleteSymbolicLink(PUNICODE_STRING Name)
{
    PVOID Link;
    const NTSTATUS Status = ObLookupName(Name, &ObpLinkType, &Link, NULL);

    if (NT_SUCCESS(Status)) {
        ObRemoveName(Link);
        ObDereferenceObject(Link);
    }
    return Status;
}

VOID ObInitializeNamespace(VOID)
{
    static const PCWSTR Directories[] = {
        L"\\Device", L"\\Driver", L"\\GLOBAL??", L"\\BaseNamedObjects", L"\\KernelObjects",
    };
    static const PCWSTR Aliases[] = {L"\\??", L"\\DosDevices", L"\\GLOBAL??\\Global"};
    UNICODE_STRING Global = RTL_CONSTANT_STRING(L"\\GLOBAL??");
    UNICODE_STRING Name;

    ExInitializeFastMutex(&ObpNamespaceLock);
    for (ULONG Index = 0; Index < COUNT_OF(Directories); Index++) {
        OB_DIRECTORY *Directory = ObAllocateObject(&ObpDirectoryType, sizeof(*Directory));

        InitializeListHead(&Directory->Entries);
        RtlInitUnicodeString(&Name, Directories[Index]);
        ObInsertName(Directory, &Name);
    }
    for (ULONG Index = 0; Index < COUNT_OF(Aliases); Index++) {
        RtlInitUnicodeString(&Name, Aliases[Index]);
        IoCreateSymbolicLink(&Name, &Global);
    }
}
