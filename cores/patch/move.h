/* Moving instructions, so that they have the same effect at another address. */
#pragma once

#include "cores/patch/status.h"
#include "cores/x86/decode.h"

enum {
    PATCH_JUMP_SIZE = 5,       /* E9 rel32 */
    PATCH_SHORT_JUMP_SIZE = 2, /* EB rel8 */
    PATCH_MAX_MOVED = 43,      /* the most that patch_move can write for one site */
};

/* Code being written, which will run at `address`. */
struct patch_writer {
    enum x86_mode mode;
    uint8_t *bytes;
    size_t capacity;
    size_t size;
    uint64_t address;
    enum patch_status status; /* the first failure; nothing is written after it */
};

/* Append a jump or a call. They fail with PATCH_OUT_OF_REACH or PATCH_NO_ROOM. */
void patch_write_jump(struct patch_writer *writer, uint64_t target);
void patch_write_call(struct patch_writer *writer, uint64_t target);

/*
 * Appends code that acts as the `size` bytes of `code` do at `address`, and then goes on after
 * them. Registers, flags and the stack come out the same: a moved call pushes the original return
 * address. Bytes after a jump or a return are not looked at.
 *
 * Fails with PATCH_UNDECODABLE, PATCH_STARTS_WITH_TRAP, PATCH_IMMOVABLE, PATCH_BRANCH_INTO_PATCH,
 * PATCH_OUT_OF_REACH or PATCH_NO_ROOM.
 */
void patch_move(struct patch_writer *writer, const uint8_t *code, size_t size, uint64_t address);

/* True if the instruction after this one is never reached from it. */
static inline bool patch_ends_flow(const struct x86_insn *insn)
{
    return insn->flow == X86_FLOW_JUMP || insn->flow == X86_FLOW_JUMP_INDIRECT ||
           insn->flow == X86_FLOW_RETURN;
}
