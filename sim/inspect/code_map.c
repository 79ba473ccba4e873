/* Marking an image's pointers, code and padding. */
#include "cores/pe/linkage.h"
#include "cores/pe/map.h"
#include "cores/pe/optimize.h"
#include "sim/inspect/code_marks.h"
#include "sim/inspect/flow.h"

enum {
    INT3 = 0xcc,
    NOP = 0x90,
    JUMP_WITH_SIB = 0x24ff,
    SIB_OFFSET = 2,
    SIB_INDEX = 0x38,
    SIB_TIMES_4_NO_BASE = 0x85,
    MOV_EDI_EDI = 0xff8b,
    OPCODE_LEA = 0x8d,
    OPCODE_GROUP_7 = 0x01,
    MODRM_MOD = 0xc0,
    MOD_OF_REGISTER = 0xc0,
    MODRM_REG = 0x38,
    REG_OF_SIDT = 0x08,
    LONGEST_OPERAND = 4, /* Unknown code may end in this many bytes that look like padding. */
    LONGEST_CONSTANT = 16,
};

static void add_reference(struct code_map *map, uint64_t rva, bool is_call)
{
    if (code_limit(map, rva) != 0) {
        const struct reference reference = {(uint32_t)rva, is_call};

        if (!(map->marks[rva] & MARK_CODE) && (is_call || !(map->marks[rva] & MARK_REFERENCED))) {
            g_array_append_val(map->references, reference);
        }
        map->marks[rva] |= PATCH_MARK_TARGET | MARK_REFERENCED;
    }
}

static void mark_padding(struct code_map *map, uint32_t rva, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++) {
        map->marks[rva + i] = PATCH_MARK_PADDING;
    }
}

static void mark_import_slot(void *context, const struct pe_import *import)
{
    ((struct code_map *)context)->marks[import->slot] |= MARK_IMPORT_SLOT;
}

/* Where the pointer at `rva` leads, or 0 if that is outside the image. */
static uint32_t pointee(const struct code_map *map, uint32_t rva)
{
    uint64_t address;

    return pe_image_pointer(map->image, rva, &address) &&
                   address - map->image->preferred_base < map->image->optional->image_size
               ? (uint32_t)(address - map->image->preferred_base)
               : 0;
}

static void note_pointer(void *context, uint32_t rva, enum pe_relocation_type type)
{
    struct code_map *map = context;

    map->marks[rva] |= MARK_RELOCATED;
    if ((type == PE_RELOCATION_32) == is_x86(map)) {
        add_reference(map, pointee(map, rva), false);
        map->marks[pointee(map, rva)] |= MARK_REFERENCED | MARK_POINTED_TO;
    }
}

/* If the pointer is that of `jmp [table + 4 * index]`. A table ends at the next referenced byte. */
static void note_jump_table(void *context, uint32_t rva, enum pe_relocation_type type)
{
    struct code_map *map = context;
    const uint8_t *jump = pe_image_at(map->image, (uint64_t)rva - (SIB_OFFSET + 1), SIB_OFFSET + 1);
    const uint32_t table = pointee(map, rva);

    if (!jump || load16(jump) != JUMP_WITH_SIB ||
        (jump[SIB_OFFSET] & ~SIB_INDEX) != SIB_TIMES_4_NO_BASE) {
        return;
    }
    for (uint32_t entry = table;
         entry < map->image->optional->image_size && (map->marks[entry] & MARK_RELOCATED) &&
         (entry == table || !(map->marks[entry] & MARK_REFERENCED)) &&
         entry - table < FLOW_MAX_SIZE;
         entry += sizeof(uint32_t)) {
        map->marks[pointee(map, entry)] |= MARK_CASE;
    }
}

struct code_map *code_map_create(const struct pe_image *image)
{
    struct code_map *map = g_new(struct code_map, 1);

    *map = (struct code_map){
        .image = image,
        .marks = g_new0(uint16_t, image->optional->image_size),
        .references = g_array_new(FALSE, FALSE, sizeof(struct reference)),
    };
    pe_imports_visit(image, mark_import_slot, map);
    pe_relocations_visit(image, note_pointer, map);
    if (is_x86(map)) {
        pe_relocations_visit(image, note_jump_table, map);
    }
    return map;
}

void code_map_mark_start(struct code_map *map, uint32_t rva)
{
    map->marks[rva] |= MARK_START | MARK_ENTRY | PATCH_MARK_TARGET;
}

void code_map_add_entry(struct code_map *map, uint32_t rva)
{
    if (code_limit(map, rva) != 0) {
        map->marks[rva] |= MARK_ENTRY;
        add_reference(map, rva, true);
    }
}

static bool is_hotpatch_prologue(const struct code_map *map, uint32_t rva)
{
    const uint8_t *code = map->image->data + rva;
    const uint8_t *padding = code - PATCH_JUMP_SIZE;

    return load16(code) == MOV_EDI_EDI && (padding[0] == INT3 || padding[0] == NOP) &&
           memcmp(padding, padding + 1, PATCH_JUMP_SIZE - 1) == 0;
}

