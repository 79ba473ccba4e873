/* Key objects: creating and opening them by name. */
#include "fakekernel/cm/internal.h"

/* The parse context of NtCreateKey and NtOpenKeyEx. */
typedef struct _CM_REQUEST {
    BOOLEAN MayCreate;
    ULONG Options;
    UNICODE_STRING Class;
    ULONG Disposition;
} CM_REQUEST;

typedef struct _CM_OPEN {
    REG_CREATE_KEY_INFORMATION_V1 Shown; /* to filters */
    CM_REQUEST *Request;
    OB_PARSE *Parse;
} CM_OPEN;

/* Drops leading backslashes, of which a registry path may have any number between its parts. */
static VOID CmpSkipSeparators(PUNICODE_STRING Rest)
{
    while (Rest->Length != 0 && Rest->Buffer[0] == L'\\') {
        Rest->Buffer++;
        Rest->MaximumLength = Rest->Length -= sizeof(WCHAR);
    }
}

static NTSTATUS CmpFollowLink(const CM_NODE *Link, PCUNICODE_STRING Rest, PUNICODE_STRING NewPath)
{
    static const UNICODE_STRING Name = RTL_CONSTANT_STRING(CM_LINK_VALUE);
    const CM_VALUE *Value = CmpFindValue(Link, &Name);

    if (!Value || Value->Type != REG_LINK || Value->Size > MAXUSHORT) {
        return STATUS_OBJECT_NAME_NOT_FOUND;
    }
    const USHORT Length = (USHORT)ALIGN_DOWN_BY(Value->Size, sizeof(WCHAR));
    const UNICODE_STRING Target = {Length, Length, (PWCHAR)Value->Data};
    const NTSTATUS Status = ObJoinNames(NewPath, &Target, Rest);
    return NT_SUCCESS(Status) ? STATUS_REPARSE : Status;
}

static NTSTATUS CmpMayCreate(const CM_OPEN *Open, CM_NODE *Parent, PCUNICODE_STRING Name)
{
    const ULONG Options = Open->Request->Options;
    ACCESS_MASK Access =
        KEY_CREATE_SUB_KEY | (Options & REG_OPTION_CREATE_LINK ? KEY_CREATE_LINK : 0);

    if (Parent->Depth < CmHiveDepth || Parent->Depth >= CmDepthLimit ||
        Name->Length > CmKeyNameLimit * sizeof(WCHAR)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Parent->IsLink) {
        return STATUS_ACCESS_DENIED;
    }
    if (Parent->IsVolatile && !(Options & REG_OPTION_VOLATILE)) {
        return STATUS_CHILD_MUST_BE_VOLATILE;
    }
    return ObCheckAccess(Parent, &CmpKeyType, Open->Parse->Mode, &Access);
}

static NTSTATUS CmpCreateSubkey(const CM_OPEN *Open, CM_NODE **Position, PCUNICODE_STRING Name)
{
    CM_REQUEST *Request = Open->Request;
    CM_NODE *Parent = *Position;
    NTSTATUS Status = CmpMayCreate(Open, Parent, Name);
    CM_NODE *Node = NT_SUCCESS(Status) ? CmpAllocateNode() : NULL;

    if (!Node) {
        return NT_SUCCESS(Status) ? STATUS_INSUFFICIENT_RESOURCES : Status;
    }
    Status = ObJoinNames(&Node->Name, Name, NULL);
    if (NT_SUCCESS(Status)) {
        Status = ObAssignSecurity(Node, Open->Parse->SecurityDescriptor, Parent);
    }
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Node);
        return Status;
    }
    Node->IsVolatile = (Request->Options & REG_OPTION_VOLATILE) != 0;
    Node->IsLink = (Request->Options & REG_OPTION_CREATE_LINK) != 0;
    Node->Class = Request->Class;
    Request->Class = (UNICODE_STRING){0};
    Request->Disposition = REG_CREATED_NEW_KEY;
    CmpInsertSubkey(Parent, Node);
    CmpNoteChange(Parent, REG_NOTIFY_CHANGE_NAME);
    *Position = Node;
    return STATUS_SUCCESS;
}

