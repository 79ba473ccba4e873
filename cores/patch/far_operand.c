/*
 * An x64 instruction whose RIP-relative operand is out of reach. It gets the address in a register
 * that it does not use, which waits in a struct patch_far_frame meanwhile:
 *
 *   push rsp, rbx, rsi, rdi and the marker
 *   mov  rsi, address
 *   add  [rsi], eax        was add [rip + displacement], eax
 *   mov  rsi, [rsp + 16]
 *   lea  rsp, [rsp + 40]
 */
#include "cores/patch/moved.h"

enum {
    PREFIX_VEX_2 = 0xc5,
    PREFIX_VEX_3 = 0xc4,
    PREFIX_EVEX = 0x62,
    PREFIX_XOP = 0x8f,
    /* In the byte after a vector prefix. They, and vvvv, are stored inverted. */
    VECTOR_NOT_R = 0x80,
    VECTOR_NOT_B = 0x20,

    OPCODE_PUSH = 0x50,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    SIB_RSP = 0x24,

    FRAME_TOP = offsetof(struct patch_far_frame, top),
    FRAME_SIZE = sizeof(struct patch_far_frame),
};

/* What the instruction's register fields hold. They need not stand for general registers. */
struct register_fields {
    unsigned reg;
    unsigned vvvv; /* X86_REGISTER_COUNT if it has none */
};

static size_t vector_prefix_offset(const struct moved *moved)
{
    const uint8_t *byte = moved->code;

    while (*byte != PREFIX_VEX_2 && *byte != PREFIX_VEX_3 && *byte != PREFIX_EVEX &&
           *byte != PREFIX_XOP) {
        byte++;
    }
    return (size_t)(byte - moved->code);
}

static struct register_fields fields_of(const struct moved *moved)
{
    const unsigned reg = moved_modrm(moved).reg;

    if (!moved->insn.vector) {
        return (struct register_fields){moved->insn.rex & X86_REX_R ? X86_R8 + reg : reg,
                                        X86_REGISTER_COUNT};
    }
    const uint8_t *prefix = moved->code + vector_prefix_offset(moved);
    const unsigned last = prefix[prefix[0] == PREFIX_VEX_2 ? 1 : 2];

    return (struct register_fields){prefix[1] & VECTOR_NOT_R ? reg : X86_R8 + reg, ~last >> 3 & 15};
}

/* A RIP-relative operand ignores the bit that extends its base. A register's would not. */
static void clear_base_extension(struct moved *moved)
{
    const struct x86_insn *insn = &moved->insn;

    if (insn->vector) {
        uint8_t *prefix = moved->code + vector_prefix_offset(moved);
        prefix[1] |= prefix[0] == PREFIX_VEX_2 ? 0 : VECTOR_NOT_B;
    } else if (insn->rex) {
        const size_t opcode_size = insn->map <= X86_MAP_0F ? insn->map + 1U : 3;
        moved->code[insn->modrm.offset - opcode_size - 1] &= (uint8_t)~X86_REX_B;
    }
}

/* Without a REX prefix, the byte register that has rsp's number is ah. */
static bool has_byte_register(const struct x86_insn *insn)
{
    if (insn->map == X86_MAP_PRIMARY) {
        return insn->opcode % 2 == 0;
    }
    return insn->map == X86_MAP_0F && (insn->opcode == 0xb0 || insn->opcode == 0xc0);
}

