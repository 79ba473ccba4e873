/* Setting, reading, listing and deleting values. */
#include "fakekernel/cm/internal.h"
#include "fakekernel/mm/mm.h"

static EX_REPLY CmpReplyInFull(const CM_VALUE *Value, SIZE_T Alignment, PVOID Buffer, ULONG Room)
{
    const SIZE_T Fixed = offsetof(KEY_VALUE_FULL_INFORMATION, Name);
    const ULONG Offset = (ULONG)ALIGN_UP_BY(Fixed + Value->Name.Length, Alignment);
    const KEY_VALUE_FULL_INFORMATION Full = {
        .Type = Value->Type,
        .DataOffset = Value->Size != 0 ? Offset : MAXULONG,
        .DataLength = Value->Size,
        .NameLength = Value->Name.Length,
    };
    EX_REPLY Reply = CmpStartReply(Buffer, Room, &Full, Fixed);

    ExAppendReply(&Reply, Value->Name.Buffer, Value->Name.Length);
    if (Value->Size != 0) {
        Reply.Size = Offset;
        ExAppendReply(&Reply, Value->Data, Value->Size);
    }
    return Reply;
}

static NTSTATUS CmpDescribeValue(const CM_VALUE *Value, KEY_VALUE_INFORMATION_CLASS Class,
                                 PVOID Buffer, ULONG Room, PULONG Needed)
{
    const KEY_VALUE_BASIC_INFORMATION Basic = {0, Value->Type, Value->Name.Length, {0}};
    const KEY_VALUE_PARTIAL_INFORMATION Partial = {0, Value->Type, Value->Size, {0}};
    EX_REPLY Reply;

    switch (Class) {
    case KeyValueBasicInformation:
        Reply = CmpStartReply(Buffer, Room, &Basic, offsetof(KEY_VALUE_BASIC_INFORMATION, Name));
        ExAppendReply(&Reply, Value->Name.Buffer, Value->Name.Length);
        break;
    case KeyValuePartialInformation:
        Reply =
            CmpStartReply(Buffer, Room, &Partial, offsetof(KEY_VALUE_PARTIAL_INFORMATION, Data));
        ExAppendReply(&Reply, Value->Data, Value->Size);
        break;
    case KeyValuePartialInformationAlign64: /* the same, without the title index */
        Reply = CmpStartReply(Buffer, Room, &Partial.Type,
                              offsetof(KEY_VALUE_PARTIAL_INFORMATION_ALIGN64, Data));
        ExAppendReply(&Reply, Value->Data, Value->Size);
        break;
    case KeyValueFullInformation:
        Reply = CmpReplyInFull(Value, sizeof(PVOID), Buffer, Room);
        break;
    case KeyValueFullInformationAlign64:
        Reply = CmpReplyInFull(Value, sizeof(ULONG64), Buffer, Room);
        break;
    default:
        return STATUS_INVALID_PARAMETER;
    }
    return CmpFinishReply(&Reply, Needed);
}

static NTSTATUS CmpQueryValue(CM_NODE *Node, PVOID Arguments)
{
    const REG_QUERY_VALUE_KEY_INFORMATION *Query = Arguments;
    const CM_VALUE *Value = CmpFindValue(Node, Query->ValueName);

    return Value ? CmpDescribeValue(Value, Query->KeyValueInformationClass,
                                    Query->KeyValueInformation, Query->Length, Query->ResultLength)
                 : STATUS_OBJECT_NAME_NOT_FOUND;
}

