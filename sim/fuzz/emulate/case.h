/* A case of the emulate target: one instruction, and the state that it starts from. */
#pragma once

#include "cores/x86/emulate.h"
#include "sim/fuzz/code.h"
#include "sim/fuzz/emulate/world.h"

enum {
    CASE_ID_FLAG = 1 << 21,
    CASE_FREE_FLAGS = X86_STATUS_FLAGS | X86_DF | CASE_ID_FLAG,
    CASE_FIXED_FLAGS = 0x202, /* IF, which user mode cannot clear, and the bit that is always set */
};

struct emulate_case {
    struct sandbox_state state;
    struct sandbox_store stores[WORLD_STORES]; /* within the writable page */
    struct code code;
};

/* As in `struct fuzz_target`. */
bool case_simplify(enum architecture arch, struct emulate_case *item, unsigned step);
bool case_parse(enum architecture arch, const char *text, struct emulate_case *item,
                GError **error);

/*
 * The first `length` bytes of code, and each part of the state that is not as `case_parse` starts.
 */
void case_encode(enum architecture arch, const struct emulate_case *item, size_t length,
                 GString *text);

/* "rax" or "eax", and so on. */
const char *case_register_name(enum architecture arch, unsigned number);
