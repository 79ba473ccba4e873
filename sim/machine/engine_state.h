/* What engine.c shares with the hooks that the emulator calls, in engine_hooks.c. */
#pragma once

#include "sim/machine/block_cache.h"
#include "sim/machine/engine.h"
#include "sim/machine/patch_check.h"
#include "sim/machine/tlb.h"

enum {
    ALWAYS_WATCHED =
        BLOCK_CUT_SHORT | BLOCK_NEEDS_ALIGNMENT | BLOCK_CHANGES_VIEW | BLOCK_SERIALIZES,
};

/* Why a hook has ended the emulator's run. */
enum detour {
    DETOUR_NONE,
    DETOUR_LIMIT,
    DETOUR_INTERCEPT, /* An instruction of the next block must not run. */
    DETOUR_OBSERVE,   /* The observer wants the current block, from ip on. */
    DETOUR_FAULT,
    DETOUR_FETCH_FAULT,
    DETOUR_STORE_TO_CODE,
    DETOUR_CODE_IN_DOUBT,
};

struct engine {
    /* The block hook's, together for the cache's sake. */
    uint64_t instructions;
    uint64_t deadline; /* `end`, or 0 if every block needs a closer look */
    uint64_t epoch;    /* A new one makes the patch checker see each block again. */
    unsigned watch;

    struct emulator *emulator;
    struct engine_config config;
    struct physical_memory memory;
    GPtrArray *cpus;
    struct tlb tlb;
    struct patch_ledger ledger;
    const struct engine_observer *observer;

    /* The current run. */
    unsigned cpu;
    uint64_t end;
    struct focus_count *focus;
    const struct engine_follower *follower;
    bool is_following; /* It has not yet heard of the latest block's end. */
    struct engine_exit exit;
    enum detour detour;
    size_t refused_frame;
    size_t intercepted_at;
    struct engine_exit interception; /* what is to happen there */
    struct unsafe_patch finding;
    struct block observed; /* the latest block, if there is an observer or a follower */
    bool is_in_block;      /* One instruction runs, of a block that has been counted. */
    bool has_begun;        /* that instruction */
    bool has_mapped_wanted_page;

    struct cpu_registers viewed; /* the running CPU, at some time in view `viewed_in` */
    uint64_t viewed_in;
    struct block_cache blocks;
};

static inline struct patch_check engine_patch_check(struct engine *engine,
                                                    const struct cpu_registers *registers)
{
    return (struct patch_check){&engine->tlb.code, &engine->ledger, &engine->memory,
                                registers,         engine->cpu,     engine->cpus->len};
}

static inline bool engine_is_at_limit(const struct engine *engine)
{
    return engine->is_in_block ? engine->has_begun : engine->instructions >= engine->end;
}

struct emulator_hooks engine_hooks(struct engine *engine);

/* Tells the follower that the latest block is over, and that the CPU stands at `next`. */
void engine_tell_of_end(struct engine *engine, bool is_whole, uint64_t next,
                        const struct cpu_registers *registers);
