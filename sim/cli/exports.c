/* ntsim exports */
#include "sim/cli/exports.h"

#include "cores/pe/linkage.h"
#include "sim/base/text.h"

struct exported {
    bool is_data;
    bool exists[ARCH_COUNT];
};

struct listing {
    GTree *exports; /* by name */
    const enum architecture *only;
    const struct module *kernel; /* the one being read */
    size_t counts[ARCH_COUNT];
};

/* A name is in the first group that has one of its prefixes. */
static const struct {
    const char *title;
    const char *prefixes;
} groups[] = {
    {"Configuration", "Cm"},
    {"Debugging", "Dbg Kd vDbg"},
    {"Executive", "Ex Interlocked Probe"},
    {"File systems", "FsRtl Cc"},
    {"Hardware", "Hal READ_ WRITE_"},
    {"I/O", "Io Wmi"},
    {"Kernel", "Ke Kf Ki"},
    {"Memory", "Mm"},
    {"Objects", "Ob"},
    {"Power", "Po"},
    {"Processes", "Ps"},
    {"Run-time library", "Rtl Ldr Nls"},
    {"Security", "Se"},
    {"System services", "Zw Nt"},
    {"C library, compiler support and the rest", ""},
};

struct module *exports_open_own(enum architecture arch, const char *name, enum module_role role,
                                GError **error)
{
    g_autofree char *folder = cli_guest_folder(error);
    g_autofree char *path = folder ? g_build_filename(folder, arch_name(arch), name, NULL) : NULL;

    return path ? module_open(path, role, error) : NULL;
}

static void add_export(void *context, const struct pe_export *found)
{
    struct listing *listing = context;
    struct exported *exported = g_tree_lookup(listing->exports, found->name);

    if (!exported) {
        exported = g_new0(struct exported, 1);
        g_tree_insert(listing->exports, g_strdup(found->name), exported);
    }
    exported->is_data = !pe_image_is_code(&listing->kernel->pe, found->rva);
    exported->exists[listing->kernel->arch] = true;
    listing->counts[listing->kernel->arch]++;
}

static bool is_listed(const struct listing *listing, enum architecture arch)
{
    return !listing->only || *listing->only == arch;
}

static bool read_kernels(struct listing *listing, GError **error)
{
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        if (!is_listed(listing, arch)) {
            continue;
        }
        struct module *kernel = exports_open_own(arch, "ntoskrnl.exe", MODULE_KERNEL, error);

        if (!kernel) {
            return false;
        }
        listing->kernel = kernel;
        pe_exports_visit(&kernel->pe, add_export, listing);
        module_free(kernel);
    }
    return true;
}

static void print_row(const char *name, const struct exported *exported)
{
    printf("%-56s %-9s %s%s%s\n", name, exported->is_data ? "data" : "function",
           exported->exists[ARCH_X86] ? "x86" : "",
           exported->exists[ARCH_X86] && exported->exists[ARCH_X64] ? " " : "",
           exported->exists[ARCH_X64] ? "x64" : "");
}

static void print_json(const struct listing *listing, const char *name,
                       const struct exported *exported)
{
    g_autoptr(json_t) line =
        json_pack("{ss ss}", "name", name, "kind", exported->is_data ? "data" : "function");

    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        if (is_listed(listing, arch)) {
            json_object_set_new(line, arch_name(arch), json_boolean(exported->exists[arch]));
        }
    }
    cli_print_json_line(line);
}

static size_t group_of(const char *name)
{
    for (size_t i = 0; i + 1 < COUNT_OF(groups); i++) {
        g_auto(GStrv) prefixes = g_strsplit(groups[i].prefixes, " ", -1);

        for (char **prefix = prefixes; *prefix; prefix++) {
            if (g_str_has_prefix(name, *prefix)) {
                return i;
            }
        }
    }
    return COUNT_OF(groups) - 1;
}

static void print_group(const struct listing *listing, size_t group)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t count = 0;

    for (GTreeNode *node = g_tree_node_first(listing->exports); node;
         node = g_tree_node_next(node)) {
        const struct exported *exported = g_tree_node_value(node);
        const bool is_on_one =
            !listing->only && exported->exists[ARCH_X86] != exported->exists[ARCH_X64];

        if (group_of(g_tree_node_key(node)) != group) {
            continue;
        }
        g_string_append_printf(names, "%s`%s`%s", count++ ? ", " : "",
                               (const char *)g_tree_node_key(node),
                               exported->is_data ? " (data)" : "");
        if (is_on_one) {
            g_string_append(names, exported->exists[ARCH_X86] ? " (x86)" : " (x64)");
        }
    }
    if (count != 0) {
        printf("| %s | %zu | %s |\n", groups[group].title, count, names->str);
    }
}

static void print_markdown(const struct listing *listing)
{
    puts("# The kernel's exports\n\n"
         "`ntsim exports --format markdown` writes this page. A driver may import each name from\n"
         "`ntoskrnl.exe`, `hal.dll` or `wmilib.sys`. `ntsim exports DRIVER.sys` lists what a "
         "driver\n"
         "would miss.\n");
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        if (is_listed(listing, arch)) {
            printf("The %s kernel has %zu exports.\n", arch_name(arch), listing->counts[arch]);
        }
    }
    puts("\n| Part | Count | Exports |\n|---|---|---|");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        print_group(listing, i);
    }
}

static int by_name(const void *left, const void *right, void *unused)
{
    return strcmp(left, right);
}

static bool list_exports(const enum architecture *only, enum listing_format format, GError **error)
{
    g_autoptr(GTree) exports = g_tree_new_full(by_name, NULL, g_free, g_free);
    struct listing listing = {.exports = exports, .only = only};

    if (!read_kernels(&listing, error)) {
        return false;
    }
    if (format == LISTING_MARKDOWN) {
        print_markdown(&listing);
        return true;
    }
    for (GTreeNode *node = g_tree_node_first(exports); node; node = g_tree_node_next(node)) {
        if (format == LISTING_JSONL) {
            print_json(&listing, g_tree_node_key(node), g_tree_node_value(node));
        } else {
            print_row(g_tree_node_key(node), g_tree_node_value(node));
        }
    }
    return true;
}

enum outcome command_exports(const struct command *command, int argc, const char **argv,
                             GError **error)
{
    g_auto(GStrv) archs = NULL;
    g_auto(GStrv) formats = NULL;
    struct poptOption options[] = {
        {"arch", 0, POPT_ARG_ARGV, &archs, 0, "x86 or x64 (default: both)", "NAME"},
        {"format", 'f', POPT_ARG_ARGV, &formats, 0, "table (default), jsonl or markdown", "NAME"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) paths = cli_parse(command, argc, argv, options, error);
    enum architecture arch = ARCH_X64;
    unsigned format = LISTING_TABLE;

    if (!paths || !cli_arch(archs, &arch, error) ||
        !cli_choice("format", formats, (const char *[]){"table", "jsonl", "markdown", NULL},
                    &format, error)) {
        return OUTCOME_BAD_INPUT;
    }
    const enum architecture *only = archs ? &arch : NULL;
    const bool listed = paths[0] ? exports_list_missing(paths, only, format, error)
                                 : list_exports(only, format, error);
    return listed ? OUTCOME_OK : OUTCOME_BAD_INPUT;
}