void code_map_find_hotpatch_prologues(struct code_map *map)
{
    for (unsigned i = 0; is_x86(map) && i < map->image->section_count; i++) {
        const uint32_t start = map->image->sections[i].rva;
        const uint32_t limit = code_limit(map, start);

        for (uint32_t rva = start + PATCH_JUMP_SIZE; rva + sizeof(uint16_t) < limit; rva++) {
            if (is_hotpatch_prologue(map, rva)) {
                code_map_add_entry(map, rva);
                mark_padding(map, rva - PATCH_JUMP_SIZE, PATCH_JUMP_SIZE);
            }
        }
    }
}

/* Marks the filler that follows known code, up to whatever comes next. */
static void mark_padding_after(struct code_map *map, uint32_t rva, uint32_t limit)
{
    struct x86_insn insn;

    while (decode(map, rva, limit, &insn) && is_filler(map, rva, &insn)) {
        for (uint32_t i = 0; i < insn.length; i++) {
            if (map->marks[rva + i] != 0) {
                return;
            }
        }
        mark_padding(map, rva, insn.length);
        rva += insn.length;
    }
}

static bool is_sidt(const uint8_t *code, const struct x86_insn *insn)
{
    const uint8_t modrm = code[insn->modrm.offset];

    return x86_has_opcode(insn, X86_MAP_0F, OPCODE_GROUP_7) && (modrm & MODRM_REG) == REG_OF_SIDT &&
           (modrm & MODRM_MOD) != MOD_OF_REGISTER;
}

/* A linear sweep. It may take a jump table for instructions, which only makes patching warier. */
void code_map_add(struct code_map *map, uint32_t rva, uint32_t size)
{
    const uint32_t limit = code_limit(map, rva);
    const uint32_t end = (uint32_t)MIN((uint64_t)rva + size, limit);
    struct x86_insn insn;

    while (rva < end && (map->marks[rva] & MARK_CODE)) {
        rva++;
    }
    if (rva >= end) {
        return;
    }
    for (uint32_t i = rva; i < end; i++) {
        map->marks[i] = (uint16_t)((map->marks[i] & ~PATCH_MARK_PADDING) | MARK_CODE);
    }
    while (rva < end) {
        if (!decode(map, rva, end, &insn)) {
            rva++;
            continue;
        }
        const uint64_t target = target_of(rva, &insn);

        map->reads_idt |= is_sidt(map->image->data + rva, &insn);

        /* A conditional branch that leaves a function goes to its cold part, not to another. */
        if (insn.flow == X86_FLOW_CALL || insn.flow == X86_FLOW_JUMP ||
            (insn.rip_relative && x86_has_opcode(&insn, X86_MAP_PRIMARY, OPCODE_LEA))) {
            add_reference(map, target, insn.flow == X86_FLOW_CALL);
            if (insn.rip_relative && code_limit(map, target) != 0) {
                map->marks[target] |= MARK_POINTED_TO;
            }
        } else if ((x86_is_relative_branch(&insn) || insn.rip_relative) &&
                   code_limit(map, target) != 0) {
            map->marks[target] |= PATCH_MARK_TARGET;
        }
        rva += insn.length;
    }
    mark_padding_after(map, end, limit);
}

bool code_map_is_pointed_to(const struct code_map *map, uint32_t rva)
{
    return map->marks[rva] & MARK_POINTED_TO;
}

bool code_map_reads_idt(const struct code_map *map)
{
    return map->reads_idt;
}

/* For a function that follows unknown bytes, or starts its section. */
static void mark_padding_before(struct code_map *map, uint32_t rva)
{
    const uint32_t section_start = pe_image_section(map->image, rva)->rva;
    uint32_t first = rva;

    while (first > section_start && map->image->data[first - 1] == INT3 &&
           map->marks[first - 1] == 0) {
        first--;
    }
    if (first != section_start) {
        first = MIN(first + LONGEST_OPERAND, rva);
    }
    mark_padding(map, first, rva - first);
}

/* Something refers to `rva`, which is neither code nor a table of pointers. */
static void unmark_constant(struct code_map *map, uint32_t rva)
{
    const uint32_t end = MIN(rva + LONGEST_CONSTANT, code_limit(map, rva));

    for (; rva < end && !(map->marks[rva] & (MARK_CODE | MARK_START)); rva++) {
        map->marks[rva] &= (uint16_t)~PATCH_MARK_PADDING;
    }
}

/* The loader puts a jump where the file has five int3s. */
static void unmark_import_site(void *marks, const struct pe_import_site *site)
{
    for (size_t i = 0; i < PE_IMPORT_SITE_SIZE; i++) {
        ((uint8_t *)marks)[site->rva + i] &= (uint8_t)~PATCH_MARK_PADDING;
    }
}

uint8_t *code_map_finish(struct code_map *map)
{
    const uint32_t size = map->image->optional->image_size;
    uint8_t *marks = g_malloc(size);

    for (uint32_t rva = 0; rva < size; rva++) {
        if (map->marks[rva] & MARK_START) {
            mark_padding_before(map, rva);
        }
    }
    for (uint32_t rva = 0; rva < size; rva++) {
        if ((map->marks[rva] & (PATCH_MARK_TARGET | MARK_CODE | MARK_RELOCATED)) ==
            PATCH_MARK_TARGET) {
            unmark_constant(map, rva);
        }
        marks[rva] = map->marks[rva] & PATCH_MARKS;
    }
    pe_import_sites_visit(map->image, unmark_import_site, marks);
    g_array_unref(map->references);
    g_free(map->marks);
    g_free(map);
    return marks;
}
