/*
 * Generic tables on AVL trees. The tree hangs on the right of the table's BalancedRoot, which so
 * comes before every element. A balance is the right height less the left.
 */
#include "fakekernel/rtl/tree.h"

static PRTL_SPLAY_LINKS RtlpAnchor(PRTL_AVL_TABLE Table)
{
    return (PRTL_SPLAY_LINKS)&Table->BalancedRoot;
}

static signed char *RtlpBalance(PRTL_SPLAY_LINKS Node)
{
    return (signed char *)&((PRTL_BALANCED_LINKS)Node)->Balance;
}

static PVOID RtlpAvlData(PVOID Node)
{
    return Node ? (PRTL_BALANCED_LINKS)Node + 1 : NULL;
}

static TABLE_SEARCH_RESULT RtlpSearchAvl(PRTL_AVL_TABLE Table, PVOID Key, PVOID *Found)
{
    const RTL_SEARCH Search = {Table, (PRTL_GENERIC_COMPARE_ROUTINE)(PVOID)Table->CompareRoutine,
                               sizeof(RTL_BALANCED_LINKS)};
    return RtlpSearchTree(&Search, RtlpAnchor(Table)->RightChild, Key, Found);
}

static VOID RtlpRotateAvl(PRTL_SPLAY_LINKS Node)
{
    const RTL_SIDE Side = RtlpSideOf(Node);
    signed char *Rising = RtlpBalance(Node);
    signed char *Sinking = RtlpBalance(Node->Parent);

    *Sinking = (signed char)(*Sinking - Side * (1 + max(*Rising * Side, 0)));
    *Rising = (signed char)(*Rising - Side * (1 - min(*Sinking * Side, 0)));
    RtlpRotateUp(Node);
}

/* Tips a node toward `Side`, and rotates if that is too far. Returns the node now in its place. */
static PRTL_SPLAY_LINKS RtlpTip(PRTL_SPLAY_LINKS Node, RTL_SIDE Side)
{
    *RtlpBalance(Node) = (signed char)(*RtlpBalance(Node) + Side);
    if (*RtlpBalance(Node) != 2 * Side) {
        return Node;
    }

    PRTL_SPLAY_LINKS Top = *RtlpChild(Node, Side);
    if (*RtlpBalance(Top) == RtlpOtherSide(Side)) {
        Top = *RtlpChild(Top, RtlpOtherSide(Side));
        RtlpRotateAvl(Top);
    }
    RtlpRotateAvl(Top);
    return Top;
}

static VOID RtlpNoteChange(PRTL_AVL_TABLE Table, LONG Elements)
{
    Table->NumberGenericTableElements += Elements;
    Table->OrderedPointer = RtlpAnchor(Table);
    Table->WhichOrderedElement = 0;
}

VOID NTAPI RtlInitializeGenericTableAvl(PRTL_AVL_TABLE Table, PRTL_AVL_COMPARE_ROUTINE Compare,
                                        PRTL_AVL_ALLOCATE_ROUTINE Allocate,
                                        PRTL_AVL_FREE_ROUTINE Free, PVOID Context)
{
    *Table = (RTL_AVL_TABLE){
        .BalancedRoot.Parent = &Table->BalancedRoot,
        .CompareRoutine = Compare,
        .AllocateRoutine = Allocate,
        .FreeRoutine = Free,
        .TableContext = Context,
    };
}

PVOID NTAPI RtlInsertElementGenericTableFullAvl(PRTL_AVL_TABLE Table, PVOID Buffer, CLONG Size,
                                                PBOOLEAN IsNew, PVOID NodeOrParent,
                                                TABLE_SEARCH_RESULT Place)
{
    const BOOLEAN IsWanted = Place != TableFoundNode;
    PVOID Added = IsWanted && Size <= MAXULONG - sizeof(RTL_BALANCED_LINKS)
                      ? Table->AllocateRoutine(Table, Size + sizeof(RTL_BALANCED_LINKS))
                      : NULL;

    if (IsNew) {
        *IsNew = Added != NULL;
    }
    if (!Added) {
        return IsWanted ? NULL : RtlpAvlData(NodeOrParent);
    }
    RtlZeroMemory(Added, sizeof(RTL_BALANCED_LINKS));
    RtlpAttach(Place == TableEmptyTree ? RtlpAnchor(Table) : NodeOrParent,
               Place == TableInsertAsLeft ? RtlLeft : RtlRight, Added);
    RtlpNoteChange(Table, 1);

    /* A subtree that ends up level has not grown. */
    for (PRTL_SPLAY_LINKS Grown = Added; Grown->Parent != RtlpAnchor(Table);) {
        Grown = RtlpTip(Grown->Parent, RtlpSideOf(Grown));
        if (*RtlpBalance(Grown) == 0) {
            break;
        }
    }
    return RtlCopyMemory(RtlpAvlData(Added), Buffer, Size);
}

