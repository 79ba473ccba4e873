/* One step of a scenario, and what is expected of it. */
#pragma once

#include <glib.h>

#include "cores/control/plan.h"

/* Text that the guest must print, after the one before it, or must not print at all. */
struct expected_print {
    char *text;
    bool is_forbidden;
    unsigned line;
};

/* A step of the plan, less what only the images can tell. */
struct step {
    struct plan_step head; /* without its size and spans */
    GBytes *parts[PLAN_PART_COUNT];
    size_t probe_use;        /* for PLAN_SET_EVENTS and PLAN_REMOVE_PROBES */
    const struct step *loop; /* the innermost PLAN_REPEAT around it, or NULL */
    GArray *prints;          /* of struct expected_print */

    unsigned line;
    char *title;        /* "step 2 (ioctl 0x222000)" */
    const char *advice; /* a sentence for when its prints are not as expected, or NULL */
};

/* An array of struct expected_print that owns their texts. */
GArray *expected_prints_new(void);

struct step *step_new(enum plan_operation operation);
void step_free(struct step *step);

/* False if the step expects only failures. */
bool step_may_succeed(const struct step *step);

/* True if the step may end with this status, which is not a success. */
bool step_allows_status(const struct step *step, uint32_t status);

/* Valid UTF-8 as a part. */
GBytes *step_text(const char *text);
