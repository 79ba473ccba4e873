#include "cores/pe/map.h"

/* A relocation's entry has its type, above its offset in the block's page. */
enum {
    ENTRY_TYPE_SHIFT = 12,
    ENTRY_OFFSET_MASK = 0xfff,
};

void pe_map_sections(const struct pe_image *file, void *memory)
{
    __builtin_memcpy(memory, file->data, file->optional->headers_size);
    for (unsigned i = 0; i < file->section_count; i++) {
        const struct pe_section *section = &file->sections[i];
        const uint32_t stored = pe_section_stored_size(section);

        if (stored != 0) {
            __builtin_memcpy((uint8_t *)memory + section->rva, file->data + section->file_offset,
                             stored);
        }
    }
}

static bool visit_block(const struct pe_image *image, const struct pe_relocation_block *block,
                        pe_relocation_visitor *visit, void *context)
{
    for (uint32_t offset = sizeof(*block); offset + 2 <= block->size; offset += 2) {
        const uint16_t entry = load16((const uint8_t *)block + offset);
        const unsigned type = entry >> ENTRY_TYPE_SHIFT;
        const uint64_t rva = (uint64_t)block->page + (entry & ENTRY_OFFSET_MASK);

        if (type == PE_RELOCATION_PADDING) {
            continue;
        }
        if ((type != PE_RELOCATION_32 && type != PE_RELOCATION_64) ||
            !range_fits(rva, type == PE_RELOCATION_64 ? 8 : 4, image->optional->image_size)) {
            return false;
        }
        visit(context, (uint32_t)rva, (enum pe_relocation_type)type);
    }
    return true;
}

enum pe_status pe_relocations_visit(const struct pe_image *image, pe_relocation_visitor *visit,
                                    void *context)
{
    const struct pe_directory directory = pe_image_directory(image, PE_DIRECTORY_RELOCATION);
    const uint8_t *blocks = pe_image_at(image, directory.rva, directory.size);
    uint32_t offset = 0;

    while (range_fits(offset, sizeof(struct pe_relocation_block), directory.size)) {
        if (!blocks) {
            return PE_BAD_RELOCATIONS;
        }
        const struct pe_relocation_block *block = (const void *)(blocks + offset);
        if (block->size == 0 && block->page == 0) {
            break;
        }
        if (block->size < sizeof(*block) || !range_fits(offset, block->size, directory.size) ||
            !visit_block(image, block, visit, context)) {
            return PE_BAD_RELOCATIONS;
        }
        offset += block->size;
    }
    return PE_OK;
}

struct rebase {
    uint8_t *memory;
    uint64_t delta;
};

static void rebase_one(void *context, uint32_t rva, enum pe_relocation_type type)
{
    const struct rebase *rebase = context;
    uint8_t *place = rebase->memory + rva;

    if (type == PE_RELOCATION_64) {
        store64(place, load64(place) + rebase->delta);
    } else {
        store32(place, load32(place) + (uint32_t)rebase->delta);
    }
}

enum pe_status pe_map_relocate(const struct pe_image *file, void *memory, uint64_t base)
{
    struct rebase rebase = {memory, base - file->preferred_base};

    /* An image with no relocations and without this flag is position-independent. */
    if (rebase.delta != 0 && (file->file->characteristics & PE_FILE_RELOCS_STRIPPED)) {
        return PE_NOT_RELOCATABLE;
    }
    return pe_relocations_visit(file, rebase_one, &rebase);
}

uint32_t pe_map_characteristics(const struct pe_image *image, uint32_t rva, uint32_t size)
{
    uint32_t characteristics = 0;

    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        if (section->rva < (uint64_t)rva + size && rva < section->rva + pe_section_size(section)) {
            characteristics |= section->characteristics;
        }
    }
    return characteristics;
}
