#include "sim/fuzz/any_code.h"

#include "sim/fuzz/decode_facts.h"

enum {
    VEX_2 = 0xc5,
    VEX_3 = 0xc4,
    EVEX = 0x62,
    XOP = 0x8f,
    ATTEMPTS = 64,
};

const struct code_space code_spaces[CODE_SPACE_COUNT] = {
    {"one-byte", ZYDIS_INSTRUCTION_ENCODING_LEGACY, X86_MAP_PRIMARY, 16},
    {"0F", ZYDIS_INSTRUCTION_ENCODING_LEGACY, X86_MAP_0F, 10},
    {"0F 38", ZYDIS_INSTRUCTION_ENCODING_LEGACY, X86_MAP_0F38, 2},
    {"0F 3A", ZYDIS_INSTRUCTION_ENCODING_LEGACY, X86_MAP_0F3A, 1},
    {"3DNow!", ZYDIS_INSTRUCTION_ENCODING_3DNOW, X86_MAP_0F, 1},
    {"VEX 0F", ZYDIS_INSTRUCTION_ENCODING_VEX, X86_MAP_0F, 3},
    {"VEX 0F 38", ZYDIS_INSTRUCTION_ENCODING_VEX, X86_MAP_0F38, 2},
    {"VEX 0F 3A", ZYDIS_INSTRUCTION_ENCODING_VEX, X86_MAP_0F3A, 1},
    {"EVEX 0F", ZYDIS_INSTRUCTION_ENCODING_EVEX, X86_MAP_0F, 3},
    {"EVEX 0F 38", ZYDIS_INSTRUCTION_ENCODING_EVEX, X86_MAP_0F38, 2},
    {"EVEX 0F 3A", ZYDIS_INSTRUCTION_ENCODING_EVEX, X86_MAP_0F3A, 1},
    {"EVEX map 5", ZYDIS_INSTRUCTION_ENCODING_EVEX, 5, 1},
    {"EVEX map 6", ZYDIS_INSTRUCTION_ENCODING_EVEX, 6, 1},
    {"XOP map 8", ZYDIS_INSTRUCTION_ENCODING_XOP, 8, 1},
    {"XOP map 9", ZYDIS_INSTRUCTION_ENCODING_XOP, 9, 1},
    {"XOP map A", ZYDIS_INSTRUCTION_ENCODING_XOP, 10, 1},
};

/* Random bits, of which those in `ones` are mostly set and those in `zeros` mostly clear. */
static unsigned biased_byte(struct random *random, unsigned ones, unsigned zeros)
{
    const unsigned byte = random_below(random, 256);

    return random_one_in(random, 4) ? byte : (byte | ones) & ~zeros;
}

/* The biases are what most instructions demand: no extra register, no mask and no rounding. */
static void put_vector_prefix(struct code_writer *writer, const struct code_space *space)
{
    const unsigned unused_register = 0x78;
    const unsigned low_registers = writer->arch == ARCH_X86 ? 0xc0 : 0;
    struct random *random = writer->random;
    const unsigned extensions = random_below(random, 8) << 5 | low_registers;

    if (space->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        code_put(writer, EVEX);
        code_put(writer, extensions | random_below(random, 2) << 4 | space->map);
        code_put(writer, biased_byte(random, unused_register, 0) | 0x04);
        code_put(writer, biased_byte(random, 0x08, 0x90));
    } else if (space->map == X86_MAP_0F && random_one_in(random, 2)) {
        code_put(writer, VEX_2);
        code_put(writer, biased_byte(random, unused_register, 0) | low_registers);
    } else {
        const bool is_xop = space->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP;

        code_put(writer, is_xop ? XOP : VEX_3);
        code_put(writer, extensions | space->map);
        code_put(writer, biased_byte(random, unused_register, is_xop ? 0x03 : 0));
    }
}

/* Favours the opcodes whose length or flow depends on ModRM. */
static unsigned legacy_opcode(const struct code_space *space, struct random *random)
{
    static const uint8_t groups[] = {0x8f, 0xc6, 0xc7, 0xf6, 0xf7, 0xff};

    if (space->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW) {
        return OPCODE_3DNOW;
    }
    return space->map == X86_MAP_PRIMARY && random_one_in(random, 4) ? RANDOM_PICK(random, groups)
                                                                     : random_below(random, 256);
}

static struct code make_code(enum architecture arch, const struct code_space *space,
                             struct random *random)
{
    static const uint8_t prefix_counts[] = {0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 3, 4, 14};
    struct code_writer writer = {.random = random, .arch = arch};

    const unsigned most = RANDOM_PICK(random, prefix_counts);

    code_put_prefixes(&writer, most - random_below(random, most / 2 + 1));
    if (space->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ||
        space->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
        if (arch == ARCH_X64 && random_one_in(random, 2)) {
            code_put(&writer, PREFIX_REX | random_below(random, 16));
        }
        code_put_opcode(&writer, space->map, legacy_opcode(space, random));
    } else {
        put_vector_prefix(&writer, space);
        code_put(&writer, random_below(random, 256));
    }
    const bool is_memory = random_one_in(random, 2);

    code_put_modrm(&writer, is_memory, random_below(random, 8));
    code_put_tail(&writer);
    return writer.code;
}

static const struct code_space *pick_space(struct random *random)
{
    for (;;) {
        const struct code_space *space = &RANDOM_PICK(random, code_spaces);

        if (random_below(random, code_spaces[0].weight) < space->weight) {
            return space;
        }
    }
}

struct code code_generate_shape(enum architecture arch, struct random *random)
{
    struct code code = make_code(arch, pick_space(random), random);
    const unsigned flipped = 1U << random_below(random, 16); /* a bit, or none */

    code.bytes[random_below(random, 4)] ^= (uint8_t)flipped;
    return code;
}

struct code code_generate_defined(enum architecture arch, const ZydisDecoder *zydis,
                                  struct random *random)
{
    const struct code_space *space = pick_space(random);
    struct code code = make_code(arch, space, random);
    ZydisDecodedInstruction insn;

    for (unsigned i = 0;
         i < ATTEMPTS &&
         !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(zydis, NULL, &code, sizeof(code), &insn));
         i++) {
        code = make_code(arch, space, random);
    }
    return code;
}
