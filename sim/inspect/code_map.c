#include "sim/inspect/code_map.h"

#include <glib.h>

#include "cores/patch/plan.h"
#include "cores/pe/linkage.h"
#include "cores/pe/map.h"
#include "sim/inspect/flow.h"

/* Beside enum patch_mark. */
enum {
    MARK_RELOCATED = 0x08,
    MARK_CODE = 0x10,
    MARK_START = 0x20,
    MARK_IMPORT_SLOT = 0x40,
    MARK_REFERENCED = 0x80,
    MARK_ENTRY = 0x100, /* A function starts here, though it may not be found yet. */
    MARK_CASE = 0x200,  /* A jump table leads here. */
    PATCH_MARKS = 0x07,
};

enum {
    INT3 = 0xcc,
    NOP = 0x90,
    RET = 0xc3,
    RET_AND_POP = 0xc2,
    RET_AND_POP_SIZE = 3,
    JUMP_WITH_SIB = 0x24ff,
    SIB_INDEX = 0x38,
    SIB_TIMES_4_NO_BASE = 0x85,
    MOV_EDI_EDI = 0xff8b,
    MODRM_ABSOLUTE = 0x25, /* of jmp [address] */
    OPCODE_LEA = 0x8d,
    OPCODE_GROUP_7 = 0x01,
    GROUP_7_SIDT = 1,
    SHORTEST_LEA_FILLER = 3,
    FUNCTION_ALIGNMENT = 16,
    MAX_SEARCH_ROUNDS = 16,
    LONGEST_OPERAND = 4, /* Unknown code may end in this many bytes that look like padding. */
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
static uint32_t code_limit(const struct code_map *map, uint64_t rva)
{
    const struct pe_section *section = pe_image_section(map->image, rva);

    return section && (section->characteristics & PE_SECTION_EXECUTE)
               ? section->rva + pe_section_size(section)
               : 0;
}

static bool decode(const struct code_map *map, uint32_t rva, uint32_t limit, struct x86_insn *insn)
{
    return rva < limit && x86_decode(map->image->data + rva, limit - rva, pe_image_mode(map->image),
                                     insn) == X86_OK;
}

static bool is_x86(const struct code_map *map)
{
    return pe_image_mode(map->image) == X86_MODE_32;
}

/* For x86, the GNU assembler also pads with forms of `lea esi, [esi]`. */
static bool is_filler(const struct code_map *map, uint32_t rva, const struct x86_insn *insn)
{
    static const char *const forms[] = {
        "\x8d\x76\x00",     "\x8d\x74\x26\x00",     "\x2e\x8d\x74\x26\x00",
        "\x8d\xb6\0\0\0\0", "\x8d\xb4\x26\0\0\0\0", "\x2e\x8d\xb4\x26\0\0\0\0",
    };
    const size_t form = (size_t)insn->length - SHORTEST_LEA_FILLER;

    return x86_is_filler(insn) || (is_x86(map) && form < COUNT_OF(forms) &&
                                   memcmp(map->image->data + rva, forms[form], insn->length) == 0);
}

static uint64_t target_of(uint32_t rva, const struct x86_insn *insn)
{
    return (uint64_t)rva + insn->length + (uint64_t)(int64_t)insn->relative;
}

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
        map->marks[pointee(map, rva)] |= MARK_REFERENCED;
    }
}

/* The pointer at `rva` may be that of `jmp [table + 4 * index]`. A table ends where the next thing
 * starts. */
static void note_jump_table(void *context, uint32_t rva, enum pe_relocation_type type)
{
    struct code_map *map = context;
    const uint8_t *jump = pe_image_at(map->image, (uint64_t)rva - 3, 3);
    const uint32_t table = pointee(map, rva);

    if (!jump || load16(jump) != JUMP_WITH_SIB || (jump[2] & ~SIB_INDEX) != SIB_TIMES_4_NO_BASE) {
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
        const uint8_t modrm = map->image->data[rva + insn.modrm.offset];

        map->reads_idt |= x86_has_opcode(&insn, X86_MAP_0F, OPCODE_GROUP_7) && modrm < 0xc0 &&
                          (modrm >> 3 & 7) == GROUP_7_SIDT;

        /* A conditional branch that leaves a function goes to its cold part, not to another. */
        if (insn.flow == X86_FLOW_CALL || insn.flow == X86_FLOW_JUMP ||
            (insn.rip_relative && x86_has_opcode(&insn, X86_MAP_PRIMARY, OPCODE_LEA))) {
            add_reference(map, target, insn.flow == X86_FLOW_CALL);
        } else if (x86_is_relative_branch(&insn) && code_limit(map, target) != 0) {
            map->marks[target] |= PATCH_MARK_TARGET;
        }
        rva += insn.length;
    }
    mark_padding_after(map, end, limit);
}

struct territory {
    const struct code_map *map;
    uint32_t end;
};

static bool is_foreign(const void *context, uint32_t rva)
{
    const struct territory *territory = context;

    return rva >= territory->end ||
           (territory->map->marks[rva] & (MARK_START | MARK_CODE | PATCH_MARK_PADDING));
}

/* A function ends before the next. A branch beyond that leads to a cold part, or out of it. */
static struct flow follow(const struct code_map *map, uint32_t rva)
{
    const uint32_t limit = code_limit(map, rva);
    struct territory territory = {map, rva + 1};

    while (territory.end < MIN(limit, rva + FLOW_MAX_SIZE) &&
           !(map->marks[territory.end] & MARK_ENTRY)) {
        territory.end++;
    }
    return flow_follow(map->image, rva, 0, is_foreign, &territory);
}

