/* Generic tables on splay trees. They also keep their elements in the order of insertion. */
#include "fakekernel/rtl/tree.h"

typedef struct _RTL_SPLAY_ELEMENT {
    RTL_SPLAY_LINKS Links;
    LIST_ENTRY InsertOrder;
    _Alignas(8) UCHAR Data[];
} RTL_SPLAY_ELEMENT;

static PVOID RtlpSplayData(PVOID Node)
{
    return Node ? ((RTL_SPLAY_ELEMENT *)Node)->Data : NULL;
}

static TABLE_SEARCH_RESULT RtlpSearchSplay(PRTL_GENERIC_TABLE Table, PVOID Key, PVOID *Found)
{
    const RTL_SEARCH Search = {Table, Table->CompareRoutine, sizeof(RTL_SPLAY_ELEMENT)};
    return RtlpSearchTree(&Search, Table->TableRoot, Key, Found);
}

/* Makes a node, which may be NULL, the root. Returns its data. */
static PVOID RtlpVisit(PRTL_GENERIC_TABLE Table, PRTL_SPLAY_LINKS Node)
{
    if (Node) {
        Table->TableRoot = RtlSplay(Node);
    }
    return RtlpSplayData(Node);
}

static VOID RtlpRewindOrder(PRTL_GENERIC_TABLE Table)
{
    Table->OrderedPointer = &Table->InsertOrderList;
    Table->WhichOrderedElement = 0;
}

VOID NTAPI RtlInitializeGenericTable(PRTL_GENERIC_TABLE Table, PRTL_GENERIC_COMPARE_ROUTINE Compare,
                                     PRTL_GENERIC_ALLOCATE_ROUTINE Allocate,
                                     PRTL_GENERIC_FREE_ROUTINE Free, PVOID Context)
{
    *Table = (RTL_GENERIC_TABLE){
        .CompareRoutine = Compare,
        .AllocateRoutine = Allocate,
        .FreeRoutine = Free,
        .TableContext = Context,
    };
    InitializeListHead(&Table->InsertOrderList);
    RtlpRewindOrder(Table);
}

PVOID NTAPI RtlInsertElementGenericTableFull(PRTL_GENERIC_TABLE Table, PVOID Buffer, CLONG Size,
                                             PBOOLEAN IsNew, PVOID NodeOrParent,
                                             TABLE_SEARCH_RESULT Place)
{
    RTL_SPLAY_ELEMENT *Element = NULL;

    if (Place != TableFoundNode && Size <= MAXULONG - sizeof(*Element)) {
        Element = Table->AllocateRoutine(Table, Size + sizeof(*Element));
    }
    if (IsNew) {
        *IsNew = Element != NULL;
    }
    if (!Element) {
        return RtlpVisit(Table, Place == TableFoundNode ? NodeOrParent : NULL);
    }
    Element->Links = (RTL_SPLAY_LINKS){.Parent = &Element->Links};
    RtlCopyMemory(Element->Data, Buffer, Size);
    InsertTailList(&Table->InsertOrderList, &Element->InsertOrder);
    Table->NumberGenericTableElements++;
    if (Place != TableEmptyTree) {
        RtlpAttach(NodeOrParent, Place == TableInsertAsLeft ? RtlLeft : RtlRight, &Element->Links);
    }
    return RtlpVisit(Table, &Element->Links);
}

PVOID NTAPI RtlInsertElementGenericTable(PRTL_GENERIC_TABLE Table, PVOID Buffer, CLONG Size,
                                         PBOOLEAN IsNew)
{
    PVOID Node = NULL;
    const TABLE_SEARCH_RESULT Place = RtlpSearchSplay(Table, Buffer, &Node);

    return RtlInsertElementGenericTableFull(Table, Buffer, Size, IsNew, Node, Place);
}

BOOLEAN NTAPI RtlDeleteElementGenericTable(PRTL_GENERIC_TABLE Table, PVOID Key)
{
    RTL_SPLAY_ELEMENT *Element = NULL;

    if (RtlpSearchSplay(Table, Key, (PVOID *)&Element) != TableFoundNode) {
        return FALSE;
    }
    Table->TableRoot = RtlDelete(&Element->Links);
    RemoveEntryList(&Element->InsertOrder);
    Table->NumberGenericTableElements--;
    RtlpRewindOrder(Table);
    Table->FreeRoutine(Table, Element);
    return TRUE;
}

PVOID NTAPI RtlLookupElementGenericTableFull(PRTL_GENERIC_TABLE Table, PVOID Key,
                                             PVOID *NodeOrParent, TABLE_SEARCH_RESULT *Place)
{
    *Place = RtlpSearchSplay(Table, Key, NodeOrParent);
    return RtlpVisit(Table, *Place == TableFoundNode ? *NodeOrParent : NULL);
}

PVOID NTAPI RtlLookupElementGenericTable(PRTL_GENERIC_TABLE Table, PVOID Key)
{
    TABLE_SEARCH_RESULT Place;
    PVOID Node;

    return RtlLookupElementGenericTableFull(Table, Key, &Node, &Place);
}

/* The root is the element that was returned last. */
PVOID NTAPI RtlEnumerateGenericTable(PRTL_GENERIC_TABLE Table, BOOLEAN Restart)
{
    PRTL_SPLAY_LINKS Root = Table->TableRoot;
    return RtlpVisit(Table,
                     Restart || !Root ? RtlpOutermost(Root, RtlLeft) : RtlRealSuccessor(Root));
}

PVOID NTAPI RtlEnumerateGenericTableWithoutSplaying(PRTL_GENERIC_TABLE Table, PVOID *RestartKey)
{
    return RtlpSplayData(RtlpAdvance(Table->TableRoot, RestartKey));
}

/* The table remembers the last position asked for, counting from 1, so a loop takes linear time. */
PVOID NTAPI RtlGetElementGenericTable(PRTL_GENERIC_TABLE Table, ULONG Index)
{
    if (Index >= Table->NumberGenericTableElements) {
        return NULL;
    }
    for (; Table->WhichOrderedElement <= Index; Table->WhichOrderedElement++) {
        Table->OrderedPointer = Table->OrderedPointer->Flink;
    }
    for (; Table->WhichOrderedElement > Index + 1; Table->WhichOrderedElement--) {
        Table->OrderedPointer = Table->OrderedPointer->Blink;
    }
    return CONTAINING_RECORD(Table->OrderedPointer, RTL_SPLAY_ELEMENT, InsertOrder)->Data;
}

ULONG NTAPI RtlNumberGenericTableElements(PRTL_GENERIC_TABLE Table)
{
    return Table->NumberGenericTableElements;
}

BOOLEAN NTAPI RtlIsGenericTableEmpty(PRTL_GENERIC_TABLE Table)
{
    return Table->NumberGenericTableElements == 0;
}
