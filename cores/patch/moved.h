/* Inside the mover: one instruction that is being moved. */
#pragma once

#include "cores/patch/move.h"

enum {
    OPCODE_POP_MEMORY = 0x8f,
    OPCODE_RETURN = 0xc3,
    OPCODE_GROUP_5 = 0xff,

    /* The operations of group 5. */
    GROUP_5_FAR_CALL = 3,
    GROUP_5_JUMP = 4,
    GROUP_5_FAR_JUMP = 5,
    GROUP_5_PUSH = 6,

    MOD_NO_DISPLACEMENT = 0,
    MOD_DISPLACEMENT_8 = 1,
    MOD_DISPLACEMENT_32 = 2,
    MOD_REGISTER = 3,
};

struct modrm {
    unsigned mod;
    unsigned reg;
    unsigned rm;
};

struct moved {
    uint8_t code[X86_MAX_LENGTH]; /* a copy, which the mover changes as it goes */
    struct x86_insn insn;
    uint64_t next;   /* the address after the original */
    uint64_t target; /* of a relative branch or a RIP-relative operand */
};

/* Returns false unless the `size` bytes at `address` start with an instruction. */
bool moved_decode(struct moved *moved, enum x86_mode mode, const uint8_t *code, size_t size,
                  uint64_t address);

static inline struct modrm moved_modrm(const struct moved *moved)
{
    const unsigned byte = moved->code[moved->insn.modrm.offset];
    return (struct modrm){byte >> 6, byte >> 3 & 7, byte & 7};
}

static inline uint8_t modrm_byte(struct modrm modrm)
{
    return (uint8_t)(modrm.mod << 6 | modrm.reg << 3 | modrm.rm);
}

/* Changes the reg field, which names a register or one of a group's operations. */
static inline void moved_set_reg(struct moved *moved, unsigned reg)
{
    const struct modrm modrm = moved_modrm(moved);
    moved->code[moved->insn.modrm.offset] = modrm_byte((struct modrm){modrm.mod, reg, modrm.rm});
}

/* The register that the ModRM operand is, or is based on. It has no vector prefix, and has one. */
static inline unsigned moved_base(const struct moved *moved)
{
    const struct x86_insn *insn = &moved->insn;
    const unsigned low = moved->code[insn->modrm.offset + insn->modrm.size - 1] & 7;

    return insn->rex & X86_REX_B ? X86_R8 + low : low;
}

static inline bool moved_is_group_5(const struct moved *moved, unsigned operation)
{
    return x86_has_opcode(&moved->insn, X86_MAP_PRIMARY, OPCODE_GROUP_5) &&
           moved_modrm(moved).reg == operation;
}

/* Opcodes from `first` to `last` of one map. */
struct opcode_range {
    uint8_t map;
    uint8_t first;
    uint8_t last;
};

static inline bool moved_is_among(const struct moved *moved, const struct opcode_range *ranges,
                                  size_t count)
{
    const struct x86_insn *insn = &moved->insn;

    for (size_t i = 0; i < count; i++) {
        if (insn->map == ranges[i].map && insn->opcode >= ranges[i].first &&
            insn->opcode <= ranges[i].last) {
            return true;
        }
    }
    return false;
}

/* far_operand.c. Writes an instruction whose RIP-relative operand is more than 2 GB away. */
void moved_write_with_far_operand(struct patch_writer *writer, struct moved *moved);

/* How an unwinder gets past a fault in moved x64 code, which it takes for a leaf function. */
enum moved_unwinding {
    UNWINDS_AS_LEAF,   /* The function's own return address is still on top. */
    UNWINDS_AS_CALLEE, /* The last instruction has to run with the address after it on top. */
    CANNOT_UNWIND,
};

/* faults.c */
enum moved_unwinding moved_unwinding(const uint8_t *code, size_t size, bool has_handler);
