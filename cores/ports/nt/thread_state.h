/* What the extension keeps for a thread, in the thread's tracing-private slot if it has one. */
#pragma once

#include "cores/ports/nt/extension.h"

enum {
    TRACER_NESTED_SERVICES = 8,
    TRACER_SERVICE_DATA = 6144, /* bytes in an event */
};

/* A system call in progress. */
struct traced_call {
    /* Of its entry's callback, or UINTPTR_MAX while the call is not filled in. */
    volatile uintptr_t frame;
    uint32_t service;
    uint32_t tag;                            /* its service's, as it was on entry */
    uint32_t offered_to[TRACER_MAX_PLUGINS]; /* on entry: each plugin's load number, or 0 */
    uint32_t argument_count;
    uintptr_t arguments[TRACER_SERVICE_ARGUMENTS];
};

/* Only its thread touches it, but an APC or a DPC may do so between any two instructions. */
struct thread_state {
    LIST_ENTRY link;
    const void *thread;
    volatile uint32_t depth;
    uint32_t too_deep; /* calls in progress that did not fit */
    struct traced_call calls[TRACER_NESTED_SERVICES];

    volatile bool is_data_in_use;
    uint8_t data[TRACER_SERVICE_DATA];

    volatile bool is_in_plugin[2]; /* outside a DPC, and inside one */
    struct plugin_thread *_Atomic for_plugins;
};

/* The current thread's, made on first use. NULL if there is no memory for it at this IRQL. */
struct thread_state *tracer_thread_state(void);

/* The thread has ended. */
void tracer_forget_thread_state(PETHREAD thread);

/* No callback will come any more. */
void tracer_free_thread_states(void);
