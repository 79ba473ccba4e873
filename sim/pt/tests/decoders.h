/* Our decoder and libipt's two, over a trace in memory and one stretch of code. */
#pragma once

#include <glib.h>

#include "cores/ipt/flow.h"

struct subject {
    const uint8_t *trace;
    size_t trace_size;
    const uint8_t *code;
    size_t code_size;
    uint64_t base;
    struct ipt_range filter; /* or zeros */

    /*
     * For libipt's instruction decoder, in place of `code`. `done` counts the instructions so far.
     */
    size_t (*read)(void *context, uint64_t done, uint64_t address, uint8_t *bytes, size_t size);
    void *context;
    struct ipt_clock_rates rates;
};

struct decoded {
    uint64_t instructions;
    unsigned gap_count;
    struct ipt_gap first_gap;
    uint64_t time; /* at the end, from libipt's instruction decoder */
};

/* It gets `piece` more bytes at a time. With NULL for `addresses`, it only counts. */
struct decoded decode_ours(const struct subject *subject, size_t piece, GArray *addresses);

/* Their gaps are errors and overflows. */
struct decoded decode_libipt_instructions(const struct subject *subject, GArray *addresses);
struct decoded decode_libipt_blocks(const struct subject *subject);
