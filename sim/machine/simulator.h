/*
 * The simulator: several processors on one engine, in virtual time.
 *
 * One instruction takes a nanosecond, whichever CPU runs it, and time in which all CPUs sleep is
 * skipped. Nothing of the host gets in. A *moment* is the count of instructions before an
 * instruction or an event. No two have the same one, and some numbers belong to none.
 */
#pragma once

#include "sim/machine/block.h"
#include "sim/machine/emulator.h"
#include "sim/machine/machine.h"

struct machine *simulator_create(const struct machine_config *config, GError **error);

/* From on_console: makes `run` return after the current block. */
void simulator_pause(struct machine *machine);

/* From now on, `seed` decides the schedule. Up to here it was that of seed 0. */
void simulator_seed(struct machine *machine, uint64_t seed, unsigned disturbances);

/* Between runs: as if each CPU wrote an MSR of a second trace unit, which only the host has. */
void simulator_write_pt(struct machine *machine, uint32_t msr, uint64_t value);

/* What has run while any trace unit was on. */
const struct code_history *simulator_code(const struct machine *machine);

/* The TSC, which is ahead of the current moment by the second. */
uint64_t simulator_time(const struct machine *machine);
uint64_t simulator_idle_time(const struct machine *machine);

/* ---- Snapshots, between runs. A run from one is the same as the run that went through it. ---- */

struct simulator_snapshot;

/* NULL while the guest has a hardware breakpoint set. */
struct simulator_snapshot *simulator_save(struct machine *machine);
void simulator_restore(struct machine *machine, const struct simulator_snapshot *snapshot);
void simulator_snapshot_free(struct simulator_snapshot *snapshot);

/* ---- For a debugger ---- */

/* It makes no difference to the guest. */
struct simulator_observer {
    /* Which instructions `before` is called for: at least those of these blocks and pages. */
    bool (*wants_block)(void *context, const struct block *block, uint64_t moment);
    bool (*wants_page)(void *context, uint64_t page);
    /*
     * `machine->last_cpu` is about to run an instruction, or to take `event` if that is not NULL.
     * False makes `run` return MACHINE_ABANDONED. Then nothing may run before a restore.
     */
    bool (*before)(void *context, uint64_t moment, const struct cpu_event *event);
    void *context;
};

/* `observer` may be NULL. */
void simulator_observe(struct machine *machine, const struct simulator_observer *observer);

/* These two are for between runs, and for the observer's `before`. */
struct emulator_cpu *simulator_cpu(const struct machine *machine, unsigned number);
void simulator_write(struct machine *machine, uint64_t physical, const void *bytes, size_t size);
