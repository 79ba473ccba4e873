#include "cores/control/plan.h"

struct position {
    size_t offset;
    uint32_t index;
};

struct loop {
    struct position body;
    uint32_t rounds_left; /* with the current one */
};

struct cursor {
    struct position next;
    struct loop loops[PLAN_MAX_NESTING];
    size_t depth;
};

static uint32_t ask_tracer(const struct plan_port *port, uint32_t request,
                           const struct plan_step *step, void *output, uint32_t output_size)
{
    const uint32_t size = step->parts[PLAN_INPUT].size;

    return size == 0 ? 0
                     : port->control_tracer(request, plan_part(step, PLAN_INPUT), size, output,
                                            output_size);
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

static uint32_t arm(const struct plan_port *port, const struct plan_step *step)
{
    const uint32_t status = ask_tracer(port, TRACER_ARM, step, NULL, 0);

    return status == PLAN_STATUS_NO_MODULE && (step->checks & PLAN_IF_LOADED) ? 0 : status;
}

static uint32_t unload_tracer(const struct plan_port *port, const struct plan_step *step,
                              struct plan_answer *answer)
{
    const uint32_t status = port->control_tracer(TRACER_STOP, NULL, 0, NULL, 0);

    if (plan_is_failure(status)) {
        return status;
    }
    port->tracer_stopped();
    return port->actions[PLAN_UNLOAD](step, answer);
}

static uint32_t run_step(const struct plan_port *port, const struct plan_step *step,
                         struct plan_answer *answer)
{
    plan_action *const action = port->actions[step->operation];

    switch (step->operation) {
    case PLAN_START_TRACER:
        return start_tracer(port, step);
    case PLAN_HIDE_NAMES:
        return ask_tracer(port, TRACER_HIDE_NAMES, step, NULL, 0);
    case PLAN_ARM:
        return arm(port, step);
    case PLAN_ARM_SOURCES:
        return ask_tracer(port, TRACER_ARM_SOURCES, step, NULL, 0);
    case PLAN_LOAD_PLUGIN:
        return ask_tracer(port, TRACER_LOAD_PLUGIN, step, NULL, 0);
    case PLAN_UNLOAD_PLUGIN:
        return ask_tracer(port, TRACER_UNLOAD_PLUGIN, step, NULL, 0);
    case PLAN_SET_EVENTS:
        return ask_tracer(port, TRACER_SET_EVENTS, step, NULL, 0);
    case PLAN_REMOVE_PROBES:
        return ask_tracer(port, TRACER_REMOVE, step, NULL, 0);
    case PLAN_UNLOAD_TRACER:
        return unload_tracer(port, step, answer);
    default:
        return action ? action(step, answer) : PLAN_STATUS_NOT_IMPLEMENTED;
    }
}

static bool query_tracer(const struct plan_port *port, struct tracer_state *state)
{
    return !plan_is_failure(port->control_tracer(TRACER_QUERY, NULL, 0, state, sizeof(*state)));
}

/* Probes are also armed during a load, where the tracer has nobody to return an error to. */
static bool arming_failed(const struct plan_port *port, const struct plan_step *step,
                          struct tracer_state *state)
{
    const bool loads = step->operation == PLAN_LOAD || step->operation == PLAN_LOAD_PLUGIN;
    const bool arms = step->operation == PLAN_ARM || (loads && state->waiting != 0);

    return arms && query_tracer(port, state) && plan_is_failure(state->status);
}

static enum plan_outcome perform(const struct plan_port *port, const struct plan_step *step,
                                 struct plan_result *result)
{
    port->step_begins(result->step);
    result->answer = (struct plan_answer){0};
    result->answer.status = run_step(port, step, &result->answer);
    if (arming_failed(port, step, &result->tracer)) {
        return PLAN_ARMING_FAILED;
    }
    if (plan_judge(step, &result->answer) == PLAN_AS_EXPECTED) {
        return PLAN_DONE;
    }
    if (plan_tracer_gave_up(step, result->answer.status)) {
        query_tracer(port, &result->tracer);
    }
    return PLAN_STEP_FAILED;
}

static bool begin_loop(struct cursor *cursor, uint32_t times)
{
    if (cursor->depth == PLAN_MAX_NESTING) {
        return false;
    }
    cursor->loops[cursor->depth++] = (struct loop){cursor->next, times};
    return true;
}

static bool end_round(struct cursor *cursor)
{
    if (cursor->depth == 0) {
        return false;
    }
    struct loop *loop = &cursor->loops[cursor->depth - 1];

    if (--loop->rounds_left != 0) {
        cursor->next = loop->body;
    } else {
        cursor->depth--;
    }
    return true;
}

static enum plan_outcome interpret(const struct plan_port *port, const struct plan_step *step,
                                   struct cursor *cursor, struct plan_result *result)
{
    cursor->next.offset += step->size;
    cursor->next.index++;
    switch (step->operation) {
    case PLAN_REPEAT:
        return begin_loop(cursor, step->operands.times) ? PLAN_DONE : PLAN_MALFORMED;
    case PLAN_END_REPEAT:
        return end_round(cursor) ? PLAN_DONE : PLAN_MALFORMED;
    default:
        return perform(port, step, result);
    }
}

struct plan_result plan_run(const void *plan, size_t size, const struct plan_port *port)
{
    const struct plan_header *header = plan;
    struct plan_result result = {.outcome = PLAN_DONE};
    struct cursor cursor = {.next.offset = sizeof(*header)};

    if (size < sizeof(*header) || header->magic != PLAN_MAGIC) {
        result.outcome = PLAN_MALFORMED;
    }
    while (result.outcome == PLAN_DONE && cursor.next.index < header->step_count) {
        const struct plan_step *step = (const void *)((const uint8_t *)plan + cursor.next.offset);

        result.step = cursor.next.index;
        result.outcome = plan_step_is_sound(step, size - cursor.next.offset)
                             ? interpret(port, step, &cursor, &result)
                             : PLAN_MALFORMED;
    }
    if (result.outcome == PLAN_DONE && cursor.depth != 0) {
        result.outcome = PLAN_MALFORMED;
    }
    return result;
}
