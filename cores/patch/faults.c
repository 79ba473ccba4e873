/*
 * Whether the first instructions of an x64 function can raise an exception that needs its unwind
 * data. A fault in the stack, the image or the CPU's own block raises none: the kernel
 * resolves it or stops.
 */
#include "cores/patch/moved.h"

enum {
    OPCODE_NOP = 0x1f,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_GROUP_3_BYTE = 0xf6,
    OPCODE_GROUP_3 = 0xf7,
    GROUP_3_DIV = 6,
    SIB_ABSOLUTE = 0x25,
};

static bool is_among(const struct moved *moved, const struct opcode_range *ranges, size_t count)
{
    return !moved->insn.vector && moved_is_among(moved, ranges, count);
}

static bool has_opcode(const struct moved *moved, uint8_t opcode)
{
    return x86_has_opcode(&moved->insn, X86_MAP_PRIMARY, opcode);
}

static unsigned reg_of(const struct moved *moved)
{
    return moved_modrm(moved).reg + (moved->insn.rex & X86_REX_R ? X86_R8 : 0);
}

/* The register that `mov register, rsp` writes, or rsp for any other instruction. */
static unsigned copy_of_stack_pointer(const struct moved *moved)
{
    if (moved_modrm(moved).mod != MOD_REGISTER || !(moved->insn.rex & X86_REX_W)) {
        return X86_RSP;
    }
    if (has_opcode(moved, OPCODE_STORE) && reg_of(moved) == X86_RSP) {
        return moved_base(moved);
    }
    return has_opcode(moved, OPCODE_LOAD) && moved_base(moved) == X86_RSP ? reg_of(moved) : X86_RSP;
}

static bool may_change_stack_pointer(const struct moved *moved)
{
    static const struct opcode_range implicit[] = {
        {X86_MAP_PRIMARY, 0x50, 0x5f}, {X86_MAP_PRIMARY, 0x68, 0x68}, {X86_MAP_PRIMARY, 0x6a, 0x6a},
        {X86_MAP_PRIMARY, 0x8f, 0x8f}, {X86_MAP_PRIMARY, 0x94, 0x94}, {X86_MAP_PRIMARY, 0x9c, 0x9d},
        {X86_MAP_PRIMARY, 0xc8, 0xc9}, {X86_MAP_0F, 0xa0, 0xa1},      {X86_MAP_0F, 0xa8, 0xa9},
    };
    static const struct opcode_range with_register[] = {
        {X86_MAP_PRIMARY, 0x00, 0x3f},
        {X86_MAP_PRIMARY, 0x87, 0x87},
        {X86_MAP_PRIMARY, OPCODE_LOAD, OPCODE_LEA},
    };

    if (is_among(moved, implicit, COUNT_OF(implicit)) || moved_is_group_5(moved, GROUP_5_PUSH)) {
        return true;
    }
    if (moved->insn.modrm.size == 0 || !(moved->insn.rex & X86_REX_W) ||
        copy_of_stack_pointer(moved) != X86_RSP) {
        return false;
    }
    return (moved_modrm(moved).mod == MOD_REGISTER && moved_base(moved) == X86_RSP) ||
           (reg_of(moved) == X86_RSP && is_among(moved, with_register, COUNT_OF(with_register)));
}

/* `frame` is a register that points into the stack. */
static bool operand_may_raise(const struct moved *moved, unsigned frame)
{
    const struct x86_insn *insn = &moved->insn;
    const bool has_sib = insn->modrm.size > 1;
    const uint8_t sib = moved->code[insn->modrm.offset + has_sib];

    if (insn->modrm.size == 0 || moved_modrm(moved).mod == MOD_REGISTER ||
        has_opcode(moved, OPCODE_LEA) || x86_has_opcode(insn, X86_MAP_0F, OPCODE_NOP)) {
        return false;
    }
    if (insn->address_short || (has_sib && ((sib >> 3 & 7) != X86_RSP || insn->rex & X86_REX_X))) {
        return true;
    }
    if (has_sib && sib == SIB_ABSOLUTE && moved_modrm(moved).mod == MOD_NO_DISPLACEMENT) {
        return insn->segment != X86_GS;
    }
    return insn->segment != X86_NO_SEGMENT ||
           !(insn->rip_relative || moved_base(moved) == X86_RSP || moved_base(moved) == frame);
}

