#include "fakekernel/io/keys.h"

#include "fakekernel/io/io.h"

#define KEY_ATTRIBUTES(Path)                                                                       \
    (&(OBJECT_ATTRIBUTES)RTL_CONSTANT_OBJECT_ATTRIBUTES((PUNICODE_STRING)(Path),                   \
                                                        OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE))

NTSTATUS IopOpenKey(PCUNICODE_STRING Path, PHANDLE Key)
{
    return ZwOpenKey(Key, KEY_READ, KEY_ATTRIBUTES(Path));
}

static NTSTATUS IopCreateOneKey(PCUNICODE_STRING Path, ACCESS_MASK Access, PHANDLE Key)
{
    return ZwCreateKey(Key, Access, KEY_ATTRIBUTES(Path), 0, NULL, REG_OPTION_NON_VOLATILE, NULL);
}

static VOID IopCreateParentKeys(PCUNICODE_STRING Path)
{
    UNICODE_STRING Parent = *Path;
    HANDLE Key;

    for (Parent.Length = sizeof(IOP_CONTROL_SET); Parent.Length < Path->Length;
         Parent.Length += sizeof(WCHAR)) {
        if (Path->Buffer[Parent.Length / sizeof(WCHAR)] == L'\\' &&
            NT_SUCCESS(IopCreateOneKey(&Parent, KEY_READ, &Key))) {
            ZwClose(Key);
        }
    }
}

NTSTATUS IopCreateKey(NTSTATUS Made, PUNICODE_STRING Path, ACCESS_MASK Access, PHANDLE Key)
{
    if (!NT_SUCCESS(Made)) {
        return Made;
    }
    NTSTATUS Status = IopCreateOneKey(Path, Access, Key);
    if (Status == STATUS_OBJECT_NAME_NOT_FOUND || Status == STATUS_OBJECT_PATH_NOT_FOUND) {
        IopCreateParentKeys(Path);
        Status = IopCreateOneKey(Path, Access, Key);
    }
    RtlFreeUnicodeString(Path);
    return Status;
}

NTSTATUS IopReadValue(HANDLE Key, PCWSTR Name, PKEY_VALUE_PARTIAL_INFORMATION *Value)
{
    UNICODE_STRING Counted;
    NTSTATUS Status;
    ULONG Size = sizeof(**Value);

    RtlInitUnicodeString(&Counted, Name);
    do {
        *Value = MmAllocateZeroed(Size + 3 * sizeof(WCHAR), "IoKv");
        if (!*Value) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
        Status = ZwQueryValueKey(Key, &Counted, KeyValuePartialInformation, *Value, Size, &Size);
        if (!NT_SUCCESS(Status)) {
            ExFreePool(*Value);
        }
    } while (Status == STATUS_BUFFER_OVERFLOW);
    return Status;
}

NTSTATUS IopReadText(HANDLE Key, PCWSTR Name, PUNICODE_STRING Text)
{
    PKEY_VALUE_PARTIAL_INFORMATION Value;
    NTSTATUS Status = IopReadValue(Key, Name, &Value);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = Value->Type == REG_SZ || Value->Type == REG_EXPAND_SZ
                 ? IoFormatString(Text, L"%ws", (PCWSTR)Value->Data)
                 : STATUS_OBJECT_TYPE_MISMATCH;
    ExFreePool(Value);
    return Status;
}

static NTSTATUS IopOfferValue(HANDLE Key, PCWSTR Name, ULONG Type, const VOID *Data, SIZE_T Size)
{
    UNICODE_STRING Counted;
    ULONG Needed;

    RtlInitUnicodeString(&Counted, Name);
    return ZwQueryValueKey(Key, &Counted, KeyValuePartialInformation, NULL, 0, &Needed) ==
                   STATUS_OBJECT_NAME_NOT_FOUND
               ? ZwSetValueKey(Key, &Counted, 0, Type, (PVOID)Data, (ULONG)Size)
               : STATUS_SUCCESS;
}

NTSTATUS IopOfferText(HANDLE Key, PCWSTR Name, ULONG Type, PCWSTR Text)
{
    SIZE_T Count = 0;
    SIZE_T Last;

    do {
        Last = wcslen(Text + Count);
        Count += Last + 1;
    } while (Type == REG_MULTI_SZ && Last != 0);
    return IopOfferValue(Key, Name, Type, Text, Count * sizeof(WCHAR));
}

NTSTATUS IopOfferNumber(HANDLE Key, PCWSTR Name, ULONG Number)
{
    return IopOfferValue(Key, Name, REG_DWORD, &Number, sizeof(Number));
}
