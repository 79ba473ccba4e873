/* The chain of frame pointers. NT's trap frames are links in it, with the interrupted address. */
#include "cores/ports/nt/walk.h"

struct link {
    const struct link *next;
    uintptr_t return_address;
};

static bool is_trap_frame(const struct link *link, uintptr_t top)
{
    const uintptr_t *first = &link->return_address;

    for (const uintptr_t *word = first;
         word < first + TRAP_FRAME_WORDS && (uintptr_t)(word + INTERRUPT_FRAME_WORDS) <= top;
         word++) {
        if (*word == link->return_address && tracer_is_interrupt_frame(word)) {
            return true;
        }
    }
    return false;
}

bool tracer_walk_stack(struct stack_walk *walk)
{
    const struct link *link = __builtin_frame_address(0);

    for (bool is_own_frame = true;; link = link->next) {
        const bool was_interrupted = is_trap_frame(link, walk->top);
        uintptr_t address = link->return_address;

        if (!was_interrupted && fbt_is_return_thunk(FBT_RETURNS, address)) {
            address = tracer_real_caller((uintptr_t)&link->return_address);
        }
        if (!is_own_frame && !walk->may_resume_at(address, was_interrupted)) {
            return false;
        }
        is_own_frame &= address != (uintptr_t)tracer_visit_return;
        walk->rest = (uintptr_t)link;
        if (link->next <= link || (uintptr_t)link->next > walk->top - sizeof(*link)) {
            return true;
        }
    }
}
