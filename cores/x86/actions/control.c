/* The stack, and near branches. */
#include "cores/x86/actions/run.h"

enum {
    FLAG_RESUME = 1 << 16,
    FLAG_VIRTUAL_8086 = 1 << 17,
};

static void move_stack(struct x86_run *run, int distance)
{
    x86_put(run, X86_RSP, x86_pointer_size(run), run->cpu->registers[X86_RSP] + (uint64_t)distance);
}

static struct x86_place top_of_stack(const struct x86_run *run)
{
    return x86_memory_place(X86_SS, run->cpu->registers[X86_RSP], run->size);
}

static void push(struct x86_run *run, uint64_t value)
{
    move_stack(run, -(int)run->size);
    x86_store(run, top_of_stack(run), value);
}

static uint64_t pop(struct x86_run *run)
{
    const uint64_t value = x86_load(run, top_of_stack(run));

    move_stack(run, (int)run->size);
    return value;
}

/* A target that is not canonical faults at the branch. Any other bad one faults at the target. */
static void jump(struct x86_run *run, uint64_t target)
{
    if (!x86_is_canonical(target)) {
        x86_raise(run, X86_VECTOR_GP);
    }
    run->next_ip = target;
}

static void call(struct x86_run *run)
{
    const uint64_t return_address = run->next_ip;

    jump(run, x86_load_operand(run, 0));
    push(run, return_address);
}

/* The address size chooses the counter. */
static bool loop_goes_on(struct x86_run *run)
{
    const unsigned size = run->prepared->address_size;
    const uint64_t count = x86_get(run, X86_RCX, size);

    if (run->action == X86_JCXZ) {
        return count == 0;
    }
    x86_put(run, X86_RCX, size, count - 1);
    return count != 1 &&
           (run->action == X86_LOOP || x86_get_flag(run, X86_ZF) == (run->action == X86_LOOPE));
}

static bool is_taken(struct x86_run *run)
{
    return run->action == X86_JMP ||
           (run->action == X86_JCC ? x86_condition_holds(run) : loop_goes_on(run));
}

void x86_run_control(struct x86_run *run)
{
    switch (run->action) {
    case X86_PUSH:
        push(run, x86_load_operand(run, 0));
        break;
    case X86_PUSHF:
        push(run, run->cpu->flags & ~(uint32_t)(FLAG_RESUME | FLAG_VIRTUAL_8086));
        break;
    case X86_POP: /* The operand's address is made from the stack pointer's new value. */
        x86_store_operand(run, 0, pop(run));
        break;
    case X86_LEAVE:
        run->cpu->registers[X86_RSP] = run->cpu->registers[X86_RBP];
        x86_put(run, X86_RBP, run->size, pop(run));
        break;
    case X86_CALL:
        call(run);
        break;
    case X86_RET:
        jump(run, pop(run));
        move_stack(run, (uint16_t)x86_load_operand(run, 0));
        break;
    default:
        if (is_taken(run)) {
            jump(run, x86_load_operand(run, 0));
        }
    }
}
