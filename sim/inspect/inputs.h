/* Which of its caller's registers and stack words a function's code reads, with its callees'. */
#pragma once

#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

enum {
    INPUT_REGISTERS_X86 = 2, /* ecx and edx */
    INPUT_REGISTERS_X64 = 4, /* rcx, rdx, r8 and r9 */
};

/* The counts reach up to the last that is read. */
struct inputs {
    unsigned registers;
    unsigned most_registers; /* with those that it may hand to code that is not known */
    unsigned stack;          /* words, with those that it pops, and without x64's home area */
    bool may_read_more_stack;
    bool reads_eax;        /* only on x86 */
    uint32_t narrow_words; /* a bit for each word of which it reads 32 bits or fewer */
    uint32_t wide_words;
};

struct inputs function_inputs(struct module *module, const struct function *function);
