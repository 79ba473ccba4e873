/* The interface between fbt.c and what is particular to an architecture. */
#pragma once

#include "cores/probe/fbt.h"

extern const uint8_t fbt_entry_thunk[];

/* `stack[0]` is the address in the stub that the thunk returns to; `stack[1]` is the slot. */
void fbt_on_entry(const struct fbt_engine *engine, uintptr_t *stack);

/* `*place` is an address in a return thunk, and gets the real return address. */
void fbt_on_return(const struct fbt_engine *engine, uintptr_t *place, uintptr_t value);

/* Logs the current thread's calls back to `oldest` as unwound, and takes their thunks out. */
void fbt_abandon_calls(const struct fbt_engine *engine, const struct shadow_frame *oldest,
                       uint32_t code);
