/* Runs a made-up program by chance, and traces that through libipt's encoder. */
#pragma once

#include "sim/pt/tests/program.h"

struct recording_plan {
    uint64_t base;
    bool is_32_bit;
    bool compresses_returns;
    bool defers_tips;
    bool has_long_tnt;
    unsigned psb_period;   /* in bytes */
    unsigned event_period; /* instructions for each interrupt, pause, overflow or time, or 0 */
    uint64_t instructions;
};

struct recording {
    GByteArray *trace;
    uint64_t instructions;
    unsigned overflows;
};

/* `addresses`, unless it is NULL, gets what ran while the trace could tell. */
struct recording record(const struct program *program, const struct recording_plan *plan,
                        struct random *random, GArray *addresses);
