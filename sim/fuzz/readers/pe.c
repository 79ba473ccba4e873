/* The input is a PE file. It is read as it is, and again once it has been mapped and relocated. */
#include "cores/pe/config.h"
#include "cores/pe/linkage.h"
#include "cores/pe/map.h"
#include "cores/pe/optimize.h"
#include "cores/pe/symbols.h"
#include "sim/fuzz/readers/target.h"

#define LOAD_BASE 0xfffff80012340000ULL

enum {
    MAX_MAPPED_SIZE = 1 << 20, /* A larger image is only read as a file, for speed. */
    PAGE_SIZE = 4096,
};

static void look_up(const struct pe_image *image, struct pe_import import)
{
    char module[PE_MAX_FORWARDED_MODULE];

    for (unsigned i = 0; i < PE_MAX_FORWARDS; i++) {
        const uint32_t rva = pe_export_for(image, &import);

        assert(rva < image->optional->image_size);
        if (!pe_follow_forwarder(image, &import, module)) {
            return;
        }
        assert(rva == 0);
        touch_text(import.module, PE_MAX_FORWARDED_MODULE);
    }
}

static void check_import(void *context, const struct pe_import *import)
{
    const struct pe_image *image = context;

    touch_text(import->module, PE_MAX_NAME);
    touch_text(import->name ?: "", PE_MAX_NAME);
    assert(range_fits(import->slot, image->pointer_size, image->optional->image_size));
    look_up(image, *import);
}

static void check_export(void *context, const struct pe_export *export)
{
    const struct pe_image *image = context;

    touch_text(export->name, PE_MAX_NAME);
    assert(export->rva < image->optional->image_size);
    look_up(image, (struct pe_import){.name = export->name});
}

static void check_listed(void *image, uint32_t rva)
{
    pe_image_is_code(image, rva);
}

static void check_symbol(void *image, const char *name, uint32_t rva)
{
    touch_text(name, PE_MAX_NAME);
    assert(pe_image_is_code(image, rva));
}

static void check_relocation(void *context, uint32_t rva, enum pe_relocation_type type)
{
    const struct pe_image *image = context;

    assert(range_fits(rva, type == PE_RELOCATION_64 ? sizeof(uint64_t) : sizeof(uint32_t),
                      image->optional->image_size));
}

static void check_import_site(void *context, const struct pe_import_site *site)
{
    const struct pe_image *image = context;

    assert(range_fits(site->rva, PE_IMPORT_SITE_SIZE, image->optional->image_size));
    assert(range_fits(site->slot, sizeof(uint64_t), image->optional->image_size));
}

static void check_sections(const struct pe_image *image)
{
    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        const uint32_t stored = pe_section_stored_size(section);
        const uint32_t merged = pe_map_characteristics(image, section->rva, PAGE_SIZE);

        touch_bytes(pe_image_at(image, section->rva, stored), stored);
        pe_section_name_starts(section, ".text$long");
        if (pe_section_size(section) != 0) {
            assert(pe_image_section(image, section->rva) == section);
            assert((merged & section->characteristics) == section->characteristics);
        }
    }
}

static void read_image(struct pe_image *image)
{
    const struct pe_codeview *codeview = pe_image_codeview(image);

    if (codeview) {
        touch_bytes(codeview, sizeof(*codeview));
        touch_text(codeview->path, PE_MAX_NAME);
    }
    check_sections(image);
    pe_image_is_only_managed(image);
    pe_image_security_cookie(image);
    pe_imports_visit(image, check_import, image);
    pe_exports_visit(image, check_export, image);
    look_up(image, (struct pe_import){.ordinal = 1});
    pe_relocations_visit(image, check_relocation, image);
    pe_import_sites_visit(image, check_import_site, image);
    pe_listed_functions_visit(image, PE_SAFE_HANDLERS, check_listed, image);
    pe_listed_functions_visit(image, PE_GUARD_TARGETS, check_listed, image);
}

static void map_and_read(const struct pe_image *file)
{
    const size_t size = file->optional->image_size;
    void *memory = calloc(1, size);
    struct pe_image mapped;

    assert(memory);
    pe_map_sections(file, memory);
    const enum pe_status status = pe_image_open(&mapped, memory, size, PE_LAYOUT_MAPPED);
    assert(status == PE_OK);

    /* Relocations may rewrite the headers. */
    if (pe_map_relocate(file, memory, LOAD_BASE) == PE_OK &&
        pe_image_open(&mapped, memory, size, PE_LAYOUT_MAPPED) == PE_OK) {
        read_image(&mapped);
    }
    free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pe_image file;
    const enum pe_status status = pe_image_open(&file, data, size, PE_LAYOUT_FILE);

    touch_text(pe_status_text(status), PE_MAX_NAME);
    if (status != PE_OK) {
        return 0;
    }
    read_image(&file);
    pe_function_symbols_visit(&file, check_symbol, &file);
    if (file.optional->image_size <= MAX_MAPPED_SIZE) {
        map_and_read(&file);
    }
    return 0;
}
