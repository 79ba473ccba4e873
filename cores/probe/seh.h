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
/* `frame` is the current thread's newest. */
void seh_borrow_record(struct shadow_frame *frame);

/* `frame` has left the shadow stack. */
void seh_give_back_record(const struct shadow_frame *frame);
#else
static inline void seh_borrow_record(struct shadow_frame *frame)
{
}

static inline void seh_give_back_record(const struct shadow_frame *frame)
{
}
#endif
