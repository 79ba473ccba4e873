/* The run-time library's shortcuts to the registry. */
#include "fakekernel/cm/internal.h"

#define CONTROL_SET L"\\Registry\\Machine\\System\\CurrentControlSet"

/* \Registry\User\ and the SID of the current process's user. */
NTSTATUS NTAPI RtlFormatCurrentUserKeyPath(PUNICODE_STRING Path)
{
    static const UNICODE_STRING Users = RTL_CONSTANT_STRING(L"\\REGISTRY\\USER\\");
    PACCESS_TOKEN Token = PsReferencePrimaryToken(PsGetCurrentProcess());
    PTOKEN_USER User;
    UNICODE_STRING Sid;
    NTSTATUS Status = SeQueryInformationToken(Token, TokenUser, (PVOID *)&User);

    PsDereferencePrimaryToken(Token);
    if (NT_SUCCESS(Status)) {
        Status = RtlConvertSidToUnicodeString(&Sid, User->User.Sid, TRUE);
        ExFreePool(User);
    }
    if (NT_SUCCESS(Status)) {
        Status = ObJoinNames(Path, &Users, &Sid);
        RtlFreeUnicodeString(&Sid);
    }
    return Status;
}

static NTSTATUS CmpBuildPath(ULONG Base, PCWSTR Path, PUNICODE_STRING Result)
{
    static const PCWSTR Bases[RTL_REGISTRY_MAXIMUM] = {
        [RTL_REGISTRY_SERVICES] = CONTROL_SET L"\\Services",
        [RTL_REGISTRY_CONTROL] = CONTROL_SET L"\\Control",
        [RTL_REGISTRY_WINDOWS_NT] =
            L"\\Registry\\Machine\\Software\\Microsoft\\Windows NT\\CurrentVersion",
        [RTL_REGISTRY_DEVICEMAP] = L"\\Registry\\Machine\\Hardware\\DeviceMap",
    };
    UNICODE_STRING User = {0};
    UNICODE_STRING Below = {0};
    UNICODE_STRING Start;
    UNICODE_STRING Rest;

    if (Base >= COUNT_OF(Bases)) {
        return STATUS_INVALID_PARAMETER;
    }
    RtlInitUnicodeString(&Start, Bases[Base]);
    RtlInitUnicodeString(&Rest, Path);
    if (Base == RTL_REGISTRY_ABSOLUTE) {
        return ObJoinNames(Result, &Rest, NULL);
    }
    NTSTATUS Status = ObPrependComponent(&Below, &Rest);
    if (NT_SUCCESS(Status) && Base == RTL_REGISTRY_USER) {
        Status = RtlFormatCurrentUserKeyPath(&User);
        Start = User;
    }
    if (NT_SUCCESS(Status)) {
        Status = ObJoinNames(Result, &Start, &Below);
    }
    RtlFreeUnicodeString(&User);
    RtlFreeUnicodeString(&Below);
    return Status;
}

NTSTATUS CmpOpenRelativeTo(ULONG RelativeTo, PCWSTR Path, BOOLEAN Create, PHANDLE Key)
{
    UNICODE_STRING Name;
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_KERNEL_HANDLE);

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlRtlPassive, NULL);
    if (RelativeTo & RTL_REGISTRY_HANDLE) {
        *Key = (HANDLE)Path;
        return STATUS_SUCCESS;
    }
    NTSTATUS Status = CmpBuildPath(RelativeTo & ~RTL_REGISTRY_OPTIONAL, Path, &Name);
    if (NT_SUCCESS(Status)) {
        Status = Create ? ZwCreateKey(Key, KEY_WRITE, &Attributes, 0, NULL, 0, NULL)
                        : ZwOpenKey(Key, KEY_READ, &Attributes);
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}

NTSTATUS CmpCloseRelativeTo(ULONG RelativeTo, HANDLE Key, NTSTATUS Status)
{
    if (!(RelativeTo & RTL_REGISTRY_HANDLE)) {
        ZwClose(Key);
    }
    return Status;
}

static NTSTATUS CmpTouchKey(ULONG RelativeTo, PCWSTR Path, BOOLEAN Create)
{
    HANDLE Key;
    const NTSTATUS Status = CmpOpenRelativeTo(RelativeTo, Path, Create, &Key);

    return NT_SUCCESS(Status) ? CmpCloseRelativeTo(RelativeTo, Key, Status) : Status;
}

NTSTATUS NTAPI RtlCheckRegistryKey(ULONG RelativeTo, PWSTR Path)
{
    return CmpTouchKey(RelativeTo, Path, FALSE);
}

NTSTATUS NTAPI RtlCreateRegistryKey(ULONG RelativeTo, PWSTR Path)
{
    return CmpTouchKey(RelativeTo, Path, TRUE);
}

NTSTATUS NTAPI RtlWriteRegistryValue(ULONG RelativeTo, PCWSTR Path, PCWSTR ValueName, ULONG Type,
                                     PVOID Data, ULONG Size)
{
    UNICODE_STRING Name;
    HANDLE Key;
    const NTSTATUS Status = CmpOpenRelativeTo(RelativeTo, Path, TRUE, &Key);

    RtlInitUnicodeString(&Name, ValueName);
    return NT_SUCCESS(Status)
               ? CmpCloseRelativeTo(RelativeTo, Key, ZwSetValueKey(Key, &Name, 0, Type, Data, Size))
               : Status;
}

NTSTATUS NTAPI RtlDeleteRegistryValue(ULONG RelativeTo, PCWSTR Path, PCWSTR ValueName)
{
    UNICODE_STRING Name;
    HANDLE Key;
    const NTSTATUS Status = CmpOpenRelativeTo(RelativeTo, Path, FALSE, &Key);

    RtlInitUnicodeString(&Name, ValueName);
    return NT_SUCCESS(Status) ? CmpCloseRelativeTo(RelativeTo, Key, ZwDeleteValueKey(Key, &Name))
                              : Status;
}
