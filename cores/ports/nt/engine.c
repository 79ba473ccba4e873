/* The probe engine's memory and its port. */
#include "cores/ports/nt/tracer.h"

enum {
    THREAD_SEARCH_LIMIT = 0x1000,
    X86_CURRENT_THREAD = 0x124, /* in the KPCR */
};

struct fbt_engine fbt_thunk_engine;

static size_t client_id_offset;
static bool is_started;

/* On x86 KeGetCurrentThread is an export, which may be probed. */
static uint8_t *current_thread(void)
{
#ifdef _WIN64
    return (uint8_t *)KeGetCurrentThread();
#else
    return (uint8_t *)__readfsdword(X86_CURRENT_THREAD);
#endif
}

/*
 * Interrupts stay off until the thunk restores the flags. That keeps the thread on this CPU, and
 * keeps it from being preempted with a log slot half written.
 */
void tracer_identify(struct fbt_caller *caller)
{
    __asm__ volatile("cli" : : : "memory");

    const uint8_t *thread = current_thread();
    const CLIENT_ID *id = (const CLIENT_ID *)(thread + client_id_offset);

    caller->thread = (uintptr_t)thread;
    caller->time = __builtin_ia32_rdtsc();
    caller->pid = HandleToULong(id->UniqueProcess);
    caller->tid = HandleToULong(id->UniqueThread);
    caller->cpu = KeGetCurrentProcessorNumber();
}

/* A probe cannot call PsGetCurrentThreadId, which may be probed. So find where it reads from. */
static bool find_client_id(void)
{
    uint8_t *thread = current_thread();
    const CLIENT_ID own = {PsGetCurrentProcessId(), PsGetCurrentThreadId()};

    for (size_t offset = 0;
         offset < THREAD_SEARCH_LIMIT && MmIsAddressValid(thread + offset + sizeof(own) - 1);
         offset += sizeof(HANDLE)) {
        if (RtlCompareMemory(thread + offset, &own, sizeof(own)) == sizeof(own)) {
            client_id_offset = offset;
            return true;
        }
    }
    return false;
}

static bool is_valid(const struct tracer_start *start, uint32_t cpu_count)
{
    return log_geometry_is_valid(cpu_count, start->slot_count) && start->thread_count != 0 &&
           (start->thread_count & (start->thread_count - 1)) == 0 &&
           start->thread_count <= TRACER_MAX_THREADS && start->depth != 0 &&
           start->depth <= TRACER_MAX_DEPTH &&
           shadow_table_size(&(struct shadow_table){start->thread_count, start->depth}) <= MAXLONG;
}

/* Contiguous, so that a host can read them from physical memory. */
static bool allocate(const struct tracer_start *start, uint32_t cpu_count)
{
    const PHYSICAL_ADDRESS anywhere = {.QuadPart = -1};
    const struct shadow_table geometry = {start->thread_count, start->depth};
    struct log_buffer *log =
        MmAllocateContiguousMemory(log_buffer_size(cpu_count, start->slot_count), anywhere);
    struct shadow_table *shadow =
        log ? MmAllocateContiguousMemory((size_t)shadow_table_size(&geometry), anywhere) : NULL;

    if (!shadow) {
        if (log) {
            MmFreeContiguousMemory(log);
        }
        return false;
    }
    log_buffer_init(log, cpu_count, start->slot_count);
    *shadow = geometry;
    shadow_table_init(shadow);
    fbt_thunk_engine = (struct fbt_engine){tracer_identify, log, shadow};
    return true;
}

NTSTATUS tracer_start(const struct tracer_start *start, struct tracer_layout *layout)
{
    const uint32_t cpu_count = KeQueryActiveProcessorCount(NULL);

    if (fbt_thunk_engine.log) {
        return STATUS_INVALID_DEVICE_STATE;
    }
    if (!is_valid(start, cpu_count)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!find_client_id()) {
        return STATUS_NOT_SUPPORTED;
    }
    if (!allocate(start, cpu_count)) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS status = tracer_watch_threads();
    if (NT_SUCCESS(status) && (start->flags & TRACER_UNSAFE_THUNK)) {
        status = tracer_make_unsafe();
    }
    is_started = NT_SUCCESS(status);
    *layout = (struct tracer_layout){
        .log_physical = (uint64_t)MmGetPhysicalAddress(fbt_thunk_engine.log).QuadPart,
        .shadow_table = (uintptr_t)fbt_thunk_engine.shadow,
        .stubs = (uintptr_t)tracer_stubs,
        .return_address = (uintptr_t)fbt_return_address,
    };
    return status;
}

bool tracer_is_started(void)
{
    return is_started;
}
