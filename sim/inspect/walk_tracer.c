/* The tracer's assembly, and the ways into it. */
#include "sim/inspect/walk.h"

/* The trap of a tracepoint returns behind its INT3, but the instruction has yet to run. */
static void back_up_to_tracepoint(struct walk *walk)
{
    walk->frame.ip -= system_tracepoint_at(walk->guest->system, walk->frame.ip - 1) != NULL;
}

bool walk_leave_hook(struct walk *walk, const struct walk_code *code)
{
    if (!walk_is_in_tracer_assembly(code)) {
        return false;
    }
    const struct flow flow = function_flow(code->function, &code->module->pe, code->query);
    const size_t word = system_pointer_size(walk->guest->system);
    const int32_t above = flow.has_iret ? flow.at_query.above[X86_RSP] : 0;
    const uint64_t start = walk->general[X86_RSP] + (uint64_t)above;

    if ((flow.has_ret && !flow.has_iret) || above == FLOW_UNKNOWN) {
        return false;
    }
    /* The hook's first instruction pushes the previous handler's address. */
    if (!walk_through_cpu_frame(walk, start) && !walk_through_cpu_frame(walk, start + word)) {
        return false;
    }
    back_up_to_tracepoint(walk);
    return true;
}
