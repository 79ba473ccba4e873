/*
 * Unicorn lets movaps and its like use any address. Checking each one would cost a stop, but the
 * usual mistake is a misaligned stack, and that shows in a register as a block begins.
 */
#pragma once

#include <Zydis/Zydis.h>

#include "cores/x86/decode.h"

/* The instruction at `offset` faults unless register `base` plus `addend` is a multiple of 16. */
struct alignment_check {
    uint16_t offset;
    uint8_t base; /* enum x86_register, as it is at the block's start */
    uint8_t addend;
};

/* Finds the first access in a block of 32-bit or 64-bit code that can be checked so. */
bool alignment_find_check(const ZydisDecoder *decoder, const uint8_t *code, size_t size,
                          struct alignment_check *check);
