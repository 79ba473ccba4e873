/*
 * The checker for unsafe changes to running code. docs/explore.md gives its rules.
 *
 * The simulator itself makes every change visible at once. Hardware does not, and the Intel SDM,
 * volume 3, "Handling Self- and Cross-Modifying Code", says what a program must do about that.
 */
#pragma once

#include "sim/machine/code_pages.h"
#include "sim/machine/unsafe_patch.h"

/* A CPU's latest change to code. More of the same patch may be about to follow. */
struct patch_in_progress {
    uint64_t store;
    uint64_t instructions_left; /* for that */
};

/* One that an event has broken off, until its writer is back at `ip` and `sp`. */
struct interrupted_patch {
    struct patch_in_progress patch; /* zeros if there is none */
    uint64_t ip, sp;
};

/* What the checker keeps beside the code pages. It starts as zeros. */
struct patch_ledger {
    uint64_t stores;                       /* to code, so far */
    uint64_t serialized[MACHINE_MAX_CPUS]; /* how many of them each CPU has seen for sure */
    uint64_t islands[MACHINE_MAX_CPUS];    /* where its latest hotpatch led */
    struct patch_in_progress writers[MACHINE_MAX_CPUS];
    struct interrupted_patch interrupted[MACHINE_MAX_CPUS];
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
    ledger->writers[cpu].instructions_left = 0;
}

static inline void patch_ledger_advance(struct patch_ledger *ledger, unsigned cpu,
                                        uint64_t instructions)
{
    ledger->writers[cpu].instructions_left -=
        MIN(instructions, ledger->writers[cpu].instructions_left);
}

/* The CPU is about to take an interrupt or an exception. */
void patch_check_interrupt(const struct patch_check *check);

/* While this holds, the checker must be told of each `iret`. */
bool patch_check_awaits_return(const struct patch_ledger *ledger, unsigned cpu_count);
void patch_check_return(const struct patch_check *check);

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
