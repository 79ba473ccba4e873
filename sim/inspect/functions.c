#include "sim/inspect/functions.h"

#include "cores/pe/config.h"
#include "cores/pe/linkage.h"
#include "cores/pe/symbols.h"
#include "cores/pe/unwind_info.h"
#include "sim/base/text.h"
#include "sim/inspect/code_map.h"
#include "sim/inspect/pdb_file.h"

struct builder {
    const struct pe_image *image;
    struct code_map *map;
    GPtrArray *functions;
    GHashTable *by_rva;
};

static void free_function(void *data)
{
    struct function *function = data;

    g_ptr_array_unref(function->names);
    g_free(function->signature);
    g_free(function);
}

static struct function *function_at(const struct builder *builder, uint32_t rva)
{
    struct function *function = g_hash_table_lookup(builder->by_rva, GUINT_TO_POINTER(rva));

    if (!function) {
        function = g_new0(struct function, 1);
        function->rva = rva;
        function->names = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(builder->functions, function);
        g_hash_table_insert(builder->by_rva, GUINT_TO_POINTER(rva), function);
        code_map_mark_start(builder->map, rva);
    }
    return function;
}

static void add_name(struct function *function, const char *name)
{
    enum {
        MAX_NAMES = 256
    };
    g_autofree char *printable = text_printable(name);

    if (*name && function->names->len < MAX_NAMES &&
        !g_ptr_array_find_with_equal_func(function->names, printable, g_str_equal, NULL)) {
        g_ptr_array_add(function->names, g_steal_pointer(&printable));
    }
}

/* An x86 name also tells how the function is called. */
static void add_linker_name(const struct builder *builder, struct function *function,
                            const char *name, bool is_export)
{
    g_autofree char *copy = g_strdup(name);

    if (pe_image_mode(builder->image) != X86_MODE_32) {
        add_name(function, name);
        return;
    }
    if (function->decoration.convention == PDB_CDECL) {
        function->decoration = pdb_decoration_of(name);
    }
    add_name(function, pdb_undecorate(copy, is_export));
}

static void add_procedure(struct function *function, const struct pdb_symbol *symbol,
                          const struct pdb_signature *signature)
{
    if (function->procedure_count++ == 0) {
        function->signature = signature ? g_memdup2(signature, sizeof(*signature)) : NULL;
    } else if (function->signature &&
               (!signature || !pdb_signatures_equal(signature, function->signature))) {
        g_clear_pointer(&function->signature, g_free);
    }
    function->is_static |= symbol->is_static;
    function->size = MAX(function->size, symbol->size);
}

static void add_pdb_symbol(void *context, const struct pdb_symbol *symbol,
                           const struct pdb_signature *signature)
{
    const struct builder *builder = context;
    const struct pe_image *image = builder->image;

    if (symbol->section == 0 || symbol->section > image->section_count) {
        return;
    }
    const uint64_t rva = (uint64_t)image->sections[symbol->section - 1].rva + symbol->offset;
    if (pe_image_is_code(image, rva) &&
        (symbol->kind == PDB_PROCEDURE || !code_map_is_import_thunk(builder->map, (uint32_t)rva))) {
        struct function *function = function_at(builder, (uint32_t)rva);

        if (symbol->kind == PDB_PROCEDURE) {
            add_procedure(function, symbol, signature);
        } else {
            function->decoration = symbol->decoration;
        }
        add_name(function, symbol->name);
    }
}

static void add_export(void *context, const struct pe_export *export)
{
    const struct builder *builder = context;

    if (!export->forwarded && pe_image_is_code(builder->image, export->rva)) {
        add_linker_name(builder, function_at(builder, export->rva), export->name, true);
    }
}

static void add_address_name(struct function *function)
{
    g_autofree char *name = g_strdup_printf("sub_%x", function->rva);

    add_name(function, name);
}

/*
 * GCC's `Name.cold` is a part of Name. A function keeps the name that it has when it is stripped.
 */
static void add_coff_symbol(void *context, const char *name, uint32_t rva)
{
    const struct builder *builder = context;

    if (!strstr(name, ".cold") && !code_map_is_import_thunk(builder->map, rva)) {
        struct function *function = function_at(builder, rva);
        const bool is_nameless = function->names->len == 0;

        add_linker_name(builder, function, name, false);
        if (is_nameless) {
            add_address_name(function);
        }
    }
}

static void add_listed_function(void *context, uint32_t rva)
{
    const struct builder *builder = context;

    code_map_add_entry(builder->map, rva);
}

static void add_entry_point(const struct builder *builder, const char *name)
{
    const uint32_t rva = builder->image->optional->entry_point;
    struct function *function =
        pe_image_is_code(builder->image, rva) ? function_at(builder, rva) : NULL;

    if (function && function->names->len == 0) {
        add_name(function, name);
    }
}

static void add_unwind_entries(const struct builder *builder)
{
    size_t count;
    const struct pe_function *entries = pe_functions(builder->image, &count);

    for (size_t i = 0; i < count; i++) {
        const struct pe_function *entry = &entries[i];

        if (entry->end <= entry->begin || !pe_image_is_code(builder->image, entry->begin)) {
            continue;
        }
        if (pe_function_classify(builder->image, entry) != PE_FUNCTION_FRAGMENT) {
            struct function *function = function_at(builder, entry->begin);
            function->size = MAX(function->size, entry->end - entry->begin);
        }
        code_map_add(builder->map, entry->begin, entry->end - entry->begin);
    }
}

