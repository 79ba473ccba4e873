/*
 * The trace units of a board's CPUs, and what they are told. Each CPU has two: the guest's, and one
 * for the host that the guest cannot see.
 */
#pragma once

#include "sim/machine/engine.h"

struct board;

void tracing_init(struct board *board);

/* For a run of the current CPU, or NULL if it is not traced. */
const struct engine_follower *tracing_follower(const struct board *board);

/* The current CPU has taken an event, before the instruction at `from`. */
void tracing_note_event(struct board *board, uint64_t from);

/*
 * The current CPU has stepped over an instruction that reads or writes an MSR. If the MSR is the
 * unit's, this gives the instruction its effect. False means that it stands there again, for #GP.
 */
bool tracing_finish_msr(struct board *board, const struct engine_exit *exit);

/* Between runs: writes an MSR of each of the host's units. One that would fault does nothing. */
void tracing_write_hosts(struct board *board, uint32_t msr, uint64_t value);
