/*
 * The probe engine's port: who is running. A probe cannot ask the kernel, whose functions may be
 * probed. So the tracer asks once, and finds where in the thread object the answers are kept.
 */
#pragma once

#include "cores/ports/nt/quick.h"
#include "cores/ports/nt/tracer.h"

extern struct tracer_caller {
    uintptr_t client_id_offset;
    uintptr_t stack_top_offset;
    uintptr_t quick_stack_size; /* the same as below, or 0 to keep entries on the general path */
    uintptr_t stack_size;
} tracer_caller;

/* On x86 KeGetCurrentThread is an export, which may be probed. */
static inline uint8_t *tracer_current_thread(void)
{
#ifdef _WIN64
    return (uint8_t *)KeGetCurrentThread();
#else
    return (uint8_t *)__readfsdword(PCR_CURRENT_THREAD);
#endif
}

/* False if the offsets cannot be found. */
bool tracer_learn_threads(void);

/*
 * Interrupts stay off until the thunk restores the flags. That keeps the thread on this CPU, and
 * keeps it from being preempted with a log slot half written.
 */
void tracer_identify(struct fbt_caller *caller);

/* Under Wine, where nothing is probed. All threads share the first ring. */
void tracer_identify_hosted(struct fbt_caller *caller);
