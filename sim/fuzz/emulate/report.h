/* Prints a case of the emulate target, with what each side made of it. */
#pragma once

#include <stdio.h>

#include "sim/fuzz/emulate/compare.h"

enum side {
    SIDE_EMULATOR,
    SIDE_HOST,
    SIDE_UNICORN,
    SIDE_COUNT,
};

struct trial {
    struct sandbox_result results[SIDE_COUNT];
    bool has_unicorn;
    struct leeway leeway;
};

/* `memory` is only borrowed, to show what the case started from. */
void report_trial(const struct subject *subject, const struct emulate_case *item,
                  const struct trial *trial, struct world_memory *memory, FILE *out);
