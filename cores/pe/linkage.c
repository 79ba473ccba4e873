#include "cores/pe/linkage.h"

struct import_walk {
    const struct pe_image *image;
    pe_import_visitor *visit;
    void *context;
    unsigned count;
};

static bool visit_module(struct import_walk *walk, const struct pe_import_descriptor *descriptor)
{
    const struct pe_image *image = walk->image;
    const uint64_t by_ordinal = 1ULL << (image->pointer_size * 8 - 1);
    const uint64_t lookup_table =
        descriptor->lookup_table ? descriptor->lookup_table : descriptor->address_table;
    const char *module = pe_image_string(image, descriptor->name);

    for (uint64_t offset = 0; module && walk->count++ < PE_MAX_IMPORTS;
         offset += image->pointer_size) {
        const uint64_t slot = descriptor->address_table + offset;
        struct pe_import import = {.module = module, .slot = (uint32_t)slot};
        uint64_t entry;

        if (!pe_image_pointer(image, lookup_table + offset, &entry) ||
            !range_fits(slot, image->pointer_size, image->optional->image_size)) {
            return false;
        }
        if (entry == 0) {
            return true;
        }
        if (entry & by_ordinal) {
            import.ordinal = (uint16_t)entry;
        } else {
            import.name = pe_image_string(image, entry + sizeof(uint16_t)); /* after the hint */
            if (!import.name) {
                return false;
            }
        }
        walk->visit(walk->context, &import);
    }
    return false;
}

enum pe_status pe_imports_visit(const struct pe_image *image, pe_import_visitor *visit,
                                void *context)
{
    struct import_walk walk = {image, visit, context, 0};

    for (uint64_t rva = pe_image_directory(image, PE_DIRECTORY_IMPORT).rva; rva != 0;
         rva += sizeof(struct pe_import_descriptor)) {
        const struct pe_import_descriptor *descriptor =
            pe_image_at(image, rva, sizeof(*descriptor));

        if (descriptor && descriptor->name == 0) {
            break;
        }
        if (!descriptor || !visit_module(&walk, descriptor)) {
            return PE_BAD_IMPORTS;
        }
    }
    return PE_OK;
}

static const struct pe_export_directory *export_directory(const struct pe_image *image)
{
    const uint32_t rva = pe_image_directory(image, PE_DIRECTORY_EXPORT).rva;
    return rva ? pe_image_at(image, rva, sizeof(struct pe_export_directory)) : NULL;
}

static bool read_address(const struct pe_image *image, const struct pe_export_directory *directory,
                         uint32_t index, struct pe_export *export)
{
    const struct pe_directory place = pe_image_directory(image, PE_DIRECTORY_EXPORT);
    const void *address = pe_image_at(image, directory->addresses + 4ULL * index, 4);

    if (index >= directory->address_count || !address) {
        return false;
    }
    export->rva = load32(address);
    export->forwarded = export->rva - place.rva < place.size;
    return export->rva < image->optional->image_size;
}

static bool read_named(const struct pe_image *image, const struct pe_export_directory *directory,
                       uint32_t index, struct pe_export *export)
{
    const void *name = pe_image_at(image, directory->names + 4ULL * index, 4);
    const void *ordinal = pe_image_at(image, directory->name_ordinals + 2ULL * index, 2);

    if (!name || !ordinal) {
        return false;
    }
    export->name = pe_image_string(image, load32(name));
    return export->name && read_address(image, directory, load16(ordinal), export);
}

enum pe_status pe_exports_visit(const struct pe_image *image, pe_export_visitor *visit,
                                void *context)
{
    const struct pe_export_directory *directory = export_directory(image);

    if (!directory) {
        return pe_image_directory(image, PE_DIRECTORY_EXPORT).rva ? PE_BAD_EXPORTS : PE_OK;
    }
    for (uint32_t i = 0; i < directory->name_count; i++) {
        struct pe_export export;
        if (!read_named(image, directory, i, &export)) {
            return PE_BAD_EXPORTS;
        }
        visit(context, &export);
    }
    return PE_OK;
}

static int compare_names(const char *left, const char *right)
{
    while (*left != '\0' && *left == *right) {
        left++;
        right++;
    }
    return (uint8_t)*left - (uint8_t)*right;
}

static bool find_by_name(const struct pe_image *image, const char *name, struct pe_export *export)
{
    const struct pe_export_directory *directory = export_directory(image);
    uint32_t low = 0;
    uint32_t high = directory ? directory->name_count : 0;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;

        if (!read_named(image, directory, middle, export)) {
            return false;
        }
        const int order = compare_names(name, export->name);
        if (order == 0) {
            return true;
        }
        if (order < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return false;
}

static bool find_by_ordinal(const struct pe_image *image, uint32_t ordinal,
                            struct pe_export *export)
{
    const struct pe_export_directory *directory = export_directory(image);

    return directory && read_address(image, directory, ordinal - directory->ordinal_base, export);
}

uint32_t pe_export_by_name(const struct pe_image *image, const char *name)
{
    struct pe_export export;

    return find_by_name(image, name, &export) && !export.forwarded ? export.rva : 0;
}

uint32_t pe_export_by_ordinal(const struct pe_image *image, uint32_t ordinal)
{
    struct pe_export export;

    return find_by_ordinal(image, ordinal, &export) && !export.forwarded ? export.rva : 0;
}

uint32_t pe_export_for(const struct pe_image *image, const struct pe_import *import)
{
    return import->name ? pe_export_by_name(image, import->name)
                        : pe_export_by_ordinal(image, import->ordinal);
}

/* `text` is a name, or "#" and an ordinal. */
static void name_target(struct pe_import *import, const char *text)
{
    import->name = *text == '#' ? NULL : text;
    import->ordinal = 0;
    for (size_t i = 1; !import->name && text[i] >= '0' && text[i] <= '9'; i++) {
        import->ordinal = (uint16_t)(import->ordinal * 10 + text[i] - '0');
    }
}

bool pe_follow_forwarder(const struct pe_image *image, struct pe_import *import,
                         char module[PE_MAX_FORWARDED_MODULE])
{
    static const char extension[] = ".dll";
    struct pe_export export;
    const bool found = import->name ? find_by_name(image, import->name, &export)
                                    : find_by_ordinal(image, import->ordinal, &export);
    const char *text = found && export.forwarded ? pe_image_string(image, export.rva) : NULL;
    bool has_extension = false;
    size_t length = 0;

    for (size_t i = 0; text && text[i] != '\0'; i++) {
        if (text[i] == '.') {
            has_extension = length != 0;
            length = i;
        }
    }
    if (length == 0 || length + sizeof(extension) > PE_MAX_FORWARDED_MODULE) {
        return false;
    }
    __builtin_memcpy(module, text, length);
    __builtin_memcpy(module + length, extension, sizeof(extension));
    if (has_extension) {
        module[length] = '\0';
    }
    import->module = module;
    name_target(import, text + length + 1);
    return true;
}
