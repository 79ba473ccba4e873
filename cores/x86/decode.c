#include "cores/x86/decode.h"

#include "cores/x86/flow.h"

/*
 * What follows each opcode, after the opcode maps in appendix A of the Intel SDM, volume 2.
 *
 *   .  nothing           m  ModRM                 r  ModRM that always names a register
 *   b  imm8              B  ModRM and imm8        D  ModRM and imm32
 *   w  imm16             e  imm16 and imm8        Z  ModRM and imm16 or imm32
 *   z  imm16 or imm32    v  imm16, 32 or 64       j  rel16 or rel32
 *   o  memory offset     f  far pointer           t  ModRM; /0 and /1 have an immediate
 *   p  prefix            x  escape                !  undefined
 */
/* clang-format off */
static const char primary_shapes[256] =
 /*  0123456789abcdef */
    "mmmmbz..mmmmbz.x" /* 0 */
    "mmmmbz..mmmmbz.." /* 1 */
    "mmmmbzp.mmmmbzp." /* 2 */
    "mmmmbzp.mmmmbzp." /* 3 */
    "................" /* 4 */
    "................" /* 5 */
    "..mmppppzZbB...." /* 6 */
    "bbbbbbbbbbbbbbbb" /* 7 */
    "BZBBmmmmmmmmmmmm" /* 8 */
    "..........f....." /* 9 */
    "oooo....bz......" /* a */
    "bbbbbbbbvvvvvvvv" /* b */
    "BBw.mmBZe.w..b.." /* c */
    "mmmmbb..mmmmmmmm" /* d */
    "bbbbbbbbjjfb...." /* e */
    "p.pp..tt......mm" /* f */;

static const char two_byte_shapes[256] =
 /*  0123456789abcdef */
    "mmmm!.....!.!m.B" /* 0 */
    "mmmmmmmmmmmmmmmm" /* 1 */
    "rrrr!!!!mmmmmmmm" /* 2 */
    "......!.x!x!!!!!" /* 3 */
    "mmmmmmmmmmmmmmmm" /* 4 */
    "mmmmmmmmmmmmmmmm" /* 5 */
    "mmmmmmmmmmmmmmmm" /* 6 */
    "BBBBmmm.mmmmmmmm" /* 7 */
    "jjjjjjjjjjjjjjjj" /* 8 */
    "mmmmmmmmmmmmmmmm" /* 9 */
    "...mBmmm...mBmmm" /* a */
    "mmmmmmmmmmBmmmmm" /* b */
    "mmBmBBBm........" /* c */
    "mmmmmmmmmmmmmmmm" /* d */
    "mmmmmmmmmmmmmmmm" /* e */
    "mmmmmmmmmmmmmmmm" /* f */;

static const uint8_t undefined_in_64_bit_mode[] = {
    0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f, 0x37,
    0x3f, 0x60, 0x61, 0x82, 0x9a, 0xce, 0xd4, 0xd5, 0xd6, 0xea,
};
/* clang-format on */

enum {
    MAP_EVEX_5 = 5,
    MAP_EVEX_6 = 6,
    MAP_XOP_8 = 8,
    MAP_XOP_9 = 9,
    MAP_XOP_A = 10,
};

/* Reads past the end give zeros, so that only x86_decode has to check the length. */
struct decoder {
    const uint8_t *code;
    size_t size;
    unsigned position;
    bool is_64;
    struct x86_insn *insn;
};

static uint8_t byte_at(const struct decoder *decoder, unsigned position)
{
    return position < decoder->size ? decoder->code[position] : 0;
}

static uint8_t take_byte(struct decoder *decoder)
{
    return byte_at(decoder, decoder->position++);
}

static struct x86_field take_field(struct decoder *decoder, unsigned size)
{
    const struct x86_field field = {(uint8_t)decoder->position, (uint8_t)size};
    decoder->position += size;
    return field;
}

static unsigned modrm_reg(const struct decoder *decoder)
{
    return (byte_at(decoder, decoder->insn->modrm.offset) >> 3) & 7;
}

