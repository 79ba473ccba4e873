/* What to run: drivers, probes and a machine. */
#pragma once

#include "sim/inspect/system.h"

enum machine_kind {
    MACHINE_SIMULATOR,
    MACHINE_QEMU,
};

struct scenario {
    const char *guest_folder;   /* holds loader.bin, ntoskrnl.exe and tracer.sys */
    const char *const *drivers; /* paths, in the order of loading */
    const char *const *probes;  /* specs; may be NULL */
    bool unsafe_thunk;
    uint32_t settle_milliseconds;

    enum machine_kind machine;
    unsigned cpu_count;
    uint64_t seed;
    uint64_t max_instructions;
    uint64_t max_seconds;
};

/* modules.c: opens the kernel, the tracer if there are probes, and the drivers. */
bool scenario_open_modules(const struct scenario *scenario, struct system *system, GError **error);

/* probes.c: plans a patch for each function that a spec matches. */
bool scenario_select_probes(const struct scenario *scenario, struct system *system, GError **error);

/* What a step of the plan is about. */
struct step_summary {
    enum plan_operation operation;
    const struct module *module; /* or NULL */
};

/* compile.c: the plan, and a struct step_summary for each of its steps. */
GBytes *scenario_compile(const struct scenario *scenario, const struct system *system,
                         GArray *steps);