NTSTATUS NTAPI NtQueryValueKey(HANDLE Handle, PUNICODE_STRING ValueName,
                               KEY_VALUE_INFORMATION_CLASS Class, PVOID Buffer, ULONG Room,
                               PULONG Needed)
{
    static const CM_OPERATION Operation = CM_OPERATION_OF(
        QueryValueKey, REG_QUERY_VALUE_KEY_INFORMATION, KEY_QUERY_VALUE, CmpQueryValue);
    UNICODE_STRING Name;
    REG_QUERY_VALUE_KEY_INFORMATION Query = {
        .ValueName = &Name,
        .KeyValueInformationClass = Class,
        .KeyValueInformation = Buffer,
        .Length = Room,
        .ResultLength = Needed,
    };
    NTSTATUS Status = CmpCaptureName(&Name, ValueName);

    if (NT_SUCCESS(Status)) {
        Status = CmpServeQuery(&Operation, Handle, &Query, Buffer, Room, Needed);
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}

static NTSTATUS CmpEnumerateValue(CM_NODE *Node, PVOID Arguments)
{
    const REG_ENUMERATE_VALUE_KEY_INFORMATION *Query = Arguments;
    PLIST_ENTRY Entry = CmpEntryAt(&Node->Values, Query->Index);

    return Entry ? CmpDescribeValue(CONTAINING_RECORD(Entry, CM_VALUE, Link),
                                    Query->KeyValueInformationClass, Query->KeyValueInformation,
                                    Query->Length, Query->ResultLength)
                 : STATUS_NO_MORE_ENTRIES;
}

NTSTATUS NTAPI NtEnumerateValueKey(HANDLE Handle, ULONG Index, KEY_VALUE_INFORMATION_CLASS Class,
                                   PVOID Buffer, ULONG Room, PULONG Needed)
{
    static const CM_OPERATION Operation = CM_OPERATION_OF(
        EnumerateValueKey, REG_ENUMERATE_VALUE_KEY_INFORMATION, KEY_QUERY_VALUE, CmpEnumerateValue);
    REG_ENUMERATE_VALUE_KEY_INFORMATION Query = {
        .Index = Index,
        .KeyValueInformationClass = Class,
        .KeyValueInformation = Buffer,
        .Length = Room,
        .ResultLength = Needed,
    };

    return CmpServeQuery(&Operation, Handle, &Query, Buffer, Room, Needed);
}

static NTSTATUS CmpSetValue(CM_NODE *Node, PVOID Arguments)
{
    static const UNICODE_STRING LinkValue = RTL_CONSTANT_STRING(CM_LINK_VALUE);
    const REG_SET_VALUE_KEY_INFORMATION *Set = Arguments;
    const CM_VALUE *Old = CmpFindValue(Node, Set->ValueName);

    if (Set->ValueName->Length > CmValueNameLimit * sizeof(WCHAR)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Node->IsLink &&
        (Set->Type != REG_LINK || !RtlEqualUnicodeString(Set->ValueName, &LinkValue, TRUE))) {
        return STATUS_ACCESS_DENIED;
    }
    if (Old && Old->Type == Set->Type && Old->Size == Set->DataSize &&
        RtlEqualMemory(Old->Data, Set->Data, Old->Size)) {
        return STATUS_SUCCESS;
    }
    const NTSTATUS Status =
        CmpStoreValue(Node, Set->ValueName, Set->Type, Set->Data, Set->DataSize);
    if (NT_SUCCESS(Status)) {
        CmpNoteChange(Node, REG_NOTIFY_CHANGE_LAST_SET);
    }
    return Status;
}

NTSTATUS NTAPI NtSetValueKey(HANDLE Handle, PUNICODE_STRING ValueName, ULONG TitleIndex, ULONG Type,
                             PVOID Data, ULONG Size)
{
    static const CM_OPERATION Operation =
        CM_OPERATION_OF(SetValueKey, REG_SET_VALUE_KEY_INFORMATION, KEY_SET_VALUE, CmpSetValue);
    const BOOLEAN MustCopy = ExGetPreviousMode() != KernelMode && Size != 0;
    UNICODE_STRING Name;
    REG_SET_VALUE_KEY_INFORMATION Set = {
        .ValueName = &Name,
        .TitleIndex = TitleIndex,
        .Type = Type,
        .Data = Data,
        .DataSize = Size,
    };
    NTSTATUS Status =
        Size <= CmDataLimit ? CmpCaptureName(&Name, ValueName) : STATUS_INSUFFICIENT_RESOURCES;

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PVOID Copy = MustCopy ? MmAllocateZeroed(Size, "CMda") : NULL;
    if (MustCopy) {
        Status = Copy ? ExCopyFromCaller(Copy, Data, Size) : STATUS_INSUFFICIENT_RESOURCES;
        Set.Data = Copy;
    }
    if (NT_SUCCESS(Status)) {
        Status = CmpServe(&Operation, Handle, &Set);
    }
    if (Copy) {
        ExFreePool(Copy);
    }
    RtlFreeUnicodeString(&Name);
    return Status;
}

static NTSTATUS CmpDeleteValue(CM_NODE *Node, PVOID Arguments)
{
    CM_VALUE *Value =
        CmpFindValue(Node, ((REG_DELETE_VALUE_KEY_INFORMATION *)Arguments)->ValueName);

    if (!Value) {
        return STATUS_OBJECT_NAME_NOT_FOUND;
    }
    RemoveEntryList(&Value->Link);
    ExFreePool(Value);
    CmpNoteChange(Node, REG_NOTIFY_CHANGE_LAST_SET);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtDeleteValueKey(HANDLE Handle, PUNICODE_STRING ValueName)
{
    static const CM_OPERATION Operation = CM_OPERATION_OF(
        DeleteValueKey, REG_DELETE_VALUE_KEY_INFORMATION, KEY_SET_VALUE, CmpDeleteValue);
    UNICODE_STRING Name;
    REG_DELETE_VALUE_KEY_INFORMATION Delete = {.ValueName = &Name};
    NTSTATUS Status = CmpCaptureName(&Name, ValueName);

    if (NT_SUCCESS(Status)) {
        Status = CmpServe(&Operation, Handle, &Delete);
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}
