#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

enum {
    EXCEPTION_IS_UNWINDING = 0x2 | 0x4, /* towards a target, or to the chain's end */
    CONTINUE_SEARCH = 1,
};

/* How an EXCEPTION_RECORD starts. */
struct seh_exception {
    uint32_t code;
    uint32_t flags;
};

/* Lies on the chain while a borrowed record's own handler decides. */
struct lookout {
    struct seh_record record;
    const struct seh_record *borrowed;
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
 * Ends the calls under `record`. The newest are the unwinder's own, and some of those will still
 * return, so each gets its real return address back.
 */
static void end_calls_under(const struct seh_record *record, const struct seh_exception *exception)
{
    const struct shadow_place borrower = find_borrower(record);

    if (borrower.frame) {
        const uint32_t flags = __builtin_ia32_readeflags_u32();
        /* An unwind need not carry the exception's code. */
        const uint32_t code = borrower.frame->tag & SHADOW_HAS_EXCEPTION ? borrower.frame->exception
                                                                         : exception->code;

        if (borrower.table != fbt_thunk_engine.shadow) {
            end_calls_in_lower_regions(borrower, code);
        }
        fbt_abandon_calls(&fbt_thunk_engine, borrower, code);
        __builtin_ia32_writeeflags_u32(flags);
    }
}

static int on_lookout(const struct seh_exception *exception, struct seh_record *record,
                      void *context, void *dispatcher)
{
    if (exception->flags & EXCEPTION_IS_UNWINDING) {
        end_calls_under(((const struct lookout *)record)->borrowed, exception);
    }
    return CONTINUE_SEARCH;
}

/* A handler that takes the exception does not return. It unwinds the lookout first. */
static int ask_handler(struct shadow_frame *borrower, const struct seh_exception *exception,
                       struct seh_record *record, void *context, void *dispatcher)
{
    seh_handler *handler = (seh_handler *)borrower->handler;
    struct lookout lookout = {{first_record(), on_lookout}, record};

    borrower->exception = exception->code;
    borrower->tag |= SHADOW_HAS_EXCEPTION | SHADOW_DECIDING;

    set_first_record(&lookout.record);
    record->handler = handler; /* It may look for itself there. */
    const int disposition = fbt_call_handler(handler, exception, record, context, dispatcher);
    if (first_record() == &lookout.record) {
        record->handler = seh_proxy;
        set_first_record(lookout.record.next);
        borrower->tag &= ~(uint32_t)SHADOW_DECIDING;
    }
    return disposition;
}

int seh_proxy(const struct seh_exception *exception, struct seh_record *record, void *context,
              void *dispatcher)
{
    struct shadow_frame *borrower = find_borrower(record).frame;

    if (!borrower) {
        __builtin_trap(); /* The record has been copied or moved, and its handler is lost. */
    }
    if (!(exception->flags & EXCEPTION_IS_UNWINDING)) {
        return ask_handler(borrower, exception, record, context, dispatcher);
    }
    seh_handler *handler = (seh_handler *)borrower->handler;

    end_calls_under(record, exception);
    /* A __finally block may outlast the tracer. */
    __attribute__((musttail)) return handler(exception, record, context, dispatcher);
}

void seh_borrow_record(struct shadow_frame *frame)
{
    struct seh_record *record = first_record();

    frame->record = 0;
    if ((uintptr_t)record - frame->slot < SEH_MAX_DISTANCE && record->handler != seh_proxy) {
        frame->handler = (uintptr_t)record->handler;
        frame->record = (uintptr_t)record;
        atomic_signal_fence(memory_order_seq_cst);
        record->handler = seh_proxy;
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
