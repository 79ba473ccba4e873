/*
 * Remembering instructions that were left unfinished, by a page fault or between the iterations of
 * a string instruction. Each will meet its INT3 again, with the registers that it left, and that is
 * no new hit. The stack pointer among those registers tells threads apart.
 *
 * Nothing says when a fault has ended as an exception, so the oldest records give way to new ones.
 * Safe in any context.
 */
#pragma once

#include "cores/x86/emulate.h"

#include <stdatomic.h>

enum {
    TP_RETRY_SETS = 32,
    TP_RETRY_WAYS = 8,
};

struct tp_retry {
    _Atomic uintptr_t key; /* 0 while free */
    _Atomic uintptr_t note;
    _Atomic uint32_t time;
};

/* Starts zeroed. */
struct tp_retries {
    _Atomic uint32_t clock;
    struct tp_retry sets[TP_RETRY_SETS][TP_RETRY_WAYS];
};

/* Records that a trap with these registers will be a retry. */
void tp_retry_expect(struct tp_retries *retries, const struct x86_cpu *cpu, uintptr_t note);

/* Takes out the record for these registers and gives its note, or returns false. */
bool tp_retry_take(struct tp_retries *retries, const struct x86_cpu *cpu, uintptr_t *note);
