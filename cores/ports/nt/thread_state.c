#include "cores/ports/nt/thread_state.h"

static KSPIN_LOCK states_lock;
static LIST_ENTRY states = {&states, &states};

static struct thread_state *_Atomic *slot_of(void *thread)
{
    return (void *)((uint8_t *)thread + tracer_kernel_api->PrivateDataOffset);
}

static void free_state(struct thread_state *state)
{
    KIRQL irql;

    KeAcquireSpinLock(&states_lock, &irql);
    RemoveEntryList(&state->link);
    KeReleaseSpinLock(&states_lock, irql);
    tracer_free(state->for_plugins);
    tracer_free(state);
}

static struct thread_state *make_state(void)
{
    struct thread_state *state =
        KeGetCurrentIrql() <= DISPATCH_LEVEL ? tracer_allocate_zeros(sizeof(*state)) : NULL;
    KIRQL irql;

    if (state) {
        state->thread = KeGetCurrentThread();
        for (size_t i = 0; i < COUNT_OF(state->calls); i++) {
            state->calls[i].frame = UINTPTR_MAX;
        }
        KeAcquireSpinLock(&states_lock, &irql);
        InsertTailList(&states, &state->link);
        KeReleaseSpinLock(&states_lock, irql);
    }
    return state;
}

/* For a kernel that has no slot. If an APC has made a second, the first counts. */
static struct thread_state *search(const void *thread)
{
    struct thread_state *found = NULL;
    KIRQL irql;

    KeAcquireSpinLock(&states_lock, &irql);
    for (PLIST_ENTRY link = states.Flink; !found && link != &states; link = link->Flink) {
        struct thread_state *state = CONTAINING_RECORD(link, struct thread_state, link);

        found = state->thread == thread ? state : NULL;
    }
    KeReleaseSpinLock(&states_lock, irql);
    return found;
}

static struct thread_state *search_or_make(void)
{
    if (KeGetCurrentIrql() > DISPATCH_LEVEL) {
        return NULL;
    }
    struct thread_state *state = search(KeGetCurrentThread());

    return state || !make_state() ? state : search(KeGetCurrentThread());
}

struct thread_state *tracer_thread_state(void)
{
    if (!tracer_kernel_api) {
        return search_or_make();
    }
    struct thread_state *_Atomic *slot = slot_of(KeGetCurrentThread());
    struct thread_state *present = *slot;
    struct thread_state *made = present ? NULL : make_state();

    if (made && !atomic_compare_exchange_strong(slot, &present, made)) {
        free_state(made); /* An APC was quicker. */
    }
    return *slot;
}

void tracer_forget_thread_state(PETHREAD thread)
{
    for (struct thread_state *state;
         (state = tracer_kernel_api ? atomic_exchange(slot_of(thread), NULL) : search(thread)) !=
         NULL;) {
        free_state(state);
    }
}

void tracer_free_thread_states(void)
{
    while (!IsListEmpty(&states)) {
        free_state(CONTAINING_RECORD(states.Flink, struct thread_state, link));
    }
}
