/* Room for the stubs. Inside the image, they are executable and within reach of other drivers. */
#ifndef _WIN64
#define tracer_stubs _tracer_stubs
#endif

    .section .stubs, "bxr"
    .balign 64
    .globl tracer_stubs
tracer_stubs:
    .skip 64 * 16384 /* sizeof(struct fbt_stub) * TRACER_MAX_PROBES */
