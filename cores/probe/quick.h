/*
 * The common case of a traced call, for an embedder to compile together with its port: both events
 * wanted, the thread's own stack, its first choice of shadow stack, and room in the log. Anything
 * else goes to the general path, with the same result.
 *
 * The port is given in parts, so that each is read only where it is needed.
 */
#pragma once

#include "cores/probe/call.h"

struct fbt_quick_port {
    uintptr_t (*thread)(void); /* It may turn interrupts off. */
    bool (*is_own_stack)(uintptr_t thread, uintptr_t slot);
    uint32_t (*cpu)(void);
    void (*sign)(uintptr_t thread, struct log_slot *slot); /* sets the ids and the time */
};

FBT_INLINE void fbt_quick_entry(const struct fbt_engine *engine, const struct fbt_quick_port *port,
                                struct fbt_entry_frame *frame)
{
    const struct fbt_probe *probe = fbt_entered_probe(frame);
    const uint32_t tag = atomic_load_explicit(&probe->tag, memory_order_relaxed);
    const uintptr_t slot = (uintptr_t)&frame->slot;
    const uintptr_t thread = port->thread();
    struct shadow_stack *stack = shadow_candidate(engine->shadow, thread, 0);
    struct log_reservation reservation;
    uintptr_t nobody = 0;

    if ((uint8_t)tag != FBT_ALL_EVENTS || !port->is_own_stack(thread, slot)) {
        return fbt_general_entry(frame);
    }
    if (atomic_load_explicit(&stack->owner, memory_order_relaxed) == thread) {
        if (stack->depth == engine->shadow->frame_count || shadow_newest(stack)->slot <= slot) {
            return fbt_general_entry(frame);
        }
        fbt_begin_call(stack, &frame->slot, tag);
    } else {
        if (fbt_is_return_thunk(FBT_RETURNS, frame->slot) ||
            !atomic_compare_exchange_strong(&stack->owner, &nobody, thread)) {
            return fbt_general_entry(frame);
        }
        fbt_begin_call(stack, &frame->slot, tag | SHADOW_CLAIM);
    }
    if (!log_try_reserve(&engine->log->rings[port->cpu()], probe->log_length, &reservation)) {
        return fbt_general_log_entry(frame);
    }
    reservation.slot->probe_and_kind = tag - FBT_ALL_EVENTS + LOG_ENTRY;
    reservation.slot->value = probe->argument_count;
    port->sign(thread, reservation.slot);
    fbt_copy_arguments(log_arguments(reservation), probe, &frame->slot, frame->registers);
    log_commit(reservation);
}

FBT_INLINE void fbt_quick_return(const struct fbt_engine *engine, const struct fbt_quick_port *port,
                                 uintptr_t value, uintptr_t *place)
{
    const uintptr_t thread = port->thread();
    struct shadow_stack *stack = shadow_candidate(engine->shadow, thread, 0);
    struct log_reservation reservation;

    if (atomic_load_explicit(&stack->owner, memory_order_relaxed) != thread) {
        return fbt_general_return(value, place);
    }
    struct shadow_frame *newest = shadow_newest(stack);
    const uint32_t tag = newest->tag;

    if (newest->slot != fbt_return_slot(FBT_RETURNS, *place, (uintptr_t)place) ||
        !(tag & FBT_RETURN) ||
        !log_try_reserve(&engine->log->rings[port->cpu()], 1, &reservation)) {
        return fbt_general_return(value, place);
    }
    reservation.slot->probe_and_kind = (tag & ~(uint32_t)UINT8_MAX) | LOG_RETURN;
    reservation.slot->value = value;
    port->sign(thread, reservation.slot);
    log_commit(reservation);
    *place = newest->return_address;
    seh_give_back_live_record(newest);
    shadow_pop(stack, newest);
}
