/* The probe engine's memory, from start to stop. */
#include "cores/ports/nt/caller.h"
#include "cores/ports/nt/logging.h"
#include "cores/ports/nt/probes.h"
#include "cores/ports/nt/service_table.h"
#include "cores/ports/nt/stack.h"
#include "cores/ports/nt/survey.h"
#include "cores/ports/nt/system/filter.h"
#include "cores/ports/nt/system/logger.h"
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

static bool is_for_files;

static bool is_valid(const struct tracer_start *start, uint32_t cpu_count)
{
    const struct shadow_table threads = {.stack_count = start->thread_count,
                                         .frame_count = start->depth};

    return log_geometry_is_valid(cpu_count, start->slot_count) && start->thread_count != 0 &&
           (start->thread_count & (start->thread_count - 1)) == 0 &&
           start->thread_count <= TRACER_MAX_THREADS && start->depth != 0 &&
           start->depth <= TRACER_MAX_DEPTH && shadow_table_size(&threads) <= MAXLONG;
}

/* A host reads these from physical memory. Without one, pool will do, which Wine aligns less. */
static void *allocate_block(size_t size)
{
    if (!is_for_files) {
        return MmAllocateContiguousMemory(size, (PHYSICAL_ADDRESS){.QuadPart = -1});
    }
    void *pool = tracer_allocate(size + LOG_CACHE_LINE);
    void **block =
        pool ? (void **)ALIGN_DOWN_BY((uintptr_t)pool + LOG_CACHE_LINE, LOG_CACHE_LINE) : NULL;

    if (block) {
        block[-1] = pool;
    }
    return (void *)block;
}

static void free_block(void *block)
{
    if (block && is_for_files) {
        tracer_free(((void **)block)[-1]);
    } else if (block) {
        MmFreeContiguousMemory(block);
    }
}

static bool allocate(const struct tracer_start *start, uint32_t cpu_count)
{
    const struct shadow_table regions = {.stack_count = REGION_COUNT, .frame_count = REGION_DEPTH};
    struct shadow_table threads = {.stack_count = start->thread_count, .frame_count = start->depth};
    struct fbt_engine *engine = &fbt_thunk_engine;

    threads.regions_distance = (uint32_t)shadow_table_size(&threads);
    is_for_files = start->flags & TRACER_FOR_FILES;
    engine->identify = tracer_is_hosted() ? tracer_identify_hosted : tracer_identify;
    engine->watch = tracer_on_watch;
    engine->log = allocate_block(log_buffer_size(cpu_count, start->slot_count));
    engine->shadow = allocate_block(threads.regions_distance + (size_t)shadow_table_size(&regions));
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
    free_block(fbt_thunk_engine.log);
    free_block(fbt_thunk_engine.shadow);
    tracer_free(fbt_thunk_engine.far_stubs.slots);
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
    if (tracer_is_hosted()) {
        return STATUS_SUCCESS;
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
    if (tracer_stays_off) {
        return STATUS_NOT_SAFE_MODE_DRIVER;
    }
    if (!is_valid(start, cpu_count)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!tracer_is_hosted() && !tracer_learn_threads()) {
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
        .log_physical =
            is_for_files ? 0 : (uint64_t)MmGetPhysicalAddress(fbt_thunk_engine.log).QuadPart,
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

bool tracer_is_for_files(void)
{
    return is_for_files;
}

static NTSTATUS leave_kernel(void)
{
    NTSTATUS status = tracer_unhook_services() ? tracer_remove_all() : STATUS_DEVICE_BUSY;

    if (!NT_SUCCESS(status)) {
        return status;
    }
    tracer_unwatch_images();
    status = tracer_evacuate();
    if (!NT_SUCCESS(status)) {
        tracer_watch_images();
        return status;
    }
    tracer_delete_filters();
    tracer_close_extension();
    tracer_unwatch_threads();
    return status;
}

/* If it fails, the tracer runs on without the probes that it has removed. */
NTSTATUS tracer_stop(void)
{
    if (phase != RUNNING) {
        return STATUS_SUCCESS;
    }
    tracer_silence_extension();
    tracer_stop_log();

    NTSTATUS status = tracer_stop_providers();

    if (NT_SUCCESS(status) && !tracer_is_hosted()) {
        status = leave_kernel();
    }
    phase = NT_SUCCESS(status) ? STOPPED : phase;
    return status;
}
