/* Describing, listing, renaming and deleting keys. */
#include "fakekernel/cm/internal.h"

/* The DDK headers lack it. */
typedef struct _KEY_CACHED_INFORMATION {
    LARGE_INTEGER LastWriteTime;
    ULONG TitleIndex;
    ULONG SubKeys;
    ULONG MaxNameLen;
    ULONG Values;
    ULONG MaxValueNameLen;
    ULONG MaxValueDataLen;
    ULONG NameLength;
    ULONG Padding;
} KEY_CACHED_INFORMATION;

static ULONG CmpClassOffset(const CM_NODE *Node, SIZE_T Offset)
{
    return Node->Class.Length != 0 ? (ULONG)Offset : MAXULONG;
}

static KEY_FULL_INFORMATION CmpSummarize(const CM_NODE *Node)
{
    KEY_FULL_INFORMATION Full = {
        .LastWriteTime = Node->LastWriteTime,
        .ClassOffset = CmpClassOffset(Node, offsetof(KEY_FULL_INFORMATION, Class)),
        .ClassLength = Node->Class.Length,
    };

    FOR_EACH_ENTRY (CM_NODE, Subkey, &Node->Subkeys, Link) {
        Full.SubKeys++;
        Full.MaxNameLen = max(Full.MaxNameLen, Subkey->Name.Length);
        Full.MaxClassLen = max(Full.MaxClassLen, Subkey->Class.Length);
    }
    FOR_EACH_ENTRY (CM_VALUE, Value, &Node->Values, Link) {
        Full.Values++;
        Full.MaxValueNameLen = max(Full.MaxValueNameLen, Value->Name.Length);
        Full.MaxValueDataLen = max(Full.MaxValueDataLen, Value->Size);
    }
    return Full;
}

static NTSTATUS CmpReplyWithPath(const CM_NODE *Node, PVOID Buffer, ULONG Room, PULONG Needed)
{
    UNICODE_STRING Path;
    const NTSTATUS Status = CmpFullName(Node, &Path);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    EX_REPLY Reply = CmpStartReply(Buffer, Room, &(ULONG){Path.Length}, sizeof(ULONG));
    ExAppendReply(&Reply, Path.Buffer, Path.Length);
    RtlFreeUnicodeString(&Path);
    return CmpFinishReply(&Reply, Needed);
}

static NTSTATUS CmpDescribeKey(const CM_NODE *Node, KEY_INFORMATION_CLASS Class, PVOID Buffer,
                               ULONG Room, PULONG Needed)
{
    const USHORT NameLength = Node->Name.Length;
    EX_REPLY Reply;

    switch (Class) {
    case KeyBasicInformation: {
        const KEY_BASIC_INFORMATION Basic = {Node->LastWriteTime, 0, NameLength, {0}};

        Reply = CmpStartReply(Buffer, Room, &Basic, offsetof(KEY_BASIC_INFORMATION, Name));
        ExAppendReply(&Reply, Node->Name.Buffer, NameLength);
        break;
    }
    case KeyNodeInformation: {
        const SIZE_T Fixed = offsetof(KEY_NODE_INFORMATION, Name);
        const KEY_NODE_INFORMATION Both = {
            .LastWriteTime = Node->LastWriteTime,
            .ClassOffset = CmpClassOffset(Node, Fixed + NameLength),
            .ClassLength = Node->Class.Length,
            .NameLength = NameLength,
        };

        Reply = CmpStartReply(Buffer, Room, &Both, Fixed);
        ExAppendReply(&Reply, Node->Name.Buffer, NameLength);
        ExAppendReply(&Reply, Node->Class.Buffer, Node->Class.Length);
        break;
    }
    case KeyFullInformation: {
        const KEY_FULL_INFORMATION Full = CmpSummarize(Node);

        Reply = CmpStartReply(Buffer, Room, &Full, offsetof(KEY_FULL_INFORMATION, Class));
        ExAppendReply(&Reply, Node->Class.Buffer, Node->Class.Length);
        break;
    }
    case KeyCachedInformation: {
        const KEY_FULL_INFORMATION Full = CmpSummarize(Node);
        const KEY_CACHED_INFORMATION Cached = {
            Full.LastWriteTime,   0,           Full.SubKeys,
            Full.MaxNameLen,      Full.Values, Full.MaxValueNameLen,
            Full.MaxValueDataLen, NameLength,  0};

        Reply = CmpStartReply(Buffer, Room, &Cached, sizeof(Cached));
        break;
    }
    case KeyNameInformation:
        return CmpReplyWithPath(Node, Buffer, Room, Needed);
    default:
        return STATUS_INVALID_PARAMETER;
    }
    return CmpFinishReply(&Reply, Needed);
}

static NTSTATUS CmpQueryKey(CM_NODE *Node, PVOID Arguments)
{
    const REG_QUERY_KEY_INFORMATION *Query = Arguments;
    return CmpDescribeKey(Node, Query->KeyInformationClass, Query->KeyInformation, Query->Length,
                          Query->ResultLength);
}

