/* The top level of a scenario file. */
#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/scenario/locate.h"
#include "sim/scenario/read.h"
#include "sim/scenario/read/reader.h"

enum {
    TIME_UNITS_PER_SECOND = 1000 * TIME_UNITS_PER_MILLISECOND
};

static const char keys[] =
    "description folder arch machine cpus seed debug max-instructions timeout settle "
    "fail-allocations disturb unchecked-patches unsafe-thunk far-tracer stacks extension plugins "
    "pt processor-trace disks keyboard name-key switch-signature "
    "drivers programs files registry probes extra-probes steps expect";

bool scenario_is_file(const char *path)
{
    return text_has_extension(path, ".yaml") || text_has_extension(path, ".yml");
}

char *scenario_folder(const char *path, const char *key, enum architecture arch)
{
    g_autofree char *home = g_path_get_dirname(path);

    return key ? locate_folder(home, key, arch) : g_steal_pointer(&home);
}

static void read_outline(struct reader *reader, const struct node *root,
                         struct scenario_outline *outline)
{
    const struct node *list = node_get(root, "arch");
    const struct node *item;

    *outline = (struct scenario_outline){
        .has_machine = node_get(root, "machine") != NULL,
        .machine = read_choice(reader, node_get(root, "machine"), "sim qemu", 0)
                       ? MACHINE_QEMU
                       : MACHINE_SIMULATOR,
    };
    FOR_EACH_ITEM (item, reader, list) {
        const enum architecture arch =
            read_choice(reader, item, "x64 x86", 0) ? ARCH_X86 : ARCH_X64;

        if (item_index == ARCH_COUNT || (item_index != 0 && outline->archs[0] == arch)) {
            reader_fail(reader, item->line, "'arch' has %s twice", arch_name(arch));
        } else {
            outline->archs[outline->arch_count++] = arch;
        }
    }
    if (list && outline->arch_count == 0) {
        reader_want(reader, list, "x86, x64 or [x86, x64]");
    }
}

static void read_disturbances(struct reader *reader, const struct node *list)
{
    g_autoptr(GError) error = NULL;
    const struct node *item;

    if (list) {
        reader->scenario->disturbances = 0;
    }
    FOR_EACH_ITEM (item, reader, list) {
        if (!error && !scenario_parse_disturbances(read_name(reader, item),
                                                   &reader->scenario->disturbances, &error)) {
            reader_fail(reader, item->line, "%s", error->message);
        }
    }
}

static void read_settings(struct reader *reader, const struct node *root)
{
    struct scenario *scenario = reader->scenario;
    const struct node *failures = node_get(root, "fail-allocations");
    const uint64_t timeout = read_duration(reader, node_get(root, "timeout"), 0);
    g_autoptr(GError) error = NULL;

    read_text(reader, node_get(root, "description"));
    scenario->cpu_count = (unsigned)read_number(reader, node_get(root, "cpus"), 1, BOOT_MAX_CPUS,
                                                scenario->cpu_count);
    scenario->seed = read_number(reader, node_get(root, "seed"), 0, INT64_MAX, scenario->seed);
    scenario->debug = read_flag(reader, node_get(root, "debug"), scenario->debug);
    scenario->stacks = read_flag(reader, node_get(root, "stacks"), false);
    scenario->traces_cpus = read_flag(reader, node_get(root, "pt"), false);
    scenario->unsafe_thunk = read_flag(reader, node_get(root, "unsafe-thunk"), false);
    scenario->far_tracer = read_flag(reader, node_get(root, "far-tracer"), false);
    scenario->unchecked_patches = read_flag(reader, node_get(root, "unchecked-patches"), false);
    read_disturbances(reader, node_get(root, "disturb"));
    scenario->max_instructions = read_number(reader, node_get(root, "max-instructions"), 1,
                                             INT64_MAX, scenario->max_instructions);
    scenario->max_seconds = (timeout + TIME_UNITS_PER_SECOND - 1) / TIME_UNITS_PER_SECOND;
    scenario->settle = read_duration(reader, node_get(root, "settle"), scenario->settle);
    if (failures &&
        !scenario_parse_failures(read_name(reader, failures), &scenario->failures, &error)) {
        reader_fail(reader, failures->line, "%s", error->message);
    }
}

