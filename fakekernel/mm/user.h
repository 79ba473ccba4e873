/*
 * User address spaces. All of these work on any process without attaching to it, at APC_LEVEL or
 * below. A process whose `Space` is NULL, as the system's is, has the address space of the boot.
 */
#pragma once

#include "fakekernel/mm/mm.h"

#define MM_USER_SHARED_DATA 0x7ffe0000

enum {
    MmAllocationGranularity = 0x10000 /* of the start of a region */
};

typedef struct _MM_USER_STACK {
    PVOID Base;         /* the high end */
    PVOID Limit;        /* the lowest committed address; a guard page lies below it */
    PVOID Deallocation; /* the start of the reserved range */
} MM_USER_STACK;

/* Sets `Space` and `Pcb.RootTable`, and maps KUSER_SHARED_DATA. */
NTSTATUS MmCreateAddressSpace(PEPROCESS Process);
/* At exit, once the handles are closed: frees all user memory, and refuses more from then on. */
VOID MmCleanAddressSpace(PEPROCESS Process);
/* Once no CPU has the root table loaded. Cleans too, and accepts a process without a space. */
VOID MmDeleteAddressSpace(PEPROCESS Process);

/* As NtAllocateVirtualMemory. `*Base` may be NULL. */
NTSTATUS MmAllocateUserMemory(PEPROCESS Process, PVOID *Base, PSIZE_T Size, ULONG Type,
                              ULONG Protection);
/* Releases the whole allocation that starts at `Base`. */
NTSTATUS MmFreeUserMemory(PEPROCESS Process, PVOID Base);
/* It grows for a thread whose TEB has this StackBase, and the TEB's StackLimit follows. */
NTSTATUS MmCreateUserStack(PEPROCESS Process, SIZE_T Reserve, SIZE_T Commit, MM_USER_STACK *Stack);

/* Between a process and the kernel's memory. A write also reaches read-only pages of an image. */
NTSTATUS MmReadUserMemory(PEPROCESS Process, PVOID To, const VOID *From, SIZE_T Size);
NTSTATUS MmWriteUserMemory(PEPROCESS Process, PVOID To, const VOID *From, SIZE_T Size);

/* Gives a referenced section object that holds a copy of a PE file for this architecture. */
NTSTATUS MmCreateImageSectionFromFile(PFILE_OBJECT File, PVOID *Section);
/* The file in its own layout, for as long as the section lives. NULL unless it is an image. */
const struct pe_image *MmSectionImage(PVOID Section);
/* The file that a section came from, or NULL. */
PFILE_OBJECT MmSectionFile(PVOID Section);
/*
 * Maps an image at its preferred base, or else relocates it and returns STATUS_IMAGE_NOT_AT_BASE.
 * The view refers to the section. It binds no imports and tells no notify routine.
 */
NTSTATUS MmMapUserImage(PEPROCESS Process, PVOID Section, PVOID *Base);

/*
 * Keeps a file and its views coherent. A file system calls it after each read or write but paging
 * I/O, with the same buffer. A read gets what the views have, and a write reaches them.
 */
VOID MmCopyMappedFile(const SECTION_OBJECT_POINTERS *Pointers, ULONG64 Offset, PVOID Buffer,
                      SIZE_T Size, MM_ACCESS Access);

extern POBJECT_TYPE MmSectionObjectType;
