/*
 * The forms of instruction that the emulator knows: one row for each line of the opcode tables in
 * the Intel SDM, volume 2, but with 16-bit, 32-bit and 64-bit operands in one row.
 */
#pragma once

#include "cores/x86/decode.h"

enum x86_trait {
    X86_ONLY_32 = 1 << 0, /* the opcode means this in one mode only */
    X86_ONLY_64 = 1 << 1,
    X86_MODRM = 1 << 2,         /* a ModRM byte follows the opcode */
    X86_ONLY_MEMORY = 1 << 3,   /* ModRM.mod is not 3 */
    X86_ONLY_REGISTER = 1 << 4, /* ModRM.mod is 3 */
    X86_LOCKABLE = 1 << 5,      /* takes LOCK, with a memory operand */
    X86_STRING = 1 << 6,        /* takes REP */
    X86_XMM = 1 << 7,           /* reads or writes an xmm register */
    X86_ALIGNED = 1 << 8,       /* its memory operand must be aligned to 16 bytes */
    X86_BYTE = 1 << 9,          /* the operand size is 8 bits */
    X86_STACK = 1 << 10,        /* the operand size is 64 bits by default in 64-bit mode */
    X86_BRANCH = 1 << 11,       /* a near branch */
    X86_PREFIXED = 1 << 12,     /* 66, F2 and F3 choose the instruction, so `prefix` is exact */
};

enum {
    X86_ANY_DIGIT = 8,
    X86_MAX_OPERANDS = 3,
};

struct x86_form {
    const char *name; /* as in "add r/m, imm8"; no two are the same */
    uint8_t prefix;   /* 66, F2 or F3 if the form needs one, or 0 */
    uint8_t map;
    uint8_t opcode;
    uint8_t opcode_count; /* 8 or 16 if the opcode's low bits are a register or a condition, or 1 */
    uint8_t digit;        /* ModRM.reg, or X86_ANY_DIGIT */
    uint16_t traits;
    /* Private to the emulator. */
    uint8_t lane; /* the size of a vector's elements */
    uint8_t action;
    uint8_t operands[X86_MAX_OPERANDS];
};

extern const struct x86_form x86_forms[];
extern const size_t x86_form_count;

static inline size_t x86_form_index(const struct x86_form *form)
{
    return (size_t)(form - x86_forms);
}
