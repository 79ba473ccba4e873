#include "sim/pt/code/code.h"

#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/inspect/functions.h"
#include "sim/inspect/system.h"
#include "sim/pt/code/image.h"

enum {
    MAX_RAW_SIZE = 1 << 30
};

static void clear_segment(void *element)
{
    struct pt_segment *segment = element;

    g_free(segment->name);
    g_bytes_unref(segment->bytes);
}

struct pt_code *pt_code_new(void)
{
    struct pt_code *code = g_new0(struct pt_code, 1);

    code->segments = g_array_new(FALSE, FALSE, sizeof(struct pt_segment));
    g_array_set_clear_func(code->segments, clear_segment);
    code->dumps = g_ptr_array_new_with_free_func((GDestroyNotify)pt_dump_free);
    pt_mappings_init(&code->mappings);
    pt_images_init(code);
    return code;
}

void pt_code_free(struct pt_code *code)
{
    pt_images_clear(code);
    pt_mappings_clear(&code->mappings);
    g_ptr_array_unref(code->dumps);
    g_array_unref(code->segments);
    g_free(code);
}

/* ---- Adding ---- */

static bool check_apart(const char *name, struct address_range range, const char *other_name,
                        struct address_range other, GError **error)
{
    return (range.start - other.start >= other.size && other.start - range.start >= range.size) ||
           refuse(error, "%s: it overlaps %s at 0x%" PRIx64, name, other_name,
                  MAX(range.start, other.start));
}

static bool check_room(const struct pt_code *code, const char *name, struct address_range range,
                       GError **error)
{
    bool has_room = true;

    if (range.size == 0) {
        return refuse(error, "%s: it is empty", name);
    }
    if (range.size - 1 > UINT64_MAX - range.start) {
        return refuse(error, "%s: it runs past the end of the address space", name);
    }
    for (size_t i = 0; has_room && i < code->segments->len; i++) {
        const struct pt_segment *other = &g_array_index(code->segments, struct pt_segment, i);

        has_room = check_apart(
            name, range, other->name,
            (struct address_range){other->address, g_bytes_get_size(other->bytes)}, error);
    }
    for (size_t i = 0; has_room && i < code->mappings.all->len; i++) {
        const struct pt_mapping *other = code->mappings.all->pdata[i];

        has_room =
            !other->module || check_apart(name, range, other->module->path,
                                          (struct address_range){other->base, other->size}, error);
    }
    return has_room;
}

/* Returns the file's name, or NULL if no address follows it. A name may have its own @. */
static char *split(const char *spec, uint64_t *address)
{
    const char *at = strrchr(spec, '@');

    return at && text_to_number(at + 1, 0, UINT64_MAX, address)
               ? g_strndup(spec, (size_t)(at - spec))
               : NULL;
}

bool pt_code_add_raw(struct pt_code *code, const char *spec, GError **error)
{
    uint64_t address = 0;
    g_autofree char *path = split(spec, &address);

    if (!path) {
        return refuse(error,
                      "--raw: '%s' needs the address of its first byte, as in code.bin@0x401000",
                      spec);
    }
    g_autoptr(GBytes) bytes = file_read(path, MAX_RAW_SIZE, "raw code", error);

    if (!bytes ||
        !check_room(code, spec, (struct address_range){address, g_bytes_get_size(bytes)}, error)) {
        return false;
    }
    const struct pt_segment segment = {g_strdup(spec), address, g_steal_pointer(&bytes)};

    g_array_append_val(code->segments, segment);
    return true;
}

bool pt_code_add_dump(struct pt_code *code, const char *path, GError **error)
{
    g_autoptr(GBytes) file = file_map(path, "a dump", error);
    struct pt_dump *dump = file ? pt_dump_open(path, file, &code->mappings, error) : NULL;

    if (dump) {
        g_ptr_array_add(code->dumps, dump);
    }
    return dump != NULL;
}

static bool is_named(const struct pt_code *code, const struct module *module)
{
    for (size_t i = 0; i < code->mappings.all->len; i++) {
        const struct pt_mapping *mapping = code->mappings.all->pdata[i];

        if (!mapping->has_searched &&
            g_ascii_strcasecmp(mapping->file_name, module->file_name) == 0) {
            return true;
        }
    }
    return false;
}

