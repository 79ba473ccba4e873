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

extern const uint8_t fbt_entry_thunk[];
extern const uint8_t fbt_thunks_end[];

static inline bool fbt_is_in_thunks(uintptr_t address)
{
    return address >= (uintptr_t)fbt_entry_thunk && address < (uintptr_t)fbt_thunks_end;
}

/* The stack in the entry thunk. */
struct fbt_entry_frame {
    uintptr_t registers[FBT_ARGUMENT_REGISTERS];
    uintptr_t others[FBT_OTHER_SAVED];
    const uint8_t *in_stub; /* where the thunk returns to */
    uintptr_t slot;
};

static inline const struct fbt_probe *fbt_entered_probe(const struct fbt_entry_frame *frame)
{
    return &((const struct fbt_stub *)(frame->in_stub - PATCH_JUMP_SIZE))->probe;
}

/*
 * What the thunks call. They take the general path, unless the embedder defines its own with
 * quick.h. `*place` is an address in a return thunk, and gets the real return address.
 */
FBT_THUNK_CALL void fbt_on_entry(struct fbt_entry_frame *frame);
FBT_THUNK_CALL void fbt_on_return(uintptr_t value, uintptr_t *place);

/* Logs the calls of `oldest`'s owner back to it as unwound, and takes their thunks out. */
void fbt_abandon_calls(const struct fbt_engine *engine, struct shadow_place oldest, uint32_t code);