PVOID NTAPI RtlInsertElementGenericTableAvl(PRTL_AVL_TABLE Table, PVOID Buffer, CLONG Size,
                                            PBOOLEAN IsNew)
{
    PVOID Node = NULL;
    const TABLE_SEARCH_RESULT Place = RtlpSearchAvl(Table, Buffer, &Node);

    return RtlInsertElementGenericTableFullAvl(Table, Buffer, Size, IsNew, Node, Place);
}

BOOLEAN NTAPI RtlDeleteElementGenericTableAvl(PRTL_AVL_TABLE Table, PVOID Key)
{
    PRTL_SPLAY_LINKS Node = NULL;

    if (RtlpSearchAvl(Table, Key, (PVOID *)&Node) != TableFoundNode) {
        return FALSE;
    }
    if ((PVOID)Table->RestartKey == Node) { /* so that an enumeration can go on */
        Table->RestartKey = (PVOID)RtlRealPredecessor(Node);
    }

    const BOOLEAN IsReplaced = Node->LeftChild && Node->RightChild;
    RTL_REMOVAL Removal = RtlpRemoveNode(Node);
    if (IsReplaced) {
        *RtlpBalance(Removal.Heir) = *RtlpBalance(Node);
    }
    /* A subtree that ends up leaning has not shrunk. */
    while (Removal.Shrunk != RtlpAnchor(Table)) {
        PRTL_SPLAY_LINKS Top = RtlpTip(Removal.Shrunk, RtlpOtherSide(Removal.Side));

        if (*RtlpBalance(Top) != 0) {
            break;
        }
        Removal.Shrunk = Top->Parent;
        Removal.Side = RtlpSideOf(Top);
    }
    Table->DeleteCount++;
    RtlpNoteChange(Table, -1);
    Table->FreeRoutine(Table, Node);
    return TRUE;
}

PVOID NTAPI RtlLookupElementGenericTableFullAvl(PRTL_AVL_TABLE Table, PVOID Key,
                                                PVOID *NodeOrParent, TABLE_SEARCH_RESULT *Place)
{
    *Place = RtlpSearchAvl(Table, Key, NodeOrParent);
    return *Place == TableFoundNode ? RtlpAvlData(*NodeOrParent) : NULL;
}

PVOID NTAPI RtlLookupElementGenericTableAvl(PRTL_AVL_TABLE Table, PVOID Key)
{
    PVOID Node = NULL;
    return RtlpSearchAvl(Table, Key, &Node) == TableFoundNode ? RtlpAvlData(Node) : NULL;
}

PVOID NTAPI RtlLookupFirstMatchingElementGenericTableAvl(PRTL_AVL_TABLE Table, PVOID Key,
                                                         PVOID *RestartKey)
{
    PVOID Node = NULL;

    *RestartKey = NULL;
    if (RtlpSearchAvl(Table, Key, &Node) == TableFoundNode) {
        do {
            *RestartKey = Node;
            Node = RtlRealPredecessor(Node);
        } while (Node != RtlpAnchor(Table) &&
                 Table->CompareRoutine(Table, Key, RtlpAvlData(Node)) == GenericEqual);
    }
    return RtlpAvlData(*RestartKey);
}

PVOID NTAPI RtlEnumerateGenericTableWithoutSplayingAvl(PRTL_AVL_TABLE Table, PVOID *RestartKey)
{
    return RtlpAvlData(RtlpAdvance(RtlpAnchor(Table)->RightChild, RestartKey));
}

PVOID NTAPI RtlEnumerateGenericTableAvl(PRTL_AVL_TABLE Table, BOOLEAN Restart)
{
    if (Restart) {
        Table->RestartKey = NULL;
    }
    return RtlEnumerateGenericTableWithoutSplayingAvl(Table, (PVOID *)&Table->RestartKey);
}

/* In sorted order. The table remembers the last position asked for, counting from 1. */
PVOID NTAPI RtlGetElementGenericTableAvl(PRTL_AVL_TABLE Table, ULONG Index)
{
    if (Index >= Table->NumberGenericTableElements) {
        return NULL;
    }
    while (Table->WhichOrderedElement != Index + 1) {
        const BOOLEAN IsAhead = Table->WhichOrderedElement <= Index;

        Table->OrderedPointer =
            (IsAhead ? RtlRealSuccessor : RtlRealPredecessor)(Table->OrderedPointer);
        Table->WhichOrderedElement += IsAhead ? 1 : -1;
    }
    return RtlpAvlData(Table->OrderedPointer);
}

ULONG NTAPI RtlNumberGenericTableElementsAvl(PRTL_AVL_TABLE Table)
{
    return Table->NumberGenericTableElements;
}

BOOLEAN NTAPI RtlIsGenericTableEmptyAvl(PRTL_AVL_TABLE Table)
{
    return Table->NumberGenericTableElements == 0;
}
