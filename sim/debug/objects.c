#include "sim/debug/objects.h"

#include <inttypes.h>

#include "sim/debug/packets.h"
#include "sim/debug/registers.h"
#include "sim/debug/symbol_file.h"

enum {
    MAX_PIECE = PACKET_MAX_SIZE / 2 - 32, /* Any byte may need an escape. */
    REMOTE_ENOENT = 2,
    REMOTE_EBADF = 9,
    REMOTE_REGULAR_FILE = 0100444,
};

/* The protocol's struct stat, which is big-endian. */
struct remote_stat {
    uint32_t device, inode, mode, links, user, group, special_device;
    uint64_t size, block_size, blocks;
    uint32_t times[3];
} WIRE_FORMAT;

/* Its descriptor is its index. */
struct served_file {
    char *name; /* GDB tells libraries apart by this alone, so it has the base too. */
    struct address_range range;
    GBytes *bytes;
    bool is_listed;
};

static struct served_file *file_at(const struct objects *objects, uint64_t index)
{
    return index < objects->files->len ? &g_array_index(objects->files, struct served_file, index)
                                       : NULL;
}

static void clear_file(void *data)
{
    const struct served_file *file = data;

    g_bytes_unref(file->bytes);
    g_free(file->name);
}

static void note_module(const struct objects *objects, struct module *module)
{
    g_autofree char *file_name =
        g_strcanon(g_strdup(module->file_name), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-", '_');
    g_autofree char *name = g_strdup_printf("/%" PRIx64 "/%s", module->base, file_name);
    const struct address_range range = {module->base, module->pe.size};
    bool is_known = false;

    for (size_t i = 0; i < objects->files->len; i++) {
        struct served_file *file = file_at(objects, i);

        if (file->range.start - range.start < range.size ||
            range.start - file->range.start < file->range.size) {
            file->is_listed = strcmp(file->name, name) == 0;
            is_known |= file->is_listed;
        }
    }
    if (!is_known) {
        const struct served_file file = {g_steal_pointer(&name), range, symbol_file_make(module),
                                         true};

        g_array_append_val(objects->files, file);
    }
}

void objects_note_modules(struct objects *objects)
{
    for (size_t i = 0; i < objects->system->modules->len; i++) {
        struct module *module = system_module(objects->system, i);

        if (module->base != 0 && system_module_at(objects->system, module->base) == module) {
            note_module(objects, module);
        }
    }
}

void objects_init(struct objects *objects, const struct system *system)
{
    *objects = (struct objects){system, g_array_new(FALSE, FALSE, sizeof(struct served_file))};
    g_array_set_clear_func(objects->files, clear_file);
    objects_note_modules(objects);
}

void objects_clear(struct objects *objects)
{
    g_array_unref(objects->files);
}

static char *list_libraries(const struct objects *objects)
{
    GString *xml = g_string_new("<library-list>");

    for (size_t i = 1; i < objects->files->len; i++) {
        const struct served_file *file = file_at(objects, i);

        if (file->is_listed) {
            g_string_append_printf(
                xml, "<library name='%s'><segment address='0x%" PRIx64 "'/></library>", file->name,
                file->range.start);
        }
    }
    return g_string_free(g_string_append(xml, "</library-list>"), FALSE);
}

static size_t size_of_piece(size_t total, uint64_t offset, uint64_t wanted)
{
    return offset < total ? MIN(MIN(total - offset, wanted), MAX_PIECE) : 0;
}

/* OBJECT:read:ANNEX:OFFSET,LENGTH */
void objects_transfer(const struct objects *objects, const char *request, GString *reply)
{
    g_autofree char *text = NULL;

    if (g_str_has_prefix(request, "features:read:target.xml:")) {
        text = registers_describe(system_arch(objects->system));
    } else if (g_str_has_prefix(request, "libraries:read:")) {
        text = list_libraries(objects);
    } else if (g_str_has_prefix(request, "exec-file:read:")) {
        text = g_strdup(file_at(objects, 0)->name);
    } else {
        return;
    }
    const char *numbers = strrchr(request, ':') + 1;
    const uint64_t offset = packet_take_number(&numbers);
    const size_t size = size_of_piece(strlen(text), offset, packet_take_number(&numbers));

    g_string_append_c(reply, offset + size < strlen(text) ? 'm' : 'l');
    g_string_append_len(reply, text + (size ? offset : 0), (gssize)size);
}

static void open_file(const struct objects *objects, const char *arguments, GString *reply)
{
    g_autoptr(GBytes) wanted = packet_take_hex(&arguments);

    for (size_t i = 0; i < objects->files->len; i++) {
        const char *own = file_at(objects, i)->name;
        g_autoptr(GBytes) name = g_bytes_new_static(own, strlen(own));

        if (g_bytes_equal(name, wanted)) {
            g_string_printf(reply, "F%zx", i);
            return;
        }
    }
    g_string_printf(reply, "F-1,%x", REMOTE_ENOENT);
}

static void reply_with_data(GString *reply, const void *bytes, size_t size)
{
    g_string_printf(reply, "F%zx;", size);
    g_string_append_len(reply, bytes, (gssize)size);
}

void objects_use_file(const struct objects *objects, const char *request, GString *reply)
{
    const char *arguments = strchr(request, ':') ? strchr(request, ':') + 1 : "";

    if (g_str_has_prefix(request, "open:")) {
        open_file(objects, arguments, reply);
        return;
    }
    const struct served_file *file = file_at(objects, packet_take_number(&arguments));
    size_t total = 0;
    const char *bytes = file ? g_bytes_get_data(file->bytes, &total) : NULL;

    if (g_str_has_prefix(request, "setfs:") || g_str_has_prefix(request, "close:")) {
        g_string_assign(reply, "F0");
    } else if (!file) {
        g_string_printf(reply, "F-1,%x", REMOTE_EBADF);
    } else if (g_str_has_prefix(request, "pread:")) {
        const uint64_t wanted = packet_take_number(&arguments);
        const uint64_t offset = packet_take_number(&arguments);

        reply_with_data(reply, bytes + MIN(offset, total), size_of_piece(total, offset, wanted));
    } else if (g_str_has_prefix(request, "fstat:")) {
        const struct remote_stat status = {.mode = GUINT32_TO_BE(REMOTE_REGULAR_FILE),
                                           .size = GUINT64_TO_BE(total)};

        reply_with_data(reply, &status, sizeof(status));
    }
}
