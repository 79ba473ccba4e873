#include "sim/views/symbols/table.h"

#include "cores/pe/linkage.h"
#include "cores/pe/symbols.h"
#include "cores/pe/unwind_info.h"
#include "sim/base/text.h"

struct builder {
    struct symbol_table *table;
    const struct pe_image *file;
};

static struct symbol_table *create_table(void)
{
    struct symbol_table *table = g_new0(struct symbol_table, 1);

    table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    table->sections = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    table->names = g_string_chunk_new(4096);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    g_array_unref(table->symbols);
    g_array_unref(table->sections);
    g_string_chunk_free(table->names);
    g_free(table);
}

static void add(struct symbol_table *table, struct symbol symbol)
{
    g_autofree char *printable = symbol.name && *symbol.name ? text_printable(symbol.name) : NULL;

    symbol.name = printable ? g_string_chunk_insert_const(table->names, printable) : NULL;
    g_array_append_val(table->symbols, symbol);
}

static int by_place(const void *first, const void *second)
{
    const struct symbol *left = first;
    const struct symbol *right = second;

    if (left->section != right->section) {
        return left->section < right->section ? -1 : 1;
    }
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Of the names for one place, the first that was added stays. */
static struct symbol_table *finish_table(struct symbol_table *table)
{
    unsigned count = 0;

    g_array_sort(table->symbols, by_place);
    struct symbol *symbols = (void *)table->symbols->data;
    for (size_t i = 0; i < table->symbols->len; i++) {
        if (count != 0 && by_place(&symbols[count - 1], &symbols[i]) == 0) {
            symbols[count - 1].size = MAX(symbols[count - 1].size, symbols[i].size);
        } else {
            symbols[count++] = symbols[i];
        }
    }
    g_array_set_size(table->symbols, count);
    return table;
}

static void add_pdb_symbol(void *context, const struct pdb_symbol *symbol)
{
    if (symbol->section != 0) {
        add(context,
            (struct symbol){symbol->section - 1U, symbol->offset, symbol->size, symbol->name});
    }
}

struct symbol_table *symbol_table_of_pdb(const struct pdb_file *pdb)
{
    struct symbol_table *table = create_table();

    table->is_damaged = pdb_functions_visit(pdb, add_pdb_symbol, table) != PDB_OK;
    return finish_table(table);
}

static void add_at(const struct builder *builder, uint32_t rva, uint32_t size, const char *name)
{
    const struct pe_image *file = builder->file;

    if (pe_image_is_code(file, rva)) {
        const struct pe_section *section = pe_image_section(file, rva);

        add(builder->table,
            (struct symbol){(uint32_t)(section - file->sections), rva - section->rva, size, name});
    }
}

static void add_linker_name(const struct builder *builder, uint32_t rva, const char *name,
                            bool is_export)
{
    g_autofree char *copy = g_strdup(name);

    add_at(builder, rva, 0,
           pe_image_mode(builder->file) == X86_MODE_32 ? pdb_undecorate(copy, is_export) : name);
}

static void add_export(void *context, const struct pe_export *export)
{
    if (!export->forwarded) {
        add_linker_name(context, export->rva, export->name, true);
    }
}

static void add_coff_symbol(void *context, const char *name, uint32_t rva)
{
    add_linker_name(context, rva, name, false);
}

struct symbol_table *symbol_table_of_image(const struct pe_image *file)
{
    struct builder builder = {create_table(), file};
    size_t count;
    const struct pe_function *functions = pe_functions(file, &count);

    for (size_t i = 0; i < file->section_count; i++) {
        const uint32_t rva = file->sections[i].rva;
        g_array_append_val(builder.table->sections, rva);
    }
    builder.table->is_damaged = pe_exports_visit(file, add_export, &builder) != PE_OK;
    pe_function_symbols_visit(file, add_coff_symbol, &builder);

    /* Unwind data keeps a function that is not exported from taking its neighbour's name. */
    for (size_t i = 0; i < count; i++) {
        add_at(&builder, functions[i].begin, functions[i].end - functions[i].begin, NULL);
    }
    return finish_table(builder.table);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint32_t section,
                                       uint32_t offset)
{
    const struct symbol *symbols = (const void *)table->symbols->data;
    const struct symbol place = {.section = section, .offset = offset};
    size_t low = 0;
    size_t high = table->symbols->len;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (by_place(&symbols[middle], &place) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const struct symbol *found = low ? &symbols[low - 1] : NULL;
    return found && found->name && found->section == section &&
                   (found->size == 0 || offset - found->offset < found->size)
               ? found
               : NULL;
}
