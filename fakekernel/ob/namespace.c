/* Following a path through directories, symbolic links and the objects that parse names. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/internal.h"

#define STATUS_REPARSE_POINT_ENCOUNTERED ((NTSTATUS)0xc000050b)

enum {
    ReparseLimit = 32
};

static const UNICODE_STRING ObpSeparator = RTL_CONSTANT_STRING(L"\\");

static NTSTATUS ObpConcatenate(PUNICODE_STRING Result, const PCUNICODE_STRING Parts[3])
{
    SIZE_T Size = sizeof(WCHAR);

    for (ULONG Index = 0; Index < 3 && Parts[Index]; Index++) {
        Size += Parts[Index]->Length;
    }
    *Result = (UNICODE_STRING){0};
    if (Size > MAXUSHORT) {
        return STATUS_NAME_TOO_LONG;
    }
    PWCHAR Buffer = MmAllocateZeroed(Size, "ObNm");
    if (!Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Result = (UNICODE_STRING){0, (USHORT)Size, Buffer};
    for (ULONG Index = 0; Index < 3 && Parts[Index]; Index++) {
        RtlAppendUnicodeStringToString(Result, Parts[Index]);
    }
    return STATUS_SUCCESS;
}

NTSTATUS ObJoinNames(PUNICODE_STRING Result, PCUNICODE_STRING First, PCUNICODE_STRING Second)
{
    return ObpConcatenate(Result, (PCUNICODE_STRING[]){First, Second, NULL});
}

NTSTATUS ObPrependComponent(PUNICODE_STRING Path, PCUNICODE_STRING Component)
{
    UNICODE_STRING Old = *Path;
    const NTSTATUS Status =
        ObpConcatenate(Path, (PCUNICODE_STRING[]){&ObpSeparator, Component, &Old});

    RtlFreeUnicodeString(&Old);
    return Status;
}

UNICODE_STRING ObTakeComponent(PUNICODE_STRING Rest)
{
    const USHORT Count = Rest->Length / sizeof(WCHAR);
    const USHORT Start = Count != 0 && Rest->Buffer[0] == L'\\';
    USHORT End = Start;

    while (End < Count && Rest->Buffer[End] != L'\\') {
        End++;
    }
    const USHORT Length = (USHORT)((End - Start) * sizeof(WCHAR));
    const UNICODE_STRING Component = {Length, Length, Rest->Buffer + Start};

    Rest->Buffer += End;
    Rest->Length = Rest->MaximumLength = (USHORT)((Count - End) * sizeof(WCHAR));
    return Component;
}

/* Replaces a referenced directory by the entry that the next component names, or by NULL. */
static NTSTATUS ObpStepDown(OB_LOOKUP *Lookup, PVOID *Object)
{
    PVOID Directory = *Object;
    const UNICODE_STRING Name = ObTakeComponent(&Lookup->Parse.Rest);
    const BOOLEAN IsLast = Lookup->Parse.Rest.Length == 0;
    const NTSTATUS Status =
        Name.Length == 0
            ? STATUS_OBJECT_NAME_INVALID
            : ObpFindOrInsert(Directory, &Name, IsLast ? Lookup->Insert : NULL, Object);

    ObDereferenceObject(Directory);
    Lookup->Parse.IsRelative = FALSE;
    return Status == STATUS_OBJECT_NAME_NOT_FOUND && !IsLast ? STATUS_OBJECT_PATH_NOT_FOUND
                                                             : Status;
}

/* Goes down through directories, as far as they lead. */
static NTSTATUS ObpDescend(OB_LOOKUP *Lookup, PVOID *Object)
{
    OB_PARSE *Parse = &Lookup->Parse;
    const BOOLEAN IsAbsolute = Lookup->Path.Length != 0 && Lookup->Path.Buffer[0] == L'\\';
    NTSTATUS Status = STATUS_SUCCESS;

    *Object = Lookup->Root ? Lookup->Root : ObpRootDirectory;
    Parse->Path = &Lookup->Path;
    Parse->Rest = Lookup->Path;
    Parse->IsRelative = Lookup->Root != NULL;
    if (IsAbsolute == Parse->IsRelative && !ObGetObjectType(*Object)->Parse) {
        return STATUS_OBJECT_PATH_SYNTAX_BAD;
    }
    if (!Lookup->Root && Parse->Rest.Length == sizeof(WCHAR)) {
        Parse->Rest.Length = 0;
    }
    ObReferenceObject(*Object);
    while (NT_SUCCESS(Status) && Parse->Rest.Length != 0 &&
           ObGetObjectType(*Object) == &ObpDirectoryType) {
        Status = ObpStepDown(Lookup, Object);
    }
    return Status;
}

/* Decides what the object that the directories led to means for this lookup. */
static NTSTATUS ObpArrive(OB_LOOKUP *Lookup, PVOID Object, PVOID *Result)
{
    OB_PARSE *Parse = &Lookup->Parse;
    const OBJECT_TYPE *Type = ObGetObjectType(Object);
    const BOOLEAN GoesOn = Parse->Rest.Length != 0;
    NTSTATUS Status = STATUS_SUCCESS;

    if (Type == &ObpLinkType && !Parse->IsRelative && (GoesOn || Parse->Type != &ObpLinkType)) {
        Status = ObJoinNames(&Parse->NewPath, Object, &Parse->Rest);
        return NT_SUCCESS(Status) ? STATUS_REPARSE : Status;
    }
    if (Type->Parse && !Lookup->Insert && (GoesOn || Parse->Context)) {
        return Type->Parse(Object, Parse, Result);
    }
    if (GoesOn || (Parse->Type && Parse->Type != Type)) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    if (Lookup->Insert && Object != Lookup->Insert) {
        if (!(Parse->Attributes & OBJ_OPENIF)) {
            return STATUS_OBJECT_NAME_COLLISION;
        }
        Status = STATUS_OBJECT_NAME_EXISTS;
    }
    if (Object != Lookup->Insert) {
        const NTSTATUS Checked = ObCheckAccess(Object, Type, Parse->Mode, &Parse->Access);

        if (!NT_SUCCESS(Checked)) {
            return Checked;
        }
    }
    ObReferenceObject(Object);
    *Result = Object;
    return Status;
}

