/* RtlQueryRegistryValues. */
#include "fakekernel/cm/internal.h"
#include "fakekernel/mm/mm.h"

#define RTL_QUERY_REGISTRY_TYPECHECK       0x100
#define RTL_QUERY_REGISTRY_TYPECHECK_SHIFT 24

/* A value on its way to the caller, as one entry of the table asks. */
typedef struct _CM_DELIVERY {
    const RTL_QUERY_REGISTRY_TABLE *Entry;
    PVOID Context;
    PCWSTR Environment;
    PCWSTR Name;
    ULONG Type;
    PVOID Data;
    ULONG Size;
} CM_DELIVERY;

static BOOLEAN CmpIsText(ULONG Type)
{
    return Type == REG_SZ || Type == REG_EXPAND_SZ || Type == REG_MULTI_SZ;
}

/* The length leaves out one terminator. */
static NTSTATUS CmpStoreText(PUNICODE_STRING String, const WCHAR *Text, ULONG Size)
{
    ULONG Count = Size / sizeof(WCHAR);

    Count -= Count != 0 && Text[Count - 1] == L'\0';
    const ULONG Needed = (Count + 1) * sizeof(WCHAR);
    if (Needed > (String->Buffer ? String->MaximumLength : MAXUSHORT)) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    if (!String->Buffer) {
        String->Buffer = ExAllocatePoolWithTag(PagedPool, Needed, POOL_TAG("Strg"));
        if (!String->Buffer) {
            return STATUS_NO_MEMORY;
        }
        String->MaximumLength = (USHORT)Needed;
    }
    String->Length = (USHORT)(Count * sizeof(WCHAR));
    RtlMoveMemory(String->Buffer, Text, String->Length);
    String->Buffer[Count] = L'\0';
    return STATUS_SUCCESS;
}

/* A buffer for more than a ULONG starts with its size, which is negative for the bare data. */
static NTSTATUS CmpStoreDirectly(const CM_DELIVERY *Value)
{
    PULONG Buffer = Value->Entry->EntryContext;

    if (CmpIsText(Value->Type)) {
        return CmpStoreText(Value->Entry->EntryContext, Value->Data, Value->Size);
    }
    if (Value->Size > sizeof(ULONG)) {
        const LONG Room = (LONG)*Buffer;

        if (Room < 0 ? 0U - Room < Value->Size : (ULONG)Room < Value->Size + 2 * sizeof(ULONG)) {
            return STATUS_BUFFER_TOO_SMALL;
        }
        if (Room >= 0) {
            *Buffer++ = Value->Size;
            *Buffer++ = Value->Type;
        }
    }
    RtlMoveMemory(Buffer, Value->Data, Value->Size);
    return STATUS_SUCCESS;
}

static NTSTATUS CmpHandOver(const CM_DELIVERY *Value)
{
    const RTL_QUERY_REGISTRY_TABLE *Entry = Value->Entry;

    if (Entry->Flags & RTL_QUERY_REGISTRY_DIRECT) {
        return CmpStoreDirectly(Value);
    }
    const NTSTATUS Status = Entry->QueryRoutine((PWSTR)Value->Name, Value->Type, Value->Data,
                                                Value->Size, Value->Context, Entry->EntryContext);
    return Status == STATUS_BUFFER_TOO_SMALL ? STATUS_SUCCESS : Status;
}

/* An environment is a list of NAME=value strings. */
static PCWSTR CmpFindVariable(PCWSTR Environment, const WCHAR *Name, SIZE_T Length)
{
    for (PCWSTR Line = Environment; *Line; Line += wcslen(Line) + 1) {
        if (_wcsnicmp(Line, Name, Length) == 0 && Line[Length] == L'=') {
            return Line + Length + 1;
        }
    }
    return NULL;
}

/* Replaces each %NAME% that the environment knows. */
static VOID CmpExpand(EX_REPLY *Output, PCWSTR Text, PCWSTR Environment)
{
    while (*Text) {
        PCWSTR End = *Text == L'%' ? wcschr(Text + 1, L'%') : NULL;
        PCWSTR Found = End ? CmpFindVariable(Environment, Text + 1, End - Text - 1) : NULL;

        ExAppendReply(Output, Found ? Found : Text, (Found ? wcslen(Found) : 1) * sizeof(WCHAR));
        Text = (Found ? End : Text) + 1;
    }
    ExAppendReply(Output, Text, sizeof(WCHAR));
}

static NTSTATUS CmpHandOverExpanded(CM_DELIVERY Value)
{
    PCWSTR Environment =
        Value.Environment ? Value.Environment : L"SystemRoot=C:\\Windows\0SystemDrive=C:\0";
    EX_REPLY Output = {.Trusted = TRUE};

    CmpExpand(&Output, Value.Data, Environment);
    Output = (EX_REPLY){
        .Buffer = MmAllocateZeroed(Output.Size, "Rqrv"), .Room = Output.Size, .Trusted = TRUE};
    if (!Output.Buffer) {
        return STATUS_NO_MEMORY;
    }
    CmpExpand(&Output, Value.Data, Environment);
    Value.Type = REG_SZ;
    Value.Data = Output.Buffer;
    Value.Size = Output.Size;

    const NTSTATUS Status = CmpHandOver(&Value);
    ExFreePool(Output.Buffer);
    return Status;
}

