/*
 * From a stream of packets to the instructions that ran.
 *
 * Each packet is acted on as it comes, so the stream may be cut anywhere. After a gap, decoding
 * goes on at the next PSB, or behind an overflow at the next address.
 */
#pragma once

#include "cores/ipt/clock.h"
#include "cores/ipt/walker.h"

enum {
    IPT_MOST_LEFT_OVER = IPT_PSB_SIZE + 1
};

enum ipt_phase {
    IPT_SEEKING_PSB,
    IPT_IN_PSB,      /* until its PSBEND */
    IPT_AFTER_PSB,   /* which gave an address, and nothing has moved since */
    IPT_FLOWING,     /* whether tracing is on or off */
    IPT_INTERRUPTED, /* A FUP has told from where, and the next packet tells to where. */
    IPT_AFTER_OVERFLOW,
};

/*
 * Some 26 MiB, of which a small program touches little. It starts as zeros, but for the walker's
 * options and the clock's rates.
 */
struct ipt_flow {
    uint64_t offset; /* of the next byte */
    uint64_t psb_count;
    struct ipt_context context;
    enum ipt_phase phase;
    enum ipt_mode mode; /* from the next address on */
    bool is_fup_owned;
    bool psb_has_ip;
    struct ipt_clock clock;
    struct ipt_walker walker;
};

/*
 * Decodes the next bytes, and returns how many it has used. Give the rest again, with more behind
 * them. They are no more than IPT_MOST_LEFT_OVER, and with `is_end` there are none.
 */
size_t ipt_flow_feed(struct ipt_flow *flow, const uint8_t *bytes, size_t size, bool is_end);

/* After an end: readies it for another stream over the same code. It goes on counting. */
void ipt_flow_restart(struct ipt_flow *flow, struct ipt_clock_rates rates);
