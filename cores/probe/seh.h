/*
 * Seeing x86 exceptions pass traced calls. On x64 the return thunk's unwind data does that.
 *
 * An x86 exception goes by the chain of records at fs:[0], and never looks at a return address.
 * Records must lie on the stack, where a traced call has no room for one. So the outermost traced
 * call under each record borrows it: it puts a proxy in the handler's place, until the call ends.
 */
#pragma once

#include "cores/probe/shadow.h"

#ifdef __i386__
enum {
    /* A record further above a call than the largest stack is long belongs to another stack. */
    SEH_MAX_DISTANCE = 1 << 20
};

struct seh_exception;
struct seh_record;
typedef int seh_handler(const struct seh_exception *exception, struct seh_record *record,
                        void *context, void *dispatcher);

struct seh_record {
    struct seh_record *next;
    seh_handler *volatile handler;
};

seh_handler seh_proxy;

/* `frame` is the newest of its stack. */
void seh_borrow_record(struct shadow_frame *frame);

/* For a call of the current thread that has ended in any way. */
void seh_give_back_record(const struct shadow_frame *frame);

/* For a call in progress on any thread. */
void seh_let_go(const struct shadow_frame *frame);

/* True while the proxy has called the record's handler, which may return to it or unwind. */
static inline bool seh_is_deciding(const struct shadow_frame *frame)
{
    return frame->record != 0 && (frame->tag & SHADOW_DECIDING);
}
#else
static inline void seh_borrow_record(struct shadow_frame *frame)
{
}

static inline void seh_give_back_record(const struct shadow_frame *frame)
{
}

static inline void seh_let_go(const struct shadow_frame *frame)
{
}

static inline bool seh_is_deciding(const struct shadow_frame *frame)
{
    return false;
}
#endif
