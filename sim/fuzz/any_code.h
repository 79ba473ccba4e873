/* Makes up instructions of every encoding, whether or not the emulator knows them. */
#pragma once

#include "sim/fuzz/code.h"

enum {
    CODE_SPACE_COUNT = 16
};

/* An opcode map in one encoding. */
struct code_space {
    const char *name;
    ZydisInstructionEncoding encoding;
    uint8_t map;
    uint8_t weight;
};

extern const struct code_space code_spaces[CODE_SPACE_COUNT];

/* Bytes with the shape of an instruction. Many are undefined, and a few have a bit flipped. */
struct code code_generate_shape(enum architecture arch, struct random *random);

/* Nearly always an instruction that `zydis` knows. */
struct code code_generate_defined(enum architecture arch, const ZydisDecoder *zydis,
                                  struct random *random);
