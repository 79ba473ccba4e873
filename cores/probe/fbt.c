/* The general path of a traced call. */
#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

enum {
    ALL_EVENTS = FBT_ENTRY | FBT_RETURN
};

static void fill_slot(struct log_slot *slot, const struct fbt_caller *caller, uint32_t tag,
                      enum log_kind kind, uintptr_t value)
{
    slot->probe_and_kind = (tag & ~(uint32_t)UINT8_MAX) | kind;
    slot->value = value;
    slot->pid = caller->pid;
    slot->tid = caller->tid;
    slot->time = caller->time;
}

/* Member by member, since clearing the rest would be a call to memset. */
static void describe(struct log_event *event, const struct fbt_caller *caller, uint32_t tag,
                     enum log_kind kind, uintptr_t value)
{
    fbt_describe_caller(caller, event);
    event->probe = fbt_tag_number(tag);
    event->kind = (uint8_t)kind;
    event->value = value;
    event->argument_count = 0;
}

static __attribute__((noinline)) void record_with_stack(const struct fbt_engine *engine,
                                                        const struct fbt_caller *caller,
                                                        uint32_t tag, enum log_kind kind,
                                                        uintptr_t value, const uintptr_t *slot)
{
    struct log_event event;

    describe(&event, caller, tag, kind, value);
    engine->log_with_stack(&event, slot);
}

/* `slot` is where a return has its real address by now, or NULL. */
static void record(const struct fbt_engine *engine, const struct fbt_caller *caller, uint32_t tag,
                   enum log_kind kind, uintptr_t value, const uintptr_t *slot)
{
    struct log_reservation reservation;

    if (engine->log_with_stack && (kind == LOG_HIT || (slot && !(tag & FBT_ENTRY)))) {
        record_with_stack(engine, caller, tag, kind, value, slot);
    } else if (log_reserve(engine->log, caller->cpu, 1, &reservation)) {
        fill_slot(reservation.slot, caller, tag, kind, value);
        log_commit(reservation);
    }
}

static uintptr_t argument(const struct fbt_probe *probe, const uintptr_t *slot,
                          const uintptr_t *registers, size_t index)
{
    return index < probe->register_arguments
               ? registers[index]
               : slot[1 + FBT_HOME_WORDS + index - probe->register_arguments];
}

static __attribute__((noinline)) void record_entry_with_stack(const struct fbt_engine *engine,
                                                              const struct fbt_caller *caller,
                                                              const struct fbt_probe *probe,
                                                              const uintptr_t *slot,
                                                              const uintptr_t *registers)
{
    struct log_event event;

    describe(&event, caller, probe->tag, LOG_ENTRY, 0);
    for (; event.argument_count < probe->argument_count; event.argument_count++) {
        event.arguments[event.argument_count] =
            argument(probe, slot, registers, event.argument_count);
    }
    engine->log_with_stack(&event, slot);
}

static void record_entry(const struct fbt_engine *engine, const struct fbt_caller *caller,
                         const struct fbt_probe *probe, const uintptr_t *slot,
                         const uintptr_t *registers)
{
    struct log_reservation reservation;

    if (engine->log_with_stack) {
        record_entry_with_stack(engine, caller, probe, slot, registers);
    } else if (log_reserve(engine->log, caller->cpu, probe->log_length, &reservation)) {
        fill_slot(reservation.slot, caller, probe->tag, LOG_ENTRY, probe->argument_count);
        for (size_t i = 0; i < probe->argument_count; i++) {
            log_arguments(reservation)[i] = argument(probe, slot, registers, i);
        }
        log_commit(reservation);
    }
}

static bool is_on_own_stack(const struct fbt_engine *engine, const struct fbt_caller *caller,
                            uintptr_t slot)
{
    return !shadow_regions(engine->shadow) || caller->stack_top - slot <= caller->stack_size;
}

static struct shadow_place find_call(const struct fbt_engine *engine,
                                     const struct fbt_caller *caller, shadow_test *test,
                                     uintptr_t slot)
{
    return shadow_search_slot(engine->shadow, caller->thread, is_on_own_stack(engine, caller, slot),
                              test, slot);
}

