#include "sim/inspect/arguments.h"

#include "cores/log/event.h"

enum {
    X64_REGISTERS = 4
};

struct argument_layout function_arguments(struct module *module, const struct function *function)
{
    if (module->arch == ARCH_X64) {
        return (struct argument_layout){.registers = X64_REGISTERS};
    }
    const unsigned popped = function_flow(function, &module->pe, 0).popped;
    return (struct argument_layout){.stack =
                                        (uint8_t)MIN(popped / sizeof(uint32_t), LOG_MAX_ARGUMENTS)};
}
