/*
 * The engine: it runs the emulator's CPUs block by block, counts their instructions, and sees every
 * store to code. So it can stop at any instruction, check patches, and go back to a snapshot.
 */
#pragma once

#include "sim/machine/block.h"
#include "sim/machine/emulator.h"
#include "sim/machine/unsafe_patch.h"

struct engine;
struct engine_snapshot;

struct engine_config {
    struct emulator_devices devices;
    const struct address_range *background; /* All other code is in focus. */
    size_t background_count;
    bool checks_patches;
};

/*
 * Looks on without making any difference to the guest, or to the count of instructions. A `count`
 * is that of all instructions before the one in question.
 */
struct engine_observer {
    bool (*wants_block)(void *context, const struct block *block, uint64_t count);
    /* If so, it gets the rest of any block that touches the page. */
    bool (*wants_page)(void *context, uint64_t page);
    /* False abandons the run. Nothing may run again before a snapshot is restored. */
    bool (*before_instruction)(void *context, uint64_t count);
    void *context;
};

/*
 * Hears of each block of a run. Of the registers, only the mode and the paging registers are sure
 * to be current.
 */
struct engine_follower {
    /* The block has been counted. `frames` are as from block_cache_frames. */
    void (*on_begin)(void *context, const struct block *block, const uint64_t frames[2],
                     const struct cpu_registers *registers);
    /* The CPU stands at `next`. `block` is NULL if it has stopped before its last instruction. */
    void (*on_end)(void *context, const struct block *block, uint64_t next,
                   const struct cpu_registers *registers);
    void *context;
};

/* Counts down the instructions that run in the focus. It is plain data. */
struct focus_count {
    uint64_t left;
    uint8_t most_visits;     /* If not 0, a block counts only that many times. */
    unsigned passed_over;    /* blocks. After many, a new block makes all count again. */
    uint8_t visits[1 << 13]; /* by a hash of the block's address */
};

struct engine_limits {
    uint64_t count; /* Whole blocks run until that many instructions have. 0 runs exactly one. */
    unsigned watch; /* The run ends after a block with one of these endings. */
    struct focus_count
        *focus; /* If not NULL, it ends before a block that has more than are left. */
    const struct engine_follower *follower; /* or NULL */
};

struct engine_exit {
    enum cpu_stop stop;
    struct cpu_event event;
    unsigned ending;       /* the watched ending that came up, BLOCK_IN_FOCUS for `focus`, or 0 */
    uint64_t ending_block; /* its address. An access to an MSR is a block by itself. */
    bool changed_code;
    uint64_t unwatched_code; /* The checker gives up on the page at this address; or 0. */
    bool is_abandoned;
    const struct unsafe_patch *unsafe_patch; /* The CPU stands before it. */
};

struct engine *engine_create(const struct ram *ram, const struct engine_config *config,
                             GError **error);
void engine_destroy(struct engine *engine);

/* CPUs are numbered from 0, and there may be MACHINE_MAX_CPUS. */
struct emulator_cpu *engine_add_cpu(struct engine *engine);

/* Instructions run so far, by all CPUs. A block counts in full as it begins. */
uint64_t engine_instructions(const struct engine *engine);

struct engine_exit engine_run(struct engine *engine, unsigned cpu, struct engine_limits limits);

/* From a device: ends the run after the current block. */
void engine_pause(struct engine *engine);

/* Between runs. */
void engine_flush_tlb(struct engine *engine);

/* The CPU takes an interrupt or an exception. */
void engine_note_event(struct engine *engine, unsigned cpu);

/* It will do so before its next instruction. */
void engine_serialize(struct engine *engine, unsigned cpu);

/* Between runs, or from an observer: a write by the host, which may be to code. */
void engine_write(struct engine *engine, uint64_t physical, const void *bytes, size_t size);

/* `observer` may be NULL. */
void engine_observe(struct engine *engine, const struct engine_observer *observer);

/* It includes the RAM, which must keep a log. NULL if emulator_save gives that. */
struct engine_snapshot *engine_save(struct engine *engine);
void engine_restore(struct engine *engine, const struct engine_snapshot *snapshot);
void engine_snapshot_free(struct engine_snapshot *snapshot);
