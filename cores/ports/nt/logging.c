#include "cores/ports/nt/logging.h"

#include "cores/ports/nt/caller.h"
#include "cores/ports/nt/stack.h"

enum {
    /* An ETW event, a probe on the memcpy that copies it, and an NMI. */
    SCRATCH_LEVELS = 3,
    MOST_MESSAGE = LOG_MAX_DATA - STACK_ITEM_SIZE - sizeof(struct log_item),
};

/* A CPU's. It is used with interrupts off. */
struct scratch {
    volatile uint32_t in_use;
    uint8_t levels[SCRATCH_LEVELS][LOG_MAX_DATA];
};

bool tracer_logs_stacks;
static struct scratch *scratches;

/* Its capacity is 0 if no level is left. */
static struct log_items take_scratch(unsigned cpu)
{
    const uint32_t level = scratches[cpu].in_use++;

    return level < SCRATCH_LEVELS
               ? (struct log_items){scratches[cpu].levels[level], 0, LOG_MAX_DATA}
               : (struct log_items){NULL, 0, 0};
}

static void write_from_scratch(struct log_event *event, const struct log_items *items)
{
    event->data = items->bytes;
    event->data_size = (uint16_t)items->size;
    log_write(fbt_thunk_engine.log, event);
    scratches[event->cpu].in_use--;
}

static void log_with_stack(struct log_event *event, const uintptr_t *slot)
{
    struct log_items items = take_scratch(event->cpu);

    tracer_add_stack(&items, slot, STACK_RESIDENT_ONLY);
    write_from_scratch(event, &items);
}

NTSTATUS tracer_start_logging(uint32_t cpu_count, bool has_stacks)
{
    scratches = tracer_allocate(cpu_count * sizeof(*scratches));
    if (!scratches) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        scratches[cpu].in_use = 0;
    }
    if (has_stacks) {
        tracer_logs_stacks = true;
        fbt_thunk_engine.log_with_stack = log_with_stack;
        tracer_caller.quick_stack_size = 0;
    }
    return STATUS_SUCCESS;
}

void tracer_free_logging(void)
{
    tracer_free(scratches);
    scratches = NULL;
    tracer_logs_stacks = false;
}

/* Interrupts are off. */
static void identify(struct log_event *event)
{
    struct fbt_caller caller;

    fbt_thunk_engine.identify(&caller);
    fbt_describe_caller(&caller, event);
}

void tracer_log(struct log_event *event)
{
    const bool were_enabled = tracer_disable_interrupts();

    identify(event);
    log_write(fbt_thunk_engine.log, event);
    tracer_restore_interrupts(were_enabled);
}

void tracer_log_message(uint32_t probe, uint64_t value, const void *bytes, size_t size)
{
    struct log_event event = {.probe = probe, .kind = LOG_MESSAGE, .value = value};
    const bool were_enabled = tracer_disable_interrupts();

    identify(&event);

    /* Without its data, the host counts the event as dropped. */
    struct log_items items = take_scratch(event.cpu);

    log_items_add(&items, LOG_ITEM_ETW, 0, bytes, min(size, MOST_MESSAGE));
    if (tracer_logs_stacks) {
        tracer_add_stack(&items, NULL, STACK_RESIDENT_ONLY);
    }
    write_from_scratch(&event, &items);
    tracer_restore_interrupts(were_enabled);
}

void tracer_log_drop(unsigned count)
{
    log_drop(fbt_thunk_engine.log, KeGetCurrentProcessorNumber(), count);
}
