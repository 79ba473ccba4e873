/* The memory manager, as the rest of the kernel uses it. See also user.h and verifier.h. */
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
    BOOLEAN MustNotStop; /* What would stop the system is an access violation. */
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
    ULONG References;            /* by whoever loaded it, and by its importers */
    SINGLE_LIST_ENTRY Exporters; /* the images that it refers to */
    BOOLEAN IsLibrary;           /* It was loaded for an importer. */
    BOOLEAN IsVerified;          /* Its requests are accounted, and may be made to fail. */
    BOOLEAN IsEntirelyPageable;  /* by MmPageEntireDriver */
    LIST_ENTRY Claims;           /* what it has allocated */
    ULONG SectionLocks[PE_MAX_SECTIONS];
    WCHAR NameBuffer[];
} MM_IMAGE;

static inline PVOID MiDirectAddress(ULONG64 Physical)
{
    return (PVOID)(ULONG_PTR)(ARCH_DIRECT_MAP + Physical);
}

/* init.c */
VOID MmInitialize(const struct boot_info *Boot);
/* The rest, in the first thread, once there is a namespace. */
VOID MmInitializeSystem(VOID);

/* tables.c */
/* The entry that maps `Address` now, or NULL if a table is missing and `Create` cannot add it. */
MMPTE *MiGetPte(const VOID *Address, BOOLEAN Create);
/* Unmaps what only booting needed. The caller flushes every TLB. */
VOID KiUnmapBootMemory(VOID);

/* frames.c. Zeroed and never freed. Running out stops the system. */
PVOID MmAllocateBootMemory(SIZE_T Size);

/* stack.c. Base is NULL if there is no room. */
KSTACK MmCreateKernelStack(SIZE_T Size);
VOID MmDeleteKernelStack(KSTACK Stack);
PVOID MmCreateBootStack(VOID);

/* fault.c. Returns success, or an exception to raise. Other bad accesses stop the system. */
NTSTATUS MmAccessFault(const MM_FAULT *Fault);

/* address.c. True if it is resident, or if a fault at the current IRQL would bring it in. */
BOOLEAN MmIsAddressReadable(const VOID *Address);

/* pages.c. Takes pageable memory away, so that touching it at a raised IRQL faults. */
VOID MmTrimPageableMemory(VOID);
/* Trims about every other page. `Seed` decides which. */
VOID MmTrimSomePages(ULONG64 Seed);

/* pool_calls.c. Zeroed nonpaged pool for the kernel's own use, or NULL. */
PVOID MmAllocateZeroed(SIZE_T Size, const CHAR Tag[4]);

/* modules.c */
VOID MmInitializeImages(VOID);
/* Safe at any IRQL. */
MM_IMAGE *MmFindImage(const VOID *Address);
MM_IMAGE *MmKernelImage(VOID);
extern LIST_ENTRY PsLoadedModuleList;

/*
 * imports.c. An import that nothing exports is bound to a page of its own, which is never mapped.
 */
/* Tells the host, and returns the address, or 0 if there are too many. */
ULONG_PTR MmReportMissingImport(ULONG File, ULONG Slot);
BOOLEAN MiIsMissingImport(const VOID *Address);

/* image.c, at PASSIVE_LEVEL */
NTSTATUS MmLoadImage(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name,
                     MM_IMAGE **Loaded);
VOID MmDiscardInitSections(const MM_IMAGE *Image);
/* The image stays until those that import from it have gone too. */
VOID MmUnloadImage(MM_IMAGE *Image);
