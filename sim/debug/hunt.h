/* Watching a stretch of a run for the moments that a debugger cares about. */
#pragma once

#include "sim/inspect/system.h"
#include "sim/machine/simulator.h"

#define NO_MOMENT UINT64_MAX

enum trap_kind {
    TRAP_EXECUTE,
    TRAP_WRITE,
    TRAP_READ,
    TRAP_ACCESS,
};

/* A breakpoint or a watchpoint, on virtual addresses. */
struct trap {
    enum trap_kind kind;
    struct address_range range;
};

/* A change that the user has made. Each replay makes it again. */
struct edit {
    uint64_t moment;
    unsigned cpu;
    struct cpu_registers registers;
    struct cpu_vectors vectors;
    uint64_t physical;
    GBytes *bytes; /* If there are any, they are the change, and the registers are not. */
};

void edit_apply(const struct edit *edit, struct machine *machine);

enum stop_reason {
    STOP_NONE,
    STOP_ARRIVED, /* at the moment asked for, or after a step */
    STOP_TRAP,
    STOP_LOAD,  /* A module has loaded. */
    STOP_START, /* of the history */
    STOP_INTERRUPT,
    STOP_FAULT, /* the first of the chain that kills the machine */
    STOP_END,
};

struct stop {
    enum stop_reason reason;
    uint64_t moment;
    unsigned cpu;
    struct trap trap;
    uint8_t vector; /* for STOP_FAULT */
};

/* What a hunt looks for, at the moments from `from` up to `until`. */
struct quarry {
    uint64_t from;
    uint64_t until;
    bool takes_last; /* rather than the first, at which the run is abandoned */

    const GArray *traps; /* may be NULL */
    bool traps_any_cpu;  /* and not only these: */
    unsigned cpus;       /* a bit for each CPU of which any instruction will do */
    bool has_loads;      /* It takes any instruction once more than `loads` modules have loaded. */
    unsigned loads;
};

struct hunt {
    struct quarry quarry;
    struct machine *machine;
    const struct system *system;
    const GArray *edits;
    struct stop found;
};

struct simulator_observer hunt_observer(struct hunt *hunt);
