#include "sim/fuzz/code.h"

#include "sim/base/text.h"

enum {
    RM_HAS_SIB = 4, /* and as a SIB's index, none */
    RM_NO_BASE = 5,
    MOD_REGISTER = 3,
};

void code_put(struct code_writer *writer, unsigned byte)
{
    if (writer->size < X86_MAX_LENGTH) {
        writer->code.bytes[writer->size++] = (uint8_t)byte;
    }
}

void code_put_prefixes(struct code_writer *writer, unsigned count)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66,
                                     0x66, 0x67, 0x67, 0xf0, 0xf2, 0xf3};
    struct random *random = writer->random;

    for (unsigned i = 0; i < count; i++) {
        const bool is_rex = writer->arch == ARCH_X64 && random_one_in(random, 6);

        code_put(writer,
                 is_rex ? PREFIX_REX | random_below(random, 16) : RANDOM_PICK(random, legacy));
    }
}

void code_put_opcode(struct code_writer *writer, enum x86_map map, unsigned opcode)
{
    if (map != X86_MAP_PRIMARY) {
        code_put(writer, 0x0f);
    }
    if (map == X86_MAP_0F38 || map == X86_MAP_0F3A) {
        code_put(writer, map == X86_MAP_0F38 ? 0x38 : 0x3a);
    }
    code_put(writer, opcode);
}

static unsigned some_register(struct random *random)
{
    static const uint8_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, RM_HAS_SIB, RM_HAS_SIB, RM_NO_BASE};

    return RANDOM_PICK(random, numbers);
}

void code_put_modrm(struct code_writer *writer, bool is_memory, unsigned reg)
{
    struct random *random = writer->random;
    const unsigned mod = is_memory ? random_below(random, MOD_REGISTER) : MOD_REGISTER;
    const unsigned rm = is_memory ? some_register(random) : random_below(random, 8);

    code_put(writer, mod << 6 | reg << 3 | rm);
    if (is_memory && rm == RM_HAS_SIB) {
        const unsigned scale = random_below(random, 4);
        const unsigned index = some_register(random);

        code_put(writer, scale << 6 | index << 3 | some_register(random));
    }
}

void code_put_tail(struct code_writer *writer)
{
    while (writer->size < X86_MAX_LENGTH) {
        const uint64_t value = random_edge(writer->random);
        const unsigned size = 1U << random_below(writer->random, 4);

        for (unsigned i = 0; i < size; i++) {
            code_put(writer, (uint8_t)(value >> 8 * i));
        }
    }
}

void code_simplify(struct code *code, unsigned step)
{
    const unsigned way = step / X86_MAX_LENGTH;
    const unsigned at = step % X86_MAX_LENGTH;

    if (way == 0) {
        memmove(code->bytes + at, code->bytes + at + 1, X86_MAX_LENGTH - 1 - at);
        code->bytes[X86_MAX_LENGTH - 1] = 0;
    } else {
        code->bytes[at] &= way == 1 ? 0 : (uint8_t)~(1U << (way - 2));
    }
}

size_t code_parse_hex(const char *text, uint8_t *bytes, size_t limit, GError **error)
{
    const size_t length = strlen(text);

    if (length == 0 || length % 2 || length > 2 * limit ||
        strspn(text, "0123456789abcdefABCDEF") != length) {
        refuse(error, "'%s' is not 1 to %zu bytes, as pairs of hex digits", text, limit);
        return 0;
    }
    for (size_t i = 0; i < length / 2; i++) {
        bytes[i] = (uint8_t)text_hex_pair(text + 2 * i);
    }
    return length / 2;
}

void code_append_hex(GString *text, const uint8_t *bytes, size_t size, const char *separator)
{
    for (size_t i = 0; i < size; i++) {
        g_string_append_printf(text, "%s%02x", i ? separator : "", bytes[i]);
    }
}

char *code_describe(const struct code *code, size_t size, enum architecture arch, uint64_t ip)
{
    ZydisDisassembledInstruction insn;
    const bool decodes = ZYAN_SUCCESS(
        ZydisDisassembleIntel(zydis_mode(arch), ip, code->bytes, sizeof(code->bytes), &insn));
    GString *text = g_string_new(NULL);

    code_append_hex(text, code->bytes, size, " ");
    g_string_append_printf(text, "    %s", decodes ? insn.text : "(not an instruction)");
    return g_string_free(text, FALSE);
}