static bool has_slot(const struct shadow_frame *frame, uintptr_t slot)
{
    return frame->slot == slot;
}

/* A tail call shares its caller's slot, and found the thunk in it. */
static bool was_called_through(const struct shadow_frame *frame, uintptr_t slot)
{
    return frame->slot == slot && !fbt_is_return_thunk(FBT_RETURNS, frame->return_address);
}

/* `slot` is where the call returns through, or NULL if it is unwound. */
static void end_call(const struct fbt_engine *engine, const struct fbt_caller *caller,
                     struct shadow_place place, const uintptr_t *slot, uintptr_t value)
{
    const uint32_t tag = place.frame->tag;

    seh_give_back_record(place.frame);
    shadow_remove(place);
    if (tag & FBT_RETURN) {
        record(engine, caller, tag, slot ? LOG_RETURN : LOG_UNWIND, value, slot);
    }
}

/* The newest call of the same owner. */
static struct shadow_place newest_with(struct shadow_place place)
{
    struct shadow_stack *stack = shadow_find(place.table, place.stack->owner);

    return (struct shadow_place){shadow_newest(stack), stack, place.table};
}

/* Those calls were left without a return, as by a longjmp. */
static void end_calls_after(const struct fbt_engine *engine, const struct fbt_caller *caller,
                            struct shadow_place place)
{
    for (struct shadow_place newest; (newest = newest_with(place)).frame != place.frame;) {
        end_call(engine, caller, newest, NULL, 0);
    }
}

/*
 * A new return address in a call's slot proves that the call is over. A place below the stack
 * pointer proves nothing: the code may have switched to a stack that lies within its own.
 */
static void end_overwritten_call(const struct fbt_engine *engine, const struct fbt_caller *caller,
                                 struct shadow_place place, uintptr_t slot)
{
    for (place.frame = shadow_newest(place.stack); place.frame->slot <= slot; place.frame--) {
        if (was_called_through(place.frame, slot)) {
            end_calls_after(engine, caller, place);
            end_call(engine, caller, place, NULL, 0);
            return;
        }
    }
}

/* The shadow stack for a call that has come by a `call`, or NULL. */
static struct shadow_stack *stack_for_call(const struct fbt_engine *engine,
                                           const struct fbt_caller *caller, uintptr_t slot,
                                           bool *claimed)
{
    const bool is_own = is_on_own_stack(engine, caller, slot);
    struct shadow_table *table = is_own ? engine->shadow : shadow_regions(engine->shadow);
    const uintptr_t owner = is_own ? caller->thread : shadow_region_of(slot);
    struct shadow_stack *stack = shadow_claim(table, owner, claimed);

    if (stack && shadow_newest(stack)->slot <= slot) {
        end_overwritten_call(engine, caller, (struct shadow_place){NULL, stack, table}, slot);
        stack = shadow_claim(table, owner, claimed);
    }
    return stack && stack->depth < table->frame_count ? stack : NULL;
}

static void begin_call(const struct fbt_engine *engine, const struct fbt_probe *probe, uint32_t tag,
                       uintptr_t *slot, const uintptr_t *registers)
{
    struct shadow_stack *stack = NULL;
    struct fbt_caller caller;
    bool claimed = false;

    engine->identify(&caller);
    if (*slot == fbt_return_thunk_for(FBT_RETURNS, (uintptr_t)slot)) {
        /* A traced call has jumped here. */
        const struct shadow_place jumper = find_call(engine, &caller, has_slot, (uintptr_t)slot);

        if (jumper.frame && fbt_tag_number(jumper.frame->tag) == fbt_tag_number(tag)) {
            return; /* It is a loop. */
        }
        if (jumper.frame) {
            end_calls_after(engine, &caller, jumper);
            stack = jumper.stack->depth < jumper.table->frame_count ? jumper.stack : NULL;
        }
    } else {
        stack = stack_for_call(engine, &caller, (uintptr_t)slot, &claimed);
    }
    if (!stack) {
        log_drop(engine->log, caller.cpu, (tag & ALL_EVENTS) == ALL_EVENTS ? 2 : 1);
        return;
    }
    seh_borrow_record(
        shadow_push(stack, (uintptr_t)slot, *slot, claimed ? tag | SHADOW_CLAIM : tag));
    *slot = fbt_return_thunk_for(FBT_RETURNS, (uintptr_t)slot);

    if (tag & FBT_ENTRY) {
        record_entry(engine, &caller, probe, slot, registers);
    }
}

