/*
 * Inside the memory manager: frames, page tables, system space and paging.
 *
 * Pageable memory is made of pages, each of which lives in a frame, in the backing store, in both,
 * or nowhere while it is all zeros. A mapping ties a page to one page table entry:
 *
 *   entry, not present --> MI_MAPPING <--> MI_PAGE <--> MI_FRAME <-- entry, present
 */
#pragma once

#include "fakekernel/ke/tlb.h"
#include "fakekernel/mm/mm.h"

/* Classes of PAGE_ protections. */
enum {
    MiWritable = PAGE_READWRITE | PAGE_EXECUTE_READWRITE,
    MiCopying = PAGE_WRITECOPY | PAGE_EXECUTE_WRITECOPY,
    MiExecutable =
        PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY,
};

typedef struct _MI_PAGE {
    LIST_ENTRY Links; /* in a working set or on standby, while it has a frame that is not locked */
    struct _MI_MAPPING *Mappings;
    ULONG Frame; /* or 0 */
    ULONG Slot;  /* of an exact copy in the store, or 0 */
    USHORT Trims;
    BOOLEAN IsShared;   /* A section owns it. Otherwise its one mapping does. */
    BOOLEAN IsModified; /* since it was last written to its file */
} MI_PAGE;

typedef struct _MI_MAPPING {
    struct _MI_MAPPING *Next; /* of the same page */
    MI_PAGE *Page;
    MMPTE *Pte;
    PVOID Address;
    USHORT Protection;
    BOOLEAN WasExecuted;
    BOOLEAN IsHeld; /* It has a lock of its own on the frame. */
} MI_MAPPING;

typedef struct _MI_FRAME {
    MI_PAGE *Page; /* NULL unless it holds pageable memory */
    ULONG Locks;
    BOOLEAN IsAbandoned; /* It was freed while locked, and goes with the last lock. */
    BOOLEAN IsForMdl;    /* from MmAllocatePagesForMdl */
} MI_FRAME;

/* Where frames may come from. A run does not cross a multiple of `Boundary`, unless that is 0. */
typedef struct _MI_FRAME_RANGE {
    ULONG First;
    ULONG End;
    ULONG Boundary;
} MI_FRAME_RANGE;

/* For MiResolve. */
enum {
    MiLockBriefly = 1,
    MiLockIfRoom = 2,
    MiIgnoreProtection = 4,
};

static inline BOOLEAN MiIsSystemAddress(const VOID *Address)
{
    return (ULONG_PTR)Address >= ARCH_SYSTEM_RANGE;
}

/* The part of the system half that space.c hands out. */
static inline BOOLEAN MiIsInSystemSpace(const VOID *Address)
{
    return (ULONG_PTR)Address - ARCH_SYSTEM_SPACE < ARCH_SPACE_SIZE;
}

static inline BOOLEAN MiIsOneBit(ULONG64 Value)
{
    return Value != 0 && (Value & (Value - 1)) == 0;
}

static inline PUCHAR MiFrameAddress(ULONG Frame)
{
    return MiDirectAddress((ULONG64)Frame << PAGE_SHIFT);
}

static inline ULONG MiFrameOf(MMPTE Value)
{
    return (ULONG)((Value & PTE_FRAME) >> PAGE_SHIFT);
}

/* An entry that is not present has room for an address in system space. */
static inline MMPTE MiPointerToPte(const VOID *Pointer)
{
    return (MMPTE)((ULONG_PTR)Pointer - ARCH_SYSTEM_SPACE) << PAGE_SHIFT;
}

static inline PVOID MiPointerInPte(MMPTE Value)
{
    return (PUCHAR)ARCH_SYSTEM_SPACE + MiFrameOf(Value);
}

/* In one step, since other CPUs walk the tables and set the dirty bit. Returns the old value. */
static inline MMPTE MiExchangePte(MMPTE *Pte, MMPTE Value)
{
    return __atomic_exchange_n(Pte, Value, __ATOMIC_SEQ_CST);
}

/* tables.c. `Root` is the physical address of a root table. */
MMPTE *MiFindPte(ULONG64 Root, const VOID *Address, BOOLEAN Create);
/*
 * The first entry in [*Address, End) that is not 0, or NULL. `*Address` moves to it, or to `End`.
 */
MMPTE *MiNextPte(ULONG64 Root, PUCHAR *Address, const UCHAR *End);
/* The value of the entry that maps any address now, or 0. */
MMPTE MiReadPte(const VOID *Address);
ULONG64 MiTranslate(MMPTE Value, const VOID *Address);
BOOLEAN MiPteAllows(MMPTE Value, MM_ACCESS Access);
/* The bits for a PAGE_ protection, with execution left for later. */
MMPTE MiPteBits(ULONG Protection);
/* A root table with an empty user half, or 0. */
ULONG64 MiCreateRootTable(VOID);
VOID MiDeleteRootTable(ULONG64 Root);

