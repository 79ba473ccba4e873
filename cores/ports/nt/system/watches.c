/* What the probes on SwapContext and on KeWaitForMultipleObjects see. */
#include "cores/ports/nt/caller.h"
#include "cores/ports/nt/system/activity.h"

uint32_t tracer_next_thread_argument;

/* For a kernel that makes the next thread current before the call. */
static CLIENT_ID latest_threads[LOG_MAX_CPUS];

/* Both functions take all their arguments on the stack on x86. */
static uintptr_t argument(const uintptr_t *slot, const uintptr_t *registers, uint32_t index)
{
    return index < FBT_HOME_WORDS ? registers[index] : slot[1 + index];
}

static CLIENT_ID id_of(uintptr_t thread)
{
    return *(const CLIENT_ID *)(thread + tracer_caller.client_id_offset);
}

static void on_switch(const uintptr_t *slot, const uintptr_t *registers)
{
    CLIENT_ID from = id_of((uintptr_t)tracer_current_thread());
    CLIENT_ID to = from;

    if (tracer_next_thread_argument != 0) {
        to = id_of(argument(slot, registers, tracer_next_thread_argument - 1));
    } else {
        from = latest_threads[KeGetCurrentProcessorNumber()];
        latest_threads[KeGetCurrentProcessorNumber()] = to;
    }
    tracer_note(ACTIVITY_SWITCH, ADDRESS(from.UniqueProcess), ADDRESS(from.UniqueThread),
                ADDRESS(to.UniqueProcess), ADDRESS(to.UniqueThread));
}

static void on_multiple_wait(const uintptr_t *slot, const uintptr_t *registers)
{
    const ULONG count = (ULONG)argument(slot, registers, 0);
    const uintptr_t *objects = (const uintptr_t *)argument(slot, registers, 1);

    for (ULONG i = 0; i < min(count, MAXIMUM_WAIT_OBJECTS); i++) {
        tracer_note(ACTIVITY_WAIT_OBJECT, i, objects[i]);
    }
}

void tracer_on_watch(uint32_t watches, const uintptr_t *slot, const uintptr_t *registers)
{
    (watches & ACTIVITY_WATCH_SWITCH ? on_switch : on_multiple_wait)(slot, registers);
}
