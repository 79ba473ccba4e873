/* The memory manager. */
#pragma once

#include "cores/pe/image.h"
#include "fakekernel/ke/ke.h"

/* Numbered as in an access violation's first parameter. */
typedef enum _MM_ACCESS {
    MmReadAccess = 0,
    MmWriteAccess = 1,
    MmExecuteAccess = 8,
} MM_ACCESS;

typedef struct _MM_FAULT {
    PVOID Address;
    PVOID Ip;
    MM_ACCESS Access;
    BOOLEAN FromUserMode;
    BOOLEAN InterruptsEnabled;
} MM_FAULT;

/* A loaded image. Up to `BaseName` it is Windows' loader entry, which drivers read. */
typedef struct _MM_IMAGE {
    LIST_ENTRY Links;
    PVOID ExceptionTable;
    ULONG ExceptionTableSize;
    PVOID Reserved[2];
    PUCHAR Base;
    PVOID EntryPoint;
    ULONG Size;
    UNICODE_STRING FullName;
    UNICODE_STRING BaseName;

    struct pe_image Pe;
    ULONG File;
    WCHAR NameBuffer[];
} MM_IMAGE;

static inline PVOID MiDirectAddress(ULONG64 Physical)
{
    return (PVOID)(ULONG_PTR)(ARCH_DIRECT_MAP + Physical);
}

/* tables.c */
/* The entry that maps `Address`, or NULL if a table is missing and `Create` cannot add it. */
MMPTE *MiGetPte(const VOID *Address, BOOLEAN Create);
/* Unmaps what only booting needed. The caller flushes every TLB. */
VOID KiUnmapBootMemory(VOID);

/* frames.c. Physical addresses; 0 means that there is no room. */
VOID MmInitialize(const struct boot_info *Boot);
ULONG64 MiAllocateFrames(ULONG Count);
VOID MiFreeFrames(ULONG64 First, ULONG Count);
/* Zeroed and never freed. Running out stops the system. */
PVOID MmAllocateBootMemory(SIZE_T Size);

/* space.c. A range has an unmapped page before and after it. */
VOID MiInitializeSystemSpace(VOID);
PUCHAR MiReservePages(ULONG Count);
VOID MiReleasePages(PUCHAR Address, ULONG Count);
BOOLEAN MiCreateTables(PUCHAR Address, ULONG Count);
/* Backs pages with new frames, all or none. */
BOOLEAN MiCommitPages(PUCHAR Address, ULONG Count, MMPTE Protection);
VOID MiDecommitPages(PUCHAR Address, ULONG Count, MMPTE Marker);
PUCHAR MiAllocatePages(ULONG Count, MMPTE Protection);
/* Changes a present entry. Other CPUs may keep the old one until KeFlushEntireTb. */
VOID MiReplacePte(PVOID Address, MMPTE Value);

/* stack.c. Base is NULL if there is no room. */
KSTACK MmCreateKernelStack(SIZE_T Size);
VOID MmDeleteKernelStack(KSTACK Stack);
PVOID MmCreateBootStack(VOID);

/* fault.c. Returns FALSE for an access violation; other bad accesses stop the system. */
BOOLEAN MmAccessFault(const MM_FAULT *Fault);

/* pageable.c */
VOID MiPageOut(PVOID Address);
VOID MiPageIn(PVOID Address);
VOID MiPinPage(PVOID Address);
/* Pages out all that can be, so that touching it at a raised IRQL always faults. */
VOID MmTrimPageableMemory(VOID);

/* slab.c */
enum {
    MiLargestSlabBlock = PAGE_SIZE - 32
};
PVOID MiAllocateFromSlab(SIZE_T Size);
VOID MiFreeToSlab(PVOID Block);

/* pool.c */
enum {
    /* The first parameter of BAD_POOL_CALLER. */
    PoolFreedTwice = 0x07,
    PoolWrongTag = 0x0a,
    PoolNotABlock = 0x99,
};
/* Zeroed nonpaged pool for the kernel's own use, or NULL. */
PVOID MmAllocateZeroed(SIZE_T Size, const CHAR Tag[4]);

/* image.c */
VOID MmInitializeImages(VOID);
NTSTATUS MmLoadImage(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name,
                     MM_IMAGE **Loaded);
VOID MmDiscardInitSections(const MM_IMAGE *Image);
VOID MmUnloadImage(MM_IMAGE *Image);
/* Safe at any IRQL. */
MM_IMAGE *MmFindImage(const VOID *Address);
MM_IMAGE *MmKernelImage(VOID);
extern LIST_ENTRY PsLoadedModuleList;

/* imports.c */
NTSTATUS MiBindImports(const MM_IMAGE *Image, const struct pe_image *File);
BOOLEAN MiIsMissingImport(const VOID *Address);
