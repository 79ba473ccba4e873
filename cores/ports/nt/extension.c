#include "cores/ports/nt/extension.h"

#include "cores/ports/nt/late.h"
#include "cores/ports/nt/plugins.h"

TRACE_INIT_SYSTEM TraceInitSystem;

const TRACE_API *tracer_kernel_api;

/*
 * The kernel forgives the faults of this one function, so it calls nothing. Its __try is in its
 * caller, because clang's catches only what happens in a call.
 */
static __attribute__((noinline, no_builtin)) BOOLEAN NTAPI
copy_in_chunks(PVOID safe, ULONG_PTR unsafe, SIZE_T size, SIZE_T chunk_size, BOOLEAN is_read)
{
    /* Being in memory, they give the function a frame, and with that its x64 unwind data. */
    volatile uintptr_t to = is_read ? (uintptr_t)safe : unsafe;
    volatile uintptr_t from = is_read ? unsafe : (uintptr_t)safe;

    for (SIZE_T done = 0; done < size; done += chunk_size) {
        if (chunk_size == sizeof(uint8_t)) {
            *(volatile uint8_t *)(to + done) = *(volatile uint8_t *)(from + done);
        } else if (chunk_size == sizeof(uint16_t)) {
            *(volatile uint16_t *)(to + done) = *(volatile uint16_t *)(from + done);
        } else if (chunk_size == sizeof(uint32_t)) {
            *(volatile uint32_t *)(to + done) = *(volatile uint32_t *)(from + done);
        } else {
            *(volatile uint64_t *)(to + done) = *(volatile uint64_t *)(from + done);
        }
    }
    return TRUE;
}

/* Through a pointer, the compiler cannot know that nothing is thrown. */
static TRACE_ACCESS_MEMORY *volatile access_routine = copy_in_chunks;

BOOLEAN tracer_access_memory(void *safe, ULONG_PTR unsafe, SIZE_T size, SIZE_T chunk_size,
                             BOOLEAN is_read)
{
    if (chunk_size == 0 || chunk_size > sizeof(uint64_t) || (chunk_size & (chunk_size - 1)) != 0 ||
        size % chunk_size != 0) {
        return FALSE;
    }
    __try {
        return access_routine(safe, unsafe, size, chunk_size, is_read);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return FALSE;
    }
}

/* It runs before DriverEntry. */
NTSTATUS NTAPI TraceInitSystem(const TRACE_API ***api, TRACE_CALLOUTS *callouts,
                               TRACE_ACCESS_MEMORY **access_memory)
{
    if (callouts->Count * sizeof(void *) <
        RTL_SIZEOF_THROUGH_FIELD(TRACE_CALLOUTS, ServiceReturn)) {
        return STATUS_NOT_SUPPORTED;
    }
    callouts->Event = tracer_on_etw_event;
    callouts->ServiceEntry = tracer_on_service_entry;
    callouts->ServiceReturn = tracer_on_service_return;
    *api = &tracer_kernel_api;
    *access_memory = access_routine;
    return STATUS_SUCCESS;
}

void tracer_init_extension(void)
{
    if (tracer_kernel_api) {
        tracer_find_late_imports();
    }
    tracer_init_services();
}

void tracer_silence_extension(void)
{
    tracer_set_source_events(TRACER_ALL_SOURCES, 0);
    tracer_unload_all_plugins();
}

void tracer_close_extension(void)
{
    tracer_close_services();
    tracer_close_etw();
}