static bool names_stack_pointer(const struct moved *moved, struct register_fields fields)
{
    /* Those whose register fields name general registers. */
    static const struct opcode_range plain[] = {
        {X86_MAP_PRIMARY, 0x00, 0x6b}, /* arithmetic, movsxd, imul */
        {X86_MAP_PRIMARY, 0x84, 0x8b}, /* test, xchg, mov */
        {X86_MAP_PRIMARY, 0x8d, 0x8d}, /* lea */
        {X86_MAP_0F, 0x02, 0x03},      /* lar, lsl */
        {X86_MAP_0F, 0x40, 0x4f},      /* cmov */
        {X86_MAP_0F, 0x78, 0x79},      /* vmread, vmwrite */
        {X86_MAP_0F, 0xa3, 0xad},      /* bt, bts, shld, shrd */
        {X86_MAP_0F, 0xaf, 0xb8},      /* imul, cmpxchg, lss, btr, movzx, popcnt */
        {X86_MAP_0F, 0xbb, 0xc1},      /* btc, bsf, bsr, movsx, xadd */
        {X86_MAP_0F, 0xc3, 0xc3},      /* movnti */
        {X86_MAP_0F38, 0x80, 0x82},    /* invept, invvpid, invpcid */
        {X86_MAP_0F38, 0xf0, 0xff},    /* movbe, crc32, adcx */
    };
    static const struct opcode_range vector[] = {
        {X86_MAP_0F, 0x2c, 0x2d},   /* conversions to integers */
        {X86_MAP_0F, 0x78, 0x79},   /* and to unsigned ones */
        {X86_MAP_0F38, 0xe0, 0xff}, /* cmpccxadd, BMI */
        {X86_MAP_0F3A, 0xf0, 0xf0}, /* rorx */
    };
    const struct x86_insn *insn = &moved->insn;

    if (fields.reg != X86_RSP && fields.vvvv != X86_RSP) {
        return false;
    }
    if (insn->vector) {
        return insn->map > X86_MAP_0F3A || moved_is_among(moved, vector, COUNT_OF(vector));
    }
    if (insn->map == X86_MAP_0F && (insn->opcode == 0x2c || insn->opcode == 0x2d)) {
        return insn->repeat != 0; /* Only the scalar conversions give an integer. */
    }
    return moved_is_among(moved, plain, COUNT_OF(plain)) && (insn->rex || !has_byte_register(insn));
}

/* With a memory operand, nothing uses rsi or rdi unnamed; nor rbx, if it names the other two. */
static enum x86_register free_register(struct register_fields fields)
{
    if (fields.reg != X86_RSI && fields.vvvv != X86_RSI) {
        return X86_RSI;
    }
    return fields.reg != X86_RDI && fields.vvvv != X86_RDI ? X86_RDI : X86_RBX;
}

/* `opcode` with `reg` and the word at `offset` in the frame. */
static void write_frame_access(struct patch_writer *writer, uint8_t opcode, unsigned reg,
                               uint8_t offset)
{
    PATCH_WRITE(writer, 0x48, opcode, modrm_byte((struct modrm){MOD_DISPLACEMENT_8, reg, X86_RSP}),
                SIB_RSP, offset);
}

static void write_give_back(struct patch_writer *writer, enum x86_register borrowed)
{
    static const uint8_t offsets[] = {
        [X86_RBX] = offsetof(struct patch_far_frame, rbx),
        [X86_RSI] = offsetof(struct patch_far_frame, rsi),
        [X86_RDI] = offsetof(struct patch_far_frame, rdi),
    };
    write_frame_access(writer, OPCODE_LOAD, borrowed, offsets[borrowed]);
}

static void write_frame(struct patch_writer *writer, const struct moved *moved,
                        enum x86_register base)
{
    PATCH_WRITE(writer, OPCODE_PUSH + X86_RSP, OPCODE_PUSH + X86_RBX, OPCODE_PUSH + X86_RSI,
                OPCODE_PUSH + X86_RDI);
    patch_write_load(writer, base, writer->far_frame_marker);
    PATCH_WRITE(writer, (uint8_t)(OPCODE_PUSH + base));
    patch_write_load(writer, base, moved->target);
}

static void write_through(struct patch_writer *writer, struct moved *moved, enum x86_register base)
{
    const struct x86_insn *insn = &moved->insn;

    clear_base_extension(moved);
    patch_write(writer, moved->code, insn->modrm.offset);
    PATCH_WRITE(writer,
                modrm_byte((struct modrm){MOD_NO_DISPLACEMENT, moved_modrm(moved).reg, base}));
    patch_write(writer, moved->code + insn->immediate.offset, insn->immediate.size);
}

