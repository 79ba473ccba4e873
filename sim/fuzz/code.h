/* The bytes of one instruction: how they are made up, simplified, read and shown. */
#pragma once

#include "sim/base/error.h"
#include "sim/base/random.h"
#include "sim/inspect/zydis.h"

enum code_prefix {
    PREFIX_REX = 0x40,
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_OPERAND_SIZE = 0x66,
    PREFIX_ADDRESS_SIZE = 0x67,
    PREFIX_LOCK = 0xf0,
    PREFIX_REPNE = 0xf2,
    PREFIX_REP = 0xf3,
};

enum {
    OPCODE_INT3 = 0xcc,
    OPCODE_HLT = 0xf4,
};

/* Zeros follow the instruction. */
struct code {
    uint8_t bytes[X86_MAX_LENGTH];
};

/* What does not fit is dropped, which is how instructions come to be too long. */
struct code_writer {
    struct random *random;
    enum architecture arch;
    struct code code;
    size_t size;
};

void code_put(struct code_writer *writer, unsigned byte);

/* `count` prefixes of any kind, with repeats, and with REX where it does not count. */
void code_put_prefixes(struct code_writer *writer, unsigned count);

/* The escape bytes of `map`, and `opcode`. */
void code_put_opcode(struct code_writer *writer, enum x86_map map, unsigned opcode);

/* ModRM with the given reg field, and a byte that serves as SIB. Both favour the special cases. */
void code_put_modrm(struct code_writer *writer, bool is_memory, unsigned reg);

/* Fills the rest with what makes displacements and immediates of any size lie at edges. */
void code_put_tail(struct code_writer *writer);

enum {
    CODE_SIMPLIFICATIONS = X86_MAX_LENGTH * (2 + 8)
};

/* Takes out a byte, zeroes one or clears a bit. `step` is below CODE_SIMPLIFICATIONS. */
void code_simplify(struct code *code, unsigned step);

/* Pairs of hex digits. Returns how many bytes they gave, or 0 with `error` set. */
size_t code_parse_hex(const char *text, uint8_t *bytes, size_t limit, GError **error);
void code_append_hex(GString *text, const uint8_t *bytes, size_t size, const char *separator);

/* The first `size` bytes in hex, and what Zydis calls the instruction at `ip`. */
char *code_describe(const struct code *code, size_t size, enum architecture arch, uint64_t ip);
