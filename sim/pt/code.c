#include "sim/pt/code.h"

#include <inttypes.h>

#include "cores/pe/map.h"
#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/inspect/module.h"

enum {
    MAX_RAW_SIZE = 1 << 30
};

struct segment {
    char *name;
    uint64_t address;
    GBytes *bytes;
};

struct pt_code {
    GArray *segments;
};

static void clear_segment(void *element)
{
    struct segment *segment = element;

    g_free(segment->name);
    g_bytes_unref(segment->bytes);
}

struct pt_code *pt_code_new(void)
{
    struct pt_code *code = g_new(struct pt_code, 1);

    code->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    g_array_set_clear_func(code->segments, clear_segment);
    return code;
}

void pt_code_free(struct pt_code *code)
{
    g_array_unref(code->segments);
    g_free(code);
}

static bool add(struct pt_code *code, const char *name, uint64_t address, GBytes *bytes,
                GError **error)
{
    const size_t size = g_bytes_get_size(bytes);

    if (size == 0) {
        return refuse(error, "%s: it is empty", name);
    }
    if (size - 1 > UINT64_MAX - address) {
        return refuse(error, "%s: it runs past the end of the address space", name);
    }
    for (size_t i = 0; i < code->segments->len; i++) {
        const struct segment *other = &g_array_index(code->segments, struct segment, i);

        if (address - other->address < g_bytes_get_size(other->bytes) ||
            other->address - address < size) {
            return refuse(error, "%s: it overlaps %s at 0x%" PRIx64, name, other->name,
                          MAX(address, other->address));
        }
    }
    const struct segment segment = {g_strdup(name), address, g_bytes_ref(bytes)};

    g_array_append_val(code->segments, segment);
    return true;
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

    return bytes && add(code, spec, address, bytes, error);
}

bool pt_code_add_image(struct pt_code *code, const char *spec, GError **error)
{
    uint64_t address = 0;
    g_autofree char *path = split(spec, &address);
    struct module *module = module_examine(path ?: spec, error);

    if (!module) {
        return false;
    }
    const size_t size = module->pe.optional->image_size;
    void *memory = g_memdup2(module->pe.data, size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(memory, size);

    address = path ? address : module->pe.preferred_base;
    const enum pe_status status = pe_map_relocate(&module->pe, memory, address);

    module_free(module);
    return status == PE_OK ? add(code, spec, address, bytes, error)
                           : refuse(error, "%s: %s", spec, pe_status_text(status));
}

/* An instruction may run on into the next segment. */
size_t pt_code_read(const struct pt_code *code, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;

    for (size_t i = 0; i < code->segments->len && done < size;) {
        const struct segment *segment = &g_array_index(code->segments, struct segment, i++);
        const uint64_t offset = address + done - segment->address;
        size_t length;
        const uint8_t *data = g_bytes_get_data(segment->bytes, &length);

        if (offset < length) {
            const size_t piece = MIN(size - done, length - offset);

            memcpy(bytes + done, data + offset, piece);
            done += piece;
            i = 0;
        }
    }
    return done;
}
