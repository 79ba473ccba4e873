#include "cores/probe/fbt.h"

#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

enum patch_status fbt_prepare(struct fbt_stub *stub, uintptr_t stub_address,
                              const struct patch_site *site, const uint8_t *function,
                              struct patch *patch)
{
    const enum x86_mode mode = x86_mode_for(sizeof(uintptr_t));
    struct patch_writer writer = {mode, stub->code, sizeof(stub->code), 0, stub_address, PATCH_OK};
    const enum patch_status status =
        patch_prepare(mode, site, function, (uintptr_t)function, stub_address, patch);

    if (status != PATCH_OK) {
        return status;
    }
    patch_write_call(&writer, (uintptr_t)fbt_entry_thunk);
    patch_move(&writer, function, site->displaced, (uintptr_t)function);
    return writer.status;
}

static inline void record(const struct fbt_engine *engine, const struct fbt_caller *caller,
                          uint32_t probe, enum log_kind kind, uint64_t value)
{
    const struct log_event event = {
        .time = caller->time,
        .value = value,
        .probe = probe,
        .pid = caller->pid,
        .tid = caller->tid,
        .cpu = (uint8_t)caller->cpu,
        .kind = (uint8_t)kind,
    };
    log_write(engine->log, &event);
}

/* True if the newest traced call has only jumped back to its own first instruction. */
static bool is_loop(const struct shadow_stack *stack, const uintptr_t *slot, uint32_t probe)
{
    const struct shadow_frame *newest = &stack->frames[stack->depth - 1];
    return newest->slot == (uintptr_t)slot && newest->probe == probe;
}

void fbt_on_entry(const struct fbt_engine *engine, uintptr_t *stack)
{
    const struct fbt_stub *stub = (const struct fbt_stub *)(stack[0] - PATCH_JUMP_SIZE);
    const uint8_t events = (uint8_t)atomic_load_explicit(&stub->events, memory_order_relaxed);
    uintptr_t *slot = &stack[1];
    const uintptr_t thunk = fbt_return_thunk_for(FBT_RETURNS, (uintptr_t)slot);
    struct shadow_stack *shadow;
    struct fbt_caller caller;
    bool claimed = false;

    if (events == 0) {
        return;
    }
    engine->identify(&caller);
    if (*slot == thunk) { /* A traced call has jumped here. */
        shadow = shadow_find(engine->shadow, caller.thread);
        if (shadow && is_loop(shadow, slot, stub->probe)) {
            return;
        }
    } else {
        shadow = shadow_claim(engine->shadow, caller.thread, &claimed);
    }
    if (!shadow || shadow->depth == engine->shadow->frame_count) {
        log_drop(engine->log, caller.cpu, events == (FBT_ENTRY | FBT_RETURN) ? 2 : 1);
        return;
    }

    const struct shadow_frame frame = {
        .slot = (uintptr_t)slot,
        .return_address = *slot,
        .probe = stub->probe,
        .events = events,
        .is_claim = claimed,
    };
    seh_borrow_record(shadow_push(shadow, frame));
    *slot = thunk;
    if (events & FBT_ENTRY) {
        record(engine, &caller, stub->probe, LOG_ENTRY, 0);
    }
}

static inline void end_call(const struct fbt_engine *engine, const struct fbt_caller *caller,
                            const struct shadow_frame *frame, enum log_kind kind, uintptr_t value)
{
    seh_give_back_record(frame);
    if (frame->events & FBT_RETURN) {
        record(engine, caller, frame->probe, kind, value);
    }
}

void fbt_on_return(const struct fbt_engine *engine, uintptr_t *place, uintptr_t value)
{
    const uintptr_t slot = fbt_return_slot(FBT_RETURNS, *place, (uintptr_t)place);
    struct fbt_caller caller;

    engine->identify(&caller);
    for (;;) {
        struct shadow_stack *shadow = shadow_find(engine->shadow, caller.thread);
        if (!shadow) {
            __builtin_trap(); /* This thread made no such call, so there is nowhere to return. */
        }
        /* Calls newer than the one that returns were left without a return, as by a longjmp. */
        const struct shadow_frame *newest = &shadow->frames[shadow->depth - 1];
        const bool returns = newest->slot == slot;

        if (returns) {
            /*
             * Before the pop, so that a stack walk finds the address in one place or the other.
             * After a tail call it is the thunk again, which then ends the caller.
             */
            *place = newest->return_address;
        }
        const struct shadow_frame frame = shadow_pop(shadow);

        end_call(engine, &caller, &frame, returns ? LOG_RETURN : LOG_UNWIND, returns ? value : 0);
        if (returns) {
            return;
        }
    }
}

void fbt_abandon_calls(const struct fbt_engine *engine, const struct shadow_frame *oldest,
                       uint32_t code)
{
    struct fbt_caller caller;

    engine->identify(&caller);
    for (bool is_oldest = false; !is_oldest;) {
        struct shadow_stack *shadow = shadow_find(engine->shadow, caller.thread);

        is_oldest = &shadow->frames[shadow->depth - 1] == oldest;

        const struct shadow_frame frame = shadow_pop(shadow);
        uintptr_t *slot = (uintptr_t *)frame.slot;
        if (*slot == fbt_return_thunk_for(FBT_RETURNS, frame.slot)) {
            *slot = frame.return_address;
        }
        end_call(engine, &caller, &frame, LOG_UNWIND, code);
    }
}

/* A tail call shares its caller's slot, and found the thunk in it. */
static bool was_called_through(const struct shadow_frame *frame, uintptr_t slot)
{
    return frame->slot == slot && !fbt_is_return_thunk(FBT_RETURNS, frame->return_address);
}

uintptr_t fbt_real_return_address(const struct fbt_engine *engine, uintptr_t slot)
{
    struct shadow_stack *stack;
    struct fbt_caller caller;

    engine->identify(&caller);

    const struct shadow_frame *frame =
        shadow_search(engine->shadow, caller.thread, was_called_through, slot, &stack);
    return frame ? frame->return_address : 0;
}

uintptr_t fbt_unwind(const struct fbt_engine *engine, uintptr_t slot, uint32_t code)
{
    struct shadow_frame frame;
    struct fbt_caller caller;

    engine->identify(&caller);
    while (shadow_remove(engine->shadow, caller.thread, slot, &frame)) {
        end_call(engine, &caller, &frame, LOG_UNWIND, code);
        if (was_called_through(&frame, slot)) {
            return frame.return_address;
        }
    }
    return 0;
}