static enum x86_segment segment_of_prefix(uint8_t prefix)
{
    static const uint8_t prefixes[X86_NO_SEGMENT] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65};
    enum x86_segment segment = X86_ES;

    while (segment < X86_NO_SEGMENT && prefixes[segment] != prefix) {
        segment++;
    }
    return segment;
}

static void take_prefixes(struct decoder *decoder)
{
    struct x86_insn *insn = decoder->insn;

    for (; decoder->position < X86_MAX_LENGTH; decoder->position++) {
        const uint8_t byte = byte_at(decoder, decoder->position);
        if (decoder->is_64 && (byte & 0xf0) == 0x40) {
            insn->rex = byte;
            continue;
        }
        if (primary_shapes[byte] != 'p') {
            return;
        }
        insn->rex = 0; /* REX counts only directly before the opcode. */
        insn->operand_16 |= byte == 0x66;
        insn->address_short |= byte == 0x67;
        if (byte == 0xf2 || byte == 0xf3) {
            insn->repeat = byte;
        }
        insn->lock |= byte == 0xf0;

        /* 64-bit mode ignores ES, CS, SS and DS: they do not even cancel an FS or GS. */
        const enum x86_segment segment = segment_of_prefix(byte);
        if (segment != X86_NO_SEGMENT && (!decoder->is_64 || segment >= X86_FS)) {
            insn->segment = (uint8_t)segment;
        }
    }
}

/* C4, C5, 62 and 8F are also les, lds, bound and pop; the next byte tells which is meant. */
static bool starts_vector_prefix(const struct decoder *decoder, uint8_t first)
{
    const uint8_t next = byte_at(decoder, decoder->position);

    if (first == 0x8f) {
        return (next & 0x1f) >= MAP_XOP_8;
    }
    return (first == 0xc4 || first == 0xc5 || first == 0x62) && (decoder->is_64 || next >= 0xc0);
}

static char take_vector_opcode(struct decoder *decoder, uint8_t first)
{
    struct x86_insn *insn = decoder->insn;
    const uint8_t selector = take_byte(decoder);

    insn->vector = true;
    if (first == 0xc5) {
        insn->map = X86_MAP_0F;
    } else if (first == 0x62) {
        insn->map = selector & 0x07;
        decoder->position += 2;
    } else {
        insn->map = selector & 0x1f;
        decoder->position += 1;
    }
    insn->opcode = take_byte(decoder);

    switch (insn->map) {
    case X86_MAP_0F:
        if (insn->opcode == 0x77) { /* vzeroupper and vzeroall */
            return '.';
        }
        return two_byte_shapes[insn->opcode] == 'B' ? 'B' : 'm';
    case X86_MAP_0F38:
    case MAP_EVEX_5:
    case MAP_EVEX_6:
    case MAP_XOP_9:
        return 'm';
    case X86_MAP_0F3A:
    case MAP_XOP_8:
        return 'B';
    case MAP_XOP_A:
        return 'D';
    default:
        return '!';
    }
}

static char take_escaped_opcode(struct decoder *decoder)
{
    struct x86_insn *insn = decoder->insn;
    const uint8_t second = take_byte(decoder);

    if (two_byte_shapes[second] == 'x') {
        insn->map = second == 0x38 ? X86_MAP_0F38 : X86_MAP_0F3A;
        insn->opcode = take_byte(decoder);
        return insn->map == X86_MAP_0F38 ? 'm' : 'B';
    }
    insn->map = X86_MAP_0F;
    insn->opcode = second;
    return two_byte_shapes[second];
}

/* Returns the opcode's shape. */
static char take_opcode(struct decoder *decoder)
{
    const uint8_t first = take_byte(decoder);

    if (first == 0x0f) {
        return take_escaped_opcode(decoder);
    }
    if (starts_vector_prefix(decoder, first)) {
        return take_vector_opcode(decoder, first);
    }
    decoder->insn->opcode = first;
    for (size_t i = 0; decoder->is_64 && i < sizeof(undefined_in_64_bit_mode); i++) {
        if (undefined_in_64_bit_mode[i] == first) {
            return '!';
        }
    }
    return primary_shapes[first];
}