/* Text must be terminated, if only beyond its size. */
static NTSTATUS CmpDeliver(const CM_DELIVERY *Value)
{
    const BOOLEAN Expands = !(Value->Entry->Flags & RTL_QUERY_REGISTRY_NOEXPAND);
    const WCHAR *End = (PWCHAR)Value->Data + Value->Size / sizeof(WCHAR);
    CM_DELIVERY One = *Value;
    NTSTATUS Status = STATUS_SUCCESS;

    if (Expands && Value->Type == REG_EXPAND_SZ) {
        return CmpHandOverExpanded(*Value);
    }
    if (!Expands || Value->Type != REG_MULTI_SZ) {
        return CmpHandOver(Value);
    }
    if (Value->Entry->Flags & RTL_QUERY_REGISTRY_DIRECT) {
        return STATUS_INVALID_PARAMETER;
    }
    One.Type = REG_SZ;
    for (PWCHAR Text = Value->Data; NT_SUCCESS(Status) && Text < End && *Text;
         Text += One.Size / sizeof(WCHAR)) {
        One.Data = Text;
        One.Size = (ULONG)((wcslen(Text) + 1) * sizeof(WCHAR));
        Status = CmpHandOver(&One);
    }
    return Status;
}

static NTSTATUS CmpDeliverDefault(CM_DELIVERY Value)
{
    const RTL_QUERY_REGISTRY_TABLE *Entry = Value.Entry;

    Value.Type = (UCHAR)Entry->DefaultType;
    Value.Data = Entry->DefaultData;
    Value.Size = Entry->DefaultLength;
    if (Value.Type == REG_NONE) {
        return Entry->Flags & RTL_QUERY_REGISTRY_REQUIRED ? STATUS_OBJECT_NAME_NOT_FOUND
                                                          : STATUS_SUCCESS;
    }
    if (CmpIsText(Value.Type) && !Value.Data) {
        return STATUS_DATA_OVERRUN;
    }
    if (CmpIsText(Value.Type) && Value.Size == 0) {
        PCWSTR End = Value.Data;

        while (Value.Type == REG_MULTI_SZ && *End) {
            End += wcslen(End) + 1;
        }
        Value.Size = (ULONG)((End + wcslen(End) + 1 - (PCWSTR)Value.Data) * sizeof(WCHAR));
    }
    return CmpDeliver(&Value);
}

/* Reads a value by its name, or by its index for NULL, into pool with zeros behind it. */
static NTSTATUS CmpReadValue(HANDLE Key, PCWSTR ValueName, ULONG Index,
                             PKEY_VALUE_FULL_INFORMATION *Value)
{
    UNICODE_STRING Name;
    ULONG Size = 128;

    RtlInitUnicodeString(&Name, ValueName);
    for (;;) {
        *Value = MmAllocateZeroed(Size + 2 * sizeof(WCHAR), "Rqrv");
        if (!*Value) {
            return STATUS_NO_MEMORY;
        }
        const NTSTATUS Status =
            ValueName
                ? ZwQueryValueKey(Key, &Name, KeyValueFullInformation, *Value, Size, &Size)
                : ZwEnumerateValueKey(Key, Index, KeyValueFullInformation, *Value, Size, &Size);
        if (!NT_SUCCESS(Status)) {
            ExFreePool(*Value);
        }
        if (Status != STATUS_BUFFER_OVERFLOW) {
            return Status;
        }
    }
}

/* Frees `Full`. */
static NTSTATUS CmpDeliverStored(CM_DELIVERY Value, HANDLE Key, PKEY_VALUE_FULL_INFORMATION Full)
{
    const RTL_QUERY_REGISTRY_TABLE *Entry = Value.Entry;
    const UNICODE_STRING Stored = {(USHORT)Full->NameLength, (USHORT)Full->NameLength, Full->Name};
    UNICODE_STRING Name;
    NTSTATUS Status = ObJoinNames(&Name, &Stored, NULL);

    if ((Entry->Flags & RTL_QUERY_REGISTRY_TYPECHECK) &&
        Full->Type != Entry->DefaultType >> RTL_QUERY_REGISTRY_TYPECHECK_SHIFT) {
        Status = STATUS_OBJECT_TYPE_MISMATCH;
    }
    if (NT_SUCCESS(Status)) {
        Value.Name = Entry->Name ? Entry->Name : Name.Buffer;
        Value.Type = Full->Type;
        Value.Size = Full->DataLength;
        Value.Data =
            Value.Size ? (PUCHAR)Full + Full->DataOffset : (PUCHAR)Full->Name + Full->NameLength;
        Status = CmpDeliver(&Value);
    }
    if (NT_SUCCESS(Status) && (Entry->Flags & RTL_QUERY_REGISTRY_DELETE)) {
        Status = ZwDeleteValueKey(Key, &Name);
    }
    RtlFreeUnicodeString(&Name);
    ExFreePool(Full);
    return Status;
}

