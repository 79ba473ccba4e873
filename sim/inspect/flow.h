/*
 * Following an x64 function's branches and its stack pointer, where there is no unwind data: in
 * leaf functions, in assembly, and in all that clang compiles with -ffreestanding.
 */
#pragma once

#include "cores/pe/image.h"

#define FLOW_UNKNOWN INT32_MIN

/* Where the return address is, before one instruction. Each is in bytes, or FLOW_UNKNOWN. */
struct flow_state {
    int32_t above_rsp;
    int32_t above_rbp;
    int32_t above_saved_rbp;
};

struct flow {
    uint32_t size; /* up to the end of the last instruction that was reached; 0 if it is not code */
    /*
     * It treats the stack as only a function's start would: it leaves with the stack as it found
     * it, or never leaves but aligns the stack for a call.
     */
    bool is_balanced;
    bool has_ret;
    bool has_iret;
    bool jumps_through_pointer; /* with the stack as it found it */
    struct flow_state at_query;
};

/* Says whether another function is known to own the byte at `rva`. */
typedef bool flow_boundary(const void *context, uint32_t rva);

/* `image` is mapped. `query` is the RVA of an instruction whose state is wanted, or 0. */
struct flow flow_follow(const struct pe_image *image, uint32_t start, uint32_t query,
                        flow_boundary *is_foreign, const void *context);
