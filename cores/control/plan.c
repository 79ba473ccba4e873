#include "cores/control/plan.h"

static bool is_failure(uint32_t status)
{
    return status >= 0x80000000U;
}

static bool step_is_sound(const struct plan_step *step)
{
    static const uint32_t payload_sizes[PLAN_OPERATION_COUNT] = {
        [PLAN_LOAD] = sizeof(struct plan_driver),
        [PLAN_UNLOAD] = sizeof(struct plan_driver),
        [PLAN_START_TRACER] = sizeof(struct tracer_start),
        [PLAN_ARM] = sizeof(struct tracer_arm),
        [PLAN_SETTLE] = sizeof(struct plan_settle),
    };

    if (step->operation >= PLAN_OPERATION_COUNT || step->size < payload_sizes[step->operation]) {
        return false;
    }
    if (step->operation == PLAN_LOAD || step->operation == PLAN_UNLOAD) {
        const struct plan_driver *driver = (const void *)(step + 1);
        return driver->name[TRACER_NAME_LENGTH - 1] == 0;
    }
    return true;
}

static uint32_t start_tracer(const struct plan_port *port, const struct tracer_start *start)
{
    struct tracer_layout layout;
    const uint32_t status =
        port->control_tracer(TRACER_START, start, sizeof(*start), &layout, sizeof(layout));

    if (!is_failure(status)) {
        port->tracer_started(&layout);
    }
    return status;
}

static uint32_t run_step(const struct plan_port *port, const struct plan_step *step)
{
    const void *payload = step + 1;

    switch (step->operation) {
    case PLAN_LOAD:
        return port->load_driver(payload);
    case PLAN_UNLOAD:
        return port->unload_driver(payload);
    case PLAN_START_TRACER:
        return start_tracer(port, payload);
    case PLAN_ARM:
        return port->control_tracer(TRACER_ARM, payload, step->size, NULL, 0);
    default:
        port->settle(((const struct plan_settle *)payload)->milliseconds);
        return 0;
    }
}

/* Probes are also armed during a load, where the tracer has nobody to return an error to. */
static bool arming_failed(const struct plan_port *port, const struct plan_step *step,
                          struct tracer_state *state)
{
    if (step->operation != PLAN_ARM && (step->operation != PLAN_LOAD || state->waiting == 0)) {
        return false;
    }
    return !is_failure(port->control_tracer(TRACER_QUERY, NULL, 0, state, sizeof(*state))) &&
           is_failure(state->status);
}

struct plan_result plan_run(const void *plan, size_t size, const struct plan_port *port)
{
    const struct plan_header *header = plan;
    struct plan_result result = {.outcome = PLAN_MALFORMED};
    uint64_t offset = sizeof(*header);

    if (size < sizeof(*header) || header->magic != PLAN_MAGIC) {
        return result;
    }
    for (; result.step < header->step_count; result.step++) {
        if (!range_fits(offset, sizeof(struct plan_step), size)) {
            return result;
        }
        const struct plan_step *step = (const void *)((const uint8_t *)plan + offset);
        if (!range_fits(offset + sizeof(*step), step->size, size) || !step_is_sound(step)) {
            return result;
        }
        offset = align_up(offset + sizeof(*step) + step->size, PLAN_ALIGNMENT);

        result.status = run_step(port, step);
        if (arming_failed(port, step, &result.tracer)) {
            result.outcome = PLAN_ARMING_FAILED;
            return result;
        }
        if (is_failure(result.status)) {
            result.outcome = PLAN_STEP_FAILED;
            return result;
        }
    }
    result.outcome = PLAN_DONE;
    return result;
}
