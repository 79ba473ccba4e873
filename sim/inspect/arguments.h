/* Which machine words hold a function's arguments when it is entered. */
#pragma once

#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

struct argument_layout {
    uint8_t registers; /* of rcx, rdx, r8 and r9, or of ecx and edx */
    uint8_t stack;     /* words that are sure to exist; LOG_MAX_ARGUMENTS in all, at most */
};

struct argument_layout function_arguments(struct module *module, const struct function *function);
