/* Which machine words hold a function's arguments when it is entered, and what they mean. */
#pragma once

#include "cores/log/event.h"
#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

struct argument {
    uint8_t word; /* The registers come first, and then the stack. */
    uint8_t size; /* in bytes, which may span two words; 0 if it is in a vector register */
};

struct argument_layout {
    uint8_t registers; /* of rcx, rdx, r8 and r9, or of ecx and edx */
    uint8_t stack;     /* words that are sure to exist; LOG_MAX_ARGUMENTS in all, at most */
    uint8_t count;
    struct argument arguments[LOG_MAX_ARGUMENTS];
};

/* From the function's type if its code agrees with that, and otherwise from its name and code. */
struct argument_layout function_arguments(struct module *module, const struct function *function);

/* Turns the words that an entry recorded into the arguments' values. */
void arguments_decode(const struct argument_layout *layout, size_t word_size,
                      struct log_event *entry);