void fbt_enter(const struct fbt_engine *engine, const struct fbt_probe *probe, uintptr_t *slot,
               const uintptr_t *registers)
{
    const uint32_t tag = atomic_load_explicit(&probe->tag, memory_order_relaxed);

    if (tag & ALL_EVENTS) {
        begin_call(engine, probe, tag & ~(uint32_t)FBT_WATCHES, slot, registers);
    }
    if (tag & FBT_WATCHES) {
        engine->watch(tag & FBT_WATCHES, slot, registers);
    }
}

static void leave(const struct fbt_engine *engine, uintptr_t *place, uintptr_t value)
{
    struct fbt_caller caller;

    engine->identify(&caller);

    const struct shadow_place call = find_call(
        engine, &caller, has_slot, fbt_return_slot(FBT_RETURNS, *place, (uintptr_t)place));
    if (!call.frame) {
        __builtin_trap(); /* No such call was made, so there is nowhere to return. */
    }
    end_calls_after(engine, &caller, call);
    /*
     * Before the call ends, so that a stack walk finds the address in one place or the other. After
     * a tail call it is the thunk again, which then ends the caller.
     */
    *place = call.frame->return_address;
    end_call(engine, &caller, call, place, value);
}

void fbt_hit(const struct fbt_engine *engine, const struct fbt_probe *probe)
{
    const uint32_t tag = atomic_load_explicit(&probe->tag, memory_order_relaxed);
    struct fbt_caller caller;

    if (tag & ALL_EVENTS) {
        engine->identify(&caller);
        record(engine, &caller, tag, LOG_HIT, 0, NULL);
    }
}

uintptr_t fbt_real_return_address(const struct fbt_engine *engine, uintptr_t slot)
{
    struct fbt_caller caller;

    engine->identify(&caller);

    const struct shadow_frame *frame = find_call(engine, &caller, was_called_through, slot).frame;
    return frame ? frame->return_address : 0;
}

/* Newer calls stay in place: they may be the unwinder's own. */
uintptr_t fbt_unwind(const struct fbt_engine *engine, uintptr_t slot, uint32_t code)
{
    struct fbt_caller caller;

    engine->identify(&caller);
    for (struct shadow_place call; (call = find_call(engine, &caller, has_slot, slot)).frame;) {
        const uintptr_t address = call.frame->return_address;

        end_call(engine, &caller, call, NULL, code);
        if (!fbt_is_return_thunk(FBT_RETURNS, address)) {
            return address;
        }
    }
    return 0;
}

static void restore_slot(const struct shadow_frame *frame)
{
    uintptr_t thunk = fbt_return_thunk_for(FBT_RETURNS, frame->slot);

    /* The call may return at this very moment, and the slot find another use. */
    atomic_compare_exchange_strong((_Atomic uintptr_t *)frame->slot, &thunk, frame->return_address);
}

void fbt_abandon_calls(const struct fbt_engine *engine, struct shadow_place oldest, uint32_t code)
{
    struct fbt_caller caller;

    engine->identify(&caller);
    for (bool is_oldest = false; !is_oldest;) {
        const struct shadow_place newest = newest_with(oldest);

        is_oldest = newest.frame == oldest.frame;
        restore_slot(newest.frame);
        end_call(engine, &caller, newest, NULL, code);
    }
}

void fbt_let_go(const struct shadow_frame *frame)
{
    seh_let_go(frame);
    restore_slot(frame);
}

FBT_THUNK_CALL void fbt_on_entry(struct fbt_entry_frame *frame)
{
    const struct fbt_stub *stub = (const struct fbt_stub *)(frame->in_stub - PATCH_JUMP_SIZE);

    fbt_enter(&fbt_thunk_engine, &stub->probe, &frame->slot, frame->registers);
}

FBT_THUNK_CALL void fbt_on_return(uintptr_t value, uintptr_t *place)
{
    leave(&fbt_thunk_engine, place, value);
}