static void read_contents(struct reader *reader, const struct node *root)
{
    const struct scenario *scenario = reader->scenario;
    const struct node *item;

    read_settings(reader, root);
    read_image_list(reader, node_get(root, "drivers"), IMAGE_KERNEL_MODE);
    read_image_list(reader, node_get(root, "programs"), IMAGE_USER_MODE);
    read_image_list(reader, node_get(root, "plugins"), IMAGE_PLUGIN);
    read_extension(reader, node_get(root, "extension"));
    read_disks(reader, node_get(root, "disks"));
    reader->scenario->has_keyboard = read_flag(reader, node_get(root, "keyboard"), false);
    read_name_key(reader, node_get(root, "name-key"));
    read_switch_signature(reader, node_get(root, "switch-signature"));
    read_files(reader, node_get(root, "files"));
    read_registry(reader, node_get(root, "registry"));
    read_processor_trace(reader, node_get(root, "processor-trace"));
    FOR_EACH_ITEM (item, reader, node_get(root, "probes")) {
        read_probe(reader, item, PROBE_FROM_START);
    }
    read_steps(reader, node_get(root, "steps"), "");
    read_expectations(reader, node_get(root, "expect"));
    FOR_EACH_ITEM (item, reader, node_get(root, "extra-probes")) {
        read_probe(reader, item, PROBE_FROM_OPTION);
    }
    if (scenario->images->len == 0 && scenario->steps->len == 0) {
        reader_fail(reader, root->line,
                    "there is nothing to run; add 'drivers', 'programs' or 'steps'");
    }
}

/* One pass over the file, for one architecture. */
struct pass {
    const char *path;
    GBytes *bytes;
    struct scenario_outline outline;
    bool wants_contents;
    bool suggests_x86;
};

static struct scenario *read_once(struct pass *pass, enum architecture arch, GError **error)
{
    struct document *document = document_parse(pass->path, pass->bytes, arch, error);

    if (!document) {
        return NULL;
    }
    g_autoptr(GArray) handles = g_array_new(FALSE, FALSE, sizeof(struct named_handle));
    g_autoptr(GArray) requests = g_array_new(FALSE, FALSE, sizeof(struct named_request));
    struct reader reader = {.scenario = scenario_new(), .handles = handles, .requests = requests};

    reader.scenario->path = g_strdup(pass->path);
    reader.scenario->has_arch = true;
    reader.scenario->arch = arch;
    read_mapping(&reader, document_root(document), keys);

    const struct node *key = node_get(document_root(document), "folder");
    g_autofree char *folder =
        scenario_folder(pass->path, key ? read_name(&reader, key) : NULL, arch);

    reader.folder = folder;
    read_outline(&reader, document_root(document), &pass->outline);
    reader.scenario->machine = pass->outline.machine;
    if (pass->wants_contents) {
        read_contents(&reader, document_root(document));
    }
    document_free(document);
    pass->suggests_x86 = reader.suggests_x86;
    if (reader.error) {
        g_propagate_error(error, reader.error);
        g_clear_pointer(&reader.scenario, scenario_free);
    }
    return reader.scenario;
}

/* Reads the file, unless the pass has its bytes, and its outline. The caller releases the bytes. */
static bool begin(struct pass *pass, GError **error)
{
    pass->bytes = pass->bytes ?: file_read(pass->path, DOCUMENT_MAX_SIZE, "a scenario", error);

    struct scenario *scenario = pass->bytes ? read_once(pass, ARCH_X64, error) : NULL;

    if (!scenario) {
        return false;
    }
    scenario_free(scenario);
    pass->wants_contents = true;
    return true;
}

bool scenario_read_outline(const char *path, struct scenario_outline *outline, GError **error)
{
    struct pass pass = {.path = path};
    const bool is_sound = begin(&pass, error);

    *outline = pass.outline;
    g_bytes_unref(pass.bytes);
    return is_sound;
}

/* It is x64, unless the first image has only an x86 build. */
static struct scenario *read_as_images_say(struct pass *pass, GError **error)
{
    struct scenario *scenario = read_once(pass, ARCH_X64, error);

    if (pass->suggests_x86) {
        g_clear_error(error);
        return read_once(pass, ARCH_X86, error);
    }
    return scenario;
}

bool scenario_read(const char *path, const enum architecture *only, GPtrArray *scenarios,
                   GError **error)
{
    struct pass pass = {.path = path};
    bool is_sound = begin(&pass, error);
    const struct scenario_outline outline =
        only ? (struct scenario_outline){.archs = {*only}, .arch_count = 1} : pass.outline;

    for (size_t i = 0; is_sound && i < MAX(outline.arch_count, 1); i++) {
        struct scenario *scenario = outline.arch_count != 0
                                        ? read_once(&pass, outline.archs[i], error)
                                        : read_as_images_say(&pass, error);

        is_sound = scenario != NULL;
        if (scenario) {
            g_ptr_array_add(scenarios, scenario);
        }
    }
    g_bytes_unref(pass.bytes);
    return is_sound;
}

struct scenario *scenario_read_text(const char *path, GBytes *text, const enum architecture *only,
                                    GError **error)
{
    struct pass pass = {.path = path, .bytes = text};

    if (!begin(&pass, error)) {
        return NULL;
    }
    return only || pass.outline.arch_count != 0
               ? read_once(&pass, only ? *only : pass.outline.archs[0], error)
               : read_as_images_say(&pass, error);
}
