/* tracer.sys: the probe, patch and log cores bound to NT. It uses only what Windows exports. */
#pragma once

#include <ntifs.h>

#include "cores/control/protocol.h"
#include "cores/probe/fbt.h"

#define TRACER_POOL_TAG 0x7254744e /* "NtTr" */

#define TRACER_PATH_LENGTH 260

/* How long a removal waits for one thread, in units of 100 ns. */
#define TRACER_PATIENCE (5 * 10000000LL)

extern PDRIVER_OBJECT tracer_driver;
extern PDEVICE_OBJECT tracer_control_device;
extern bool tracer_stays_off; /* for this boot */
extern struct fbt_stub tracer_stubs[TRACER_MAX_PROBES];

/* Wine runs drivers in a process, with no processor block and no say over interrupts. */
static inline bool tracer_is_hosted(void)
{
    uint32_t selector;

    __asm__("mov %%cs, %0" : "=r"(selector));
    return selector % 4 != 0;
}

static inline bool tracer_holds(uintptr_t address)
{
    return address - (uintptr_t)tracer_driver->DriverStart < tracer_driver->DriverSize;
}

static inline void *tracer_allocate(size_t size)
{
    return ExAllocatePoolWithTag(NonPagedPoolNx, size, TRACER_POOL_TAG);
}

static inline void *tracer_allocate_zeros(size_t size)
{
    void *memory = tracer_allocate(size);

    if (memory) {
        RtlZeroMemory(memory, size);
    }
    return memory;
}

/* It takes NULL, as free does. */
static inline void tracer_free(void *memory)
{
    if (memory) {
        ExFreePoolWithTag(memory, TRACER_POOL_TAG);
    }
}

static inline void tracer_wait(void *object)
{
    KeWaitForSingleObject(object, Executive, KernelMode, FALSE, NULL);
}

/* Returns false if the time runs out. Times are in units of 100 ns. */
static inline bool tracer_wait_at_most(void *object, LONGLONG time)
{
    LARGE_INTEGER timeout = {.QuadPart = -time};

    return KeWaitForSingleObject(object, Executive, KernelMode, FALSE, &timeout) == STATUS_SUCCESS;
}

static inline void tracer_sleep(LONGLONG time)
{
    KeDelayExecutionThread(KernelMode, FALSE, &(LARGE_INTEGER){.QuadPart = -time});
}

/* Not a fast mutex: most of the work needs PASSIVE_LEVEL, and on x86 those are hal.dll's. */
static inline void tracer_acquire(PKMUTEX mutex)
{
    tracer_wait(mutex);
}

static inline void tracer_release(PKMUTEX mutex)
{
    KeReleaseMutex(mutex, FALSE);
}

/* boot.c */
bool tracer_is_last_known_good_boot(void);

/* engine.c */
NTSTATUS tracer_start(const struct tracer_start *start, struct tracer_layout *layout);
bool tracer_is_running(void);
bool tracer_is_for_files(void);
NTSTATUS tracer_stop(void); /* After a failure it may be called again. */
void tracer_free_engine(void);

/* unsafe.c */
NTSTATUS tracer_make_unsafe(void);
void tracer_free_unsafe(void);

/* leavers.c */
NTSTATUS tracer_watch_threads(void);
void tracer_unwatch_threads(void);
/* Comes before the first probe on code, from which on a thread may end inside a traced call. */
void tracer_expect_traced_calls(void);
/* Waits for the threads that have begun to end. Returns the id of one that takes too long, or 0. */
uint32_t tracer_wait_for_leavers(void);

/* images.c */
NTSTATUS tracer_watch_images(void);
void tracer_unwatch_images(void);
NTSTATUS tracer_arm(const struct tracer_arm *request, size_t size);

/* system.c */
/* As much of the path's end as fits, with '?' for what is not ASCII. */
void tracer_narrow_path(char *to, size_t size, PCUNICODE_STRING path);
/* All of a class of system information, for tracer_free; or NULL. */
void *tracer_query_system(ULONG class);
