/* Room for the stubs. Inside the image, they are executable and within reach of other drivers. */
#include "cores/probe/returns.h"

#ifndef _WIN64
#define tracer_stubs _tracer_stubs
#endif

    .section .stubs, "bxr"
    .balign FBT_STUB_SIZE
    .globl tracer_stubs
tracer_stubs:
    .skip FBT_STUB_SIZE * 16384 /* TRACER_MAX_PROBES */
