/* Inside the memory manager: address spaces, their regions, and sections. */
#pragma once

#include "fakekernel/mm/paging.h"
#include "fakekernel/mm/user.h"

/* What the DDK headers lack. */
#define MEM_IMAGE   0x01000000
#define SEC_FILE    0x00800000
#define SEC_IMAGE   0x01000000
#define SEC_NOCACHE 0x10000000

typedef struct _MM_SPACE {
    PEPROCESS Process; /* NULL for the system's, which also has the views in system space */
    ULONG64 Root;
    LIST_ENTRY Regions; /* in rising order */
    LIST_ENTRY SecuredRanges;
    LIST_ENTRY LockedMdls; /* under a lock of lock.c's */
    BOOLEAN IsClosed;
} MM_SPACE;

/* The pages of a section. Sections of one file share them. It is an object, without a name. */
typedef struct _MI_SEGMENT {
    MI_PAGE **Pages; /* NULL where SEC_RESERVE has left one uncommitted */
    ULONG PageCount;
    LIST_ENTRY Views;
    PFILE_OBJECT File;
    PVOID *FileLink;    /* the file's pointer to it */
    struct pe_image Pe; /* for an image: a copy of its file */
} MI_SEGMENT;

typedef struct _MI_SECTION {
    MI_SEGMENT *Segment; /* NULL for physical memory */
    ULONG64 Size;
    ULONG Attributes;
    ULONG Protection;
} MI_SECTION;

typedef enum _MI_REGION_KIND {
    MiPrivateRegion,
    MiViewRegion,
    MiImageRegion,
    MiFrameRegion, /* maps frames that belong to someone else */
} MI_REGION_KIND;

/* A reserved range. A page in it is committed if its entry is not 0. */
typedef struct _MI_REGION {
    LIST_ENTRY Links;
    MM_SPACE *Space;
    PUCHAR Base;
    PUCHAR End;
    MI_REGION_KIND Kind;
    ULONG Protection; /* as it was created */
    MI_SECTION *Section;
    ULONG FirstPage; /* of the section */
    LIST_ENTRY ViewLinks;
    const MDL *Mdl;
} MI_REGION;

/* Where a new region may go. */
typedef struct _MI_PLACE {
    PUCHAR Base; /* NULL for anywhere */
    SIZE_T Size;
    ULONG_PTR Limit; /* 0 for the end of user space */
    BOOLEAN TopDown;
} MI_PLACE;

typedef struct _MI_VIEW_REQUEST {
    MI_PLACE Place; /* gets the result */
    ULONG64 Offset;
    SIZE_T CommitSize;
    ULONG Protection;
    BOOLEAN InSystemSpace;
} MI_VIEW_REQUEST;

typedef struct _MEMORY_BASIC_INFORMATION {
    PVOID BaseAddress;
    PVOID AllocationBase;
    ULONG AllocationProtect;
    SIZE_T RegionSize;
    ULONG State;
    ULONG Protect;
    ULONG Type;
} MEMORY_BASIC_INFORMATION;

static inline BOOLEAN MiIsUserRange(const VOID *Base, SIZE_T Size)
{
    return range_fits((ULONG_PTR)Base, Size, ARCH_USER_PROBE_LIMIT);
}

/* process.c */
NTSTATUS MiInitializeAddressSpaces(VOID);
MM_SPACE *MiSpaceOf(PEPROCESS Process); /* NULL is the system */
/* One mutex guards all regions and segments. Its holder touches no pageable memory, nor files. */
VOID MiLockRegions(VOID);
VOID MiUnlockRegions(VOID);

/* region.c, under the region lock */
MI_REGION *MiFindRegion(const MM_SPACE *Space, const VOID *Address);
/* The region that holds all of a range. */
MI_REGION *MiFindWholeRange(const MM_SPACE *Space, const UCHAR *Start, const UCHAR *End);
NTSTATUS MiCreateRegion(MM_SPACE *Space, MI_PLACE Place, MI_REGION_KIND Kind, ULONG Protection,
                        MI_REGION **Region);
VOID MiFlushSpace(const MM_SPACE *Space);
VOID MiEmptyRange(const MI_REGION *Region, PUCHAR Start, const UCHAR *End);
VOID MiDeleteRegion(MI_REGION *Region);
/* For a range whose entries are all in use. */
VOID MiProtectRange(const MI_REGION *Region, PUCHAR Start, const UCHAR *End, ULONG Protection);
SIZE_T MiCountCommitted(const MM_SPACE *Space, PUCHAR Start, const UCHAR *End);
BOOLEAN MiMapUserFrame(const MI_REGION *Region, SIZE_T Page, ULONG64 Frame);

/* virtual.c. These take the region lock, and round the caller's range to pages. */
BOOLEAN MiIsValidProtection(ULONG Protection);
NTSTATUS MiAllocateMemory(PEPROCESS Process, MI_PLACE *Place, ULONG Type, ULONG Protection);
NTSTATUS MiFreeMemory(PEPROCESS Process, MI_PLACE *Place, ULONG Type);
NTSTATUS MiProtectMemory(PEPROCESS Process, MI_PLACE *Place, ULONG Protection, PULONG Old);
NTSTATUS MiHoldMemory(PEPROCESS Process, MI_PLACE *Place, BOOLEAN Hold);
/* Rounds a range to pages, and returns its end. */
PUCHAR MiRoundPlace(MI_PLACE *Place);
/* Under the region lock. */
NTSTATUS MiCommitRange(const MI_REGION *Region, PUCHAR Start, PUCHAR End, ULONG Protection);

