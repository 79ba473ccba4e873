/*
 * The compiled form of a run, and its interpreter.
 *
 * The host resolves every name and writes a plan: a struct plan_header, and then steps. A
 * controller in the guest runs it. A plan lives for one run and is never saved.
 */
#pragma once

#include "cores/control/protocol.h"
#include "cores/control/step.h"

enum {
    PLAN_MAGIC = 0x4e414c50 /* "PLAN" */
};

struct plan_header {
    uint32_t magic;
    uint32_t step_count;
};

/* Performs a sound step, and returns its NTSTATUS. It may fill in the rest of the answer. */
typedef uint32_t plan_action(const struct plan_step *step, struct plan_answer *answer);

/* What the interpreter needs of its system. */
struct plan_port {
    /* NULL for what the system cannot do, and for the tracer's steps, which need only the rest. */
    plan_action *actions[PLAN_OPERATION_COUNT];
    uint32_t (*control_tracer)(uint32_t request, const void *input, uint32_t input_size,
                               void *output, uint32_t output_size);
    void (*tracer_started)(const struct tracer_layout *layout);
    /* When it returns, nobody looks at the tracer's memory or holds its device any more. */
    void (*tracer_stopped)(void);
    void (*step_begins)(uint32_t index);
};

enum plan_outcome {
    PLAN_DONE,
    PLAN_MALFORMED,
    PLAN_STEP_FAILED,   /* see `answer`, and `tracer` if the tracer gave up waiting */
    PLAN_ARMING_FAILED, /* see `tracer` */
};

struct plan_result {
    uint32_t outcome;
    uint32_t step;
    struct plan_answer answer;
    struct tracer_state tracer;
};

/*
 * Runs the steps in order, up to the first whose answer is not as expected. `plan` is aligned to
 * PLAN_ALIGNMENT.
 */
struct plan_result plan_run(const void *plan, size_t size, const struct plan_port *port);
