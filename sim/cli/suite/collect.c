/* From files and folders to a list of tests. */
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "sim/base/text.h"
#include "sim/cli/suite/suite.h"
#include "sim/scenario/locate.h"
#include "sim/scenario/read.h"

enum {
    MAX_FILES = 100000
};

struct search {
    const struct selection *selection;
    GHashTable *seen; /* real paths, so that links neither loop nor make doubles */
    GPtrArray *files;
};

static bool is_excluded(const struct search *search, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);

    for (char *const *glob = search->selection->excluded; glob && *glob; glob++) {
        if (fnmatch(*glob, name, 0) == 0 || fnmatch(*glob, path, 0) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_wanted(const struct search *search, const char *path)
{
    return scenario_is_file(path) || g_file_test(path, G_FILE_TEST_IS_DIR) ||
           (search->selection->takes_images &&
            (text_has_extension(path, ".sys") || text_has_extension(path, ".exe")));
}

static bool visit(const struct search *search, const char *path, GError **error);

static bool visit_folder(const struct search *search, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    bool is_fine = folder != NULL;

    for (const char *name; is_fine && (name = g_dir_read_name(folder)) != NULL;) {
        if (name[0] != '.') {
            g_ptr_array_add(entries, g_build_filename(path, name, NULL));
        }
    }
    g_ptr_array_sort(entries, text_compare_items);
    for (size_t i = 0; is_fine && i < entries->len; i++) {
        is_fine = !is_wanted(search, entries->pdata[i]) || visit(search, entries->pdata[i], error);
    }
    return is_fine;
}

static bool visit(const struct search *search, const char *path, GError **error)
{
    if (is_excluded(search, path) ||
        !g_hash_table_add(search->seen, realpath(path, NULL) ?: strdup(path))) {
        return true;
    }
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
        return visit_folder(search, path, error);
    }
    /* Its run must not take it for an option. */
    g_ptr_array_add(search->files, g_strconcat(path[0] == '-' ? "./" : "", path, NULL));
    return search->files->len <= MAX_FILES ||
           refuse(error, "%s: test takes up to %d files", path, MAX_FILES);
}

static void free_test(void *data)
{
    struct test *test = data;

    if (!test) { /* It has moved to the shard. */
        return;
    }
    g_free(test->output);
    g_free(test->message);
    g_strfreev(test->arguments);
    g_free(test->name);
    g_free(test->path);
    g_free(test);
}

/* `arch` is NULL if only the run can tell. */
static struct test *add_test(GPtrArray *tests, const struct selection *selection, const char *path,
                             const char *arch)
{
    struct test *test = g_new0(struct test, 1);
    g_autofree char *name = g_strconcat(path, arch ? " [" : NULL, arch, "]", NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

    g_strv_builder_add_many(arguments, "run", path, arch ? "--arch" : NULL, arch, NULL);
    settings_add_arguments(selection->settings, arguments);
    test->path = g_strdup(path);
    test->name = text_printable(name);
    test->arguments = g_strv_builder_end(arguments);
    g_ptr_array_add(tests, test);
    return test;
}

/* A file that cannot be read says nothing here. Its run reports why. */
static struct scenario_outline find_outline(const char *path)
{
    struct scenario_outline outline = {0};

    if (!scenario_is_file(path)) {
        outline.arch_count = locate_peek_arch(path, &outline.archs[0]);
    } else if (!scenario_read_outline(path, &outline, NULL)) {
        return (struct scenario_outline){0};
    }
    return outline;
}

/* A scenario is read more than once, and opening a FIFO would wait for its writer. */
static bool refuse_special_file(GPtrArray *tests, const struct selection *selection,
                                const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_test(path, G_FILE_TEST_EXISTS)) {
        return false;
    }
    struct test *test = add_test(tests, selection, path, NULL);

    test->verdict = VERDICT_BAD_INPUT;
    test->outcome = "bad-input";
    test->message = g_strdup("it is not a regular file");
    return true;
}

static void add_tests(GPtrArray *tests, const struct selection *selection, const char *path)
{
    const struct scenario *overrides = selection->overrides;
    const struct scenario_outline outline = find_outline(path);
    const bool machine_fits =
        !outline.has_machine || outline.machine == overrides->machine ||
        (!selection->settings->values[SETTING_MACHINE] && overrides->machine == MACHINE_SIMULATOR);
    const size_t first = tests->len;

    for (size_t i = 0; machine_fits && i < outline.arch_count; i++) {
        if (selection->arch == ARCH_COUNT || outline.archs[i] == selection->arch) {
            add_test(tests, selection, path, arch_name(outline.archs[i]));
        }
    }
    if (tests->len != first) {
        return;
    }
    struct test *test = add_test(tests, selection, path,
                                 selection->arch != ARCH_COUNT ? arch_name(selection->arch) : NULL);

    if (!machine_fits || outline.arch_count != 0) {
        test->verdict = VERDICT_SKIPPED;
        test->message =
            g_strdup(machine_fits ? "it is for another architecture" : "it is for another machine");
    }
}

static bool find_files(const struct search *search, char *const *paths, GError **error)
{
    for (char *const *path = paths; *path; path++) {
        if (access(*path, F_OK) != 0) {
            return refuse_errno(error, *path, "cannot open");
        }
        if (!visit(search, *path, error)) {
            return false;
        }
    }
    g_ptr_array_sort(search->files, text_compare_items);
    return search->files->len != 0 ||
           refuse(error, "%s%s: no scenario was found; a scenario's name ends in .yaml or .yml",
                  paths[0], paths[1] ? " and the rest" : "");
}

GPtrArray *suite_collect(char *const *paths, const struct selection *selection, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) tests = g_ptr_array_new_with_free_func(free_test);
    size_t counts[VERDICT_COUNT];

    if (!find_files(&(struct search){selection, seen, files}, paths, error)) {
        return NULL;
    }
    for (size_t i = 0; i < files->len; i++) {
        if (!refuse_special_file(tests, selection, files->pdata[i])) {
            add_tests(tests, selection, files->pdata[i]);
        }
    }
    suite_count(tests, counts);
    if (counts[VERDICT_SKIPPED] == tests->len) {
        set_error(error, "no scenario that was found is for this --arch and --machine");
        return NULL;
    }
    GPtrArray *shard = g_ptr_array_new_with_free_func(free_test);

    for (size_t i = selection->shard; i < tests->len; i += selection->shard_count) {
        g_ptr_array_add(shard, g_steal_pointer(&tests->pdata[i]));
    }
    return shard;
}
