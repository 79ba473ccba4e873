/* The probe engine's memory, from start to stop. */
#include "cores/ports/nt/caller.h"
#include "cores/ports/nt/logging.h"
#include "cores/ports/nt/probes.h"
#include "cores/ports/nt/stack.h"
#include "cores/ports/nt/survey.h"
#include "cores/ports/nt/thread_state.h"

enum {
    /* Regions, outside their threads' own stacks, that hold traced calls at one time. */
    REGION_COUNT = 512,
    REGION_DEPTH = SHADOW_REGION_SIZE / sizeof(uint32_t),
};

struct fbt_engine fbt_thunk_engine;

static enum {
    NOT_STARTED,
    RUNNING,
    STOPPED
} phase;

static bool is_valid(const struct tracer_start *start, uint32_t cpu_count)
{
    const struct shadow_table threads = {.stack_count = start->thread_count,
                                         .frame_count = start->depth};

    return log_geometry_is_valid(cpu_count, start->slot_count) && start->thread_count != 0 &&
           (start->thread_count & (start->thread_count - 1)) == 0 &&
           start->thread_count <= TRACER_MAX_THREADS && start->depth != 0 &&
           start->depth <= TRACER_MAX_DEPTH && shadow_table_size(&threads) <= MAXLONG;
}

/* Contiguous, so that a host can read them from physical memory. */
static bool allocate(const struct tracer_start *start, uint32_t cpu_count)
{
    const PHYSICAL_ADDRESS anywhere = {.QuadPart = -1};
    const struct shadow_table regions = {.stack_count = REGION_COUNT, .frame_count = REGION_DEPTH};
    struct shadow_table threads = {.stack_count = start->thread_count, .frame_count = start->depth};
    struct fbt_engine *engine = &fbt_thunk_engine;

    threads.regions_distance = (uint32_t)shadow_table_size(&threads);
    engine->identify = tracer_identify;
    engine->log =
        MmAllocateContiguousMemory(log_buffer_size(cpu_count, start->slot_count), anywhere);
    engine->shadow = MmAllocateContiguousMemory(
        threads.regions_distance + (size_t)shadow_table_size(&regions), anywhere);
    if (!engine->log || !engine->shadow) {
        return false;
    }
    log_buffer_init(engine->log, cpu_count, start->slot_count);
    *engine->shadow = threads;
    *shadow_regions(engine->shadow) = regions;
    shadow_table_init(engine->shadow);
    shadow_table_init(shadow_regions(engine->shadow));
    return true;
}

void tracer_free_engine(void)
{
    if (fbt_thunk_engine.log) {
        MmFreeContiguousMemory(fbt_thunk_engine.log);
    }
    if (fbt_thunk_engine.shadow) {
        MmFreeContiguousMemory(fbt_thunk_engine.shadow);
    }
    if (fbt_thunk_engine.far_stubs.slots) {
        tracer_free(fbt_thunk_engine.far_stubs.slots);
    }
    tracer_free_unsafe();
    tracer_free_logging();
    tracer_free_image_map();
    tracer_free_thread_states();
    fbt_thunk_engine = (struct fbt_engine){0};
}

static NTSTATUS set_up(const struct tracer_start *start, uint32_t cpu_count)
{
    if (!allocate(start, cpu_count)) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS status = start->flags & TRACER_UNSAFE_THUNK ? tracer_make_unsafe() : STATUS_SUCCESS;

    if (NT_SUCCESS(status) && (tracer_kernel_api || (start->flags & TRACER_LOG_STACKS))) {
        status = tracer_start_logging(cpu_count, start->flags & TRACER_LOG_STACKS);
    }
    if (NT_SUCCESS(status) && (start->flags & (TRACER_LOG_STACKS | TRACER_FOR_PLUGINS))) {
        status = tracer_prepare_stacks();
    }
    if (NT_SUCCESS(status)) {
        status = tracer_watch_images();
    }
    if (NT_SUCCESS(status)) {
        status = tracer_watch_threads();
    }
    return status;
}

NTSTATUS tracer_start(const struct tracer_start *start, struct tracer_layout *layout)
{
    const uint32_t cpu_count = KeQueryActiveProcessorCount(NULL);

    if (phase != NOT_STARTED) {
        return STATUS_INVALID_DEVICE_STATE;
    }
    if (!is_valid(start, cpu_count)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!tracer_learn_threads()) {
        return STATUS_NOT_SUPPORTED;
    }
    const NTSTATUS status = set_up(start, cpu_count);
    if (!NT_SUCCESS(status)) {
        tracer_unwatch_images();
        tracer_free_engine();
        return status;
    }
    phase = RUNNING;
    *layout = (struct tracer_layout){
        .log_physical = (uint64_t)MmGetPhysicalAddress(fbt_thunk_engine.log).QuadPart,
        .shadow_table = (uintptr_t)fbt_thunk_engine.shadow,
        .stubs = (uintptr_t)tracer_stubs,
        .return_address = (uintptr_t)fbt_return_address,
    };
    return STATUS_SUCCESS;
}

bool tracer_is_running(void)
{
    return phase == RUNNING;
}

/* If it fails, the tracer runs on without the probes that it has removed. */
NTSTATUS tracer_stop(void)
{
    if (phase != RUNNING) {
        return STATUS_SUCCESS;
    }
    tracer_silence_extension();

    NTSTATUS status = tracer_remove_all();

    if (!NT_SUCCESS(status)) {
        return status;
    }
    tracer_unwatch_images();
    status = tracer_evacuate();
    if (!NT_SUCCESS(status)) {
        tracer_watch_images();
        return status;
    }
    tracer_close_extension();
    tracer_unwatch_threads();
    phase = STOPPED;
    return STATUS_SUCCESS;
}
