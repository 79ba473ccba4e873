/* The interface between the C code and what is particular to an architecture. */
#pragma once

#include "cores/probe/fbt.h"

/* FBT_OTHER_SAVED counts the flags too. */
#if defined(__i386__)
#define FBT_THUNK_CALL  __attribute__((regparm(2)))
#define FBT_OTHER_SAVED 3
#elif defined(_WIN32)
#define FBT_THUNK_CALL
#define FBT_OTHER_SAVED 4
#else
#define FBT_THUNK_CALL
#define FBT_OTHER_SAVED 6
#endif

/*
 * A stub calls fbt_entry_thunk, and a return thunk calls fbt_finish_return. Both are weak names for
 * the general thunks, so that an embedder can put a quicker path in front of those.
 */
extern const uint8_t fbt_entry_thunk[];
extern const uint8_t fbt_general_entry_thunk[];
extern const uint8_t fbt_thunks_end[];

#ifdef __x86_64__
extern const uint8_t fbt_far_thunk[];
extern const uint8_t fbt_far_frame_marker[];
#define FBT_FAR_THUNK        ((uintptr_t)fbt_far_thunk)
#define FBT_FAR_FRAME_MARKER ((uintptr_t)fbt_far_frame_marker)

/* `*place` is the return address of a far patch's call, and gets the address of its stub. */
void fbt_on_far_entry(uintptr_t *place);
#else /* Nothing is out of reach. */
#define FBT_FAR_THUNK        0
#define FBT_FAR_FRAME_MARKER 0
#endif

static inline bool fbt_is_in_general_thunks(uintptr_t address)
{
    return address >= (uintptr_t)fbt_general_entry_thunk && address < (uintptr_t)fbt_thunks_end;
}

/* The stack in the entry thunk. */
struct fbt_entry_frame {
    uintptr_t registers[FBT_ARGUMENT_REGISTERS];
    uintptr_t others[FBT_OTHER_SAVED];
    const uint8_t *in_stub; /* where the thunk returns to */
    uintptr_t slot;
};

/* What they call. `*place` is an address in a return thunk, and gets the real return address. */
FBT_THUNK_CALL void fbt_on_entry(struct fbt_entry_frame *frame);
FBT_THUNK_CALL void fbt_on_return(uintptr_t value, uintptr_t *place);

/* Logs the calls of `oldest`'s owner back to it as unwound, and takes their thunks out. */
void fbt_abandon_calls(const struct fbt_engine *engine, struct shadow_place oldest, uint32_t code);
