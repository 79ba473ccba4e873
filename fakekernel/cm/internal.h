/* What the registry's files share. */
#pragma once

#include "fakekernel/cm/cm.h"
#include "fakekernel/ex/reply.h"
#include "fakekernel/ex/verifier.h"
#include "fakekernel/ob/ob.h"

#define CM_LINK_VALUE  L"SymbolicLinkValue"
#define CM_KEY_MAPPING {KEY_READ, KEY_WRITE, KEY_EXECUTE, KEY_ALL_ACCESS}

enum {
    CmKeyNameLimit = 255, /* in characters */
    CmValueNameLimit = 16383,
    CmDepthLimit = 512,
    CmDataLimit = 1 << 20,
};

/* One of the subkeys or values that a key starts with. A list of them ends with a NULL name. */
typedef struct _CM_SEED {
    PCWSTR Name;
    const struct _CM_SEED *Contents; /* NULL for a value */
    ULONG Type;                      /* REG_LINK marks a key as a link, too */
    const VOID *Data;                /* for a key, its security descriptor or NULL */
    ULONG Size;
} CM_SEED;

typedef struct _CM_VALUE {
    LIST_ENTRY Link;
    UNICODE_STRING Name;
    ULONG Type;
    ULONG Size;
    UCHAR Data[]; /* and then the name */
} CM_VALUE;

/* A key in the tree. It is an object for the sake of its references and its descriptor. */
typedef struct _CM_NODE {
    LIST_ENTRY Link;
    struct _CM_NODE *Parent;
    UNICODE_STRING Name; /* in pool, unless `IsNameConstant` */
    UNICODE_STRING Class;
    LIST_ENTRY Subkeys;   /* in the order of their names */
    LIST_ENTRY Values;    /* in the order of their creation */
    const CM_SEED *Seeds; /* what has yet to be put in the two lists */
    LARGE_INTEGER LastWriteTime;
    ULONG Depth;
    BOOLEAN IsNameConstant;
    BOOLEAN IsVolatile;
    BOOLEAN IsLink;
    BOOLEAN IsDeleted;
} CM_NODE;

/* The depth of \REGISTRY\MACHINE\SYSTEM. */
enum {
    CmHiveDepth = 2
};

/* A key object: one for each open. */
typedef struct _CM_KEY {
    CM_NODE *Node;
    UNICODE_STRING FilterName; /* lent to filters by CmCallbackGetKeyObjectID */
    struct _CM_WATCH *Watch;
} CM_KEY;

/* tree.c. The lock guards every node, value and watch. */
extern FAST_MUTEX CmpLock;
extern OBJECT_TYPE CmpNodeType;
CM_NODE *CmpAllocateNode(VOID);
/* Makes the node's lists complete. It fails if the node has been deleted. */
NTSTATUS CmpPrepare(CM_NODE *Node);
CM_NODE *CmpFindSubkey(const CM_NODE *Parent, PCUNICODE_STRING Name);
/* The parent takes over a reference. */
VOID CmpInsertSubkey(CM_NODE *Parent, CM_NODE *Node);
CM_VALUE *CmpFindValue(const CM_NODE *Node, PCUNICODE_STRING Name);
/* Replaces any value of that name. */
NTSTATUS CmpStoreValue(CM_NODE *Node, PCUNICODE_STRING Name, ULONG Type, const VOID *Data,
                       ULONG Size);
NTSTATUS CmpFullName(const CM_NODE *Node, PUNICODE_STRING Name);
/* The entry of a list at an index, or NULL. */
PLIST_ENTRY CmpEntryAt(const LIST_ENTRY *List, ULONG Index);

/* seeds.c */
extern const CM_SEED CmpRootSeeds[];

/* open.c */
extern OBJECT_TYPE CmpKeyType;

/* serve.c. An operation's arguments are the REG_..._INFORMATION that filters see. */
typedef struct _CM_OPERATION {
    REG_NOTIFY_CLASS Pre;
    REG_NOTIFY_CLASS Post;
    USHORT CallContext; /* its offset in the arguments. The object's context follows it. */
    ACCESS_MASK Access;
    NTSTATUS (*Perform)(CM_NODE *Node, PVOID Arguments); /* under the lock; may be NULL */
} CM_OPERATION;

#define CM_OPERATION_OF(Name, Arguments, Rights, Function)                                         \
    {RegNtPre##Name, RegNtPost##Name, offsetof(Arguments, CallContext), Rights, Function}

NTSTATUS CmpCaptureName(PUNICODE_STRING To, PCUNICODE_STRING From);
/* Runs an operation on a caller's handle. It sets `Object`, with which the arguments start. */
NTSTATUS CmpServe(const CM_OPERATION *Operation, HANDLE Handle, PVOID Arguments);
/* The same, once the caller's output, which filters may write to, has been probed. */
NTSTATUS CmpServeQuery(const CM_OPERATION *Operation, HANDLE Handle, PVOID Arguments, PVOID Buffer,
                       ULONG Room, PULONG Needed);
NTSTATUS CmpPerform(const CM_OPERATION *Operation, const CM_KEY *Key, PVOID Arguments);

/* filter.c */
/* Passes an operation through the filters, and performs it if they let it. */
NTSTATUS CmpFilter(const CM_OPERATION *Operation, CM_KEY *Key, PVOID Arguments);
VOID CmpTellFiltersOfClose(CM_KEY *Key);

/* rtl.c. The arguments are those of the Rtl functions. */
NTSTATUS CmpOpenRelativeTo(ULONG RelativeTo, PCWSTR Path, BOOLEAN Create, PHANDLE Key);
/* Returns `Status`. */
NTSTATUS CmpCloseRelativeTo(ULONG RelativeTo, HANDLE Key, NTSTATUS Status);

/* watch.c; these need the lock */
/* `Change` is a REG_NOTIFY_CHANGE_ bit. */
VOID CmpNoteChange(CM_NODE *Node, ULONG Change);
VOID CmpNoteDeletion(const CM_NODE *Node);
VOID CmpEndWatch(CM_KEY *Key);

/* Starts a reply with its fixed part. Nothing is written unless that fits. */
static inline EX_REPLY CmpStartReply(PVOID Buffer, ULONG Room, const VOID *Fixed, SIZE_T Size)
{
    EX_REPLY Reply = ExStartReply(Buffer, Room < Size ? 0 : Room, 0);

    ExAppendReply(&Reply, Fixed, Size);
    return Reply;
}

static inline NTSTATUS CmpFinishReply(const EX_REPLY *Reply, PULONG Needed)
{
    return ExFinishReply(Reply, Reply->Room ? STATUS_BUFFER_OVERFLOW : STATUS_BUFFER_TOO_SMALL,
                         Needed);
}
