/* A line for each packet. */
#pragma once

#include <stdio.h>

#include "cores/ipt/packet.h"

/* It starts as zeros, but for `out`. */
struct pt_lister {
    FILE *out;
    uint64_t offset;
    bool has_seen_psb;
    bool is_in_step;
    struct ipt_context context;
};

/* As ipt_flow_feed. */
size_t pt_list_packets(struct pt_lister *lister, const uint8_t *bytes, size_t size, bool is_end);
