#include "cores/pe/image.h"

const char *pe_status_text(enum pe_status status)
{
    static const char *const texts[] = {
        [PE_OK] = "no error",
        [PE_NOT_PE] = "it is not a PE image",
        [PE_TRUNCATED] = "it is truncated: its headers describe more bytes than it has",
        [PE_BAD_HEADER] = "its PE header is damaged",
        [PE_BAD_SECTIONS] = "its section table is damaged",
        [PE_BAD_ENTRY_POINT] = "its entry point lies outside the image",
        [PE_BAD_IMPORTS] = "its import table is damaged",
        [PE_BAD_EXPORTS] = "its export table is damaged",
        [PE_BAD_RELOCATIONS] = "its base relocations are damaged",
        [PE_NOT_RELOCATABLE] = "its relocations were stripped, so it cannot be moved",
        [PE_BAD_UNWIND_DATA] = "its unwind data is damaged",
        [PE_UNREADABLE_STACK] = "the stack cannot be read",
    };
    return texts[status];
}

static enum pe_status open_optional_header(struct pe_image *image, const uint8_t *header)
{
    const size_t size = image->file->optional_header_size;

    if (size < sizeof(*image->optional)) {
        return PE_BAD_HEADER;
    }
    image->optional = (const struct pe_optional_header *)header;
    if (image->optional->magic == PE_MAGIC_64) {
        image->pointer_size = 8;
        image->preferred_base = image->optional->image_base;
    } else if (image->optional->magic == PE_MAGIC_32) {
        image->pointer_size = 4;
        image->preferred_base = image->optional->image_base >> 32;
    } else {
        return PE_BAD_HEADER;
    }

    const size_t table_offset = sizeof(*image->optional) + (size_t)4 * image->pointer_size;
    if (!range_fits(table_offset, sizeof(struct pe_directory_table), size)) {
        return PE_BAD_HEADER;
    }
    const struct pe_directory_table *table = (const void *)(header + table_offset);
    image->directories = table->entries;
    image->directory_count = table->count < PE_DIRECTORY_COUNT ? table->count : PE_DIRECTORY_COUNT;
    if (!range_fits(table_offset + sizeof(*table),
                    (uint64_t)image->directory_count * sizeof(struct pe_directory), size)) {
        return PE_BAD_HEADER;
    }
    return PE_OK;
}

static enum pe_status check_sections(const struct pe_image *image)
{
    uint64_t previous_end = image->optional->headers_size;

    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        const uint32_t stored = pe_section_stored_size(section);

        if (section->rva < previous_end ||
            !range_fits(section->rva, pe_section_size(section), image->optional->image_size)) {
            return PE_BAD_SECTIONS;
        }
        if (image->layout == PE_LAYOUT_FILE && stored != 0 &&
            !range_fits(section->file_offset, section->file_size, image->size)) {
            return PE_TRUNCATED;
        }
        previous_end = (uint64_t)section->rva + pe_section_size(section);
    }
    return PE_OK;
}

static enum pe_status check_sizes(const struct pe_image *image, uint64_t section_table_end)
{
    const struct pe_optional_header *header = image->optional;
    const uint32_t needed =
        image->layout == PE_LAYOUT_FILE ? header->headers_size : header->image_size;

    if (image->section_count == 0 || image->section_count > PE_MAX_SECTIONS) {
        return PE_BAD_SECTIONS;
    }
    if (header->headers_size < section_table_end || header->headers_size > header->image_size) {
        return PE_BAD_HEADER;
    }
    if (needed > image->size) {
        return PE_TRUNCATED;
    }
    if (header->entry_point >= header->image_size) {
        return PE_BAD_ENTRY_POINT;
    }
    return check_sections(image);
}

enum pe_status pe_image_open(struct pe_image *image, const void *data, size_t size,
                             enum pe_layout layout)
{
    const struct pe_dos_header *dos = data;

    *image = (struct pe_image){.data = data, .size = size, .layout = layout};
    if (size < sizeof(dos->magic) || load16(data) != PE_DOS_MAGIC) {
        return PE_NOT_PE;
    }
    if (size < sizeof(*dos) || !range_fits(dos->pe_offset, sizeof(*image->file), size)) {
        return PE_TRUNCATED;
    }
    image->file = (const struct pe_file_header *)(image->data + dos->pe_offset);
    if (image->file->signature != PE_SIGNATURE) {
        return PE_NOT_PE;
    }