static void take_modrm(struct decoder *decoder, bool register_only)
{
    struct x86_insn *insn = decoder->insn;
    const uint8_t modrm = byte_at(decoder, decoder->position);
    const unsigned mod = modrm >> 6;
    const unsigned rm = modrm & 7;

    if (mod == 3 || register_only) {
        insn->modrm = take_field(decoder, 1);
        return;
    }
    if (!decoder->is_64 && insn->address_short) {
        insn->modrm = take_field(decoder, 1);
        insn->displacement = take_field(decoder, mod == 0 && rm == 6 ? 2 : mod);
        return;
    }

    const bool has_sib = rm == 4;
    const unsigned base = has_sib ? byte_at(decoder, decoder->position + 1) & 7 : rm;
    const bool has_no_base = mod == 0 && base == 5;

    insn->rip_relative = decoder->is_64 && has_no_base && !has_sib;
    insn->modrm = take_field(decoder, has_sib ? 2 : 1);
    insn->displacement = take_field(decoder, has_no_base || mod == 2 ? 4 : mod);
}

static unsigned immediate_size(const struct decoder *decoder, char shape)
{
    const struct x86_insn *insn = decoder->insn;
    const bool wide = insn->rex & X86_REX_W;
    const unsigned operand_size = insn->operand_16 && !wide ? 2 : 4;

    switch (shape) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'D':
        return 4;
    case 'z':
    case 'Z':
        return operand_size;
    case 'v':
        return wide ? 8 : operand_size;
    case 'j': /* Intel CPUs ignore 66 on a 64-bit branch. */
        return decoder->is_64 ? 4 : operand_size;
    case 'f':
        return operand_size + 2;
    case 'o':
        return (decoder->is_64 ? 8U : 4U) >> insn->address_short;
    case 't':
        if (modrm_reg(decoder) >= 2) {
            return 0;
        }
        return insn->opcode == 0xf6 ? 1 : operand_size;
    default: {
        const bool is_extrq_or_insertq =
            x86_has_opcode(insn, X86_MAP_0F, 0x78) && (insn->operand_16 || insn->repeat);
        return is_extrq_or_insertq ? 2 : 0;
    }
    }
}

int64_t x86_field_value(const uint8_t *code, struct x86_field field)
{
    switch (field.size) {
    case 1:
        return (int8_t)code[field.offset];
    case 2:
        return (int16_t)load16(code + field.offset);
    case 4:
        return (int32_t)load32(code + field.offset);
    case 8:
        return (int64_t)load64(code + field.offset);
    default:
        return 0;
    }
}

enum x86_status x86_decode(const uint8_t *code, size_t size, enum x86_mode mode,
                           struct x86_insn *insn)
{
    struct decoder decoder = {code, size, 0, mode == X86_MODE_64, insn};

    *insn = (struct x86_insn){.segment = X86_NO_SEGMENT};
    take_prefixes(&decoder);
    const char shape = take_opcode(&decoder);
    if (shape == 'm' || shape == 'r' || shape == 't' || (shape >= 'A' && shape <= 'Z')) {
        take_modrm(&decoder, shape == 'r');
    }
    insn->immediate = take_field(&decoder, immediate_size(&decoder, shape));

    if (decoder.position > size && size < X86_MAX_LENGTH) {
        return X86_TRUNCATED;
    }
    if (shape == '!' || decoder.position > X86_MAX_LENGTH) {
        return X86_INVALID;
    }
    insn->length = (uint8_t)decoder.position;

    insn->flow = x86_flow_of(code, insn);
    if (x86_is_relative_branch(insn)) {
        insn->relative = (int32_t)x86_field_value(code, insn->immediate);
    } else if (insn->rip_relative) {
        insn->relative = (int32_t)x86_field_value(code, insn->displacement);
    }
    return X86_OK;
}