uint32_t code_map_measure(const struct code_map *map, uint32_t rva)
{
    return follow(map, rva).size;
}

bool code_map_is_import_thunk(const struct code_map *map, uint32_t rva)
{
    const uint8_t *code = map->image->data + rva;
    struct x86_insn insn;

    if (!decode(map, rva, code_limit(map, rva), &insn) || insn.flow != X86_FLOW_JUMP_INDIRECT ||
        code[insn.modrm.offset] != MODRM_ABSOLUTE || insn.displacement.size != sizeof(uint32_t)) {
        return false;
    }
    const uint64_t slot =
        insn.rip_relative ? target_of(rva, &insn)
                          : load32(code + insn.displacement.offset) - map->image->preferred_base;
    return slot < map->image->optional->image_size && (map->marks[slot] & MARK_IMPORT_SLOT);
}

/* What comes before may be a function that has not been found yet, or its padding. */
static bool follows_boundary(const struct code_map *map, uint32_t rva)
{
    const uint32_t room = rva - pe_image_section(map->image, rva)->rva;
    struct x86_insn insn;

    if (room == 0 || (map->marks[rva - 1] & (MARK_CODE | PATCH_MARK_PADDING)) ||
        map->image->data[rva - 1] == RET ||
        (room >= RET_AND_POP_SIZE && map->image->data[rva - RET_AND_POP_SIZE] == RET_AND_POP &&
         is_x86(map))) {
        return true;
    }
    for (uint32_t length = 1; length <= MIN(room, X86_MAX_LENGTH); length++) {
        if (decode(map, rva - length, rva, &insn) && insn.length == length &&
            is_filler(map, rva - length, &insn)) {
            return true;
        }
    }
    return false;
}

static bool precedes_boundary(const struct code_map *map, uint32_t rva, uint32_t end)
{
    const uint32_t limit = code_limit(map, rva);
    struct x86_insn insn;

    return end == limit || end % FUNCTION_ALIGNMENT == 0 ||
           (map->marks[end] & (MARK_CODE | MARK_REFERENCED)) ||
           (decode(map, end, limit, &insn) && is_filler(map, end, &insn));
}

/* x86 functions need not be aligned or padded, but most begin with push ebp; mov ebp, esp. */
static bool makes_frame(const struct code_map *map, uint32_t rva)
{
    static const char *const prologues[] = {"\x8b\xff\x55\x8b\xec", "\x55\x8b\xec", "\x55\x89\xe5"};

    for (size_t i = 0; is_x86(map) && i < COUNT_OF(prologues); i++) {
        const void *code = pe_image_at(map->image, rva, strlen(prologues[i]));

        if (code && memcmp(code, prologues[i], strlen(prologues[i])) == 0) {
            return true;
        }
    }
    return false;
}

/*
 * The size of the new function that a reference leads to, or 0. What is called is a function. A
 * pointer may lead to data, and a jump into another function, but neither behaves like one.
 */
static uint32_t function_size(const struct code_map *map, const struct reference *reference)
{
    const uint32_t rva = reference->rva;

    if (map->marks[rva] & (MARK_START | MARK_CODE | MARK_RELOCATED)) {
        return 0;
    }
    const bool starts_well = follows_boundary(map, rva);
    const bool is_framed = makes_frame(map, rva);
    if (!is_framed && !reference->is_call &&
        ((map->marks[rva] & MARK_CASE) || (!starts_well && rva % FUNCTION_ALIGNMENT != 0))) {
        return 0;
    }
    const struct flow flow = follow(map, rva);
    const bool ends_well = flow.is_balanced && precedes_boundary(map, rva, rva + flow.size);

    if (reference->is_call) {
        return starts_well || flow.is_balanced ? flow.size : 0;
    }
    if (is_framed && flow.is_balanced) {
        return flow.size;
    }
    return ends_well && (starts_well || flow.size >= FUNCTION_ALIGNMENT * 2) ? flow.size : 0;
}

bool code_map_reads_idt(const struct code_map *map)
{
    return map->reads_idt;
}

/* So a function comes before the places inside it. */
static int by_address(const void *first, const void *second)
{
    const struct reference *left = first;
    const struct reference *right = second;

    return (left->rva > right->rva) - (left->rva < right->rva);
}

/* Returns true if it found any. References that it adds on its way are tried too. */
static bool try_references(struct code_map *map, bool only_calls, code_map_visitor *visit,
                           void *context)
{
    bool found = false;

    g_array_sort(map->references, by_address);
    for (size_t i = 0; i < map->references->len; i++) {
        const struct reference reference = g_array_index(map->references, struct reference, i);
        const uint32_t size = reference.is_call || !only_calls ? function_size(map, &reference) : 0;

        if (size != 0 && !code_map_is_import_thunk(map, reference.rva)) {
            visit(context, reference.rva, size);
        }
        code_map_add(map, reference.rva, size);
        found |= size != 0;
    }
    return found;
}

void code_map_find_functions(struct code_map *map, code_map_visitor *visit, void *context)
{
    try_references(map, true, visit, context);

    /* One function's end can be the boundary that the next one needs. */
    for (unsigned round = 0;
         round < MAX_SEARCH_ROUNDS && try_references(map, false, visit, context); round++) {
    }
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
        marks[rva] = map->marks[rva] & PATCH_MARKS;
    }
    g_array_unref(map->references);
    g_free(map->marks);
    g_free(map);
    return marks;
}
