/* One iteration of a string instruction: a mov or a cmp, and then its pointers advance. */
#include "cores/x86/actions/run.h"

enum {
    PREFIX_REPE = 0xf3
};

static void advance(struct x86_run *run, enum x86_operand operand)
{
    if (operand == X86_ACC) {
        return;
    }
    const enum x86_register pointer = operand == X86_AT_SI ? X86_RSI : X86_RDI;
    const uint64_t step = x86_get_flag(run, X86_DF) ? -(uint64_t)run->size : run->size;

    x86_put(run, pointer, run->prepared->address_size, run->cpu->registers[pointer] + step);
}

void x86_run_string(struct x86_run *run)
{
    const struct x86_prepared *prepared = run->prepared;
    const uint8_t repeat = prepared->insn.repeat;
    const uint64_t count = x86_get(run, X86_RCX, prepared->address_size);
    bool may_go_on = true;

    if (repeat && count == 0) {
        return;
    }
    if (run->action == X86_CMP) {
        x86_run_arithmetic(run);
        may_go_on = x86_get_flag(run, X86_ZF) == (repeat == PREFIX_REPE);
    } else {
        x86_run_move(run);
    }
    advance(run, prepared->form->operands[0]);
    advance(run, prepared->form->operands[1]);

    if (repeat && run->outcome == X86_DONE) {
        x86_put(run, X86_RCX, prepared->address_size, count - 1);
        run->outcome = may_go_on && count > 1 ? X86_AGAIN : X86_DONE;
    }
}
