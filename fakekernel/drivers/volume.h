/*
 * Inside the file system. A volume is a tree in RAM, which for all but drive C stands for a FAT
 * volume on a disk. One mutex guards a volume, and all below needs it.
 */
#pragma once

#include "cores/base/fat.h"
#include "fakekernel/drivers/ramfs.h"
#include "fakekernel/io/io.h"

enum {
    RamFsSectorSize = 512,
    RamFsLargestFile = 0x7fff0000,
    RamFsLongestName = 255,
    RamFsSettableAttributes = FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_HIDDEN |
                              FILE_ATTRIBUTE_SYSTEM | FILE_ATTRIBUTE_ARCHIVE |
                              FILE_ATTRIBUTE_TEMPORARY | FILE_ATTRIBUTE_OFFLINE |
                              FILE_ATTRIBUTE_NOT_CONTENT_INDEXED,
};

typedef struct _RAMFS_CHUNK {
    PUCHAR Bytes; /* or NULL */
    BOOLEAN IsChanged;
} RAMFS_CHUNK;

typedef struct _FAT_CHAIN {
    ULONG First;
    ULONG Latest; /* that was looked up, or 0 */
    ULONG LatestIndex;
} FAT_CHAIN;

/*
 * A file's bytes. Its chunks are the cache. Where there is none, the first `Stored` bytes are in
 * `Boot` or on the disk, and the rest are zeros.
 */
typedef struct _RAMFS_DATA {
    struct _RAMFS_VOLUME *Volume;
    ULONG Size;
    ULONG Allocation;
    ULONG Stored;
    RAMFS_CHUNK *Chunks;
    ULONG ChunkCount;
    RAMFS_BOOT_FILE Boot;
    FAT_CHAIN Chain;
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

    struct {
        struct fat_entry Entry; /* for its short name */
        BOOLEAN HasLongName;
        LIST_ENTRY ChangeLink; /* Its Flink is NULL unless this folder is to be written. */
    } Fat;
} RAMFS_NODE;

/* The extension of a volume's device. */
typedef struct _RAMFS_VOLUME {
    KMUTEX Mutex;
    PVPB Vpb;
    RAMFS_NODE Root;
    ULONG LastId;
    ULONG ClusterSize;
    ULONG64 Capacity;
    ULONG64 Used;
    ULONG CachedChunks;
    struct _FAT_VOLUME *Fat; /* NULL for drive C */
} RAMFS_VOLUME;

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

static inline BOOLEAN RamFsIsRoot(const RAMFS_NODE *Node)
{
    return Node == &Node->Data.Volume->Root;
}

static inline ULONG64 RamFsFreeSpace(const RAMFS_NODE *Node)
{
    return Node->Data.Volume->Capacity - Node->Data.Volume->Used;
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
VOID RamFsLock(RAMFS_VOLUME *Volume);
VOID RamFsUnlock(RAMFS_VOLUME *Volume);

/* ramfs_mount.c */
NTSTATUS RamFsMount(PDRIVER_OBJECT Driver, PVPB Vpb, PDEVICE_OBJECT Target);
VOID RamFsDismount(PDEVICE_OBJECT Device);
/* Writes the file's changes to its disk, and those of all folders. */
NTSTATUS RamFsWriteBack(RAMFS_NODE *Node);
RAMFS_HANDLER RamFsFlush;

/* ramfs_tree.c */
VOID RamFsInitializeVolume(RAMFS_VOLUME *Volume, PVPB Vpb);
/* A folder comes before what it holds. NULL after the last. */
RAMFS_NODE *RamFsNextNode(const RAMFS_NODE *Node);
BOOLEAN RamFsIsValidName(PCUNICODE_STRING Name, BOOLEAN AllowWildcards);
RAMFS_NODE *RamFsFindChild(const RAMFS_NODE *Folder, PCUNICODE_STRING Name);
/* `Path` is relative to `Start`, which it names if it is empty. */
NTSTATUS RamFsWalk(RAMFS_NODE *Start, UNICODE_STRING Path, BOOLEAN MakeFolders, RAMFS_PLACE *Place);
/* The first is for what is on the disk already. */
NTSTATUS RamFsAddNode(RAMFS_PLACE *Place, ULONG Attributes);
NTSTATUS RamFsCreateNode(RAMFS_PLACE *Place, ULONG Attributes);
/* Replaces what is at the place. */
NTSTATUS RamFsMoveNode(RAMFS_NODE *Node, const RAMFS_PLACE *Place);
VOID RamFsDeleteNode(RAMFS_NODE *Node);
VOID RamFsFreeIfUnused(RAMFS_NODE *Node);
VOID RamFsCountHandles(RAMFS_NODE *Node, LONG Change);
VOID RamFsNoteChange(RAMFS_NODE *Node);
VOID RamFsNoteWrite(RAMFS_NODE *Node);

/* ramfs_data.c. Reads and writes lie within the size. */
VOID RamFsAdoptBootFile(RAMFS_DATA *Data, const RAMFS_BOOT_FILE *Contents);
NTSTATUS RamFsSetAllocation(RAMFS_DATA *Data, ULONG64 Allocation);
NTSTATUS RamFsSetSize(RAMFS_DATA *Data, ULONG64 Size);
BOOLEAN RamFsIsCached(const RAMFS_DATA *Data, LONG64 Offset, ULONG Length);
NTSTATUS RamFsReadData(RAMFS_DATA *Data, ULONG Offset, PUCHAR Buffer, ULONG Length);
NTSTATUS RamFsWriteData(RAMFS_DATA *Data, ULONG Offset, const UCHAR *Buffer, ULONG Length);
/* These two are for a volume on a disk. The second forgets what the first has not written. */
NTSTATUS RamFsStoreData(RAMFS_DATA *Data);
VOID RamFsDropCache(RAMFS_DATA *Data);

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
