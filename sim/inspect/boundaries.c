/*
 * A false boundary would get an INT3 inside an instruction or a table. So beyond what branches
 * reach, code must both follow other code and have something point to it: a jump table, an
 * exception handler's scope, a relocation, or a branch from a part of the function that lies apart.
 */
#include "sim/inspect/boundaries.h"

#include "cores/patch/plan.h"
#include "cores/pe/unwind_info.h"
#include "sim/inspect/path.h"

enum {
    MAX_TABLE_ENTRIES = 4096,
    MAX_SCOPES = 256,
};

/* An entry of the table that __C_specific_handler reads, after its count. */
struct scope {
    uint32_t begin;
    uint32_t end;
    uint32_t filter;
    uint32_t target;
} WIRE_FORMAT;

/* The sets hold RVAs. */
struct survey {
    const struct pe_image *image;
    const struct function_table *table;
    const struct function *function;
    struct code_reader reader;
    GHashTable *starts;
    GHashTable *data;       /* what an operand refers to */
    GHashTable *pointed_to; /* by an entry of what may be a table */
    GArray *branches;       /* where the code goes on */
    GArray *gaps;           /* what follows an instruction that does not go on */
};

static bool has(GHashTable *set, uint32_t rva)
{
    return g_hash_table_contains(set, GUINT_TO_POINTER(rva));
}

static bool add(GHashTable *set, uint32_t rva)
{
    return g_hash_table_add(set, GUINT_TO_POINTER(rva));
}

static bool is_own(const struct survey *survey, uint32_t rva)
{
    return rva >= survey->function->rva &&
           function_table_find(survey->table, survey->image, rva) == survey->function;
}

/* Each entry is 32 bits, and counts from `origin`. Nothing says where a table ends. */
static void note_table(const struct survey *survey, uint32_t table, uint32_t origin)
{
    const void *entry;

    add(survey->data, table);
    for (uint64_t i = 0;
         i < MAX_TABLE_ENTRIES &&
         (entry = pe_image_at(survey->image, table + i * sizeof(uint32_t), sizeof(uint32_t))) &&
         is_own(survey, origin + load32(entry));
         i++) {
        add(survey->pointed_to, origin + load32(entry));
    }
}

/* The entries are addresses on x86. On x64 they are RVAs for MSVC, and otherwise distances. */
static void note_operand(const struct survey *survey, const ZydisDecodedOperand *operand,
                         uint32_t next)
{
    const uint32_t displacement = (uint32_t)operand->mem.disp.value;
    const uint32_t base = (uint32_t)survey->image->preferred_base;

    if (operand->mem.base == ZYDIS_REGISTER_RIP) {
        note_table(survey, next + displacement, next + displacement);
    } else if (pe_image_mode(survey->image) == X86_MODE_32) {
        note_table(survey, displacement - base, -base);
    } else if (operand->mem.index != ZYDIS_REGISTER_NONE) {
        note_table(survey, displacement, 0);
    }
}

static void note_scopes(const struct survey *survey)
{
    const struct pe_function *entry = pe_function_at(survey->image, survey->function->rva);
    struct pe_unwind_info info;

    if (!entry || !pe_unwind_info_read(survey->image, entry, &info) || info.handler == 0) {
        return;
    }
    const void *count = pe_image_at(survey->image, info.handler_data, sizeof(uint32_t));
    const struct scope *scopes =
        count && load32(count) <= MAX_SCOPES
            ? pe_image_at(survey->image, (uint64_t)info.handler_data + sizeof(uint32_t),
                          load32(count) * sizeof(struct scope))
            : NULL;

    for (uint32_t i = 0; scopes && i < load32(count); i++) {
        add(survey->pointed_to, scopes[i].target);
    }
}

static bool goes_on(const struct decoded_insn *insn)
{
    return insn->info.meta.category != ZYDIS_CATEGORY_RET &&
           insn->info.meta.category != ZYDIS_CATEGORY_UNCOND_BR &&
           insn->info.meta.category != ZYDIS_CATEGORY_SYSRET &&
           insn->info.mnemonic != ZYDIS_MNEMONIC_UD2;
}

static void follow(const struct survey *survey, uint32_t rva)
{
    struct path path = {.rva = rva};
    struct decoded_insn insn;

    for (; is_own(survey, rva) && !has(survey->starts, rva) &&
           (!has(survey->data, rva) || rva == survey->function->rva) &&
           path_decode(&survey->reader, &path, &insn);
         rva = path.rva) {
        add(survey->starts, rva);
        for (size_t i = 0; i < insn.info.operand_count_visible; i++) {
            if (insn.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY) {
                note_operand(survey, &insn.operands[i], path.rva);
            }
        }
        if (is_direct(&insn)) {
            const uint32_t target = target_of(&path, &insn);
            g_array_append_val(survey->branches, target);
        }
        if (!goes_on(&insn)) {
            g_array_append_val(survey->gaps, path.rva);
            break;
        }
    }
}

/* Looks past filler for code that something points to. */
static void try_gap(const struct survey *survey, uint32_t rva)
{
    struct x86_insn insn;

    while (is_own(survey, rva) && !has(survey->starts, rva) && !has(survey->data, rva) &&
           x86_decode(survey->image->data + rva, survey->image->size - rva,
                      pe_image_mode(survey->image), &insn) == X86_OK) {
        if (has(survey->pointed_to, rva) || (survey->table->marks[rva] & PATCH_MARK_TARGET)) {
            g_array_append_val(survey->branches, rva);
            return;
        }
        if (!x86_is_filler(&insn)) {
            return;
        }
        rva += insn.length;
    }
}

static void follow_all(const struct survey *survey)
{
    GArray *branches = survey->branches;
    size_t next_gap = 0;

    g_hash_table_remove_all(survey->starts);
    g_array_set_size(survey->gaps, 0);
    g_array_append_val(branches, survey->function->rva);
    while (branches->len != 0 || next_gap < survey->gaps->len) {
        if (branches->len == 0) {
            try_gap(survey, g_array_index(survey->gaps, uint32_t, next_gap++));
        } else {
            const uint32_t rva = g_array_index(branches, uint32_t, branches->len - 1);

            g_array_set_size(branches, branches->len - 1);
            follow(survey, rva);
        }
    }
}

static int by_value(const void *first, const void *second)
{
    return (load32(first) > load32(second)) - (load32(first) < load32(second));
}

GArray *function_boundaries(struct module *module, const struct function *function)
{
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) data = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) pointed_to = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct survey survey = {
        .image = &module->pe,
        .table = module_functions(module),
        .function = function,
        .starts = starts,
        .data = data,
        .pointed_to = pointed_to,
        .branches = branches,
        .gaps = gaps,
    };
    unsigned known;

    code_reader_init(&survey.reader, &module->pe);
    note_scopes(&survey);

    /* A call that does not return may have led into a table that was found only later. */
    do {
        known = g_hash_table_size(data);
        follow_all(&survey);
    } while (g_hash_table_size(data) != known);

    GArray *offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    GHashTableIter iterator;
    void *rva;

    for (g_hash_table_iter_init(&iterator, starts);
         g_hash_table_iter_next(&iterator, &rva, NULL);) {
        const uint32_t offset = GPOINTER_TO_UINT(rva) - function->rva;
        g_array_append_val(offsets, offset);
    }
    g_array_sort(offsets, by_value);
    return offsets;
}
