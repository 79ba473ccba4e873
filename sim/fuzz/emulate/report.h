/* Prints a case, with what each side made of it. */
#pragma once

#include <stdio.h>

#include "sim/fuzz/emulate/compare.h"

enum side {
    SIDE_EMULATOR,
    SIDE_HOST,
    SIDE_UNICORN,
    SIDE_COUNT,
};

/* The first side is on trial, and the second is right. */
struct trial {
    const char *const *names; /* of the sides */
    struct sandbox_result results[SIDE_COUNT];
    bool has_unicorn;
    struct leeway leeway;
};

/* `memory` is only borrowed, to show what the case started from. */
void report_trial(enum architecture arch, const struct emulate_case *item,
                  const struct trial *trial, struct world_memory *memory, FILE *out);
