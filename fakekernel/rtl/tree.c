/* Binary trees, and the splay routines. */
#include "fakekernel/rtl/tree.h"

VOID RtlpAttach(PRTL_SPLAY_LINKS Parent, RTL_SIDE Side, PRTL_SPLAY_LINKS Child)
{
    *RtlpChild(Parent, Side) = Child;
    if (Child) {
        Child->Parent = Parent;
    }
}

static VOID RtlpReplace(PRTL_SPLAY_LINKS Old, PRTL_SPLAY_LINKS New)
{
    if (!RtlIsRoot(Old)) {
        RtlpAttach(Old->Parent, RtlpSideOf(Old), New);
    } else if (New) {
        New->Parent = New;
    }
}

PRTL_SPLAY_LINKS RtlpOutermost(PRTL_SPLAY_LINKS Node, RTL_SIDE Side)
{
    while (Node && *RtlpChild(Node, Side)) {
        Node = *RtlpChild(Node, Side);
    }
    return Node;
}

VOID RtlpRotateUp(PRTL_SPLAY_LINKS Node)
{
    PRTL_SPLAY_LINKS Parent = Node->Parent;
    const RTL_SIDE Side = RtlpSideOf(Node);

    RtlpReplace(Parent, Node);
    RtlpAttach(Parent, Side, *RtlpChild(Node, RtlpOtherSide(Side)));
    RtlpAttach(Node, RtlpOtherSide(Side), Parent);
}

/* A node with two children hands its place to its predecessor, which has at most one. */
RTL_REMOVAL RtlpRemoveNode(PRTL_SPLAY_LINKS Node)
{
    PRTL_SPLAY_LINKS Spliced =
        Node->LeftChild && Node->RightChild ? RtlSubtreePredecessor(Node) : Node;
    RTL_REMOVAL Removal = {
        .Heir = Spliced->LeftChild ? Spliced->LeftChild : Spliced->RightChild,
        .Shrunk = RtlIsRoot(Spliced) ? NULL : Spliced->Parent,
        .Side = RtlpSideOf(Spliced),
    };

    RtlpReplace(Spliced, Removal.Heir);
    if (Spliced != Node) {
        RtlpReplace(Node, Spliced);
        RtlpAttach(Spliced, RtlLeft, Node->LeftChild);
        RtlpAttach(Spliced, RtlRight, Node->RightChild);
        Removal.Heir = Spliced;
        Removal.Shrunk = Removal.Shrunk == Node ? Spliced : Removal.Shrunk;
    }
    return Removal;
}

TABLE_SEARCH_RESULT RtlpSearchTree(const RTL_SEARCH *Search, PRTL_SPLAY_LINKS Root, PVOID Key,
                                   PVOID *Found)
{
    TABLE_SEARCH_RESULT Result = TableEmptyTree;

    for (PRTL_SPLAY_LINKS Node = Root; Node;) {
        *Found = Node;
        switch (Search->Compare(Search->Table, Key, (PUCHAR)Node + Search->HeaderSize)) {
        case GenericLessThan:
            Result = TableInsertAsLeft;
            Node = Node->LeftChild;
            break;
        case GenericGreaterThan:
            Result = TableInsertAsRight;
            Node = Node->RightChild;
            break;
        default:
            return TableFoundNode;
        }
    }
    return Result;
}

PRTL_SPLAY_LINKS NTAPI RtlSubtreeSuccessor(PRTL_SPLAY_LINKS Node)
{
    return RtlpOutermost(Node->RightChild, RtlLeft);
}

PRTL_SPLAY_LINKS NTAPI RtlSubtreePredecessor(PRTL_SPLAY_LINKS Node)
{
    return RtlpOutermost(Node->LeftChild, RtlRight);
}

static PRTL_SPLAY_LINKS RtlpNeighbour(PRTL_SPLAY_LINKS Node, RTL_SIDE Side)
{
    if (*RtlpChild(Node, Side)) {
        return RtlpOutermost(*RtlpChild(Node, Side), RtlpOtherSide(Side));
    }
    while (!RtlIsRoot(Node) && RtlpSideOf(Node) == Side) {
        Node = Node->Parent;
    }
    return RtlIsRoot(Node) ? NULL : Node->Parent;
}

PRTL_SPLAY_LINKS NTAPI RtlRealSuccessor(PRTL_SPLAY_LINKS Node)
{
    return RtlpNeighbour(Node, RtlRight);
}

PRTL_SPLAY_LINKS NTAPI RtlRealPredecessor(PRTL_SPLAY_LINKS Node)
{
    return RtlpNeighbour(Node, RtlLeft);
}

PRTL_SPLAY_LINKS NTAPI RtlSplay(PRTL_SPLAY_LINKS Node)
{
    while (!RtlIsRoot(Node)) {
        if (!RtlIsRoot(Node->Parent)) {
            RtlpRotateUp(RtlpSideOf(Node) == RtlpSideOf(Node->Parent) ? Node->Parent : Node);
        }
        RtlpRotateUp(Node);
    }
    return Node;
}

PRTL_SPLAY_LINKS NTAPI RtlDelete(PRTL_SPLAY_LINKS Node)
{
    const RTL_REMOVAL Removal = RtlpRemoveNode(Node);
    return Removal.Shrunk ? RtlSplay(Removal.Shrunk) : Removal.Heir;
}

VOID NTAPI RtlDeleteNoSplay(PRTL_SPLAY_LINKS Node, PRTL_SPLAY_LINKS *Root)
{
    const BOOLEAN WasRoot = RtlIsRoot(Node);
    const RTL_REMOVAL Removal = RtlpRemoveNode(Node);

    if (WasRoot) {
        *Root = Removal.Heir;
    }
}

PRTL_SPLAY_LINKS RtlpAdvance(PRTL_SPLAY_LINKS Root, PVOID *Latest)
{
    PRTL_SPLAY_LINKS Next =
        *Latest && Root ? RtlRealSuccessor(*Latest) : RtlpOutermost(Root, RtlLeft);

    if (Next) {
        *Latest = Next;
    }
    return Next;
}