static void write_plain(struct patch_writer *writer, struct moved *moved, enum x86_register base)
{
    write_frame(writer, moved, base);
    write_through(writer, moved, base);
    write_give_back(writer, base);
    write_frame_access(writer, OPCODE_LEA, X86_RSP, FRAME_SIZE);
}

/* rdi stands in for the stack pointer. */
static void write_with_stack_pointer(struct patch_writer *writer, struct moved *moved)
{
    moved_set_reg(moved, X86_RDI);
    write_frame(writer, moved, X86_RSI);
    write_frame_access(writer, OPCODE_LOAD, X86_RDI, FRAME_TOP);
    write_through(writer, moved, X86_RSI);
    write_frame_access(writer, OPCODE_STORE, X86_RDI, FRAME_TOP);
    write_give_back(writer, X86_RSI);
    write_give_back(writer, X86_RDI);
    write_frame_access(writer, OPCODE_LOAD, X86_RSP, FRAME_TOP);
}

static void write_push(struct patch_writer *writer, struct moved *moved)
{
    moved_set_reg(moved, GROUP_5_PUSH);
    write_frame(writer, moved, X86_RSI);
    write_through(writer, moved, X86_RSI);
    write_frame_access(writer, OPCODE_POP_MEMORY, 0, FRAME_TOP);
    write_give_back(writer, X86_RSI);
    write_frame_access(writer, OPCODE_LEA, X86_RSP, FRAME_TOP);
}

/* It becomes a store of rdi, so that the frame is on top if that faults. */
static void write_pop(struct patch_writer *writer, const struct moved *moved)
{
    static const uint8_t segment_prefixes[] = {[X86_FS] = 0x64, [X86_GS] = 0x65};

    write_frame(writer, moved, X86_RSI);
    write_frame_access(writer, OPCODE_LOAD, X86_RDI, FRAME_SIZE);
    if (moved->insn.segment != X86_NO_SEGMENT) {
        PATCH_WRITE(writer, segment_prefixes[moved->insn.segment]);
    }
    PATCH_WRITE(writer, 0x48, OPCODE_STORE,
                modrm_byte((struct modrm){MOD_NO_DISPLACEMENT, X86_RDI, X86_RSI}));
    write_give_back(writer, X86_RSI);
    write_give_back(writer, X86_RDI);
    write_frame_access(writer, OPCODE_LEA, X86_RSP, FRAME_SIZE + sizeof(uint64_t));
}

void moved_write_with_far_operand(struct patch_writer *writer, struct moved *moved)
{
    const struct x86_insn *insn = &moved->insn;
    const struct register_fields fields = fields_of(moved);
    const bool jumps = moved_is_group_5(moved, GROUP_5_JUMP);
    const bool pushes = jumps || moved_is_group_5(moved, GROUP_5_PUSH);
    const bool pops = x86_has_opcode(insn, X86_MAP_PRIMARY, OPCODE_POP_MEMORY) &&
                      moved_modrm(moved).reg == 0 && !insn->lock;
    const bool is_narrow = insn->operand_16 && !(insn->rex & X86_REX_W);
    const bool uses_stack_pointer = names_stack_pointer(moved, fields);

    if (!writer->far_frame_marker || insn->flow == X86_FLOW_FAR ||
        ((pushes || pops) && is_narrow) || (uses_stack_pointer && insn->vector)) {
        patch_fail(writer, PATCH_OUT_OF_REACH);
    } else if (pushes) {
        write_push(writer, moved);
    } else if (pops) {
        write_pop(writer, moved);
    } else if (uses_stack_pointer) {
        write_with_stack_pointer(writer, moved);
    } else {
        write_plain(writer, moved, free_register(fields));
    }
    if (jumps) {
        PATCH_WRITE(writer, OPCODE_RETURN);
    }
}
