/* Paths through an image's code. */
#pragma once

#include <glib.h>

#include "sim/inspect/track.h"

struct code_reader {
    const struct pe_image *image;
    ZydisDecoder decoder;
};

struct path {
    uint32_t rva;
    struct track track;
    uint64_t last_compared; /* the bound of a switch */
};

void code_reader_init(struct code_reader *reader, const struct pe_image *image);

/* Moves past the next instruction. Returns false if there is none. */
bool path_decode(const struct code_reader *reader, struct path *path, struct decoded_insn *insn);

/* Appends a copy of the path that stands at `rva`. */
void path_fork(GArray *paths, const struct path *path, uint32_t rva);

/* Follows the code at `rva`, wherever it jumps, to a near `ret`. Returns false if it finds none. */
bool path_glance(const struct code_reader *reader, uint32_t rva, struct track *track,
                 unsigned *popped);

/* Tracks the call that the path has just passed. Returns the callee's habits, if they are known. */
unsigned path_call(const struct code_reader *reader, struct path *path,
                   const struct decoded_insn *insn);

static inline bool is_direct(const struct decoded_insn *insn)
{
    return insn->info.raw.imm[0].is_relative;
}

/* The path stands after the instruction. */
static inline uint32_t target_of(const struct path *path, const struct decoded_insn *insn)
{
    return path->rva + (uint32_t)insn->info.raw.imm[0].value.s;
}

static inline unsigned popped_by(const struct decoded_insn *ret)
{
    return (unsigned)ret->info.raw.imm[0].value.u;
}
