/* The kernel's unwind tables lead through its trap frames too. */
#include "cores/ports/nt/walk.h"

#include "cores/ports/nt/ddk/seh.h"

/* False at code that has no unwind data. */
static bool unwind_once(CONTEXT *context)
{
    ULONG64 base;
    ULONG64 frame;
    void *handler_data;
    const struct pe_function *function = RtlLookupFunctionEntry(context->Rip, &base, NULL);

    if (function) {
        RtlVirtualUnwind(0, base, context->Rip, function, context, &handler_data, &frame, NULL);
    }
    return function != NULL;
}

bool tracer_walk_stack(struct stack_walk *walk)
{
    CONTEXT context;

    RtlCaptureContext(&context);
    for (bool is_own_frame = true;;) {
        walk->rest = context.Rsp;
        if (!unwind_once(&context) || context.Rsp <= walk->rest || context.Rsp > walk->top) {
            return true;
        }
        const uintptr_t *slot = (const uintptr_t *)context.Rsp - 1;
        const bool was_interrupted = *slot != context.Rip;

        if (!was_interrupted && context.Rip == (uintptr_t)fbt_return_address) {
            context.Rip = tracer_real_caller((uintptr_t)slot);
        }
        if (!is_own_frame && !walk->may_resume_at(context.Rip, was_interrupted)) {
            return false;
        }
        is_own_frame &= context.Rip != (uintptr_t)tracer_visit_return;
    }
}
