#include "sim/scenario/step.h"

static void clear_print(void *print)
{
    g_free(((struct expected_print *)print)->text);
}

GArray *expected_prints_new(void)
{
    GArray *prints = g_array_new(FALSE, FALSE, sizeof(struct expected_print));

    g_array_set_clear_func(prints, clear_print);
    return prints;
}

struct step *step_new(enum plan_operation operation)
{
    struct step *step = g_new0(struct step, 1);

    step->head.operation = operation;
    step->prints = expected_prints_new();
    return step;
}

void step_free(struct step *step)
{
    for (size_t i = 0; i < PLAN_PART_COUNT; i++) {
        g_bytes_unref(step->parts[i]);
    }
    g_array_unref(step->prints);
    g_free(step->title);
    g_free(step);
}

static const uint32_t *expected_statuses(const struct step *step, size_t *count)
{
    GBytes *part = step->parts[PLAN_STATUSES];

    *count = part ? g_bytes_get_size(part) / sizeof(uint32_t) : 0;
    return part ? g_bytes_get_data(part, NULL) : NULL;
}

bool step_may_succeed(const struct step *step)
{
    size_t count;
    const uint32_t *statuses = expected_statuses(step, &count);

    for (size_t i = 0; i < count; i++) {
        if (!plan_is_failure(statuses[i])) {
            return true;
        }
    }
    return (step->head.checks & PLAN_ANY_STATUS) || count == 0;
}

bool step_allows_status(const struct step *step, uint32_t status)
{
    size_t count;
    const uint32_t *statuses = expected_statuses(step, &count);

    for (size_t i = 0; i < count; i++) {
        if (statuses[i] == status) {
            return true;
        }
    }
    return step->head.checks & PLAN_ANY_STATUS;
}

GBytes *step_text(const char *text)
{
    long length;
    gunichar2 *wide = g_utf8_to_utf16(text, -1, NULL, &length, NULL);

    return g_bytes_new_take(wide, (size_t)(length + 1) * sizeof(*wide));
}