/* Moves `Position` to the key that the rest of the path names. Only the last can be created. */
static NTSTATUS CmpWalk(const CM_OPEN *Open, CM_NODE **Position)
{
    const CM_REQUEST *Request = Open->Request;
    const BOOLEAN WantsLink = (Open->Parse->Attributes & OBJ_OPENLINK) ||
                              (Request->Options & (REG_OPTION_OPEN_LINK | REG_OPTION_CREATE_LINK));
    UNICODE_STRING Rest = *Open->Shown.RemainingName;
    NTSTATUS Status = STATUS_SUCCESS;

    while (Status == STATUS_SUCCESS && Rest.Length != 0) {
        const UNICODE_STRING Name = ObTakeComponent(&Rest);
        const UNICODE_STRING After = Rest;
        CM_NODE *Node = CmpFindSubkey(*Position, &Name);

        CmpSkipSeparators(&Rest);
        if (!Node) {
            return Request->MayCreate && Rest.Length == 0 ? CmpCreateSubkey(Open, Position, &Name)
                                                          : STATUS_OBJECT_NAME_NOT_FOUND;
        }
        *Position = Node;
        Status = CmpPrepare(Node);
        if (NT_SUCCESS(Status) && Node->IsLink && (Rest.Length != 0 || !WantsLink)) {
            Status = CmpFollowLink(Node, &After, &Open->Parse->NewPath);
        }
    }
    return Status == STATUS_SUCCESS && (Request->Options & REG_OPTION_CREATE_LINK)
               ? STATUS_OBJECT_NAME_COLLISION
               : Status;
}

static NTSTATUS CmpOpen(CM_NODE *Node, PVOID Arguments)
{
    CM_OPEN *Open = Arguments;

    Open->Request->Disposition = REG_OPENED_EXISTING_KEY;
    NTSTATUS Status = CmpWalk(Open, &Node);
    if (Status != STATUS_SUCCESS) {
        return Status;
    }
    /* Whoever creates a key gets all that they ask for. */
    const BOOLEAN IsNew = Open->Request->Disposition == REG_CREATED_NEW_KEY;
    Open->Shown.GrantedAccess = Open->Shown.DesiredAccess;
    Status =
        ObCheckAccess(Node, &CmpKeyType, (KPROCESSOR_MODE)(IsNew ? KernelMode : Open->Parse->Mode),
                      &Open->Shown.GrantedAccess);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    CM_KEY *Key = ObAllocateObject(&CmpKeyType, sizeof(*Key));
    if (!Key) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    ObReferenceObject(Node);
    Key->Node = Node;
    *Open->Shown.ResultObject = Key;
    return STATUS_SUCCESS;
}

static NTSTATUS CmpParseKey(PVOID Object, OB_PARSE *Parse, PVOID *Result)
{
    static const CM_OPERATION Operations[] = {
        [FALSE] = CM_OPERATION_OF(OpenKeyEx, REG_OPEN_KEY_INFORMATION_V1, 0, CmpOpen),
        [TRUE] = CM_OPERATION_OF(CreateKeyEx, REG_CREATE_KEY_INFORMATION_V1, 0, CmpOpen),
    };
    CM_REQUEST PlainOpen = {0};
    CM_REQUEST *Request = Parse->Context ? Parse->Context : &PlainOpen;
    UNICODE_STRING Rest = Parse->Rest;

    if (Parse->Type && Parse->Type != &CmpKeyType) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    CmpSkipSeparators(&Rest);
    if (Parse->IsRelative && Rest.Length != Parse->Rest.Length) {
        return STATUS_OBJECT_PATH_SYNTAX_BAD;
    }
    CM_OPEN Open = {
        .Shown = {.CompleteName = (PUNICODE_STRING)Parse->Path,
                  .RootObject = Object,
                  .ObjectType = &CmpKeyType,
                  .Options = Request->Options,
                  .Class = &Request->Class,
                  .SecurityDescriptor = Parse->SecurityDescriptor,
                  .DesiredAccess = Parse->Access & ~KEY_WOW64_RES,
                  .Disposition = &Request->Disposition,
                  .ResultObject = Result,
                  .Version = 1,
                  .RemainingName = &Rest,
                  .Wow64Flags = Parse->Access & KEY_WOW64_RES,
                  .Attributes = Parse->Attributes,
                  .CheckAccessMode = Parse->Mode},
        .Request = Request,
        .Parse = Parse,
    };

    *Result = NULL;
    const NTSTATUS Status = CmpFilter(&Operations[Request->MayCreate], Object, &Open);
    if (!NT_SUCCESS(Status) || Status == STATUS_REPARSE) {
        return Status;
    }
    /* A filter may claim success, and give no object. */
    Parse->Access = Open.Shown.GrantedAccess;
    return *Result ? Status : STATUS_OBJECT_NAME_NOT_FOUND;
}

