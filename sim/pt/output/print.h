/* Printing an input in one of the formats. Gaps become warnings. */
#pragma once

#include "sim/pt/decoder.h"
#include "sim/pt/input/input.h"
#include "sim/pt/output/progress.h"

#define PT_ANY UINT64_MAX

enum pt_format {
    PT_IPS,
    PT_COUNT,
    PT_PACKETS,
    PT_DISASSEMBLY,
    PT_JSONL,
    PT_CALLS,
};

struct pt_request {
    struct pt_input *input;
    struct pt_code *code;
    const GArray *filters; /* of struct ipt_range */
    enum pt_format format;
    uint64_t cpu; /* Only pieces with these are wanted. */
    uint64_t thread;
    struct ipt_clock_rates rates; /* for pieces that lack them */
    unsigned jobs;
    struct pt_progress *progress;
    FILE *out;
    const char *trace_path; /* PT_CALLS writes a trace there instead */
};

/* Fails if the input cannot be read, or has nothing to decode. */
bool pt_print(const struct pt_request *request, GError **error);
