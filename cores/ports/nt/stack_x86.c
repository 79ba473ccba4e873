/* By the chain of frame pointers, in which a trap frame is a link to the interrupted address. */
#include "cores/ports/nt/stack.h"
#include "cores/ports/nt/walk.h"

enum {
    SYSTEM_CALL = 0x2ecd, /* int 0x2e */
    USER_PRIVILEGE = 3,
};

/* What the CPU pushes for a trap from ring 3. */
struct user_trap {
    uintptr_t ip, cs, flags, sp;
};

static bool add(struct stack_trace *trace, uintptr_t address)
{
    return stack_add(trace, address, tracer_find_image(trace->pid, address));
}

/* ntdll's stubs make no frame, so the chain would pass over the function that called one. */
static bool add_caller_of_stub(struct stack_trace *trace, uintptr_t link, uintptr_t ip)
{
    const struct user_trap *trap = (const struct user_trap *)link;
    uintptr_t word;

    if (!stack_read(trace, ip - sizeof(word), &word) || word >> 16 != SYSTEM_CALL) {
        trace->is_cut = false; /* Code that is not there has made no call. */
        return true;
    }
    for (unsigned i = 0;
         i < TRAP_FRAME_WORDS && link >= trace->low && (uintptr_t)(trap + 1) <= trace->high; i++) {
        if (trap->ip == ip && (trap->cs & USER_PRIVILEGE) == USER_PRIVILEGE) {
            return stack_read(trace, trap->sp, &word) && add(trace, word);
        }
        trap = (const struct user_trap *)&trap->cs;
    }
    return true;
}

/* Only the ways into user mode and off a DPC's stack may lead down. */
static bool may_follow(const struct stack_trace *trace, uintptr_t link, uintptr_t next)
{
    return next != 0 && next % sizeof(next) == 0 &&
           (next > link ||
            (link >= (uintptr_t)MmUserProbeAddress &&
             (trace->is_in_user_mode || link - trace->low >= trace->high - trace->low)));
}

void stack_walk(struct stack_trace *trace, const uintptr_t *slot)
{
    uintptr_t link = (uintptr_t)__builtin_frame_address(0);

    for (bool is_own = true;;) {
        const uintptr_t place = link + sizeof(link);
        const bool was_in_kernel = !trace->is_in_user_mode;
        uintptr_t address;
        uintptr_t next;

        if (!stack_read(trace, link, &next) || !stack_read(trace, place, &address)) {
            return;
        }
        /* Ours all lie below the slot, and the frame that follows is its caller's. */
        if (is_own && slot && next - link > (uintptr_t)slot - link) {
            address = stack_real_address(*slot, (uintptr_t)slot);
        } else {
            address = stack_real_address(address, place);
        }
        is_own &= tracer_holds(address);
        if (!is_own && (!add(trace, address) || (was_in_kernel && trace->is_in_user_mode &&
                                                 !add_caller_of_stub(trace, link, address)))) {
            return;
        }
        if (!may_follow(trace, link, next)) {
            return;
        }
        link = next;
    }
}