/* Any handle may ask for the key's path. */
NTSTATUS NTAPI NtQueryKey(HANDLE Handle, KEY_INFORMATION_CLASS Class, PVOID Buffer, ULONG Room,
                          PULONG Needed)
{
    const CM_OPERATION Operation =
        CM_OPERATION_OF(QueryKey, REG_QUERY_KEY_INFORMATION,
                        Class == KeyNameInformation ? 0 : KEY_QUERY_VALUE, CmpQueryKey);
    REG_QUERY_KEY_INFORMATION Query = {
        .KeyInformationClass = Class,
        .KeyInformation = Buffer,
        .Length = Room,
        .ResultLength = Needed,
    };
    return CmpServeQuery(&Operation, Handle, &Query, Buffer, Room, Needed);
}

static NTSTATUS CmpEnumerateKey(CM_NODE *Node, PVOID Arguments)
{
    const REG_ENUMERATE_KEY_INFORMATION *Query = Arguments;
    PLIST_ENTRY Entry = CmpEntryAt(&Node->Subkeys, Query->Index);

    if ((ULONG)Query->KeyInformationClass > KeyFullInformation) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!Entry) {
        return STATUS_NO_MORE_ENTRIES;
    }
    CM_NODE *Subkey = CONTAINING_RECORD(Entry, CM_NODE, Link);
    const NTSTATUS Status = CmpPrepare(Subkey);
    return NT_SUCCESS(Status)
               ? CmpDescribeKey(Subkey, Query->KeyInformationClass, Query->KeyInformation,
                                Query->Length, Query->ResultLength)
               : Status;
}

NTSTATUS NTAPI NtEnumerateKey(HANDLE Handle, ULONG Index, KEY_INFORMATION_CLASS Class, PVOID Buffer,
                              ULONG Room, PULONG Needed)
{
    static const CM_OPERATION Operation = CM_OPERATION_OF(
        EnumerateKey, REG_ENUMERATE_KEY_INFORMATION, KEY_ENUMERATE_SUB_KEYS, CmpEnumerateKey);
    REG_ENUMERATE_KEY_INFORMATION Query = {
        .Index = Index,
        .KeyInformationClass = Class,
        .KeyInformation = Buffer,
        .Length = Room,
        .ResultLength = Needed,
    };

    return CmpServeQuery(&Operation, Handle, &Query, Buffer, Room, Needed);
}

static NTSTATUS CmpDeleteKey(CM_NODE *Node, PVOID Arguments)
{
    if (Node->Depth <= CmHiveDepth || !IsListEmpty(&Node->Subkeys)) {
        return STATUS_CANNOT_DELETE;
    }
    RemoveEntryList(&Node->Link);
    CmpNoteDeletion(Node);
    CmpNoteChange(Node->Parent, REG_NOTIFY_CHANGE_NAME);
    Node->Parent = NULL;
    Node->IsDeleted = TRUE;
    ObDereferenceObject(Node);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtDeleteKey(HANDLE Handle)
{
    static const CM_OPERATION Operation =
        CM_OPERATION_OF(DeleteKey, REG_DELETE_KEY_INFORMATION, DELETE, CmpDeleteKey);
    return CmpServe(&Operation, Handle, &(REG_DELETE_KEY_INFORMATION){0});
}

static NTSTATUS CmpRenameKey(CM_NODE *Node, PVOID Arguments)
{
    PCUNICODE_STRING Name = ((REG_RENAME_KEY_INFORMATION *)Arguments)->NewName;
    UNICODE_STRING Rest = *Name;
    UNICODE_STRING Copy;

    if (Name->Length == 0 || Name->Length > CmKeyNameLimit * sizeof(WCHAR) ||
        ObTakeComponent(&Rest).Length != Name->Length) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Node->Depth <= CmHiveDepth) {
        return STATUS_ACCESS_DENIED;
    }
    if (CmpFindSubkey(Node->Parent, Name)) {
        return STATUS_CANNOT_DELETE;
    }
    const NTSTATUS Status = ObJoinNames(&Copy, Name, NULL);
    if (NT_SUCCESS(Status)) {
        if (!Node->IsNameConstant) {
            RtlFreeUnicodeString(&Node->Name);
        }
        Node->Name = Copy;
        Node->IsNameConstant = FALSE;
        RemoveEntryList(&Node->Link);
        CmpInsertSubkey(Node->Parent, Node);
        CmpNoteChange(Node->Parent, REG_NOTIFY_CHANGE_NAME);
    }
    return Status;
}

NTSTATUS NTAPI NtRenameKey(HANDLE Handle, PUNICODE_STRING NewName)
{
    static const CM_OPERATION Operation =
        CM_OPERATION_OF(RenameKey, REG_RENAME_KEY_INFORMATION, KEY_WRITE, CmpRenameKey);
    UNICODE_STRING Name;
    NTSTATUS Status = CmpCaptureName(&Name, NewName);

    if (NT_SUCCESS(Status)) {
        Status = CmpServe(&Operation, Handle, &(REG_RENAME_KEY_INFORMATION){.NewName = &Name});
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}

/* The registry lives in memory, so every change is as lasting as it will ever be. */
NTSTATUS NTAPI NtFlushKey(HANDLE Handle)
{
    static const CM_OPERATION Operation =
        CM_OPERATION_OF(FlushKey, REG_FLUSH_KEY_INFORMATION, 0, NULL);
    return CmpServe(&Operation, Handle, &(REG_FLUSH_KEY_INFORMATION){0});
}
