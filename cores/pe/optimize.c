#include "cores/pe/optimize.h"

enum {
    TABLE_VERSION = 1,
    SYMBOL_IMPORT = 3, /* The others are for retpolines and the like. */
    OFFSET_MASK = 0xfff,
    IS_CALL = 0x1000,

    OPCODE_SIZE = 3, /* with the prefix and the ModRM byte */
    OPCODE_MASK = 0xffffff,
    CALL_THROUGH_SLOT = 0x15ff48,
    JUMP_THROUGH_SLOT = 0x25ff48,
    DIRECT_CALL = 0xe8,
    DIRECT_JUMP = 0xe9,
};

/* The end of IMAGE_LOAD_CONFIG_DIRECTORY64, as far as it matters. */
struct config {
    uint32_t size;
    uint8_t others[0xdc];
    uint32_t table_offset;
    uint16_t table_section; /* from 1 */
} WIRE_FORMAT;

struct table {
    uint32_t version;
    uint32_t size;
} WIRE_FORMAT;

/* Blocks follow, as for base relocations. */
struct symbol {
    uint64_t number;
    uint32_t size;
} WIRE_FORMAT;

struct search {
    const struct pe_image *image;
    pe_import_site_visitor *visit;
    void *context;
};

static void visit_entry(const struct search *search, uint32_t page, uint32_t entry)
{
    struct pe_import_site site = {.rva = page + (entry & OFFSET_MASK), .is_call = entry & IS_CALL};
    const uint8_t *code = pe_image_at(search->image, site.rva, PE_IMPORT_SITE_SIZE);
    const uint32_t size = search->image->optional->image_size;

    if (code && range_fits(site.rva, PE_IMPORT_SITE_SIZE, size) &&
        (load32(code) & OPCODE_MASK) == (site.is_call ? CALL_THROUGH_SLOT : JUMP_THROUGH_SLOT)) {
        site.slot = site.rva + PE_IMPORT_LOAD_SIZE + load32(code + OPCODE_SIZE);
        if (range_fits(site.slot, sizeof(uint64_t), size)) {
            search->visit(search->context, &site);
        }
    }
}

static void visit_blocks(const struct search *search, const uint8_t *bytes, uint32_t size)
{
    const struct pe_relocation_block *block;

    for (uint32_t done = 0; size - done >= sizeof(*block); done += block->size) {
        block = (const void *)(bytes + done);
        if (block->size < sizeof(*block) || block->size > size - done) {
            return;
        }
        for (uint32_t i = sizeof(*block); block->size - i >= sizeof(uint32_t);
             i += sizeof(uint32_t)) {
            visit_entry(search, block->page, load32(bytes + done + i));
        }
    }
}

static const struct table *find_table(const struct pe_image *image)
{
    const uint32_t place = pe_image_directory(image, PE_DIRECTORY_LOAD_CONFIG).rva;
    const struct config *config = place != 0 ? pe_image_at(image, place, sizeof(*config)) : NULL;

    if (image->pointer_size != sizeof(uint64_t) || !config || config->size < sizeof(*config) ||
        config->table_section - 1U >= image->section_count) {
        return NULL;
    }
    const uint64_t rva =
        (uint64_t)image->sections[config->table_section - 1].rva + config->table_offset;
    const struct table *table = pe_image_at(image, rva, sizeof(*table));

    return table && table->version == TABLE_VERSION
               ? pe_image_at(image, rva, sizeof(*table) + (uint64_t)table->size)
               : NULL;
}

void pe_import_sites_visit(const struct pe_image *image, pe_import_site_visitor *visit,
                           void *context)
{
    const struct search search = {image, visit, context};
    const struct table *table = find_table(image);
    const struct symbol *symbol;

    for (uint32_t done = 0; table && table->size - done >= sizeof(*symbol); done += symbol->size) {
        symbol = (const void *)((const uint8_t *)(table + 1) + done);
        done += sizeof(*symbol);
        if (symbol->size > table->size - done) {
            return;
        }
        if (symbol->number == SYMBOL_IMPORT) {
            visit_blocks(&search, (const uint8_t *)(symbol + 1), symbol->size);
        }
    }
}

bool pe_optimize_import(uint8_t *memory, uint64_t base, const struct pe_import_site *site,
                        uint64_t target)
{
    static const uint8_t load_r10[OPCODE_SIZE] = {0x4c, 0x8b, 0x15};
    const int64_t distance = (int64_t)(target - (base + site->rva + PE_IMPORT_SITE_SIZE));
    uint8_t *code = memory + site->rva;

    if (distance != (int32_t)distance) {
        return false;
    }
    __builtin_memcpy(code, load_r10, sizeof(load_r10));
    code[PE_IMPORT_LOAD_SIZE] = site->is_call ? DIRECT_CALL : DIRECT_JUMP;
    store32(code + PE_IMPORT_LOAD_SIZE + 1, (uint32_t)distance);
    return true;
}
