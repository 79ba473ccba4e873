/*
 * Here the canonical frame address is where the return address or the machine frame lies, plus 8.
 * The unwind data says nothing of epilogues, and so nor does this.
 */
#include "sim/debug/frames.h"

#include "cores/pe/unwind_info.h"

enum {
    SLOT = sizeof(uint64_t),
    MAX_CHAIN = 32,
    MAX_CODES = UINT8_MAX,
    MACHINE_FRAME_SP = 3, /* slots above its ip */

    DWARF_RSP = 7,
    DWARF_RIP = 16,
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_DEF_CFA = 0x0c,
    CFA_OFFSET_EXTENDED_SF = 0x11,
};

static const uint8_t dwarf_numbers[X86_REGISTER_COUNT] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                          8, 9, 10, 11, 12, 13, 14, 15};

struct translation {
    GByteArray *out;
    const struct pe_image *image;
    int64_t depth; /* of the stack pointer below the canonical frame address */
    bool has_frame_register;
};

static void put_byte(GByteArray *out, unsigned byte)
{
    g_byte_array_append(out, &(uint8_t){(uint8_t)byte}, 1);
}

/* LEB128. The signed form of a positive number also serves as its unsigned one. */
static void put_number(GByteArray *out, int64_t number)
{
    for (; number < -0x40 || number >= 0x40; number >>= 7) {
        put_byte(out, (number & 0x7f) | 0x80);
    }
    put_byte(out, number & 0x7f);
}

static void put_rule(GByteArray *out, unsigned operation, unsigned dwarf_register, int64_t offset)
{
    put_byte(out, operation);
    put_byte(out, dwarf_register);
    put_number(out, offset);
}

static int64_t growth_of(const struct pe_unwind_code *code)
{
    switch (code->operation) {
    case PE_UNWIND_PUSH:
        return SLOT;
    case PE_UNWIND_ALLOCATE_LARGE:
    case PE_UNWIND_ALLOCATE_SMALL:
        return code->bytes;
    case PE_UNWIND_MACHINE_FRAME:
        return code->operand ? SLOT : 0;
    default:
        return 0;
    }
}

/* `base` is the depth from which saves count. */
static void translate_code(struct translation *translation, const struct pe_unwind_info *info,
                           const struct pe_unwind_code *code, int64_t base)
{
    GByteArray *out = translation->out;

    translation->depth += growth_of(code);
    if (code->operation == PE_UNWIND_PUSH || code->operation == PE_UNWIND_SAVE ||
        code->operation == PE_UNWIND_SAVE_FAR) {
        put_rule(out, CFA_OFFSET_EXTENDED_SF, dwarf_numbers[code->operand],
                 code->operation == PE_UNWIND_PUSH ? -translation->depth : code->bytes - base);
    } else if (code->operation == PE_UNWIND_MACHINE_FRAME) {
        put_rule(out, CFA_OFFSET_EXTENDED_SF, DWARF_RSP, (int64_t)(MACHINE_FRAME_SP - 1) * SLOT);
    } else if (code->operation == PE_UNWIND_SET_FRAME) {
        put_rule(out, CFA_DEF_CFA, dwarf_numbers[info->frame_register],
                 MAX(translation->depth - info->frame_offset, 0));
        translation->has_frame_register = true;
    }
    if (growth_of(code) != 0 && !translation->has_frame_register) {
        put_rule(out, CFA_DEF_CFA, DWARF_RSP, translation->depth);
    }
}

/* The codes are listed last to first. Those of the entries that one is chained to are all done. */
static void translate_prologue(struct translation *translation, const struct pe_function *function,
                               unsigned links)
{
    struct pe_unwind_code codes[MAX_CODES];
    struct pe_unwind_info info;
    size_t count = 0;

    if (links > MAX_CHAIN || !pe_unwind_info_read(translation->image, function, &info)) {
        return;
    }
    if (info.parent) {
        translate_prologue(translation, info.parent, links + 1);
    }
    int64_t base = translation->depth;

    for (unsigned slot = 0;
         slot < info.slot_count && pe_unwind_code_read(&info, &slot, &codes[count]);) {
        base = codes[count].operation == PE_UNWIND_SET_FRAME ? translation->depth
                                                             : base + growth_of(&codes[count]);
        count += codes[count].operation != PE_UNWIND_EPILOGUE;
    }
    for (unsigned offset = 0; count-- > 0;) {
        if (links == 0 && codes[count].done_at > offset) {
            put_byte(translation->out, CFA_ADVANCE_LOC1);
            put_byte(translation->out, codes[count].done_at - offset);
            offset = codes[count].done_at;
        }
        translate_code(translation, &info, &codes[count], base);
    }
}

static size_t begin_entry(GByteArray *out, uint32_t identifier)
{
    const uint32_t head[] = {0, identifier};

    g_byte_array_append(out, (const uint8_t *)head, sizeof(head));
    return out->len - sizeof(head);
}

static void end_entry(GByteArray *out, size_t start)
{
    while ((out->len - start) % SLOT != 0) {
        put_byte(out, CFA_NOP);
    }
    store32(out->data + start, (uint32_t)(out->len - start - sizeof(uint32_t)));
}

static void put_common_entry(GByteArray *out)
{
    /* The version, no augmentation, the factors for code and for data, the return address. */
    static const uint8_t head[] = {1, 0, 1, 1, DWARF_RIP};
    const size_t start = begin_entry(out, UINT32_MAX);

    g_byte_array_append(out, head, sizeof(head));
    put_rule(out, CFA_DEF_CFA, DWARF_RSP, SLOT);
    put_rule(out, CFA_OFFSET_EXTENDED_SF, DWARF_RIP, -SLOT);
    end_entry(out, start);
}

/* With no `function`, the range has only leaves. */
static void put_range(GByteArray *out, const struct pe_image *image,
                      const struct pe_function *function, uint64_t address, uint64_t size)
{
    const uint64_t range[] = {address, size};
    const size_t start = begin_entry(out, 0);

    g_byte_array_append(out, (const uint8_t *)range, sizeof(range));
    if (function) {
        translate_prologue(&(struct translation){out, image, SLOT, false}, function, 0);
    }
    end_entry(out, start);
}

GBytes *frames_translate(const struct pe_image *image, uint64_t base)
{
    GByteArray *out = g_byte_array_new();
    size_t count;
    const struct pe_function *functions = pe_functions(image, &count);
    uint32_t done = 0;

    put_common_entry(out);
    for (const struct pe_function *function = functions; count-- > 0; function++) {
        if (function->begin >= done && function->end > function->begin &&
            function->end <= image->size) {
            put_range(out, image, NULL, base + done, function->begin - done);
            put_range(out, image, function, base + function->begin,
                      function->end - function->begin);
            done = function->end;
        }
    }
    put_range(out, image, NULL, base + done, image->size - done);
    return g_byte_array_free_to_bytes(out);
}
