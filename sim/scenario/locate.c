#include "sim/scenario/locate.h"

#include "cores/pe/image.h"

/* The first of each is ntsim's name. The others are those of the WDK and of Visual Studio. */
static const char *const subfolders[ARCH_COUNT][4] = {
    [ARCH_X64] = {"x64", "amd64"},
    [ARCH_X86] = {"x86", "i386", "Win32"},
};

char *locate_expand(const char *text, enum architecture arch)
{
    GString *result = g_string_new(text);

    g_string_replace(result, "{arch}", arch_name(arch), 0);
    return g_string_free(result, FALSE);
}

bool locate_peek_arch(const char *path, enum architecture *arch)
{
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    struct pe_image image;

    if (!file || pe_image_open(&image, g_mapped_file_get_contents(file),
                               g_mapped_file_get_length(file), PE_LAYOUT_FILE) != PE_OK) {
        return false;
    }
    *arch = image.file->machine == PE_MACHINE_X86 ? ARCH_X86 : ARCH_X64;
    return image.file->machine == PE_MACHINE_X86 || image.file->machine == PE_MACHINE_X64;
}

static char *join(const char *folder, const char *name)
{
    return g_path_is_absolute(name) || strcmp(folder, ".") == 0
               ? g_strdup(name)
               : g_build_filename(folder, name, NULL);
}

static char *expand_path(const char *name, enum architecture arch)
{
    return g_strdelimit(locate_expand(name, arch), "\\", '/');
}

char *locate_folder(const char *folder, const char *name, enum architecture arch)
{
    g_autofree char *expanded = expand_path(name, arch);

    return join(folder, expanded);
}

/* The path as written comes first, and then the one that an error recommends. */
static GPtrArray *list_candidates(const char *folder, const char *name, enum architecture arch)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    char *plain = join(folder, name);
    g_autofree char *parent = g_path_get_dirname(plain);
    g_autofree char *base = g_path_get_basename(plain);

    g_ptr_array_add(paths, plain);
    for (const char *const *subfolder = subfolders[arch]; *subfolder; subfolder++) {
        g_autofree char *beside_file = join(parent, *subfolder);
        g_autofree char *beside_scenario = join(folder, *subfolder);

        g_ptr_array_add(paths, join(beside_file, base));
        g_ptr_array_add(paths, join(beside_scenario, name));
    }
    return paths;
}

char *locate_file(const char *folder, const char *name, enum architecture arch, GError **error)
{
    g_autofree char *expanded = expand_path(name, arch);
    g_autoptr(GPtrArray) paths = list_candidates(folder, expanded, arch);
    const char *misfit = NULL;
    enum architecture other = arch;

    for (size_t i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];

        if (locate_peek_arch(path, &other) && other != arch) {
            misfit = misfit ?: path;
        } else if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            return g_strdup(path);
        }
    }
    const char *plain = paths->pdata[0];
    const char *usual = paths->pdata[1];

    if (misfit) {
        set_error(error, "%s is built for %s, and this run is for %s; put that build at %s", misfit,
                  arch_name(arch == ARCH_X86 ? ARCH_X64 : ARCH_X86), arch_name(arch),
                  misfit == plain && !strstr(name, "{arch}") ? usual : misfit);
    } else if (g_file_test(plain, G_FILE_TEST_EXISTS)) {
        set_error(error, "%s is not a regular file", plain);
    } else {
        set_error(error, "there is no file %s, nor %s; paths are relative to the scenario", plain,
                  usual);
    }
    return NULL;
}
