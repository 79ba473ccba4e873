#include "sim/views/symbols/search.h"

#include "sim/base/text.h"

/* The paths of what has this name in the folder, whatever its case. */
static GPtrArray *find_entries(const char *folder, const char *name)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autofree char *wanted = text_fold(name);

    for (const char *entry; listing && (entry = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *printable = text_printable(entry);
        g_autofree char *folded = text_fold(printable);

        if (strcmp(folded, wanted) == 0) {
            g_ptr_array_add(paths, g_build_filename(folder, entry, NULL));
        }
    }
    g_ptr_array_sort(paths, text_compare_items);
    return paths;
}

/* Follows `names`, which end with NULL, down from `folder`. */
static void add_files(GPtrArray *files, const char *folder, const char *const *names)
{
    g_autoptr(GPtrArray) paths = find_entries(folder, names[0]);

    for (size_t i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];

        if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            g_ptr_array_add(files, g_strdup(path));
        } else if (names[1]) {
            add_files(files, path, names + 1);
        }
    }
}

GPtrArray *symbol_search(const GPtrArray *folders, const char *name, const char *key)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < folders->len; i++) {
        add_files(files, folders->pdata[i], (const char *const[]){name, key, name, NULL});
    }
    return files;
}
