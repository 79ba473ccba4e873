/* The steps of a traced call that the general path in fbt.c and the quick one in quick.h share. */
#pragma once

#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"

#define FBT_INLINE static inline __attribute__((always_inline))

enum {
    FBT_ALL_EVENTS = FBT_ENTRY | FBT_RETURN
};

FBT_INLINE void fbt_begin_call(struct shadow_stack *stack, uintptr_t *slot, uint32_t tag)
{
    seh_borrow_record(shadow_push(stack, (uintptr_t)slot, *slot, tag), (uintptr_t)slot);
    *slot = fbt_return_thunk_for(FBT_RETURNS, (uintptr_t)slot);
}

/* It copies every register, since that is quicker than counting them. */
FBT_INLINE void fbt_copy_arguments(uintptr_t *words, const struct fbt_probe *probe,
                                   const uintptr_t *slot, const uintptr_t *registers)
{
    for (size_t i = 0; i < FBT_ARGUMENT_REGISTERS; i++) {
        words[i] = registers[i];
    }
    size_t left = probe->stack_arguments;

    if (left != 0) {
        words += probe->register_arguments;
#pragma nounroll
        do {
            words[left - 1] = slot[FBT_HOME_WORDS + left];
        } while (--left != 0);
    }
}

/* The general path, with fbt_thunk_engine. The second only logs, for a call that has begun. */
FBT_THUNK_CALL void fbt_general_entry(struct fbt_entry_frame *frame);
FBT_THUNK_CALL void fbt_general_log_entry(const struct fbt_entry_frame *frame);
FBT_THUNK_CALL void fbt_general_return(uintptr_t value, uintptr_t *place);
