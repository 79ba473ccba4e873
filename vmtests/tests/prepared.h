/* A scenario's run, for a test that looks inside it. */
#pragma once

#include "sim/scenario/read.h"
#include "sim/scenario/run_state.h"
#include "sim/tests/ntsim.h"

/* Its paths start at the fixtures. It is for QEMU, with a kernel debugger. */
static inline struct run *prepare_run(const char *text, enum architecture arch)
{
    g_autofree char *whole =
        g_strconcat("folder: " BUILT("fixtures") "\narch: [x86, x64]\nmachine: qemu\n", text, NULL);
    g_autoptr(GPtrArray) scenarios = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    struct run *run = NULL;

    scratch_write("prepared.yaml", whole, strlen(whole));
    if (scenario_read("prepared.yaml", &arch, scenarios, &error)) {
        ((struct scenario *)scenarios->pdata[0])->uses_kd = true;
        run = run_prepare(scenarios->pdata[0], BUILT("guest"), &error);
    }
    if (!run) {
        fail_msg("%s", error->message);
    }
    return run;
}

static inline void free_run(struct run *run)
{
    struct scenario *scenario = (struct scenario *)run->scenario;

    run_free(run);
    scenario_free(scenario);
}