/* frames.c. Frames go by number, and 0 means that there is no room. */
extern ULONG MiFrameCount;
VOID MiInitializeFrames(ULONG FirstFree, ULONG Count, ULONG StoreSlots);
ULONG MiAllocateFrame(VOID);
ULONG MiAllocateFrames(ULONG Count, MI_FRAME_RANGE Range);
/* At least `*Count` frames in a row, and up to `Most` if they happen to be free. */
ULONG MiAllocateRun(PULONG Count, ULONG Most, MI_FRAME_RANGE Range);
VOID MiFreeFrames(ULONG First, ULONG Count);
VOID MiUnlockFrame(ULONG Frame);
BOOLEAN MiIsFrameLocked(ULONG Frame);
/* It guards frames, pages, mappings and the store. The rest of this group needs it. */
extern KSPIN_LOCK MiPagingLock;
extern LONG MiCommitAvailable;
MI_FRAME *MiFrameEntry(ULONG Frame);
VOID MiFreeNonPagedFrame(ULONG Frame);
/* For a page, whose commitment is the promise that there will be one. */
ULONG MiTakeFrameFor(MI_PAGE *Page);
VOID MiReturnFrameOf(MI_PAGE *Page);
VOID MiAdoptFrame(MI_PAGE *Page, ULONG Frame);
BOOLEAN MiAddFrameLock(ULONG Frame, BOOLEAN OnlyIfRoom);
VOID MiRemoveFrameLock(ULONG Frame);

/* store.c, under the paging lock. Slots count from 1. */
VOID MiInitializeStore(ULONG FirstFrame, ULONG Count);
/* Returns 0 if the store is full. */
ULONG MiWriteToStore(const VOID *Contents);
VOID MiReadFromStore(ULONG Slot, PVOID Contents);
VOID MiFreeSlot(ULONG Slot);

/* pages.c */
/* A page of zeros, or NULL at the commit limit. */
MI_PAGE *MiCreatePage(BOOLEAN IsShared);
VOID MiDeletePage(MI_PAGE *Page);
/* Whether so many pages could be created now, with their tables and descriptors. */
BOOLEAN MiCanCommit(SIZE_T Count);
VOID MiCopyPage(MI_PAGE *Page, ULONG Offset, PVOID Buffer, ULONG Size, MM_ACCESS Access);
/* Tells whether it has changed since the last call. */
BOOLEAN MiTakeModified(MI_PAGE *Page);
/* These need the paging lock. */
VOID MiBringIn(MI_PAGE *Page); /* and takes it off its list, until MiActivatePage */
VOID MiActivatePage(MI_PAGE *Page);
VOID MiMarkDirty(MI_PAGE *Page);
VOID MiInvalidateMapping(const MI_MAPPING *Mapping); /* on this CPU alone */
BOOLEAN MiEvictPages(VOID);

/* mapping.c. Where rights are lost, the caller flushes other CPUs' TLBs. */
/* Fills an empty entry. With a NULL `Page`, the mapping gets a new one. */
BOOLEAN MiCreateMapping(MMPTE *Pte, PVOID Address, MI_PAGE *Page, ULONG Protection);
/* Turns a present page of the kernel's into a pageable one. Without memory, it stays as it is. */
VOID MiMakePageable(PVOID Address);
/* Moves the mapping to `*Removed`, for MiDeleteMappings once no TLB has it. */
VOID MiRemoveMapping(MMPTE *Pte, MMPTE Marker, MI_MAPPING **Removed);
VOID MiDeleteMappings(MI_MAPPING *Removed);
/* With `Copy`, writing to a shared page makes a private one. */
VOID MiProtectMapping(const MMPTE *Pte, ULONG Protection, BOOLEAN Copy);
ULONG MiMappingProtection(const MMPTE *Pte);
/* The frame that a pageable entry has, present or not, or 0. */
ULONG MiMappingFrame(const MMPTE *Pte);
/* Keeps a mapping resident, or lets it go. Fails if it is so already, or for lack of frames. */
NTSTATUS MiHoldMapping(const MMPTE *Pte, BOOLEAN Hold);
/* Makes any entry, which may be NULL, present for an access. */
NTSTATUS MiResolve(const MMPTE *Pte, const VOID *Address, MM_ACCESS Access, ULONG Flags,
                   PULONG Frame);

/* space.c. A range has an unmapped page before and after it. */
VOID MiInitializeSystemSpace(VOID);
PUCHAR MiReservePages(ULONG Count);
VOID MiReleasePages(PUCHAR Address, ULONG Count);
/* Backs pages with new frames, or with pageable memory for PTE_PAGEABLE. All or none. */
BOOLEAN MiCommitPages(PUCHAR Address, ULONG Count, MMPTE Bits);
VOID MiDecommitPages(PUCHAR Address, ULONG Count, MMPTE Marker);
PUCHAR MiAllocatePages(ULONG Count, MMPTE Bits);
/* Maps frames that belong to someone else, and takes such a mapping away. */
PUCHAR MiMapFrames(ULONG64 Physical, ULONG Count, MMPTE Bits);
VOID MiUnmapFrames(PUCHAR Address, ULONG Count, KFLUSH_URGENCY Urgency);

/* slab.c */
enum {
    MiLargestSlabBlock = PAGE_SIZE - 32
};
PVOID MiAllocateFromSlab(SIZE_T Size);
VOID MiFreeToSlab(PVOID Block);
