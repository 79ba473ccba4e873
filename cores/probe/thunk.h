/* The interface between the thunks in thunk_x64.S and fbt.c. */
#pragma once

#include "cores/probe/fbt.h"

extern const uint8_t fbt_entry_thunk[];

/* `stack[0]` is the address in the stub that the thunk returns to; `stack[1]` is the slot. */
void fbt_on_entry(const struct fbt_engine *engine, uintptr_t *stack);

/* Stores the real return address in `*slot`. */
void fbt_on_return(const struct fbt_engine *engine, uintptr_t *slot, uint64_t value);
