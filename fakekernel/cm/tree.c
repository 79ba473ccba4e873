/* The tree of keys and their values. Names ignore case. */
#include "fakekernel/cm/internal.h"
#include "fakekernel/mm/mm.h"

FAST_MUTEX CmpLock;

static VOID CmpDeleteNode(PVOID Object)
{
    CM_NODE *Node = Object;

    while (!IsListEmpty(&Node->Values)) {
        ExFreePool(RemoveHeadList(&Node->Values));
    }
    if (!Node->IsNameConstant) {
        RtlFreeUnicodeString(&Node->Name);
    }
    RtlFreeUnicodeString(&Node->Class);
}

static VOID CmpNoteSecurityChange(PVOID Node)
{
    ExAcquireFastMutex(&CmpLock);
    CmpNoteChange(Node, REG_NOTIFY_CHANGE_SECURITY | REG_NOTIFY_CHANGE_ATTRIBUTES);
    ExReleaseFastMutex(&CmpLock);
}

OBJECT_TYPE CmpNodeType = {
    .Name = L"KeyNode",
    .Mapping = CM_KEY_MAPPING,
    .SecurityChanged = CmpNoteSecurityChange,
    .Delete = CmpDeleteNode,
};

CM_NODE *CmpAllocateNode(VOID)
{
    CM_NODE *Node = ObAllocateObject(&CmpNodeType, sizeof(*Node));

    if (Node) {
        InitializeListHead(&Node->Subkeys);
        InitializeListHead(&Node->Values);
        KeQuerySystemTime(&Node->LastWriteTime);
    }
    return Node;
}

CM_NODE *CmpFindSubkey(const CM_NODE *Parent, PCUNICODE_STRING Name)
{
    FOR_EACH_ENTRY (CM_NODE, Node, &Parent->Subkeys, Link) {
        if (RtlEqualUnicodeString(&Node->Name, Name, TRUE)) {
            return Node;
        }
    }
    return NULL;
}

VOID CmpInsertSubkey(CM_NODE *Parent, CM_NODE *Node)
{
    PLIST_ENTRY Before = Parent->Subkeys.Blink;

    while (Before != &Parent->Subkeys &&
           RtlCompareUnicodeString(&CONTAINING_RECORD(Before, CM_NODE, Link)->Name, &Node->Name,
                                   TRUE) > 0) {
        Before = Before->Blink;
    }
    InsertHeadList(Before, &Node->Link);
    Node->Parent = Parent;
    Node->Depth = Parent->Depth + 1;
}

CM_VALUE *CmpFindValue(const CM_NODE *Node, PCUNICODE_STRING Name)
{
    FOR_EACH_ENTRY (CM_VALUE, Value, &Node->Values, Link) {
        if (RtlEqualUnicodeString(&Value->Name, Name, TRUE)) {
            return Value;
        }
    }
    return NULL;
}

/* A value that is replaced keeps its place, and the case of its name. */
NTSTATUS CmpStoreValue(CM_NODE *Node, PCUNICODE_STRING Name, ULONG Type, const VOID *Data,
                       ULONG Size)
{
    const SIZE_T NameOffset = ALIGN_UP_BY(Size, sizeof(WCHAR));
    CM_VALUE *Old = CmpFindValue(Node, Name);
    CM_VALUE *Value = MmAllocateZeroed(sizeof(*Value) + NameOffset + Name->Length, "CMva");

    if (!Value) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Value->Name = (UNICODE_STRING){0, Name->Length, (PWCHAR)(Value->Data + NameOffset)};
    RtlCopyUnicodeString(&Value->Name, Old ? &Old->Name : Name);
    Value->Type = Type;
    Value->Size = Size;
    RtlCopyMemory(Value->Data, Data, Size);
    InsertTailList(Old ? &Old->Link : &Node->Values, &Value->Link);
    if (Old) {
        RemoveEntryList(&Old->Link);
        ExFreePool(Old);
    }
    return STATUS_SUCCESS;
}

static NTSTATUS CmpPlant(CM_NODE *Parent, const CM_SEED *Seed)
{
    UNICODE_STRING Name;

    RtlInitUnicodeString(&Name, Seed->Name);
    if (!Seed->Contents) {
        return CmpStoreValue(Parent, &Name, Seed->Type, Seed->Data, Seed->Size);
    }
    CM_NODE *Node = CmpAllocateNode();
    if (!Node) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = ObAssignSecurity(Node, (PVOID)Seed->Data, NULL);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Node);
        return Status;
    }
    Node->Name = Name;
    Node->IsNameConstant = TRUE;
    Node->IsLink = Seed->Type == REG_LINK;
    Node->Seeds = Seed->Contents;
    CmpInsertSubkey(Parent, Node);
    return STATUS_SUCCESS;
}

NTSTATUS CmpPrepare(CM_NODE *Node)
{
    for (; Node->Seeds && Node->Seeds->Name; Node->Seeds++) {
        const NTSTATUS Status = CmpPlant(Node, Node->Seeds);

        if (!NT_SUCCESS(Status)) {
            return Status;
        }
    }
    return Node->IsDeleted ? STATUS_KEY_DELETED : STATUS_SUCCESS;
}

NTSTATUS CmpFullName(const CM_NODE *Node, PUNICODE_STRING Name)
{
    NTSTATUS Status = Node->IsDeleted ? STATUS_KEY_DELETED : STATUS_SUCCESS;

    *Name = (UNICODE_STRING){0};
    for (; Node && NT_SUCCESS(Status); Node = Node->Parent) {
        Status = ObPrependComponent(Name, &Node->Name);
    }
    return Status;
}

PLIST_ENTRY CmpEntryAt(const LIST_ENTRY *List, ULONG Index)
{
    PLIST_ENTRY Entry = List->Flink;

    for (; Index != 0 && Entry != List; Index--) {
        Entry = Entry->Flink;
    }
    return Entry != List ? Entry : NULL;
}
