#include "cores/probe/fbt.h"

#include "cores/probe/thunk.h"

enum patch_status fbt_prepare(struct fbt_stub *stub, uintptr_t stub_address,
                              const struct patch_site *site, const uint8_t *function,
                              struct patch *patch)
{
    struct patch_writer writer = {stub->code, sizeof(stub->code), 0, stub_address, PATCH_OK};
    const enum patch_status status =
        patch_prepare(site, function, (uintptr_t)function, stub_address, patch);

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
    uintptr_t *slot = &stack[1];
    struct shadow_stack *shadow;
    struct fbt_caller caller;
    bool claimed = false;

    engine->identify(&caller);
    if (*slot == (uintptr_t)fbt_return_address) { /* A traced call has jumped here. */
        shadow = shadow_find(engine->shadow, caller.thread);
        if (shadow && is_loop(shadow, slot, stub->probe)) {
            return;
        }
    } else {
        shadow = shadow_claim(engine->shadow, caller.thread, &claimed);
    }
    if (!shadow || shadow->depth == engine->shadow->frame_count) {
        log_drop(engine->log, caller.cpu, stub->events == (FBT_ENTRY | FBT_RETURN) ? 2 : 1);
        return;
    }

    shadow_push(shadow, (struct shadow_frame){(uintptr_t)slot, *slot, stub->probe,
                                              (uint16_t)stub->events, claimed});
    *slot = (uintptr_t)fbt_return_address;
    if (stub->events & FBT_ENTRY) {
        record(engine, &caller, stub->probe, LOG_ENTRY, 0);
    }
}

void fbt_on_return(const struct fbt_engine *engine, uintptr_t *slot, uint64_t value)
{
    struct fbt_caller caller;

    engine->identify(&caller);
    for (;;) {
        struct shadow_stack *shadow = shadow_find(engine->shadow, caller.thread);
        if (!shadow) {
            __builtin_trap(); /* This thread made no such call, so there is nowhere to return. */
        }
        /* Calls newer than the one that returns were left without a return, as by a longjmp. */
        const struct shadow_frame frame = shadow_pop(shadow);
        const bool returns = frame.slot == (uintptr_t)slot;

        if (frame.events & FBT_RETURN) {
            record(engine, &caller, frame.probe, returns ? LOG_RETURN : LOG_UNWIND,
                   returns ? value : 0);
        }
        if (returns) {
            /* After a tail call this is the thunk again, which then ends the caller. */
            *slot = (uintptr_t)frame.return_address;
            return;
        }
    }
}

uintptr_t fbt_real_return_address(const struct fbt_engine *engine, uintptr_t slot)
{
    struct fbt_caller caller;

    engine->identify(&caller);
    return (uintptr_t)shadow_return_address(engine->shadow, caller.thread, slot,
                                            (uintptr_t)fbt_return_address);
}

uintptr_t fbt_unwind(const struct fbt_engine *engine, uintptr_t slot, uint32_t code)
{
    struct shadow_frame frame;
    struct fbt_caller caller;

    engine->identify(&caller);
    while (shadow_remove(engine->shadow, caller.thread, slot, &frame)) {
        if (frame.events & FBT_RETURN) {
            record(engine, &caller, frame.probe, LOG_UNWIND, code);
        }
        if (frame.return_address != (uintptr_t)fbt_return_address) {
            return (uintptr_t)frame.return_address;
        }
    }
    return 0;
}
