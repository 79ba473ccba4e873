/* Counting a long trace mostly waits for the decoder's caches, and much of that for the TLB. */
#pragma once

#include <sys/mman.h>

#include "cores/ipt/flow.h"

/* Call it before the flow is fed. A short trace would not repay the clearing of large pages. */
static inline void pt_prefer_large_pages(struct ipt_flow *flow, uint64_t trace_size)
{
    enum {
        LARGE_PAGE = 2 << 20
    };
    const size_t skipped = -(uintptr_t)flow % LARGE_PAGE;

    if (trace_size >= LARGE_PAGE) {
        madvise((uint8_t *)flow + skipped, sizeof(*flow) - skipped, MADV_HUGEPAGE);
    }
}
