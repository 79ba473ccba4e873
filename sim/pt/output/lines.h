/* The formats that have a line for each instruction or branch, and the one that only counts. */
#pragma once

#include "sim/pt/branches.h"
#include "sim/pt/output/print.h"

/* It starts as zeros, but for the first two. */
struct pt_lines {
    struct pt_decoder *decoder;
    FILE *out;
    uint64_t silent_until; /* Addresses and gaps before this offset have been printed already. */

    struct pt_location function; /* that the disassembly is in */
    struct pt_branches branches;
};

struct pt_sink pt_lines_sink(struct pt_lines *lines, enum pt_format format);

/* Names the piece in a line of its own, if it has a name. */
void pt_print_heading(FILE *out, const struct pt_piece *piece);