static bool may_raise(const struct moved *moved, unsigned frame)
{
    /* What every x64 CPU has, and can fail only through its ModRM operand or by dividing. */
    static const struct opcode_range harmless[] = {
        {X86_MAP_PRIMARY, 0x00, 0x6b}, /* arithmetic, push, pop */
        {X86_MAP_PRIMARY, 0x70, 0x8d}, /* jcc, arithmetic, mov, lea */
        {X86_MAP_PRIMARY, 0x8f, 0x99}, /* pop, xchg, sign extensions */
        {X86_MAP_PRIMARY, 0x9c, 0x9f}, /* flags */
        {X86_MAP_PRIMARY, 0xa8, 0xa9}, /* test */
        {X86_MAP_PRIMARY, 0xb0, 0xc8}, /* mov, shifts, ret, enter */
        {X86_MAP_PRIMARY, 0xd0, 0xd3}, /* shifts */
        {X86_MAP_PRIMARY, 0xe0, 0xeb}, /* loop, in, out, jmp */
        {X86_MAP_PRIMARY, 0xec, 0xff}, /* in, out, flags, groups 3 to 5 */
        {X86_MAP_0F, 0x10, 0x21},      /* SSE moves, hints, reads of control registers */
        {X86_MAP_0F, 0x28, 0x29},      /* movaps */
        {X86_MAP_0F, 0x31, 0x31},      /* rdtsc */
        {X86_MAP_0F, 0x40, 0x4f},      /* cmov */
        {X86_MAP_0F, 0x54, 0x57},      /* SSE logic */
        {X86_MAP_0F, 0x60, 0x76},      /* SSE integers */
        {X86_MAP_0F, 0x7e, 0xa0},      /* movd, movdqa, jcc, setcc */
        {X86_MAP_0F, 0xaf, 0xaf},      /* imul */
        {X86_MAP_0F, 0xb6, 0xb7},      /* movzx */
        {X86_MAP_0F, 0xba, 0xbf},      /* bt, bsf, bsr, movsx */
        {X86_MAP_0F, 0xc8, 0xcf},      /* bswap */
        {X86_MAP_0F, 0xef, 0xef},      /* pxor */
    };
    const bool divides =
        (has_opcode(moved, OPCODE_GROUP_3_BYTE) || has_opcode(moved, OPCODE_GROUP_3)) &&
        moved_modrm(moved).reg >= GROUP_3_DIV;

    /* A moved call first pushes its return address, which leads to the function's unwind data. */
    if (x86_is_call(&moved->insn)) {
        return false;
    }
    /* A target that is not canonical faults in the jump itself. */
    const bool jumps_anywhere =
        moved->insn.flow == X86_FLOW_FAR ||
        (moved->insn.flow == X86_FLOW_JUMP_INDIRECT && !moved->insn.rip_relative);

    return divides || jumps_anywhere || !is_among(moved, harmless, COUNT_OF(harmless)) ||
           operand_may_raise(moved, frame);
}

/* True if it acts the same with one more word on the stack, and goes on to the next instruction. */
static bool ignores_stack_pointer(const struct moved *moved)
{
    /* Their reg field chooses an operation. */
    static const struct opcode_range groups[] = {
        {X86_MAP_PRIMARY, 0x80, 0x83}, {X86_MAP_PRIMARY, 0xc0, 0xc1}, {X86_MAP_PRIMARY, 0xd0, 0xd3},
        {X86_MAP_PRIMARY, 0xf6, 0xf7}, {X86_MAP_0F, 0xba, 0xba},
    };
    const struct x86_insn *insn = &moved->insn;

    if (insn->flow != X86_FLOW_NEXT || insn->vector || insn->rip_relative ||
        may_change_stack_pointer(moved)) {
        return false;
    }
    return insn->modrm.size == 0 ||
           (moved_base(moved) != X86_RSP &&
            (reg_of(moved) != X86_RSP || is_among(moved, groups, COUNT_OF(groups))));
}

enum moved_unwinding moved_unwinding(const uint8_t *code, size_t size, bool has_handler)
{
    bool needs_unwind_data = has_handler;
    unsigned frame = X86_RSP;
    struct moved moved;

    for (size_t offset = 0;
         offset < size && moved_decode(&moved, X86_MODE_64, code + offset, size - offset, offset);
         offset += moved.insn.length) {
        /* A return address may lie outside the scope of the instruction before it. */
        if (needs_unwind_data && may_raise(&moved, frame)) {
            return !has_handler && moved.next == size && ignores_stack_pointer(&moved)
                       ? UNWINDS_AS_CALLEE
                       : CANNOT_UNWIND;
        }
        if (patch_ends_flow(&moved.insn)) {
            break;
        }
        needs_unwind_data |= may_change_stack_pointer(&moved);
        frame = copy_of_stack_pointer(&moved);
    }
    return UNWINDS_AS_LEAF;
}

bool patch_can_unwind(const uint8_t *code, size_t size, bool has_handler)
{
    return moved_unwinding(code, size, has_handler) != CANNOT_UNWIND;
}
