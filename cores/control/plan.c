#include "cores/control/plan.h"

static uint32_t ask_tracer(const struct plan_port *port, uint32_t request,
                           const struct plan_step *step, void *output, uint32_t output_size)
{
    return port->control_tracer(request, plan_part(step, PLAN_INPUT), step->parts[PLAN_INPUT].size,
                                output, output_size);
}

static uint32_t start_tracer(const struct plan_port *port, const struct plan_step *step)
{
    struct tracer_layout layout;
    const uint32_t status = ask_tracer(port, TRACER_START, step, &layout, sizeof(layout));

    if (!plan_is_failure(status)) {
        port->tracer_started(&layout);
    }
    return status;
}

static uint32_t run_step(const struct plan_port *port, const struct plan_step *step,
                         struct plan_answer *answer)
{
    plan_action *const action = port->actions[step->operation];

    switch (step->operation) {
    case PLAN_START_TRACER:
        return start_tracer(port, step);
    case PLAN_ARM:
        return ask_tracer(port, TRACER_ARM, step, NULL, 0);
    case PLAN_SET_EVENTS:
        return ask_tracer(port, TRACER_SET_EVENTS, step, NULL, 0);
    default:
        return action ? action(step, answer) : PLAN_STATUS_NOT_IMPLEMENTED;
    }
}

/* Probes are also armed during a load, where the tracer has nobody to return an error to. */
static bool arming_failed(const struct plan_port *port, const struct plan_step *step,
                          struct tracer_state *state)
{
    if (step->operation != PLAN_ARM && (step->operation != PLAN_LOAD || state->waiting == 0)) {
        return false;
    }
    return !plan_is_failure(port->control_tracer(TRACER_QUERY, NULL, 0, state, sizeof(*state))) &&
           plan_is_failure(state->status);
}

struct plan_result plan_run(const void *plan, size_t size, const struct plan_port *port)
{
    const struct plan_header *header = plan;
    struct plan_result result = {.outcome = PLAN_MALFORMED};
    size_t offset = sizeof(*header);

    if (size < sizeof(*header) || header->magic != PLAN_MAGIC) {
        return result;
    }
    for (; result.step < header->step_count; result.step++) {
        const struct plan_step *step = (const void *)((const uint8_t *)plan + offset);

        if (!plan_step_is_sound(step, size - offset)) {
            return result;
        }
        offset += step->size;

        port->step_begins(result.step);
        result.answer = (struct plan_answer){0};
        result.answer.status = run_step(port, step, &result.answer);
        if (arming_failed(port, step, &result.tracer)) {
            result.outcome = PLAN_ARMING_FAILED;
            return result;
        }
        if (plan_judge(step, &result.answer) != PLAN_AS_EXPECTED) {
            result.outcome = PLAN_STEP_FAILED;
            return result;
        }
    }
    result.outcome = PLAN_DONE;
    return result;
}
