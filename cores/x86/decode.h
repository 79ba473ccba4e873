/*
 * The x86 and x64 length decoder.
 *
 * It finds an instruction's length, its fields and its effect on control flow. For every valid
 * instruction these are exact. It does not reject every undefined encoding: one that has the shape
 * of a valid instruction gets that shape's length.
 */
#pragma once

#include "cores/base/bytes.h"

enum {
    X86_MAX_LENGTH = 15
};

enum x86_mode {
    X86_MODE_32,
    X86_MODE_64,
};

static inline enum x86_mode x86_mode_for(size_t pointer_size)
{
    return pointer_size == sizeof(uint32_t) ? X86_MODE_32 : X86_MODE_64;
}

/* General registers in encoding order. */
enum x86_register {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_RSI,
    X86_RDI,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_REGISTER_COUNT,
};

/* Segment registers in encoding order. */
enum x86_segment {
    X86_ES,
    X86_CS,
    X86_SS,
    X86_DS,
    X86_FS,
    X86_GS,
    X86_NO_SEGMENT,
};

enum x86_rex_bit {
    X86_REX_B = 1,
    X86_REX_X = 2,
    X86_REX_R = 4,
    X86_REX_W = 8,
};

enum x86_status {
    X86_OK,
    X86_TRUNCATED, /* the bytes end inside the instruction */
    X86_INVALID,   /* no such opcode in this mode, or longer than 15 bytes */
};

/* Opcode maps, numbered as VEX numbers them. EVEX and XOP add higher numbers. */
enum x86_map {
    X86_MAP_PRIMARY,
    X86_MAP_0F,
    X86_MAP_0F38,
    X86_MAP_0F3A,
};

enum x86_flow {
    X86_FLOW_NEXT,          /* goes on to the next instruction */
    X86_FLOW_JUMP,          /* jmp rel */
    X86_FLOW_BRANCH,        /* jcc rel */
    X86_FLOW_LOOP,          /* loop, jrcxz and xbegin: relative, with no other encoding */
    X86_FLOW_CALL,          /* call rel */
    X86_FLOW_JUMP_INDIRECT, /* near, through a register or memory */
    X86_FLOW_CALL_INDIRECT,
    X86_FLOW_RETURN, /* near */
    X86_FLOW_FAR,    /* far call, jump and return, iret, and system call transitions */
    X86_FLOW_TRAP,   /* int, int1, int3, into, ud0, ud1 and ud2 */
};

/* Where a field lies in the instruction. Its size is 0 if there is none. */
struct x86_field {
    uint8_t offset;
    uint8_t size;
};

struct x86_insn {
    uint8_t length;
    uint8_t map;
    uint8_t opcode;
    uint8_t rex;     /* 0 if there is none */
    uint8_t repeat;  /* the last F2 or F3 prefix, or 0 */
    uint8_t segment; /* the override that counts in this mode, or X86_NO_SEGMENT */
    bool lock;
    bool operand_16;    /* 66 prefix */
    bool address_short; /* 67 prefix */
    bool vector;        /* VEX, EVEX or XOP */
    bool rip_relative;
    enum x86_flow flow;
    struct x86_field modrm; /* two bytes if a SIB byte follows */
    struct x86_field displacement;
    struct x86_field immediate;
    /* For a relative branch or a RIP-relative operand: the target less the instruction's end. */
    int32_t relative;
};

/* Decodes the instruction at `code`, reading at most `size` bytes. */
enum x86_status x86_decode(const uint8_t *code, size_t size, enum x86_mode mode,
                           struct x86_insn *insn);

/* The value of a field of 1, 2, 4 or 8 bytes, sign-extended. Any other gives 0. */
int64_t x86_field_value(const uint8_t *code, struct x86_field field);

/* True for the flows whose target is in `relative`. */
static inline bool x86_is_relative_branch(const struct x86_insn *insn)
{
    return insn->flow >= X86_FLOW_JUMP && insn->flow <= X86_FLOW_CALL;
}

static inline bool x86_is_call(const struct x86_insn *insn)
{
    return insn->flow == X86_FLOW_CALL || insn->flow == X86_FLOW_CALL_INDIRECT;
}

static inline bool x86_has_opcode(const struct x86_insn *insn, enum x86_map map, uint8_t opcode)
{
    return !insn->vector && insn->map == map && insn->opcode == opcode;
}

/* True for what linkers and assemblers put between functions: int3 and the no-ops. */
bool x86_is_filler(const struct x86_insn *insn);