static VOID ObpForgetPath(OB_LOOKUP *Lookup)
{
    if (Lookup->Root) {
        ObDereferenceObject(Lookup->Root);
        Lookup->Root = NULL;
    }
    RtlFreeUnicodeString(&Lookup->Path);
}

NTSTATUS ObpLookUp(OB_LOOKUP *Lookup, PVOID *Object)
{
    OB_PARSE *Parse = &Lookup->Parse;

    if (Parse->Attributes & OBJ_FORCE_ACCESS_CHECK) {
        Parse->Mode = UserMode;
    }
    if (Parse->Type) {
        RtlMapGenericMask(&Parse->Access, &Parse->Type->Mapping);
    }
    for (ULONG Round = 0; Round <= ReparseLimit; Round++) {
        PVOID Reached;
        NTSTATUS Status = ObpDescend(Lookup, &Reached);

        if (NT_SUCCESS(Status)) {
            Status = ObpArrive(Lookup, Reached, Object);
            ObDereferenceObject(Reached);
        }
        if (Status != STATUS_REPARSE) {
            return Status;
        }
        ObpForgetPath(Lookup);
        Lookup->Path = Parse->NewPath;
        Parse->NewPath = (UNICODE_STRING){0};
        if (Parse->Attributes & OBJ_DONT_REPARSE) {
            return STATUS_REPARSE_POINT_ENCOUNTERED;
        }
    }
    return STATUS_OBJECT_NAME_NOT_FOUND;
}

VOID ObpEndLookup(OB_LOOKUP *Lookup)
{
    ObpForgetPath(Lookup);
    if (Lookup->Parse.SecurityDescriptor) {
        ExFreePool(Lookup->Parse.SecurityDescriptor);
    }
}

static NTSTATUS ObpLookUpPath(OB_LOOKUP *Lookup, PCUNICODE_STRING Path, PVOID *Object)
{
    NTSTATUS Status = Path ? ObJoinNames(&Lookup->Path, Path, NULL) : STATUS_OBJECT_NAME_INVALID;

    if (NT_SUCCESS(Status)) {
        Status = ObpLookUp(Lookup, Object);
    }
    ObpEndLookup(Lookup);
    return Status;
}

NTSTATUS NTAPI ObReferenceObjectByName(PUNICODE_STRING Path, ULONG Flags, PACCESS_STATE AccessState,
                                       ACCESS_MASK Access, POBJECT_TYPE Type, KPROCESSOR_MODE Mode,
                                       PVOID Context, PVOID *Object)
{
    OB_LOOKUP Lookup = {
        .Parse =
            {.Type = Type, .Attributes = Flags, .Mode = Mode, .Access = Access, .Context = Context},
    };

    *Object = NULL;
    return ObpLookUpPath(&Lookup, Path, Object);
}

NTSTATUS ObInsertName(PVOID Object, PCUNICODE_STRING Path)
{
    OB_LOOKUP Lookup = {.Insert = Object, .Parse.Type = ObGetObjectType(Object)};

    ObpHeaderOf(Object)->Permanent = TRUE;
    const NTSTATUS Status = ObpLookUpPath(&Lookup, Path, &Object);
    if (NT_SUCCESS(Status)) {
        ObDereferenceObject(Object);
    }
    return Status;
}

VOID ObInitializeNamespace(VOID)
{
    static const PCWSTR Directories[] = {
        L"\\Device",   L"\\Driver",           L"\\FileSystem",    L"\\GLOBAL??",
        L"\\Callback", L"\\BaseNamedObjects", L"\\KernelObjects",
    };
    static const struct {
        UNICODE_STRING Name;
        UNICODE_STRING Target;
    } Links[] = {
        {RTL_CONSTANT_STRING(L"\\??"), RTL_CONSTANT_STRING(L"\\GLOBAL??")},
        {RTL_CONSTANT_STRING(L"\\DosDevices"), RTL_CONSTANT_STRING(L"\\??")},
        {RTL_CONSTANT_STRING(L"\\GLOBAL??\\Global"), RTL_CONSTANT_STRING(L"\\GLOBAL??")},
        {RTL_CONSTANT_STRING(L"\\GLOBAL??\\GLOBALROOT"), RTL_CONSTANT_STRING(L"")},
        {RTL_CONSTANT_STRING(L"\\BaseNamedObjects\\Global"),
         RTL_CONSTANT_STRING(L"\\BaseNamedObjects")},
    };

    ObpCreateRootDirectory();
    for (ULONG Index = 0; Index < COUNT_OF(Directories); Index++) {
        UNICODE_STRING Name;

        RtlInitUnicodeString(&Name, Directories[Index]);
        ObInsertName(ObpAllocateDirectory(), &Name);
    }
    for (ULONG Index = 0; Index < COUNT_OF(Links); Index++) {
        IoCreateSymbolicLink((PUNICODE_STRING)&Links[Index].Name,
                             (PUNICODE_STRING)&Links[Index].Target);
    }
}
