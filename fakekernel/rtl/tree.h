/*
 * What splay trees and AVL trees share. AVL links begin as splay links do, and in both the topmost
 * node is its own parent.
 */
#pragma once

#include "fakekernel/nt.h"

/* The values are also the sign of an AVL node's balance. */
typedef enum _RTL_SIDE {
    RtlLeft = -1,
    RtlRight = 1,
} RTL_SIDE;

static inline RTL_SIDE RtlpOtherSide(RTL_SIDE Side)
{
    return Side == RtlLeft ? RtlRight : RtlLeft;
}

static inline PRTL_SPLAY_LINKS *RtlpChild(PRTL_SPLAY_LINKS Node, RTL_SIDE Side)
{
    return Side == RtlLeft ? &Node->LeftChild : &Node->RightChild;
}

static inline RTL_SIDE RtlpSideOf(PRTL_SPLAY_LINKS Node)
{
    return RtlIsLeftChild(Node) ? RtlLeft : RtlRight;
}

/* `Child` may be NULL. */
VOID RtlpAttach(PRTL_SPLAY_LINKS Parent, RTL_SIDE Side, PRTL_SPLAY_LINKS Child);

/* The last node on one side of a subtree, which may be NULL. */
PRTL_SPLAY_LINKS RtlpOutermost(PRTL_SPLAY_LINKS Node, RTL_SIDE Side);

/* Makes a node the parent of its parent. */
VOID RtlpRotateUp(PRTL_SPLAY_LINKS Node);

typedef struct _RTL_REMOVAL {
    PRTL_SPLAY_LINKS Heir;   /* now in the node's place, or NULL */
    PRTL_SPLAY_LINKS Shrunk; /* the lowest node that lost a descendant, or NULL */
    RTL_SIDE Side;           /* on which it did */
} RTL_REMOVAL;

RTL_REMOVAL RtlpRemoveNode(PRTL_SPLAY_LINKS Node);

/* How the elements of a generic table are found. */
typedef struct _RTL_SEARCH {
    PVOID Table;
    PRTL_GENERIC_COMPARE_ROUTINE Compare;
    SIZE_T HeaderSize; /* before an element's data */
} RTL_SEARCH;

/* `Found` becomes the matching node, or the one that would be its parent. */
TABLE_SEARCH_RESULT RtlpSearchTree(const RTL_SEARCH *Search, PRTL_SPLAY_LINKS Root, PVOID Key,
                                   PVOID *Found);

/* The node after `*Latest`, or the first if that is NULL. At the end, `*Latest` stays. */
PRTL_SPLAY_LINKS RtlpAdvance(PRTL_SPLAY_LINKS Root, PVOID *Latest);
