#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

enum {
    EXCEPTION_IS_UNWINDING = 0x2 | 0x4, /* towards a target, or to the chain's end */
    CONTINUE_SEARCH = 1,
    /* A record further above a call than the largest stack is long belongs to another stack. */
    MAX_RECORD_DISTANCE = 1 << 20,
};

/* How an EXCEPTION_RECORD starts. */
struct exception {
    uint32_t code;
    uint32_t flags;
};

struct seh_record;
typedef int seh_handler(const struct exception *exception, struct seh_record *record, void *context,
                        void *dispatcher);

struct seh_record {
    struct seh_record *next;
    seh_handler *volatile handler;
};

/* Lies on the chain while a borrowed record's own handler decides. */
struct lookout {
    struct seh_record record;
    const struct seh_record *borrowed;
};

int fbt_call_handler(seh_handler *handler, const struct exception *exception,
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
    return frame->record == record;
}

/* The current thread's call that has borrowed `record`, or NULL. */
static struct shadow_frame *find_borrower(const struct seh_record *record)
{
    const uint32_t flags = __builtin_ia32_readeflags_u32();
    struct shadow_stack *stack;
    struct fbt_caller caller;

    fbt_thunk_engine.identify(&caller);
    struct shadow_frame *borrower = shadow_search(fbt_thunk_engine.shadow, caller.thread,
                                                  has_borrowed, (uintptr_t)record, &stack);
    __builtin_ia32_writeeflags_u32(flags);
    return borrower;
}

/*
 * Ends the calls under `record`. The newest are the unwinder's own, and some of those will still
 * return, so each gets its real return address back.
 */
static void end_calls_under(const struct seh_record *record, const struct exception *exception)
{
    const struct shadow_frame *borrower = find_borrower(record);

    if (borrower) {
        const uint32_t flags = __builtin_ia32_readeflags_u32();

        fbt_abandon_calls(&fbt_thunk_engine, borrower, borrower->exception ?: exception->code);
        __builtin_ia32_writeeflags_u32(flags);
    }
}

static int on_lookout(const struct exception *exception, struct seh_record *record, void *context,
                      void *dispatcher)
{
    if (exception->flags & EXCEPTION_IS_UNWINDING) {
        end_calls_under(((const struct lookout *)record)->borrowed, exception);
    }
    return CONTINUE_SEARCH;
}

/* A handler that takes the exception does not return. It unwinds the lookout first. */
static int proxy(const struct exception *exception, struct seh_record *record, void *context,
                 void *dispatcher)
{
    struct shadow_frame *borrower = find_borrower(record);

    if (!borrower) {
        __builtin_trap(); /* The record has been copied or moved, and its handler is lost. */
    }
    seh_handler *handler = (seh_handler *)borrower->handler;

    if (exception->flags & EXCEPTION_IS_UNWINDING) {
        end_calls_under(record, exception);
        return fbt_call_handler(handler, exception, record, context, dispatcher);
    }
    /* An unwind need not carry the exception's code. */
    borrower->exception = exception->code;

    struct lookout lookout = {{first_record(), on_lookout}, record};
    set_first_record(&lookout.record);
    record->handler = handler; /* It may look for itself there. */
    const int disposition = fbt_call_handler(handler, exception, record, context, dispatcher);
    if (first_record() == &lookout.record) {
        record->handler = proxy;
        set_first_record(lookout.record.next);
    }
    return disposition;
}

void seh_borrow_record(struct shadow_frame *frame)
{
    struct seh_record *record = first_record();

    if ((uintptr_t)record - frame->slot < MAX_RECORD_DISTANCE && record->handler != proxy) {
        frame->handler = (uintptr_t)record->handler;
        frame->record = (uintptr_t)record;
        atomic_signal_fence(memory_order_seq_cst);
        record->handler = proxy;
    }
}

/* After a longjmp the record may be gone, and its memory in other use. */
void seh_give_back_record(const struct shadow_frame *frame)
{
    if (frame->record == 0) {
        return;
    }
    struct seh_record *record = first_record();

    while ((uintptr_t)record < frame->record && record->next > record) {
        record = record->next;
    }
    if ((uintptr_t)record == frame->record && record->handler == proxy) {
        record->handler = (seh_handler *)frame->handler;
    }
}
