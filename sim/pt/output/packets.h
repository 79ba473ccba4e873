/* A line for each packet. */
#pragma once

#include <stdio.h>

#include "sim/pt/piece.h"

/* It starts as zeros. */
struct pt_lister {
    FILE *out;
    struct pt_piece piece;
    uint64_t offset;
    uint64_t psb_count; /* of those that it has started from */
    bool is_in_step;
    struct ipt_context context;
    struct pt_joiner joiner;
};

struct pt_visitor pt_lister_visitor(struct pt_lister *lister, FILE *out);
