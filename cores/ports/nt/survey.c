/*
 * A thread that is not running can stand in a probe's code only because it was interrupted there,
 * and its stack shows that. So each thread is asked to look at its own.
 */
#include "cores/ports/nt/survey.h"

#include "cores/ports/nt/probes.h"
#include "cores/ports/nt/quick.h"
#include "cores/ports/nt/visit.h"
#include "cores/ports/nt/walk.h"
#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

static tracer_address_test *is_in_draining_island;

static bool is_clear(bool (*may_resume_at)(uintptr_t address, bool was_interrupted))
{
    struct stack_walk walk = {.may_resume_at = may_resume_at};
    ULONG_PTR bottom;

    IoGetStackLimits(&bottom, &walk.top);
    if (!tracer_walk_stack(&walk)) {
        return false;
    }
    /* Here a frame may be left over from long ago. To wait for it is the safe mistake. */
    for (const uintptr_t *word = (const uintptr_t *)walk.rest;
         (uintptr_t)(word + INTERRUPT_FRAME_WORDS) <= walk.top; word++) {
        if (tracer_is_interrupt_frame(word) && !may_resume_at(*word, true)) {
            return false;
        }
    }
    return true;
}

static bool is_in_thunks(uintptr_t address)
{
    return fbt_is_in_general_thunks(address) ||
           (address >= (uintptr_t)fbt_entry_thunk && address < (uintptr_t)tracer_quick_end);
}

static bool is_outside_tracer(uintptr_t address, bool was_interrupted)
{
    return !tracer_holds(address);
}

/*
 * Any stub or thunk counts, and any of our code that was interrupted, since the walk cannot be
 * trusted to get through those. A return address in padding does not: a call that never returns may
 * be the last thing before it.
 */
static bool is_outside_probes(uintptr_t address, bool was_interrupted)
{
    if (was_interrupted) {
        return !tracer_holds(address) && !is_in_draining_island(address);
    }
    return address - (uintptr_t)tracer_stubs >= sizeof(tracer_stubs) && !is_in_thunks(address);
}

static bool has_left_probes(void)
{
    return is_clear(is_outside_probes);
}

NTSTATUS tracer_wait_for_drain(tracer_address_test *is_in_island)
{
    is_in_draining_island = is_in_island;
    return tracer_visit_threads(has_left_probes, &tracer_state.busy_thread);
}

/*
 * An x64 unwinder that is calling a traced function's handler has read that call's return address
 * already. It is in a CONTEXT on the stack.
 */
static void mend_contexts(void)
{
#ifdef _WIN64
    ULONG_PTR bottom;
    ULONG_PTR top;

    IoGetStackLimits(&bottom, &top);
    for (uintptr_t at = ALIGN_UP_BY((uintptr_t)&top, _Alignof(CONTEXT));
         at + sizeof(CONTEXT) <= top; at += _Alignof(CONTEXT)) {
        CONTEXT *context = (CONTEXT *)at;

        if (context->Rip == (uintptr_t)fbt_return_address) {
            context->Rip = tracer_real_caller(context->Rsp - sizeof(uintptr_t)) ?: context->Rip;
        }
    }
#endif
}

static bool is_deciding(const struct shadow_frame *frame, uintptr_t unused)
{
    return seh_is_deciding(frame);
}

/* For shadow_search, which it takes through every call. */
static bool let_go(const struct shadow_frame *frame, uintptr_t unused)
{
    const struct shadow_frame copy = *frame; /* Its thread may be running. */

    if (copy.slot != SHADOW_NO_SLOT && MmIsAddressValid((void *)copy.slot)) {
        fbt_let_go(&copy);
    }
    return false;
}

static bool let_go_of_own_calls(void)
{
    const uintptr_t thread = (uintptr_t)KeGetCurrentThread();
    struct shadow_table *table = fbt_thunk_engine.shadow;

    if (shadow_search(table, thread, is_deciding, 0).frame) {
        return false;
    }
    mend_contexts();
    shadow_search(table, thread, let_go, 0);
    shadow_forget_thread(table, thread);
    return true;
}

static bool has_left_tracer(void)
{
    return is_clear(is_outside_tracer) && let_go_of_own_calls();
}

/* Their frames stay, for a call that has returned to its thunk already. */
static void let_go_of_all(struct shadow_table *table)
{
    for (uint32_t i = 0; i < table->stack_count; i++) {
        struct shadow_stack *stack = shadow_candidate(table, 0, i);

        for (uint32_t depth = stack->depth; depth > 0; depth--) {
            let_go(&stack->frames[depth - 1], 0);
        }
    }
}

NTSTATUS tracer_evacuate(void)
{
    let_go_of_own_calls();

    const NTSTATUS status = tracer_visit_threads(has_left_tracer, &tracer_state.busy_thread);
    if (!NT_SUCCESS(status)) {
        return status;
    }
    /* What is left belongs to idle threads, and to stacks that no thread owns. */
    let_go_of_all(fbt_thunk_engine.shadow);
    let_go_of_all(shadow_regions(fbt_thunk_engine.shadow));
    return tracer_visit_threads(has_left_tracer, &tracer_state.busy_thread);
}
