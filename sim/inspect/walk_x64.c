/* By unwind data, or else by following the function's code. */
#include "cores/pe/unwind.h"
#include "sim/inspect/walk.h"

static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    return guest_read(context, address, buffer, size);
}

/* Moves the stack pointer to the return address. */
static void skip_undescribed_frame(struct walk *walk, const struct walk_code *code)
{
    const struct flow_state state =
        function_flow(code->function, &code->module->pe, code->query).at_query;
    uint64_t *general = walk->general;

    if (state.above[X86_RBP] != FLOW_UNKNOWN) {
        general[X86_RSP] = general[X86_RBP] + (uint64_t)state.above[X86_RBP];
    } else if (state.above[X86_RSP] != FLOW_UNKNOWN) {
        general[X86_RSP] += (uint64_t)state.above[X86_RSP];
    }
    if (state.above_saved_bp != FLOW_UNKNOWN) {
        guest_read_pointer(walk->guest, general[X86_RSP] - (uint64_t)state.above_saved_bp,
                           &general[X86_RBP]);
    }
}

/* A trap stub has pushed up to two words: an error code, and its vector. */
static bool leave_trap_stub(struct walk *walk)
{
    enum {
        MOST_PUSHED = 2
    };
    const uint64_t sp = walk->general[X86_RSP];

    for (size_t pushed = 0; pushed <= MOST_PUSHED; pushed++) {
        if (walk_through_cpu_frame(walk, sp + pushed * sizeof(uint64_t))) {
            return true;
        }
    }
    return false;
}

bool walk_x64(struct walk *walk, const struct walk_code *code)
{
    const struct pe_unwind_port port = {read_stack, (void *)walk->guest};
    const struct module *module = code->module;
    uint64_t ip = code->ip;
    const struct pe_function *entry =
        module ? pe_function_at(&module->pe, ip - module->base) : NULL;
    struct pe_frame left;

    walk->is_guess = !entry && !code->function;
    if (walk_is_in_trap_code(code) && !walk->frame.is_return_address && leave_trap_stub(walk)) {
        return true;
    }
    /* A thunk may restore flags, or leave by a jump, in ways that no epilogue does. */
    if (walk_is_in_tracer_assembly(code) && !walk->frame.is_return_address) {
        entry = NULL;
    }
    if (!entry && code->function) {
        skip_undescribed_frame(walk, code);
    }
    if (pe_unwind(module ? &module->pe : NULL, module ? module->base : 0, entry,
                  (struct pe_unwind_registers){&ip, walk->general, NULL}, &port, &left) != PE_OK) {
        return false;
    }
    walk->frame = (struct frame){.ip = ip, .is_return_address = !left.interrupted};
    return true;
}
