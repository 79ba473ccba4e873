/* Writing events that have data. All but the first two are safe wherever a probe is. */
#pragma once

#include "cores/ports/nt/tracer.h"

extern bool tracer_logs_stacks;

/* Makes room for putting events together. With `has_stacks`, probes begin to log theirs. */
NTSTATUS tracer_start_logging(uint32_t cpu_count, bool has_stacks);
void tracer_free_logging(void);

/* Fills in who is running, and when. */
void tracer_log(struct log_event *event);

/* An ETW event. It is cut to what an event can hold. */
void tracer_log_message(uint32_t probe, uint64_t value, const void *bytes, size_t size);

void tracer_log_drop(unsigned count);

/* Returns what tracer_restore_interrupts needs. */
static inline bool tracer_disable_interrupts(void)
{
    const uintptr_t interrupt_flag = 1 << 9;
    uintptr_t flags;

    if (tracer_is_hosted()) {
        return false;
    }
    __asm__ volatile("pushf; pop %0; cli" : "=r"(flags) : : "memory");
    return (flags & interrupt_flag) != 0;
}

static inline void tracer_restore_interrupts(bool were_enabled)
{
    if (were_enabled) {
        __asm__ volatile("sti" : : : "memory");
    }
}
