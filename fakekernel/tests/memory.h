/* For tests of the memory manager. */
#pragma once

#include "fakekernel/tests/files.h"

#define TAG          0x74736554
#define PAGES(count) ((SIZE_T)(count) * PAGE_SIZE)
#define SELF         NtCurrentProcess()
#define PHYSICAL(at) ((PHYSICAL_ADDRESS){.QuadPart = (at)})
#define MAY_FAULT    __attribute__((noinline, optnone))

/* The kernel has these, and the DDK's headers do not. */
#define SEC_FILE  0x00800000
#define SEC_IMAGE 0x01000000
#define MEM_IMAGE 0x01000000

struct run {
    PUCHAR base;
    PUCHAR allocation;
    ULONG allocation_protection;
    SIZE_T size;
    ULONG state;
    ULONG protection;
    ULONG type;
};

NTSYSAPI NTSTATUS NTAPI ZwQueryVirtualMemory(HANDLE, PVOID, ULONG, PVOID, SIZE_T, PSIZE_T);
NTSYSAPI NTSTATUS NTAPI ZwProtectVirtualMemory(HANDLE, PVOID *, PSIZE_T, ULONG, PULONG);
NTSYSAPI NTSTATUS NTAPI ZwReadVirtualMemory(HANDLE, PVOID, PVOID, SIZE_T, PSIZE_T);
NTSYSAPI NTSTATUS NTAPI ZwWriteVirtualMemory(HANDLE, PVOID, PVOID, SIZE_T, PSIZE_T);

static inline PUCHAR allocate(PVOID base, SIZE_T size, ULONG type, ULONG protection)
{
    assert_success(ZwAllocateVirtualMemory(SELF, &base, 0, &size, type, protection));
    return base;
}

static inline PUCHAR commit(SIZE_T size)
{
    return allocate(NULL, size, MEM_COMMIT, PAGE_READWRITE);
}

static inline NTSTATUS try_free(PVOID base, SIZE_T size, ULONG type)
{
    return ZwFreeVirtualMemory(SELF, &base, &size, type);
}

static inline void release(PVOID base)
{
    assert_success(try_free(base, 0, MEM_RELEASE));
}

static inline NTSTATUS protect(PVOID base, SIZE_T size, ULONG protection)
{
    ULONG old;
    return ZwProtectVirtualMemory(SELF, &base, &size, protection, &old);
}

static inline struct run query(PVOID address)
{
    struct run run;

    assert_success(ZwQueryVirtualMemory(SELF, address, 0, &run, sizeof(run), NULL));
    return run;
}

enum touch {
    READ,
    WRITE,
    EXECUTE,
};

static inline MAY_FAULT void do_touch(volatile UCHAR *address, enum touch how)
{
    if (how == EXECUTE) {
        ((void (*)(void))address)();
    } else if (how == WRITE) {
        *address = *address;
    } else {
        (void)*address;
    }
}

/* Returns the exception's code, if there is one. */
static inline NTSTATUS touch(void *address, enum touch how)
{
    __try {
        do_touch(address, how);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

/* Takes a spin lock, and so trims all that is pageable. */
static inline BOOLEAN is_valid_at_dispatch_level(const volatile void *address)
{
    KSPIN_LOCK lock = 0;
    KIRQL irql;

    KeAcquireSpinLock(&lock, &irql);
    const BOOLEAN is_valid = MmIsAddressValid((PVOID)address);
    KeReleaseSpinLock(&lock, irql);
    return is_valid;
}

static inline PMDL lock_pages(const volatile void *address, SIZE_T size, LOCK_OPERATION operation)
{
    PMDL mdl = IoAllocateMdl((PVOID)address, (ULONG)size, FALSE, FALSE, NULL);

    MmProbeAndLockPages(mdl, KernelMode, operation);
    return mdl;
}

static inline void unlock_pages(PMDL mdl)
{
    MmUnlockPages(mdl);
    IoFreeMdl(mdl);
}

static inline PUCHAR alias_of(PMDL mdl)
{
    return MmGetSystemAddressForMdlSafe(mdl, NormalPagePriority);
}

/* All the frames that there are to be had. Pageable memory has to make way. */
static inline PMDL take_all_frames(void)
{
    return MmAllocatePagesForMdlEx(PHYSICAL(0), PHYSICAL(-1), PHYSICAL(0), MAXLONG, MmCached,
                                   MM_DONT_ZERO_ALLOCATION);
}

static inline void free_frames(PMDL mdl)
{
    MmFreePagesFromMdl(mdl);
    ExFreePool(mdl);
}
