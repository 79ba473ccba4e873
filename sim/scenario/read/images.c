/* The names of drivers, programs, other files and probes. */
#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/scenario/locate.h"
#include "sim/scenario/read/reader.h"

static char *locate(struct reader *reader, const struct node *node)
{
    const struct scenario *scenario = reader->scenario;
    const char *name = read_name(reader, node);
    g_autoptr(GError) error = NULL;
    char *path = reader->error ? NULL : locate_file(reader->folder, name, scenario->arch, &error);

    if (error) {
        g_autofree char *other = locate_file(reader->folder, name, ARCH_X86, NULL);

        reader->suggests_x86 = other && scenario->images->len == 0;
        reader_fail(reader, node->line, "%s", error->message);
    }
    return path;
}

static uint32_t add_image(struct reader *reader, const struct node *node, const char *path,
                          enum image_mode mode)
{
    struct scenario *scenario = reader->scenario;

    if (scenario->images->len == SCENARIO_MAX_IMAGES) {
        reader_fail(reader, node->line, "too many drivers and programs: a run takes up to %d",
                    SCENARIO_MAX_IMAGES);
    }
    if (reader->error) {
        return 0;
    }
    scenario_add_image(scenario, path, mode, node->line);
    return scenario->images->len - 1;
}

void read_image_list(struct reader *reader, const struct node *node, enum image_mode mode)
{
    const struct node *item;

    FOR_EACH_ITEM (item, reader, node) {
        g_autofree char *path = locate(reader, item);

        add_image(reader, item, path, mode);
    }
}

/* The file's name, or its name without the extension. */
static bool is_called(const struct image *image, const char *name)
{
    g_autofree char *base = g_path_get_basename(image->path);
    g_autofree char *printable = text_printable(base);
    g_autofree char *own = text_fold(printable);
    g_autofree char *wanted = text_fold(name);
    const char *rest = g_str_has_prefix(own, wanted) ? own + strlen(wanted) : NULL;

    return rest &&
           (*rest == '\0' || (rest == strrchr(own, '.') &&
                              (image->mode != IMAGE_USER_MODE || strcmp(rest, ".dll") != 0)));
}

static void fail_unknown(struct reader *reader, const struct node *node, enum image_mode mode)
{
    static const char *const lists[] = {[IMAGE_KERNEL_MODE] = "drivers",
                                        [IMAGE_USER_MODE] = "programs",
                                        [IMAGE_PLUGIN] = "plugins"};
    const struct scenario *scenario = reader->scenario;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    if (mode == IMAGE_KERNEL_MODE && reader_names_tracer(reader, node)) {
        reader_fail(reader, node->line,
                    "only 'unload' takes ntsim's tracer; 'start-probes' loads it again");
    }
    for (size_t i = 0; i < scenario->images->len; i++) {
        if (scenario_image(scenario, i)->mode == mode) {
            g_ptr_array_add(names, g_path_get_basename(scenario_image(scenario, i)->path));
        }
    }
    g_autofree char *nearest = text_nearest(node->text, names, 1);
    reader_fail(reader, node->line, "'%.80s' is none of the scenario's %s%s%s", node->text,
                lists[mode], names->len != 0 ? "; the nearest is " : "", nearest);
}

uint32_t read_image(struct reader *reader, const struct node *node, enum image_mode mode,
                    bool may_add)
{
    const struct scenario *scenario = reader->scenario;
    g_autofree char *name = locate_expand(read_name(reader, node), scenario->arch);
    g_autofree char *path = strpbrk(name, "/\\") ? locate(reader, node) : NULL;

    if (!node || reader->error) {
        return 0;
    }
    for (uint32_t i = 0; i < scenario->images->len; i++) {
        const struct image *image = scenario_image(scenario, i);

        if (image->mode == mode &&
            (path ? file_is_same(path, image->path) : is_called(image, name))) {
            return i;
        }
    }
    if (!may_add || !strchr(name, '.')) {
        fail_unknown(reader, node, mode);
    }
    path = path ?: locate(reader, node);
    return add_image(reader, node, path, mode);
}

void read_extension(struct reader *reader, const struct node *node)
{
    struct scenario *scenario = reader->scenario;

    if (node && keys_find("none", read_name(reader, node)) == 0) {
        scenario->extension_choice = EXTENSION_NONE;
    } else if (node) {
        scenario->extension = read_image(reader, node, IMAGE_KERNEL_MODE, true);
        scenario->extension_choice = EXTENSION_NAMED;
    }
}

bool reader_names_tracer(const struct reader *reader, const struct node *node)
{
    const struct scenario *scenario = reader->scenario;

    if (!node || keys_find("tracer tracer.sys ntsim-tracer ntsim-tracer.sys", node->text) < 0) {
        return false;
    }
    for (size_t i = 0; i < scenario->images->len; i++) {
        const struct image *image = scenario_image(scenario, i);

        if (image->mode == IMAGE_KERNEL_MODE && is_called(image, node->text)) {
            return false;
        }
    }
    return true;
}

size_t read_probe(struct reader *reader, const struct node *node, enum probe_purpose purpose)
{
    struct scenario *scenario = reader->scenario;
    g_autofree char *spec = locate_expand(read_name(reader, node), scenario->arch);
    const unsigned line = node ? node->line : 0;

    if (scenario->probe_uses->len == READER_MAX_PROBES) {
        reader_fail(reader, line, "a scenario may have %d probe specs in all", READER_MAX_PROBES);
    }
    scenario_add_probe(scenario, spec, purpose, line);
    return scenario->probe_uses->len - 1;
}

const char *read_data_path(struct reader *reader, const struct node *node)
{
    const char *name = read_name(reader, node);
    g_autoptr(GError) error = NULL;

    if (!node || reader->error) {
        return NULL;
    }
    char *path = locate_file(reader->folder, name, reader->scenario->arch, &error);

    if (path) {
        g_ptr_array_add(reader->scenario->data_paths, path);
    } else {
        reader_fail(reader, node->line, "%s", error->message);
    }
    return path;
}
