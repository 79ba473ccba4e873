/*
 * The checker for unsafe changes to running code. docs/explore.md gives its rules.
 *
 * The simulator itself makes every change visible at once. Hardware does not, and the Intel SDM,
 * volume 3, "Handling Self- and Cross-Modifying Code", says what a program must do about that.
 */
#pragma once

#include "sim/machine/code_pages.h"
#include "sim/machine/unsafe_patch.h"

/* What the checker keeps beside the code pages. It starts as zeros. */
struct patch_ledger {
    uint64_t stores;                       /* to code, so far */
    uint64_t serialized[MACHINE_MAX_CPUS]; /* how many of them each CPU has seen for sure */
    uint64_t islands[MACHINE_MAX_CPUS];    /* where its latest hotpatch led */
};

/* The checker's state, and the CPU that it is asked about. */
struct patch_check {
    struct code_pages *code;
    struct patch_ledger *ledger;
    const struct physical_memory *memory;
    const struct cpu_registers *registers;
    unsigned cpu;
    unsigned cpu_count;
};

static inline void patch_ledger_serialize(struct patch_ledger *ledger, unsigned cpu)
{
    ledger->serialized[cpu] = ledger->stores;
}

/*
 * The instruction at `registers->ip` has stored over `before`. Returns true if that changed code,
 * and not only data or padding.
 */
bool patch_check_store(const struct patch_check *check, uint64_t address, const uint8_t *before,
                       size_t size);

enum patch_verdict {
    PATCH_SAFE,     /* for every CPU, until the next store */
    PATCH_SAFE_NOW, /* for this one */
    PATCH_UNSAFE,
};

/* A block is about to run. */
enum patch_verdict patch_check_block(const struct patch_check *check, uint64_t address, size_t size,
                                     struct unsafe_patch *finding);
