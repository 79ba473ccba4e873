#include "cores/pe/symbols.h"

enum {
    TYPE_FUNCTION = 0x20,
    CLASS_EXTERNAL = 2,
    CLASS_STATIC = 3,
    SHORT_NAME_SIZE = 8,
};

struct symbol {
    union {
        char short_name[SHORT_NAME_SIZE];
        struct {
            uint32_t zero;
            uint32_t offset; /* in the string table, which follows the symbols */
        } WIRE_FORMAT long_name;
    } WIRE_FORMAT;
    uint32_t offset;
    uint16_t section; /* 1 for the first */
    uint16_t type;
    uint8_t storage_class;
    uint8_t auxiliary_count;
} WIRE_FORMAT;
_Static_assert(sizeof(struct symbol) == 18, "COFF symbol");

static const char *string_at(const struct pe_image *file, uint64_t offset)
{
    if (offset >= file->size) {
        return NULL;
    }
    const char *text = (const char *)file->data + offset;
    const size_t available = file->size - (size_t)offset;

    return text_is_terminated(text, available < PE_MAX_NAME ? available : PE_MAX_NAME) ? text
                                                                                       : NULL;
}

static bool is_function(const struct pe_image *file, const struct symbol *symbol)
{
    if (symbol->type != TYPE_FUNCTION || symbol->section == 0 ||
        symbol->section > file->section_count ||
        (symbol->storage_class != CLASS_EXTERNAL && symbol->storage_class != CLASS_STATIC)) {
        return false;
    }
    const struct pe_section *section = &file->sections[symbol->section - 1];
    return (section->characteristics & PE_SECTION_EXECUTE) &&
           symbol->offset < pe_section_size(section);
}

void pe_function_symbols_visit(const struct pe_image *file, pe_symbol_visitor *visit, void *context)
{
    const uint64_t table = file->file->symbol_table;
    const uint64_t count = file->file->symbol_count;

    if (table == 0 || !range_fits(table, count * sizeof(struct symbol), file->size)) {
        return;
    }
    const struct symbol *symbols = (const struct symbol *)(file->data + table);
    const uint64_t strings = table + count * sizeof(struct symbol);

    for (uint64_t i = 0; i < count; i += 1U + symbols[i].auxiliary_count) {
        const struct symbol *symbol = &symbols[i];
        char short_name[SHORT_NAME_SIZE + 1] = {0};

        if (!is_function(file, symbol)) {
            continue;
        }
        __builtin_memcpy(short_name, symbol->short_name, SHORT_NAME_SIZE);

        const char *name = symbol->long_name.zero == 0
                               ? string_at(file, strings + symbol->long_name.offset)
                               : short_name;
        if (name) {
            visit(context, name, file->sections[symbol->section - 1].rva + symbol->offset);
        }
    }
}