bool pt_code_add_image(struct pt_code *code, const char *spec, GError **error)
{
    uint64_t base = 0;
    g_autofree char *path = split(spec, &base);

    if (!path && g_file_test(spec, G_FILE_TEST_IS_DIR)) {
        return pt_images_offer_folder(code, spec, error);
    }
    if (!path && strchr(spec, '@') && !g_file_test(spec, G_FILE_TEST_EXISTS)) {
        return refuse(error, "--image: '%s' is neither a file nor as in their.sys@0x10000", spec);
    }
    struct module *module = pt_images_open(code, path ?: spec, error);

    if (!module) {
        return false;
    }
    if (!path && is_named(code, module)) {
        pt_images_offer(code, spec);
        return true;
    }
    const struct address_range range = {path ? base : module->pe.preferred_base,
                                        module->pe.optional->image_size};

    if (range.start != module->pe.preferred_base &&
        (module->pe.file->characteristics & PE_FILE_RELOCS_STRIPPED)) {
        return refuse(error, "%s: %s", spec, pe_status_text(PE_NOT_RELOCATABLE));
    }
    if (!check_room(code, spec, range, error)) {
        return false;
    }
    struct pt_mapping *mapping =
        pt_mappings_add(&code->mappings, module->file_name, range.start, (uint32_t)range.size);

    mapping->is_given = mapping->has_searched = true;
    mapping->module = module;
    return true;
}

/* ---- Reading ---- */

static size_t copy_from(const void *memory, uint64_t offset, uint64_t limit, uint8_t *bytes,
                        size_t size)
{
    if (offset >= limit) {
        return 0;
    }
    memcpy(bytes, (const uint8_t *)memory + offset, MIN(size, limit - offset));
    return MIN(size, limit - offset);
}

static size_t read_in_page(struct pt_code *code, struct pt_moment moment, uint64_t address,
                           uint8_t *bytes, size_t size)
{
    const struct code_version *version =
        code->history ? code_history_find(code->history, address, moment.time) : NULL;
    size_t done = 0;

    for (size_t i = 0; done == 0 && i < code->segments->len; i++) {
        const struct pt_segment *segment = &g_array_index(code->segments, struct pt_segment, i);
        size_t length;
        const void *data = g_bytes_get_data(segment->bytes, &length);

        done = copy_from(data, address - segment->address, length, bytes, size);
    }
    if (done == 0 && version) {
        done = copy_from(g_bytes_get_data(version->page, NULL), address % PAGE_SIZE, PAGE_SIZE,
                         bytes, size);
    }
    for (size_t i = 0; done == 0 && i < code->dumps->len; i++) {
        done = pt_dump_read(code->dumps->pdata[i], address, bytes, size);
    }
    struct pt_mapping *mapping =
        done == 0 ? pt_mappings_at(&code->mappings, address, moment) : NULL;
    const uint8_t *memory = mapping ? pt_images_memory(code, mapping, moment) : NULL;

    return memory
               ? copy_from(memory, address - mapping->base, mapping->module->pe.size, bytes, size)
               : done;
}

/* An instruction may run on into another source. */
size_t pt_code_read(struct pt_code *code, struct pt_moment moment, uint64_t address, uint8_t *bytes,
                    size_t size)
{
    size_t done = 0;

    for (size_t piece = 1; done < size && piece != 0; done += piece) {
        piece = read_in_page(code, moment, address + done, bytes + done,
                             MIN(size - done, PAGE_SIZE - (address + done) % PAGE_SIZE));
    }
    return done;
}

const void *pt_code_identify(const struct pt_code *code, uint64_t address, struct pt_moment moment)
{
    const struct code_version *version =
        code->history ? code_history_find(code->history, address, moment.time) : NULL;

    return version ? (const void *)version->page : pt_mappings_at(&code->mappings, address, moment);
}

/* ---- Naming ---- */

static int compare_with_function(const void *key, const void *element)
{
    const uint32_t rva = *(const uint32_t *)key;
    const struct pt_function *function = element;

    return rva < function->rva ? -1 : rva - function->rva >= function->size;
}

struct pt_location pt_code_locate(struct pt_code *code, struct pt_moment moment, uint64_t address)
{
    struct pt_mapping *mapping = pt_mappings_at(&code->mappings, address, moment);

    if (!mapping) {
        return (struct pt_location){0};
    }
    struct pt_location location = {.file_name = mapping->file_name, .base = mapping->base};
    const uint32_t rva = (uint32_t)(address - mapping->base);
    const GArray *list = mapping->functions;
    const struct pt_function *listed =
        list && list->len != 0
            ? bsearch(&rva, list->data, list->len, sizeof(*listed), compare_with_function)
            : NULL;
    struct module *module = list ? NULL : pt_images_module(code, mapping);
    const struct function *found =
        module ? function_table_find(module_functions(module), &module->pe, rva) : NULL;

    if (listed || found) {
        location.function = listed ? listed->name : function_name(found);
        location.function_address = mapping->base + (listed ? listed->rva : found->rva);
    }
    return location;
}

char *pt_module_name(const char *file_name)
{
    return g_ascii_strcasecmp(file_name, "ntoskrnl.exe") == 0 ? g_strdup("nt")
                                                              : module_stem(file_name);
}

char *pt_location_symbol(const struct pt_location *location, uint64_t address)
{
    if (!location->file_name) {
        return NULL;
    }
    g_autofree char *module = pt_module_name(location->file_name);

    return symbol_text(
        module, location->function,
        (int64_t)(address - (location->function ? location->function_address : location->base)));
}
