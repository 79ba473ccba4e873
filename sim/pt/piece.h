/* An input holds one or more pieces: streams of packets that are decoded each by itself. */
#pragma once

#include <glib.h>

#include "cores/ipt/clock.h"

struct pt_piece {
    bool has_cpu;
    bool has_thread;
    unsigned cpu;
    uint32_t pid; /* 0 if it is not known */
    uint32_t tid;
    uint64_t time;     /* at its end, by the input's own clock, or 0 */
    const char *event; /* that it is attached to, or NULL */
    struct ipt_clock_rates rates;
    const GArray *threads; /* of struct trace_pt_thread: who ran on its CPU from when on; or NULL */
};

/* Takes the pieces, one after the other. */
struct pt_visitor {
    /* False passes over the piece. */
    bool (*begin)(void *context, const struct pt_piece *piece);
    /* False ends the whole visit. */
    bool (*feed)(void *context, const uint8_t *bytes, size_t size);
    void (*end)(void *context);
    /* How much of the input is done. `total` is 0 for a pipe. It may be NULL. */
    void (*advance)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* Visits a ring, whose oldest byte is at `position`. Returns false if the visit is to end. */
bool pt_visit_ring(const struct pt_visitor *visitor, const struct pt_piece *piece,
                   const uint8_t *bytes, size_t size, size_t position);

static inline void pt_advance(const struct pt_visitor *visitor, uint64_t done, uint64_t total)
{
    if (visitor->advance) {
        visitor->advance(visitor->context, done, total);
    }
}

/* "CPU 0, thread 8, CSwitch at 1200", or "" for a raw trace. */
char *pt_piece_name(const struct pt_piece *piece);

/*
 * Joins bytes that come in any portions for a reader that leaves some over, as ipt_flow_feed does.
 */
struct pt_joiner {
    size_t (*take)(void *context, const uint8_t *bytes, size_t size, bool is_end);
    void *context;
    size_t size;
    uint8_t bytes[1 << 16];
};

void pt_joiner_feed(struct pt_joiner *joiner, const uint8_t *bytes, size_t size);
void pt_joiner_end(struct pt_joiner *joiner);
