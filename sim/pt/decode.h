/* Printing a raw Intel PT trace, from a file or a pipe of any size. Gaps become warnings. */
#pragma once

#include <stdio.h>

#include "cores/ipt/walker.h"
#include "sim/pt/code.h"

enum pt_format {
    PT_IPS,
    PT_COUNT,
    PT_PACKETS,
};

struct pt_request {
    const char *path;
    enum pt_format format;
    const struct pt_code *code;
    struct ipt_range filters[IPT_MAX_FILTERS];
    unsigned filter_count;
};

/* Fails if the file cannot be read, or has no PSB. */
bool pt_decode(const struct pt_request *request, FILE *out, GError **error);
