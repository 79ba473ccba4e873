/*
 * Reading a PE image, either as a file or as mapped by a loader.
 *
 * Every function checks what it reads against the image's bounds, so the bytes may be hostile.
 */
#pragma once

#include "cores/pe/format.h"
#include "cores/x86/decode.h"

enum {
    PE_MAX_SECTIONS = 96,
    PE_MAX_NAME = 4096, /* bytes in the name of an import, an export or a PDB */
};

enum pe_status {
    PE_OK,
    PE_NOT_PE,
    PE_TRUNCATED,
    PE_BAD_HEADER,
    PE_BAD_SECTIONS,
    PE_BAD_ENTRY_POINT,
    PE_BAD_IMPORTS,
    PE_BAD_EXPORTS,
    PE_BAD_RELOCATIONS,
    PE_NOT_RELOCATABLE,
    PE_BAD_UNWIND_DATA,
    PE_UNREADABLE_STACK,
};

enum pe_layout {
    PE_LAYOUT_FILE,
    PE_LAYOUT_MAPPED,
};

struct pe_image {
    const uint8_t *data;
    size_t size;
    enum pe_layout layout;
    unsigned pointer_size;
    uint64_t preferred_base;
    const struct pe_file_header *file;
    const struct pe_optional_header *optional;
    const struct pe_directory *directories;
    unsigned directory_count;
    const struct pe_section *sections; /* in rising order, without overlap */
    unsigned section_count;
};

/* A phrase for messages, such as "the section table is damaged". */
const char *pe_status_text(enum pe_status status);

/*
 * Checks the headers and the section table, and points `image` into `data`.
 * Fails with PE_NOT_PE, PE_TRUNCATED, PE_BAD_HEADER, PE_BAD_SECTIONS or PE_BAD_ENTRY_POINT.
 */
enum pe_status pe_image_open(struct pe_image *image, const void *data, size_t size,
                             enum pe_layout layout);

/* The `size` bytes at `rva`, or NULL unless the image holds them all. */
const void *pe_image_at(const struct pe_image *image, uint64_t rva, uint64_t size);

/* The string at `rva`, or NULL unless it ends within the image and PE_MAX_NAME. */
const char *pe_image_string(const struct pe_image *image, uint64_t rva);

/* Reads a pointer of the image's width. Returns false if the image does not hold it. */
bool pe_image_pointer(const struct pe_image *image, uint64_t rva, uint64_t *value);

/* A directory's place, or zeros if the image has none. */
struct pe_directory pe_image_directory(const struct pe_image *image, enum pe_directory_index index);

/* The section that holds `rva`, or NULL. */
const struct pe_section *pe_image_section(const struct pe_image *image, uint64_t rva);

/* True if `rva` lies in an executable section. */
bool pe_image_is_code(const struct pe_image *image, uint64_t rva);

/* The record that names the image's PDB, or NULL. */
const struct pe_codeview *pe_image_codeview(const struct pe_image *image);

/* True for a .NET assembly whose code is all intermediate language. */
bool pe_image_is_only_managed(const struct pe_image *image);

/* The address of the /GS cookie as the load configuration gives it, or 0. */
uint64_t pe_image_security_cookie(const struct pe_image *image);

static inline enum x86_mode pe_image_mode(const struct pe_image *image)
{
    return x86_mode_for(image->pointer_size);
}

/* A section's size in memory. Some old linkers leave the virtual size 0. */
static inline uint32_t pe_section_size(const struct pe_section *section)
{
    return section->virtual_size ? section->virtual_size : section->file_size;
}

/* How many of a section's bytes come from the file. The rest are zeros. */
static inline uint32_t pe_section_stored_size(const struct pe_section *section)
{
    const uint32_t size = pe_section_size(section);
    return section->file_size < size ? section->file_size : size;
}

/* True if the section's name starts with `prefix`. */
bool pe_section_name_starts(const struct pe_section *section, const char *prefix);