/* query.c */
VOID MiQueryMemory(PEPROCESS Process, const VOID *Address, MEMORY_BASIC_INFORMATION *Information);
/* Under the region lock. Gives 0 for a page that is not committed. */
ULONG MiProtectionAt(const MI_REGION *Region, const VOID *Address);

/* secure.c, under the region lock */
/* Whether MmSecureVirtualMemory forbids giving a range this protection. */
BOOLEAN MiIsSecured(const MM_SPACE *Space, const UCHAR *Start, const UCHAR *End, ULONG Protection);
VOID MiForgetSecuredRanges(MM_SPACE *Space);

/* user_stack.c. MiResolve for an address of any kind in a process, with growth of a stack. */
NTSTATUS MiTouch(PEPROCESS Process, const VOID *Address, MM_ACCESS Access, ULONG Flags,
                 PULONG Frame);

/* copy.c. It stops at the first page that it cannot reach. `Flags` are MiResolve's, for `To`. */
NTSTATUS MiCopyBetween(PEPROCESS ToProcess, PVOID To, PEPROCESS FromProcess, const VOID *From,
                       SIZE_T Size, ULONG Flags, PSIZE_T Copied);

NTSTATUS NTAPI MmCopyVirtualMemory(PEPROCESS FromProcess, const VOID *From, PEPROCESS ToProcess,
                                   PVOID To, SIZE_T Size, KPROCESSOR_MODE Mode, PSIZE_T Copied);

/* lock.c. Stops the system if an MDL still has pages of the space locked. */
VOID MiCheckForLockedPages(const MM_SPACE *Space);

/* segment.c. A segment comes with a reference. */
enum {
    MiLargestSection = 0x40000000
};
MI_SEGMENT *MiAllocateSegment(VOID);
NTSTATUS MiCreateSegment(ULONG64 Size, BOOLEAN Commit, MI_SEGMENT **Segment);
/* Takes over `Copy`, which is a PE file in pool. */
NTSTATUS MiLayOutImage(PUCHAR Copy, SIZE_T Size, MI_SEGMENT **Segment);
/* Makes room for more pages. Each counts only once it is there, in `PageCount`. */
NTSTATUS MiGrowPageArray(MI_SEGMENT *Segment, ULONG64 Size, BOOLEAN Commit);
/* Goes no further than the segment does. `Buffer` is nonpaged. */
VOID MiCopySegment(const MI_SEGMENT *Segment, ULONG64 Offset, const VOID *Buffer, SIZE_T Size,
                   MM_ACCESS Access);

/* mapped_file.c */
VOID MiInitializeMappedFiles(VOID);
NTSTATUS MiOpenImageSegment(PFILE_OBJECT File, MI_SEGMENT **Segment);
/* The segment covers at least `Size` bytes of the file afterwards. */
NTSTATUS MiOpenFileSegment(PFILE_OBJECT File, ULONG64 Size, MI_SEGMENT **Segment);
/* Writes modified pages to the file, if there is one. Not under the region lock. */
NTSTATUS MiFlushSegment(MI_SEGMENT *Segment, ULONG FirstPage, ULONG Count);

/* section.c */
NTSTATUS MiCreateSection(const LARGE_INTEGER *MaximumSize, ULONG Protection, ULONG Attributes,
                         PFILE_OBJECT File, MI_SECTION **Section);
NTSTATUS MiExtendSection(MI_SECTION *Section, PULONG64 Size);
NTSTATUS MiCreatePhysicalSection(VOID);
/* The SECTION_MAP_ rights that a protection takes. */
ACCESS_MASK MiAccessForProtection(ULONG Protection);

/* view.c */
NTSTATUS MiMapView(MI_SECTION *Section, PEPROCESS Process, MI_VIEW_REQUEST *Request);
NTSTATUS MiUnmapView(PEPROCESS Process, const VOID *Address);
NTSTATUS MiFlushView(PEPROCESS Process, MI_PLACE *Place);
/* Under the region lock: commits pages of a SEC_RESERVE section, in all of its views. */
NTSTATUS MiCommitView(const MI_REGION *Region, const UCHAR *Start, const UCHAR *End);
/* Under the region lock: a view that does not yet refer to its section. */
NTSTATUS MiCreateView(MI_SECTION *Section, MM_SPACE *Space, MI_VIEW_REQUEST *Request,
                      MI_REGION_KIND Kind, MI_REGION **View);

/* image_view.c */
NTSTATUS MiMapImageView(MI_SECTION *Section, MM_SPACE *Space, MI_VIEW_REQUEST *Request,
                        MI_REGION **View);
ULONG MiImageProtection(const struct pe_image *Pe, ULONG Page);
