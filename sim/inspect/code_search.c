/* Deciding which references lead to functions. */
#include "sim/inspect/code_marks.h"
#include "sim/inspect/flow.h"

enum {
    RET = 0xc3,
    RET_AND_POP = 0xc2,
    RET_AND_POP_SIZE = 3,
    MODRM_ABSOLUTE = 0x25, /* of jmp [address] */
    FUNCTION_ALIGNMENT = 16,
    MAX_SEARCH_ROUNDS = 16,
};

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
