/* Moving instructions, so that they have the same effect at another address. */
#pragma once

#include "cores/patch/writer.h"

enum {
    PATCH_MAX_MOVED = 111 /* the most that patch_move can write for one site */
};

/*
 * What lies on the stack while a moved instruction borrows registers to reach an operand. Should it
 * fault, an unwinder takes `marker` for its return address. The embedder's unwind data for that
 * address describes the rest, as if a prologue had pushed it.
 */
struct patch_far_frame {
    uint64_t marker;
    uint64_t rdi;
    uint64_t rsi;
    uint64_t rbx;
    uint64_t top; /* the stack pointer to go on with, or a word that is pushed */
};

/*
 * Appends code that acts as the `size` bytes of `code` do at `address`, and then goes on after
 * them. Registers, flags and the stack come out the same: a moved call pushes the original return
 * address. Memory below the stack pointer may change. Bytes after a jump or a return are not looked
 * at.
 *
 * Fails with PATCH_UNDECODABLE, PATCH_STARTS_WITH_TRAP, PATCH_IMMOVABLE, PATCH_BRANCH_INTO_PATCH,
 * PATCH_OUT_OF_REACH or PATCH_NO_ROOM.
 */
void patch_move(struct patch_writer *writer, const uint8_t *code, size_t size, uint64_t address);

/*
 * Which instruction the byte at `moved_offset` of patch_move's output stands for: its offset in
 * `code`, or `size` for the jump back. It writes to `writer`, which is as patch_move got it.
 */
size_t patch_moved_origin(struct patch_writer *writer, const uint8_t *code, size_t size,
                          uint64_t address, size_t moved_offset);

/*
 * For the first `size` bytes of an x64 function. Moved code has no unwind data, so an unwinder
 * takes it for a leaf. If the last instruction may fault once the stack pointer has changed, it
 * runs with the address after it on top of the stack. False where that does not do, and if
 * anything may fault in a function that has a handler of its own.
 */
bool patch_can_unwind(const uint8_t *code, size_t size, bool has_handler);

/* True if the instruction after this one is never reached from it. */
static inline bool patch_ends_flow(const struct x86_insn *insn)
{
    return insn->flow == X86_FLOW_JUMP || insn->flow == X86_FLOW_JUMP_INDIRECT ||
           insn->flow == X86_FLOW_RETURN;
}
