#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

enum {
    EXCEPTION_IS_UNWINDING = 0x2 | 0x4, /* towards a target, or to the chain's end */
    CONTINUE_SEARCH = 1,
    COLLIDED_UNWIND = 3,
};

/* How an EXCEPTION_RECORD starts. */
struct seh_exception {
    uint32_t code;
    uint32_t flags;
};

/* Lies on the chain while the proxy has called a handler that may never return to it. */
struct lookout {
    struct seh_record record;
    struct seh_record *borrowed;
    bool is_outermost;    /* of those for this record */
    bool has_been_passed; /* by an exception that left the filter */
};

int fbt_call_handler(seh_handler *handler, const struct seh_exception *exception,
                     struct seh_record *record, void *context, void *dispatcher);

static struct seh_record *first_record(void)
{
    struct seh_record *record;

    __asm__ volatile("mov %%fs:0, %0" : "=r"(record) : : "memory");
    return record;
}

static void set_first_record(struct seh_record *record)
{
    __asm__ volatile("mov %0, %%fs:0" : : "r"(record) : "memory");
}

static bool has_borrowed(const struct shadow_frame *frame, uintptr_t record)
{
    return frame->slot != SHADOW_NO_SLOT && frame->record == record;
}

/* The call that has borrowed `record`. It lies between the record and this function's frame. */
static struct shadow_place find_borrower(const struct seh_record *record)
{
    const uint32_t flags = __builtin_ia32_readeflags_u32();
    struct shadow_table *regions = shadow_regions(fbt_thunk_engine.shadow);
    struct fbt_caller caller;

    fbt_thunk_engine.identify(&caller);
    struct shadow_place borrower =
        shadow_search(fbt_thunk_engine.shadow, caller.thread, has_borrowed, (uintptr_t)record);
    for (uintptr_t region = shadow_region_of((uintptr_t)record);
         regions && !borrower.frame &&
         region + SHADOW_REGION_SIZE - (uintptr_t)&caller < SEH_MAX_DISTANCE;
         region -= SHADOW_REGION_SIZE) {
        borrower = shadow_search(regions, region, has_borrowed, (uintptr_t)record);
    }
    __builtin_ia32_writeeflags_u32(flags);
    return borrower;
}

/* Ends the calls of the regions from this function's frame up to the borrower's own. */
static void end_calls_in_lower_regions(struct shadow_place borrower, uint32_t code)
{
    for (uintptr_t region = shadow_region_of((uintptr_t)&code); region < borrower.stack->owner;
         region += SHADOW_REGION_SIZE) {
        for (struct shadow_stack *stack; (stack = shadow_find(borrower.table, region)) != NULL;) {
            fbt_abandon_calls(&fbt_thunk_engine,
                              (struct shadow_place){stack->frames, stack, borrower.table}, code);
        }
    }
}

/*
 * Ends the calls under the borrower's record. The newest are the unwinder's own, and some of those
 * will still return, so each gets its real return address back.
 */
static void end_calls(struct shadow_place borrower, const struct seh_exception *exception)
{
    const uint32_t flags = __builtin_ia32_readeflags_u32();
    /* An unwind need not carry the exception's code. */
    const uint32_t code =
        borrower.frame->tag & SHADOW_HAS_EXCEPTION ? borrower.frame->exception : exception->code;

    if (borrower.table != fbt_thunk_engine.shadow) {
        end_calls_in_lower_regions(borrower, code);
    }
    fbt_abandon_calls(&fbt_thunk_engine, borrower, code);
    __builtin_ia32_writeeflags_u32(flags);
}

static void borrow(struct shadow_frame *frame, struct seh_record *record)
{
    frame->handler = (uintptr_t)record->handler;
    frame->record = (uintptr_t)record;
    atomic_signal_fence(memory_order_seq_cst);
    record->handler = seh_proxy;
}

/*
 * The handler of the record that `taker` has borrowed is unwinding, and comes to `next`. Nothing is
 * called when an unwind arrives, and the calls must not end before their __finally blocks have run.
 * So the proxy follows it from record to record. Where no call has borrowed one, a frame that logs
 * nothing does.
 */
static void follow_unwind(struct shadow_place taker, struct seh_record *next,
                          const struct seh_exception *exception)
{
    struct shadow_stack *stack = shadow_find(taker.table, taker.stack->owner);

    if ((uintptr_t)next >= taker.frame->record || taker.table != fbt_thunk_engine.shadow ||
        stack->depth == taker.table->frame_count) {
        end_calls(taker, exception);
        return;
    }
    taker.frame->tag |= SHADOW_UNWINDING;
    if (next->handler != seh_proxy) {
        borrow(shadow_push(stack, (uintptr_t)next, 0, 0), next);
    }
}

static void stop_deciding(const struct lookout *lookout, struct shadow_frame *borrower)
{
    if (lookout->is_outermost) {
        borrower->tag &= ~(uint32_t)SHADOW_DECIDING;
    }
}