    const uint64_t optional_offset = (uint64_t)dos->pe_offset + sizeof(*image->file);
    const uint64_t table_offset = optional_offset + image->file->optional_header_size;
    if (table_offset > size) {
        return PE_TRUNCATED;
    }
    const enum pe_status status = open_optional_header(image, image->data + optional_offset);
    if (status != PE_OK) {
        return status;
    }
    image->sections = (const struct pe_section *)(image->data + table_offset);
    image->section_count = image->file->section_count;
    return check_sizes(image,
                       table_offset + (uint64_t)image->section_count * sizeof(struct pe_section));
}

/* The bytes at `rva`, and how many of them lie together. */
static const uint8_t *span_at(const struct pe_image *image, uint64_t rva, uint64_t *available)
{
    const uint32_t flat_size = image->layout == PE_LAYOUT_MAPPED ? image->optional->image_size
                                                                 : image->optional->headers_size;
    if (rva < flat_size) {
        *available = flat_size - rva;
        return image->data + rva;
    }

    const struct pe_section *section = pe_image_section(image, rva);
    if (!section || rva - section->rva >= pe_section_stored_size(section)) {
        return NULL;
    }
    *available = pe_section_stored_size(section) - (rva - section->rva);
    return image->data + section->file_offset + (rva - section->rva);
}

const void *pe_image_at(const struct pe_image *image, uint64_t rva, uint64_t size)
{
    uint64_t available = 0;
    const uint8_t *bytes = span_at(image, rva, &available);
    return size <= available ? bytes : NULL;
}

const char *pe_image_string(const struct pe_image *image, uint64_t rva)
{
    uint64_t available = 0;
    const char *text = (const char *)span_at(image, rva, &available);
    const size_t limit = available < PE_MAX_NAME ? (size_t)available : PE_MAX_NAME;
    return text_is_terminated(text, limit) ? text : NULL;
}

bool pe_image_pointer(const struct pe_image *image, uint64_t rva, uint64_t *value)
{
    const void *bytes = pe_image_at(image, rva, image->pointer_size);

    if (!bytes) {
        return false;
    }
    *value = image->pointer_size == 8 ? load64(bytes) : load32(bytes);
    return true;
}

struct pe_directory pe_image_directory(const struct pe_image *image, enum pe_directory_index index)
{
    if ((unsigned)index >= image->directory_count || image->directories[index].rva == 0) {
        return (struct pe_directory){0};
    }
    return image->directories[index];
}

const struct pe_section *pe_image_section(const struct pe_image *image, uint64_t rva)
{
    for (unsigned i = 0; i < image->section_count; i++) {
        if (rva - image->sections[i].rva < pe_section_size(&image->sections[i])) {
            return &image->sections[i];
        }
    }
    return NULL;
}

bool pe_image_is_code(const struct pe_image *image, uint64_t rva)
{
    const struct pe_section *section = pe_image_section(image, rva);
    return section && (section->characteristics & PE_SECTION_EXECUTE);
}

const struct pe_codeview *pe_image_codeview(const struct pe_image *image)
{
    const struct pe_directory directory = pe_image_directory(image, PE_DIRECTORY_DEBUG);
    const struct pe_debug_entry *entries = pe_image_at(image, directory.rva, directory.size);

    for (size_t i = 0; entries && i < directory.size / sizeof(*entries); i++) {
        const struct pe_codeview *record = pe_image_at(image, entries[i].rva, sizeof(*record) + 1);
        if (entries[i].type == PE_DEBUG_CODEVIEW && record &&
            record->signature == PE_CODEVIEW_RSDS &&
            pe_image_string(image, entries[i].rva + sizeof(*record))) {
            return record;
        }
    }
    return NULL;
}

bool pe_image_is_only_managed(const struct pe_image *image)
{
    const uint32_t rva = pe_image_directory(image, PE_DIRECTORY_CLR).rva;
    const struct pe_clr_header *header = rva ? pe_image_at(image, rva, sizeof(*header)) : NULL;

    return header && (header->flags & PE_CLR_IL_ONLY);
}

bool pe_section_name_starts(const struct pe_section *section, const char *prefix)
{
    for (size_t i = 0; prefix[i] != '\0'; i++) {
        if (i == sizeof(section->name) || section->name[i] != prefix[i]) {
            return false;
        }
    }
    return true;
}
