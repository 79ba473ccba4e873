/*
 * Decoding a raw file with several threads. It is cut at PSBs, where a decoder can start afresh.
 *
 * The result is always that of one thread. If a part turns out to depend on what came before it, as
 * a return does whose call lies before the PSB, the threads stop and leave the rest to the caller.
 */
#pragma once

#include "sim/pt/output/print.h"

struct pt_parallel_result {
    bool is_done;
    uint64_t instructions;  /* if so */
    uint64_t printed_until; /* if not: an offset, which is 0 if threads do not suit the request */
};

struct pt_parallel_result pt_print_in_parallel(const struct pt_request *request);
