/* Recognising an x64 epilogue, after Microsoft's "x64 prolog and epilog". */
#pragma once

#include "cores/pe/unwind_info.h"

/* What remains to be run, in this order. */
struct pe_epilogue {
    enum x86_register base; /* rsp becomes base + displacement */
    int32_t displacement;
    unsigned pop_count;
    uint8_t pops[X86_REGISTER_COUNT];
    uint16_t argument_bytes; /* which `ret n` takes off after the return address */
};

/*
 * True if the code at `rva` in `function` is the rest of an epilogue: perhaps `add rsp, n` or
 * `lea rsp, [register + n]`, then pops, and then a return or a tail call. It may run on, or
 * jump, into another entry of the function.
 */
bool pe_epilogue_at(const struct pe_image *image, const struct pe_function *function, uint64_t rva,
                    struct pe_epilogue *epilogue);
