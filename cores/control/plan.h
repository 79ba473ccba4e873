/*
 * The compiled form of a run, and its interpreter.
 *
 * The host resolves every name and writes a plan: a struct plan_header, and then steps, each a
 * struct plan_step with its payload padded to PLAN_ALIGNMENT. A controller in the guest runs it.
 * A plan lives for one run and is never saved.
 */
#pragma once

#include "cores/control/protocol.h"

enum {
    PLAN_MAGIC = 0x4e414c50, /* "PLAN" */
    PLAN_ALIGNMENT = 8,
};

struct plan_header {
    uint32_t magic;
    uint32_t step_count;
};

enum plan_operation {
    PLAN_LOAD,         /* struct plan_driver */
    PLAN_UNLOAD,       /* struct plan_driver; a driver with no unload routine stays */
    PLAN_START_TRACER, /* struct tracer_start */
    PLAN_ARM,          /* struct tracer_arm */
    PLAN_SETTLE,       /* struct plan_settle */
    PLAN_OPERATION_COUNT,
};

struct plan_step {
    uint32_t operation;
    uint32_t size; /* of the payload */
};

struct plan_driver {
    uint32_t file;                     /* index among the files that come with the plan */
    uint16_t name[TRACER_NAME_LENGTH]; /* UTF-16, padded with zeros */
};

/* Waits until nothing is left to run and no timer is due in time, or until the time is up. */
struct plan_settle {
    uint32_t milliseconds;
};

/* What the interpreter needs of its system. A uint32_t result is an NTSTATUS. */
struct plan_port {
    uint32_t (*load_driver)(const struct plan_driver *driver);
    uint32_t (*unload_driver)(const struct plan_driver *driver);
    uint32_t (*control_tracer)(uint32_t request, const void *input, uint32_t input_size,
                               void *output, uint32_t output_size);
    void (*settle)(uint32_t milliseconds);
    void (*tracer_started)(const struct tracer_layout *layout);
};

enum plan_outcome {
    PLAN_DONE,
    PLAN_MALFORMED,
    PLAN_STEP_FAILED,
    PLAN_ARMING_FAILED, /* see `tracer` */
};

struct plan_result {
    uint32_t outcome;
    uint32_t step;
    uint32_t status;
    struct tracer_state tracer;
};

/* Runs the steps in order, up to the first that fails. `plan` is aligned to PLAN_ALIGNMENT. */
struct plan_result plan_run(const void *plan, size_t size, const struct plan_port *port);
