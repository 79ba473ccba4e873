/* What code_map.c and code_search.c share. */
#pragma once

#include <glib.h>

#include "cores/patch/plan.h"
#include "sim/inspect/code_map.h"

/* Beside enum patch_mark. */
enum {
    MARK_RELOCATED = 0x08,
    MARK_CODE = 0x10,
    MARK_START = 0x20,
    MARK_IMPORT_SLOT = 0x40,
    MARK_REFERENCED = 0x80,
    MARK_ENTRY = 0x100, /* A function starts here, though it may not be found yet. */
    MARK_CASE = 0x200,  /* A jump table leads here. */
    MARK_POINTED_TO = 0x400,
    PATCH_MARKS = 0x07,
};

struct reference {
    uint32_t rva;
    bool is_call;
};

struct code_map {
    const struct pe_image *image;
    uint16_t *marks;
    GArray *references;
    bool reads_idt;
};

/* The end of the executable section that holds `rva`, or 0. */
static inline uint32_t code_limit(const struct code_map *map, uint64_t rva)
{
    const struct pe_section *section = pe_image_section(map->image, rva);

    return section && (section->characteristics & PE_SECTION_EXECUTE)
               ? section->rva + pe_section_size(section)
               : 0;
}

static inline bool decode(const struct code_map *map, uint32_t rva, uint32_t limit,
                          struct x86_insn *insn)
{
    return rva < limit && x86_decode(map->image->data + rva, limit - rva, pe_image_mode(map->image),
                                     insn) == X86_OK;
}

static inline bool is_x86(const struct code_map *map)
{
    return pe_image_mode(map->image) == X86_MODE_32;
}

/* For x86, the GNU assembler also pads with forms of `lea esi, [esi]`, one for each length. */
static inline bool is_filler(const struct code_map *map, uint32_t rva, const struct x86_insn *insn)
{
    static const char *const forms[] = {
        "\x8d\x76\x00",     "\x8d\x74\x26\x00",     "\x2e\x8d\x74\x26\x00",
        "\x8d\xb6\0\0\0\0", "\x8d\xb4\x26\0\0\0\0", "\x2e\x8d\xb4\x26\0\0\0\0",
    };
    const size_t form = insn->length - (sizeof("\x8d\x76\x00") - 1);

    return x86_is_filler(insn) || (is_x86(map) && form < COUNT_OF(forms) &&
                                   memcmp(map->image->data + rva, forms[form], insn->length) == 0);
}

static inline uint64_t target_of(uint32_t rva, const struct x86_insn *insn)
{
    return (uint64_t)rva + insn->length + (uint64_t)(int64_t)insn->relative;
}