static enum function_kind classify(const struct pe_image *image, uint32_t rva)
{
    const struct pe_function *entry = pe_function_at(image, rva);

    if (!entry) {
        return FUNCTION_CALLED;
    }
    const enum pe_function_kind kind = pe_function_classify(image, entry);
    if (kind == PE_FUNCTION_TRAP_HANDLER) {
        return FUNCTION_TRAP_HANDLER;
    }
    return kind == PE_FUNCTION_CALLED && entry->begin == rva ? FUNCTION_CALLED : FUNCTION_FRAGMENT;
}

static void measure_named_functions(const struct builder *builder)
{
    for (size_t i = 0; i < builder->functions->len; i++) {
        struct function *function = builder->functions->pdata[i];

        function->kind = classify(builder->image, function->rva);
        if (function->size == 0 && function->kind == FUNCTION_CALLED) {
            function->size = code_map_measure(builder->map, function->rva);
            function->kind = function->size ? FUNCTION_CALLED : FUNCTION_UNDECODABLE;
        }
        code_map_add(builder->map, function->rva, function->size);
    }
}

static void add_found_function(void *context, uint32_t rva, uint32_t size)
{
    function_at(context, rva)->size = size;
}

static int by_address(const void *first, const void *second)
{
    const struct function *left = *(const struct function *const *)first;
    const struct function *right = *(const struct function *const *)second;

    return (left->rva > right->rva) - (left->rva < right->rva);
}

/* The kernel's trap stubs are many pieces under one name, and on x86 nothing gives their size. */
static void stretch_trap_code(const struct builder *builder)
{
    for (size_t i = 1; i < builder->functions->len; i++) {
        struct function *function = builder->functions->pdata[i - 1];
        const struct function *next = builder->functions->pdata[i];
        const struct pe_section *section = pe_image_section(builder->image, function->rva);

        if (is_trap_section(section) && section == pe_image_section(builder->image, next->rva)) {
            function->size = MAX(function->size, next->rva - function->rva);
        }
    }
}

struct function_table *function_table_build(const struct pe_image *image,
                                            const struct pe_image *file, const char *path,
                                            const char *entry_name)
{
    g_autoptr(GHashTable) by_rva = g_hash_table_new(NULL, NULL);
    struct builder builder = {
        .image = image,
        .map = code_map_create(image),
        .functions = g_ptr_array_new_with_free_func(free_function),
        .by_rva = by_rva,
    };

    pdb_file_visit(image, path, add_pdb_symbol, &builder);
    pe_exports_visit(image, add_export, &builder);
    add_entry_point(&builder, entry_name);
    pe_function_symbols_visit(file, add_coff_symbol, &builder);
    add_unwind_entries(&builder);
    code_map_find_hotpatch_prologues(builder.map);
    pe_listed_functions_visit(image, PE_SAFE_HANDLERS, add_listed_function, &builder);
    pe_listed_functions_visit(image, PE_GUARD_TARGETS, add_listed_function, &builder);
    measure_named_functions(&builder);
    code_map_find_functions(builder.map, add_found_function, &builder);

    for (size_t i = 0; i < builder.functions->len; i++) {
        struct function *function = builder.functions->pdata[i];

        function->has_address_taken = code_map_is_pointed_to(builder.map, function->rva);
        if (function->names->len == 0) {
            add_address_name(function);
        }
    }
    g_ptr_array_sort(builder.functions, by_address);
    stretch_trap_code(&builder);

    struct function_table *table = g_new(struct function_table, 1);
    table->functions = builder.functions;
    table->reads_idt = code_map_reads_idt(builder.map);
    table->marks = code_map_finish(builder.map);
    table->input_summaries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return table;
}

void function_table_free(struct function_table *table)
{
    g_ptr_array_unref(table->functions);
    g_hash_table_unref(table->input_summaries);
    g_free(table->marks);
    g_free(table);
}

/* The last function that starts at or before `rva`. */
static const struct function *function_before(const struct function_table *table, uint32_t rva)
{
    size_t low = 0;
    size_t high = table->functions->len;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (((const struct function *)table->functions->pdata[middle])->rva <= rva) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? table->functions->pdata[low - 1] : NULL;
}

const struct function *function_table_find(const struct function_table *table,
                                           const struct pe_image *image, uint32_t rva)
{
    enum {
        MAX_CHAIN_LENGTH = 32
    };

    for (unsigned i = 0; i < MAX_CHAIN_LENGTH; i++) {
        const struct function *function = function_before(table, rva);
        const struct pe_function *entry = pe_function_at(image, rva);
        struct pe_unwind_info info;

        if (function &&
            (rva - function->rva < function->size || (entry && function->rva >= entry->begin))) {
            return function;
        }
        if (!entry || !pe_unwind_info_read(image, entry, &info) || !info.parent) {
            break;
        }
        rva = info.parent->begin;
    }
    return NULL;
}

static bool is_outside(const void *context, uint32_t rva)
{
    const struct function *function = context;
    return rva - function->rva >= function->size;
}

struct flow function_flow(const struct function *function, const struct pe_image *image,
                          uint32_t query)
{
    return flow_follow(image, function->rva, query, is_outside, function);
}
