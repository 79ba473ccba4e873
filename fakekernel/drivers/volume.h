/* Inside the file system in RAM. One mutex guards the volume, and all below needs it. */
#pragma once

#include "fakekernel/drivers/ramfs.h"
#include "fakekernel/io/io.h"

enum {
    RamFsSectorSize = 512,
    RamFsClusterSize = 4096,
    RamFsLongestName = 255,
    RamFsSettableAttributes = FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_HIDDEN |
                              FILE_ATTRIBUTE_SYSTEM | FILE_ATTRIBUTE_ARCHIVE |
                              FILE_ATTRIBUTE_TEMPORARY | FILE_ATTRIBUTE_OFFLINE |
                              FILE_ATTRIBUTE_NOT_CONTENT_INDEXED,
};

/* A file's bytes. A chunk that was never written reads as `Boot` does, and past its end as zeros.
 */
typedef struct _RAMFS_DATA {
    ULONG Size;
    ULONG Allocation;
    PUCHAR *Chunks;
    ULONG ChunkCount;
    RAMFS_BOOT_FILE Boot;
    BOOLEAN Changed;
} RAMFS_DATA;

/* A file or a folder, and the FsContext of its file objects. */
typedef struct _RAMFS_NODE {
    FSRTL_COMMON_FCB_HEADER Header; /* Filters expect one. */
    struct _RAMFS_NODE *Parent;     /* NULL for the root, and once it is deleted */
    LIST_ENTRY Link;
    LIST_ENTRY Children; /* in the order of their names */
    UNICODE_STRING Name;
    ULONG Id;
    FILE_BASIC_INFORMATION Basic;
    RAMFS_DATA Data;

    ULONG Files;        /* file objects that have not been closed */
    ULONG Handles;      /* those of them that have not been cleaned up */
    ULONG HandlesBelow; /* the same, for all that a folder holds */
    BOOLEAN DeletePending;
    SHARE_ACCESS Sharing;
    SECTION_OBJECT_POINTERS Sections;
} RAMFS_NODE;

/* The FsContext2 of a file object. */
typedef struct _RAMFS_OPEN {
    BOOLEAN DeleteOnClose;
    BOOLEAN KeepsWriteTime;

    /* How far a listing has come. */
    UNICODE_STRING Pattern;
    ULONG Listed;
    UNICODE_STRING Last;
} RAMFS_OPEN;

typedef struct _RAMFS_REQUEST {
    PIRP Irp;
    PIO_STACK_LOCATION Location;
    PFILE_OBJECT File;
    RAMFS_NODE *Node;
    RAMFS_OPEN *Open;
    PVOID Buffer;
} RAMFS_REQUEST;

typedef NTSTATUS RAMFS_HANDLER(const RAMFS_REQUEST *Request);

/* Where a path leads. */
typedef struct _RAMFS_PLACE {
    RAMFS_NODE *Folder;
    UNICODE_STRING Name;
    RAMFS_NODE *Node; /* NULL if the folder has nothing of that name */
} RAMFS_PLACE;

static inline BOOLEAN RamFsIsFolder(const RAMFS_NODE *Node)
{
    return (Node->Basic.FileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

static inline BOOLEAN RamFsIsReadOnly(const RAMFS_NODE *Node)
{
    return (Node->Basic.FileAttributes & FILE_ATTRIBUTE_READONLY) != 0;
}

static inline BOOLEAN RamFsIsMapped(const RAMFS_NODE *Node)
{
    return Node->Sections.DataSectionObject || Node->Sections.ImageSectionObject;
}

/* ramfs.c. The holder must not touch user memory, which may be a view of a file. */
VOID RamFsLock(VOID);
VOID RamFsUnlock(VOID);

/* ramfs_tree.c */
extern RAMFS_NODE RamFsRoot;
VOID RamFsInitializeNode(RAMFS_NODE *Node, ULONG Attributes);
BOOLEAN RamFsIsValidName(PCUNICODE_STRING Name, BOOLEAN AllowWildcards);
RAMFS_NODE *RamFsFindChild(const RAMFS_NODE *Folder, PCUNICODE_STRING Name);
/* `Path` is relative to `Start`, which it names if it is empty. */
NTSTATUS RamFsWalk(RAMFS_NODE *Start, UNICODE_STRING Path, BOOLEAN MakeFolders, RAMFS_PLACE *Place);
NTSTATUS RamFsCreateNode(RAMFS_PLACE *Place, ULONG Attributes);
/* Replaces what is at the place. */
NTSTATUS RamFsMoveNode(RAMFS_NODE *Node, const RAMFS_PLACE *Place);
VOID RamFsDeleteNode(RAMFS_NODE *Node);
VOID RamFsFreeIfUnused(RAMFS_NODE *Node);
VOID RamFsCountHandles(RAMFS_NODE *Node, LONG Change);
VOID RamFsNoteWrite(RAMFS_NODE *Node);

/* ramfs_data.c. Reads and writes lie within the size. */
extern ULONG RamFsCapacity;
extern ULONG RamFsUsed;
VOID RamFsAdoptBootFile(RAMFS_DATA *Data, const RAMFS_BOOT_FILE *Contents);
NTSTATUS RamFsSetAllocation(RAMFS_DATA *Data, ULONG64 Allocation);
NTSTATUS RamFsSetSize(RAMFS_DATA *Data, ULONG64 Size);
VOID RamFsReadData(const RAMFS_DATA *Data, ULONG Offset, PUCHAR Buffer, ULONG Length);
NTSTATUS RamFsWriteData(RAMFS_DATA *Data, ULONG Offset, const UCHAR *Buffer, ULONG Length);

/* ramfs_open.c */
RAMFS_HANDLER RamFsCreate, RamFsCleanUp, RamFsClose;

/* ramfs_transfer.c. The fast routines take the lock themselves. */
RAMFS_HANDLER RamFsTransfer;
FAST_IO_READ RamFsFastRead;
FAST_IO_WRITE RamFsFastWrite;

/* ramfs_query.c */
RAMFS_HANDLER RamFsQueryInformation, RamFsQueryVolume;
FILE_NETWORK_OPEN_INFORMATION RamFsDescribe(const RAMFS_NODE *Node);

/* ramfs_set.c */
RAMFS_HANDLER RamFsSetInformation;

/* ramfs_list.c */
RAMFS_HANDLER RamFsListFolder;
