/*
 * x86 has no unwind data. A function's code tells where its return address is, also in a prologue
 * and mostly without a frame pointer. Failing that, the walk looks for one on the stack.
 */
#include "sim/inspect/walk.h"

enum {
    WORD = sizeof(uint32_t),
    MAX_SEARCH = 4096, /* bytes of stack */
    SHORTEST_CALL = 2,
    LONGEST_CALL = 7,
    /* The kernel's trap frame, from its frame pointer. */
    TRAP_SP_BELOW_BP = 4 * WORD,
    TRAP_CPU_FRAME_ABOVE_BP = 4 * WORD,
    TRAP_FRAME_SIZE = 20 * WORD,
};

/* Takes the return address from `slot`. */
static bool return_through(struct walk *walk, uint64_t slot)
{
    walk->general[X86_RSP] = slot + WORD;
    walk->frame = (struct frame){.is_return_address = true};
    return guest_read_pointer(walk->guest, slot, &walk->frame.ip);
}

static bool follow_frame_pointer(struct walk *walk)
{
    const uint64_t bp = walk->general[X86_RBP];

    return guest_read_pointer(walk->guest, bp, &walk->general[X86_RBP]) &&
           return_through(walk, bp + WORD);
}

/* A trap's frame pointer leads to the interrupted one and the interrupted eip. */
static bool leave_trap_frame(struct walk *walk)
{
    const uint64_t saved_sp = walk->general[X86_RBP] - TRAP_SP_BELOW_BP;

    if (!follow_frame_pointer(walk)) {
        return false;
    }
    walk->frame.is_return_address = false;
    return guest_read_pointer(walk->guest, saved_sp, &walk->general[X86_RSP]);
}

/* On the way in or out, there may be only what the CPU pushed. Then ebp is the interrupted one. */
static bool leave_kernel_trap(struct walk *walk)
{
    const uint64_t sp = walk->general[X86_RSP];

    for (uint64_t place = sp; place < sp + TRAP_FRAME_SIZE; place += WORD) {
        if (place == walk->general[X86_RBP] + TRAP_CPU_FRAME_ABOVE_BP) {
            return leave_trap_frame(walk);
        }
        if (!walk->frame.is_return_address && walk_through_cpu_frame(walk, place)) {
            return true;
        }
    }
    return false;
}

/* A direct call may reach a function through an import thunk or a tail call. */
static bool may_lead_to(struct module *module, uint32_t target, const struct walk_code *code)
{
    const struct function *callee =
        function_table_find(module_functions(module), &module->pe, target);

    return !code->function || !callee || callee == code->function ||
           !function_flow(callee, &module->pe, 0).has_ret;
}

/* True if `address` follows a call that may have led to the code. */
static bool is_return_address(const struct system *system, uint64_t address,
                              const struct walk_code *code)
{
    struct module *module = system_module_at(system, address);
    const uint32_t rva = module ? (uint32_t)(address - module->base) : 0;
    struct x86_insn insn;

    if (system_is_return_thunk(system, address)) {
        return true;
    }
    for (uint32_t length = SHORTEST_CALL;
         module && length <= LONGEST_CALL && pe_image_is_code(&module->pe, (uint64_t)rva - length);
         length++) {
        if (x86_decode(module->pe.data + rva - length, length, X86_MODE_32, &insn) == X86_OK &&
            insn.length == length && x86_is_call(&insn) &&
            (insn.flow == X86_FLOW_CALL_INDIRECT ||
             may_lead_to(module, rva + (uint32_t)insn.relative, code))) {
            return true;
        }
    }
    return false;
}

static bool holds_return_address(const struct walk *walk, uint64_t slot,
                                 const struct walk_code *code)
{
    uint64_t address;

    return guest_read_pointer(walk->guest, slot, &address) &&
           is_return_address(walk->guest->system, address, code);
}

/* Returns the first slot from `start` on that holds a return address, or 0. */
static uint64_t search_stack(const struct walk *walk, uint64_t start, const struct walk_code *code)
{
    for (uint64_t slot = start; slot < start + MAX_SEARCH; slot += WORD) {
        if (holds_return_address(walk, slot, code)) {
            return slot;
        }
    }
    return 0;
}

/* Such as the target of a wild call, or a cold part that lies far from its function. */
static bool leave_unknown_code(struct walk *walk, const struct walk_code *code)
{
    const uint64_t sp = walk->general[X86_RSP];
    const uint64_t bp = walk->general[X86_RBP];

    walk->is_guess = true;
    if (!walk->frame.is_return_address && holds_return_address(walk, sp, code)) {
        return return_through(walk, sp);
    }
    if (bp - sp < MAX_STACK_SIZE && holds_return_address(walk, bp + WORD, code)) {
        return follow_frame_pointer(walk);
    }
    const uint64_t slot = code->module ? search_stack(walk, sp, code) : 0;
    return slot != 0 && return_through(walk, slot);
}

bool walk_x86(struct walk *walk, const struct walk_code *code)
{
    if (!code->function) {
        return leave_unknown_code(walk, code);
    }
    const struct flow flow = function_flow(code->function, &code->module->pe, code->query);
    const struct flow_state *state = &flow.at_query;
    uint64_t *general = walk->general;
    uint64_t slot;

    walk->is_guess = false;
    if (walk_is_in_trap_code(code) && !flow.has_ret) {
        return leave_kernel_trap(walk);
    }
    if (state->above[X86_RBP] != FLOW_UNKNOWN) {
        slot = general[X86_RBP] + (uint64_t)state->above[X86_RBP];
    } else if (state->above[X86_RSP] != FLOW_UNKNOWN) {
        slot = general[X86_RSP] + (uint64_t)state->above[X86_RSP];
    } else {
        walk->is_guess = true;
        slot = search_stack(walk, general[X86_RSP] + (uint64_t)state->least_frame, code);
    }
    if (state->above_saved_bp != FLOW_UNKNOWN) {
        guest_read_pointer(walk->guest, slot - (uint64_t)state->above_saved_bp, &general[X86_RBP]);
    }
    return return_through(walk, slot);
}