static NTSTATUS CmpQueryKeyName(PVOID Key, PUNICODE_STRING Name)
{
    ExAcquireFastMutex(&CmpLock);
    const NTSTATUS Status = CmpFullName(((CM_KEY *)Key)->Node, Name);
    ExReleaseFastMutex(&CmpLock);
    return Status;
}

static PVOID CmpNodeOf(PVOID Key)
{
    return ((CM_KEY *)Key)->Node;
}

static VOID CmpCloseKey(PVOID Key)
{
    ExAcquireFastMutex(&CmpLock);
    CmpEndWatch(Key);
    ExReleaseFastMutex(&CmpLock);
    CmpTellFiltersOfClose(Key);
}

static VOID CmpDeleteKeyObject(PVOID Object)
{
    CM_KEY *Key = Object;

    RtlFreeUnicodeString(&Key->FilterName);
    ObDereferenceObject(Key->Node);
}

OBJECT_TYPE CmpKeyType = {
    .Self = &CmpKeyType,
    .Name = L"Key",
    .Mapping = CM_KEY_MAPPING,
    .ValidAccess = KEY_ALL_ACCESS,
    .Parse = CmpParseKey,
    .QueryName = CmpQueryKeyName,
    .SecuredBy = CmpNodeOf,
    .LastHandleClosed = CmpCloseKey,
    .Delete = CmpDeleteKeyObject,
};
POBJECT_TYPE CmpKeyTypePointer = &CmpKeyType; /* exported as CmKeyObjectType */

VOID CmInitialize(VOID)
{
    static const UNICODE_STRING Path = RTL_CONSTANT_STRING(L"\\REGISTRY");
    CM_KEY *Root = ObAllocateObject(&CmpKeyType, sizeof(*Root));

    ExInitializeFastMutex(&CmpLock);
    Root->Node = CmpAllocateNode();
    RtlInitUnicodeString(&Root->Node->Name, Path.Buffer + 1);
    Root->Node->Seeds = CmpRootSeeds;
    ObInsertName(Root, &Path);
}

NTSTATUS NTAPI NtCreateKey(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                           ULONG TitleIndex, PUNICODE_STRING Class, ULONG Options,
                           PULONG Disposition)
{
    CM_REQUEST Request = {.MayCreate = TRUE, .Options = Options};

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlZwPassive, NULL);
    if (Options & ~REG_LEGAL_OPTION) {
        return STATUS_INVALID_PARAMETER;
    }
    NTSTATUS Status = ExCopyToCallerIfAsked(Disposition, &Request.Disposition, sizeof(ULONG));
    if (NT_SUCCESS(Status) && Class) {
        Status = ExCaptureString(&Request.Class, Class);
    }
    if (NT_SUCCESS(Status)) {
        Status = ObOpenForCaller(Attributes, &CmpKeyType, Access, &Request, Handle);
    }
    if (NT_SUCCESS(Status)) {
        ExCopyToCallerIfAsked(Disposition, &Request.Disposition, sizeof(ULONG));
    }
    RtlFreeUnicodeString(&Request.Class);
    return Status;
}

NTSTATUS NTAPI NtOpenKeyEx(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                           ULONG Options)
{
    CM_REQUEST Request = {.Options = Options};

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlZwPassive, NULL);
    return Options & ~REG_OPEN_LEGAL_OPTION
               ? STATUS_INVALID_PARAMETER_4
               : ObOpenForCaller(Attributes, &CmpKeyType, Access, &Request, Handle);
}

NTSTATUS NTAPI NtOpenKey(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return NtOpenKeyEx(Handle, Access, Attributes, 0);
}

/* There are no transactions, so a handle is of another type or none at all. */
NTSTATUS NTAPI NtOpenKeyTransacted(PHANDLE Handle, ACCESS_MASK Access,
                                   POBJECT_ATTRIBUTES Attributes, HANDLE Transaction)
{
    PVOID Object;
    const NTSTATUS Status =
        ObReferenceObjectByHandle(Transaction, 0, NULL, ExGetPreviousMode(), &Object, NULL);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    ObDereferenceObject(Object);
    return STATUS_OBJECT_TYPE_MISMATCH;
}