/*
 * An unwind here means that the handler has taken the exception, unless another has left its
 * filter. That one may end under the borrowed record as well as above it, so the proxy has to see.
 */
static int on_lookout(const struct seh_exception *exception, struct seh_record *record,
                      void *context, void *dispatcher)
{
    struct lookout *lookout = (struct lookout *)record;
    const struct shadow_place borrower = find_borrower(lookout->borrowed);

    if (!borrower.frame) {
        return CONTINUE_SEARCH;
    }
    lookout->borrowed->handler = seh_proxy;
    if (!(exception->flags & EXCEPTION_IS_UNWINDING)) {
        lookout->has_been_passed = true;
    } else if (lookout->has_been_passed) {
        stop_deciding(lookout, borrower.frame);
    } else {
        follow_unwind(borrower, record->next, exception);
    }
    return CONTINUE_SEARCH;
}

/* A handler that takes the exception does not return. It unwinds the lookout first. */
static int ask_handler(struct shadow_frame *borrower, const struct seh_exception *exception,
                       struct seh_record *record, void *context, void *dispatcher)
{
    seh_handler *handler = (seh_handler *)borrower->handler;
    struct lookout lookout = {
        .record = {first_record(), on_lookout},
        .borrowed = record,
        .is_outermost = !(borrower->tag & SHADOW_DECIDING),
    };

    borrower->exception = exception->code;
    borrower->tag |= SHADOW_HAS_EXCEPTION | SHADOW_DECIDING;

    set_first_record(&lookout.record);
    record->handler = handler; /* It may look for itself there. */
    const int disposition = fbt_call_handler(handler, exception, record, context, dispatcher);
    if (first_record() == &lookout.record) {
        borrower->exception = exception->code; /* The filter may have raised another. */
        record->handler = seh_proxy;
        set_first_record(lookout.record.next);
        stop_deciding(&lookout, borrower);
    }
    return disposition;
}

/* Runs a record's __finally blocks. If one raises an exception, `taker`'s unwind is over. */
static int unwind_record(struct shadow_place taker, seh_handler *handler,
                         const struct seh_exception *exception, struct seh_record *record,
                         void *context, struct seh_record **dispatcher)
{
    struct lookout lookout = {
        .record = {first_record(), on_lookout},
        .borrowed = (struct seh_record *)taker.frame->record,
        .is_outermost = true,
        .has_been_passed = true,
    };

    taker.frame->tag &= ~(uint32_t)SHADOW_UNWINDING;
    set_first_record(&lookout.record);
    const int disposition = fbt_call_handler(handler, exception, record, context, dispatcher);
    set_first_record(lookout.record.next);
    follow_unwind(taker, (disposition == COLLIDED_UNWIND ? *dispatcher : record)->next, exception);
    return disposition;
}

static bool is_unwinding_past(const struct shadow_frame *frame, uintptr_t record)
{
    return frame->slot != SHADOW_NO_SLOT && (frame->tag & SHADOW_UNWINDING) &&
           frame->record > record;
}

int seh_proxy(const struct seh_exception *exception, struct seh_record *record, void *context,
              void *dispatcher)
{
    const struct shadow_place borrower = find_borrower(record);

    if (!borrower.frame) {
        __builtin_trap(); /* The record has been copied or moved, and its handler is lost. */
    }
    if (!(exception->flags & EXCEPTION_IS_UNWINDING)) {
        return ask_handler(borrower.frame, exception, record, context, dispatcher);
    }
    seh_handler *handler = (seh_handler *)borrower.frame->handler;
    const struct shadow_place taker =
        shadow_search(borrower.table, borrower.stack->owner, is_unwinding_past, (uintptr_t)record);

    end_calls(borrower, exception);
    if (taker.frame) {
        return unwind_record(taker, handler, exception, record, context, dispatcher);
    }
    /* A __finally block may outlast the tracer. */
    __attribute__((musttail)) return handler(exception, record, context, dispatcher);
}

void seh_borrow_record(struct shadow_frame *frame)
{
    struct seh_record *record = first_record();

    frame->record = 0;
    if ((uintptr_t)record - frame->slot < SEH_MAX_DISTANCE && record->handler != seh_proxy) {
        borrow(frame, record);
    }
}

/* After a longjmp the record may be gone, and its memory in other use. */
void seh_give_back_record(const struct shadow_frame *frame)
{
    if (frame->record == 0) {
        return;
    }
    const struct seh_record *record = first_record();

    while ((uintptr_t)record < frame->record && record->next > record) {
        record = record->next;
    }
    if ((uintptr_t)record == frame->record) {
        seh_let_go(frame);
    }
}

void seh_let_go(const struct shadow_frame *frame)
{
    const struct seh_record *record = (const struct seh_record *)frame->record;
    uintptr_t proxy = (uintptr_t)seh_proxy;

    if (record) {
        atomic_compare_exchange_strong((_Atomic uintptr_t *)&record->handler, &proxy,
                                       frame->handler);
    }
}
