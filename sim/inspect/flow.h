/*
 * Following a function's branches and its stack pointer, where there is no unwind data: on x86, and
 * on x64 in leaf functions, in assembly, and in all that clang compiles with -ffreestanding.
 */
#pragma once

#include "cores/pe/image.h"

#define FLOW_UNKNOWN INT32_MIN

enum {
    FLOW_MAX_SIZE = 0x10000 /* of a function */
};

/* Where the return address is, before one instruction. Each is in bytes, or FLOW_UNKNOWN. */
struct flow_state {
    int32_t above[X86_REGISTER_COUNT];
    int32_t above_saved_bp;
    /* The locals' size. It outlasts an x86 call that pops who knows what, which loses the rest. */
    int32_t least_frame;
};

/* What x86 helpers and pieces of functions do, and a function that a compiler wrote does not. */
enum flow_habit {
    FLOW_SETS_CALLERS_FRAME = 1,
    FLOW_MOVES_CALLERS_STACK = 2,
    FLOW_READS_RETURN_ADDRESS = 4, /* without a frame of its own */
    FLOW_IS_NO_START =
        8, /* uses a frame that it did not make, or a register that it did not save */
    FLOW_LOOKS_AT_HANDLERS = 16, /* reads fs:[0], and neither writes it nor calls anything */
};

struct flow {
    uint32_t size; /* up to the end of the last instruction that was reached; 0 if it is not code */
    /*
     * It treats the stack as only a function's start would: it leaves with the stack as it found
     * it, or never leaves but makes a frame for a call.
     */
    bool is_balanced;
    bool has_ret;
    bool has_iret;
    bool jumps_through_pointer; /* with the stack as it found it */
    unsigned habits;            /* on its ways out; none on x64 */
    unsigned popped;            /* bytes of arguments */
    struct flow_state at_query;
};

/* Says whether another function is known to own the byte at `rva`. */
typedef bool flow_boundary(const void *context, uint32_t rva);

/* `image` is mapped. `query` is an RVA in the instruction whose state is wanted, or 0. */
struct flow flow_follow(const struct pe_image *image, uint32_t start, uint32_t query,
                        flow_boundary *is_foreign, const void *context);
