/* From an operand's encoding to its place. */
#include "cores/x86/actions/run.h"

enum {
    NO_REGISTER = X86_REGISTER_COUNT,
    MOD_REGISTER = 3,
    XMM_HALF = X86_XMM_SIZE / 2,
};

/* An operand of a fixed size is a part of one of the others. */
static const struct part {
    uint8_t whole;
    uint8_t size;
    uint8_t start;
} parts[X86_XRM_HIGH + 1] = {
    [X86_RM8] = {X86_RM, 1, 0},
    [X86_RM16] = {X86_RM, 2, 0},
    [X86_RM32] = {X86_RM, 4, 0},
    [X86_REG32] = {X86_REG, 4, 0},
    [X86_XREG] = {X86_XREG, X86_XMM_SIZE, 0},
    [X86_XREG32] = {X86_XREG, 4, 0},
    [X86_XREG64] = {X86_XREG, XMM_HALF, 0},
    [X86_XREG_HIGH] = {X86_XREG, XMM_HALF, XMM_HALF},
    [X86_XRM] = {X86_XRM, X86_XMM_SIZE, 0},
    [X86_XRM32] = {X86_XRM, 4, 0},
    [X86_XRM64] = {X86_XRM, XMM_HALF, 0},
    [X86_XRM_HIGH] = {X86_XRM, XMM_HALF, XMM_HALF},
};

struct address {
    uint8_t base;
    uint8_t index;
    uint8_t scale; /* as a shift */
};

struct x86_place x86_register_place(enum x86_register number, unsigned size)
{
    return (struct x86_place){
        .kind = X86_IN_REGISTER, .size = (uint8_t)size, .number = (uint8_t)number};
}

struct x86_place x86_memory_place(enum x86_segment segment, uint64_t offset, unsigned size)
{
    return (struct x86_place){offset, X86_IN_MEMORY, (uint8_t)size, (uint8_t)segment, 0};
}

static struct x86_place high_byte(unsigned number)
{
    return (struct x86_place){
        .kind = X86_IN_REGISTER, .size = 1, .number = (uint8_t)number, .start = 1};
}

struct x86_place x86_ah(void)
{
    return high_byte(X86_RAX);
}

static struct x86_place constant(uint64_t value, unsigned size)
{
    return (struct x86_place){
        .value = x86_truncate(value, size), .kind = X86_IN_INSTRUCTION, .size = (uint8_t)size};
}

/* Joins the low three bits of `bits` with their bit of the REX prefix. */
static uint8_t register_number(const struct x86_prepared *prepared, unsigned bits,
                               enum x86_rex_bit rex_bit)
{
    return (bits & 7) | (prepared->insn.rex & rex_bit ? 8 : 0);
}

static struct x86_place named_register(const struct x86_prepared *prepared, uint8_t number,
                                       struct part part)
{
    if (part.whole == X86_XREG || part.whole == X86_XRM) {
        return (struct x86_place){0, X86_IN_XMM, part.size, number, part.start};
    }
    if (part.size == 1 && number >= X86_RSP && !prepared->insn.rex) {
        return high_byte(number - X86_RSP);
    }
    return x86_register_place(number, part.size);
}

static struct address address_16(uint8_t modrm)
{
    static const struct address addresses[8] = {
        {X86_RBX, X86_RSI, 0},     {X86_RBX, X86_RDI, 0},     {X86_RBP, X86_RSI, 0},
        {X86_RBP, X86_RDI, 0},     {X86_RSI, NO_REGISTER, 0}, {X86_RDI, NO_REGISTER, 0},
        {X86_RBP, NO_REGISTER, 0}, {X86_RBX, NO_REGISTER, 0},
    };
    struct address address = addresses[modrm & 7];

    if (modrm >> 6 == 0 && (modrm & 7) == 6) {
        address.base = NO_REGISTER;
    }
    return address;
}

static struct address address_32_or_64(const struct x86_prepared *prepared, const uint8_t *modrm)
{
    const bool has_sib = prepared->insn.modrm.size == 2;
    const uint8_t last = modrm[has_sib];
    struct address address = {register_number(prepared, last, X86_REX_B), NO_REGISTER, 0};

    if (modrm[0] >> 6 == 0 && (last & 7) == X86_RBP) {
        address.base = NO_REGISTER;
    }
    if (has_sib) {
        const uint8_t index = register_number(prepared, last >> 3, X86_REX_X);
        address.index = index == X86_RSP ? NO_REGISTER : index;
        address.scale = last >> 6;
    }
    return address;
}

static struct x86_place in_segment(const struct x86_run *run, enum x86_segment usual,
                                   uint64_t offset, unsigned size)
{
    const enum x86_segment chosen = run->prepared->insn.segment;

    return x86_memory_place(chosen == X86_NO_SEGMENT ? usual : chosen,
                            x86_truncate(offset, run->prepared->address_size), size);
}

static struct x86_place modrm_memory(const struct x86_run *run, const uint8_t *modrm, unsigned size)
{
    const struct x86_prepared *prepared = run->prepared;
    const struct address address =
        prepared->address_size == 2 ? address_16(*modrm) : address_32_or_64(prepared, modrm);
    uint64_t offset = (uint64_t)x86_field_value(prepared->code, prepared->insn.displacement);

    if (prepared->insn.rip_relative) {
        offset += run->cpu->ip + prepared->insn.length;
    }
    if (address.base != NO_REGISTER) {
        offset += run->cpu->registers[address.base];
    }
    if (address.index != NO_REGISTER) {
        offset += run->cpu->registers[address.index] << address.scale;
    }
    const bool is_on_stack = address.base == X86_RSP || address.base == X86_RBP;
    return in_segment(run, is_on_stack ? X86_SS : X86_DS, offset, size);
}

struct x86_place x86_operand(const struct x86_run *run, unsigned position)
{
    const struct x86_prepared *prepared = run->prepared;
    const uint8_t *modrm = prepared->code + prepared->insn.modrm.offset;
    const uint8_t operand = prepared->form->operands[position];
    const struct part part =
        parts[operand].size ? parts[operand] : (struct part){operand, prepared->operand_size, 0};
    const uint64_t immediate = (uint64_t)x86_field_value(prepared->code, prepared->insn.immediate);

    switch (part.whole) {
    case X86_RM:
    case X86_XRM:
        if (*modrm >> 6 != MOD_REGISTER) {
            return modrm_memory(run, modrm, part.size);
        }
        return named_register(prepared, register_number(prepared, *modrm, X86_REX_B), part);
    case X86_REG:
    case X86_XREG:
        return named_register(prepared, register_number(prepared, *modrm >> 3, X86_REX_R), part);
    case X86_OPCODE_REG:
        return named_register(prepared, register_number(prepared, prepared->insn.opcode, X86_REX_B),
                              part);
    case X86_ACC:
        return x86_register_place(X86_RAX, part.size);
    case X86_REL:
        return constant(run->cpu->ip + prepared->insn.length + (uint64_t)prepared->insn.relative,
                        part.size);
    case X86_MOFFS:
        return in_segment(run, X86_DS, immediate, part.size);
    case X86_AT_SI:
        return in_segment(run, X86_DS, run->cpu->registers[X86_RSI], part.size);
    case X86_AT_DI:
        return x86_memory_place(
            X86_ES, x86_truncate(run->cpu->registers[X86_RDI], prepared->address_size), part.size);
    default:
        return constant(immediate, part.size);
    }
}