static NTSTATUS CmpDeliverAll(const CM_DELIVERY *Value, HANDLE Key)
{
    const ULONG Flags = Value->Entry->Flags;
    PKEY_VALUE_FULL_INFORMATION Full;

    for (ULONG Count = 0;; Count++) {
        NTSTATUS Status =
            CmpReadValue(Key, NULL, Flags & RTL_QUERY_REGISTRY_DELETE ? 0 : Count, &Full);

        if (Status == STATUS_NO_MORE_ENTRIES) {
            return Count == 0 && (Flags & RTL_QUERY_REGISTRY_REQUIRED)
                       ? STATUS_OBJECT_NAME_NOT_FOUND
                       : STATUS_SUCCESS;
        }
        if (NT_SUCCESS(Status)) {
            Status = CmpDeliverStored(*Value, Key, Full);
        }
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
    }
}

static NTSTATUS CmpServeEntry(CM_DELIVERY Value, HANDLE Key)
{
    const RTL_QUERY_REGISTRY_TABLE *Entry = Value.Entry;
    PKEY_VALUE_FULL_INFORMATION Full;

    if (Entry->Name && !(Entry->Flags & RTL_QUERY_REGISTRY_SUBKEY)) {
        const NTSTATUS Status = CmpReadValue(Key, Entry->Name, 0, &Full);

        Value.Name = Entry->Name;
        if (Status == STATUS_OBJECT_NAME_NOT_FOUND) {
            return CmpDeliverDefault(Value);
        }
        return NT_SUCCESS(Status) ? CmpDeliverStored(Value, Key, Full) : Status;
    }
    if (!Entry->QueryRoutine) {
        return STATUS_SUCCESS;
    }
    return Entry->Flags & RTL_QUERY_REGISTRY_NOVALUE ? CmpHandOver(&Value)
                                                     : CmpDeliverAll(&Value, Key);
}

static BOOLEAN CmpIsValidEntry(const RTL_QUERY_REGISTRY_TABLE *Entry)
{
    if (Entry->Flags & RTL_QUERY_REGISTRY_DIRECT) {
        return Entry->Name && !Entry->QueryRoutine && !(Entry->Flags & RTL_QUERY_REGISTRY_SUBKEY);
    }
    if (Entry->Flags & RTL_QUERY_REGISTRY_SUBKEY) {
        return Entry->Name != NULL;
    }
    return Entry->QueryRoutine != NULL;
}

/* `Subkey` is NULL while the table speaks of the top key. */
static NTSTATUS CmpChangeFocus(const RTL_QUERY_REGISTRY_TABLE *Entry, HANDLE Top, PHANDLE Subkey)
{
    UNICODE_STRING Name;
    OBJECT_ATTRIBUTES Attributes;

    if (*Subkey && (Entry->Flags & (RTL_QUERY_REGISTRY_SUBKEY | RTL_QUERY_REGISTRY_TOPKEY))) {
        ZwClose(*Subkey);
        *Subkey = NULL;
    }
    if (!(Entry->Flags & RTL_QUERY_REGISTRY_SUBKEY)) {
        return STATUS_SUCCESS;
    }
    RtlInitUnicodeString(&Name, Entry->Name);
    InitializeObjectAttributes(&Attributes, &Name, OBJ_KERNEL_HANDLE, Top, NULL);
    return ZwOpenKey(Subkey, KEY_READ, &Attributes);
}

NTSTATUS NTAPI RtlQueryRegistryValues(ULONG RelativeTo, PCWSTR Path,
                                      PRTL_QUERY_REGISTRY_TABLE Table, PVOID Context,
                                      PVOID Environment)
{
    HANDLE Top;
    HANDLE Subkey = NULL;
    NTSTATUS Status = CmpOpenRelativeTo(RelativeTo, Path, FALSE, &Top);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    for (const RTL_QUERY_REGISTRY_TABLE *Entry = Table;
         NT_SUCCESS(Status) && (Entry->QueryRoutine || Entry->Name); Entry++) {
        const CM_DELIVERY Value = {.Entry = Entry, .Context = Context, .Environment = Environment};

        Status =
            CmpIsValidEntry(Entry) ? CmpChangeFocus(Entry, Top, &Subkey) : STATUS_INVALID_PARAMETER;
        if (NT_SUCCESS(Status)) {
            Status = CmpServeEntry(Value, Subkey ? Subkey : Top);
        }
    }
    if (Subkey) {
        ZwClose(Subkey);
    }
    return CmpCloseRelativeTo(RelativeTo, Top, Status);
}
