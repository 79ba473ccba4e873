/* Our PDB reader against llvm-pdbutil. Each lists every symbol, and the lists must be equal. */
#include "cores/pdb/symbols.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

enum {
    LEAST_SYMBOLS = 100, /* of each kind */
    MAX_SHOWN = 8,
    RECORD_LINES = 3,
};

struct sample {
    const char *path;
    bool is_x86;
};

/* Lines of text, one for each symbol. */
struct listing {
    const struct sample *sample;
    GPtrArray *lines;
};

static void list_symbol(void *context, const struct pdb_symbol *symbol)
{
    const struct listing *listing = context;

    g_ptr_array_add(
        listing->lines,
        g_strdup_printf("%.*s at %u:%u, size %u, type %x, %s, convention %d of %u bytes",
                        PDB_MAX_NAME - 1, symbol->name, symbol->section, symbol->offset,
                        symbol->size, symbol->type, symbol->is_static ? "static" : "global",
                        symbol->decoration.convention, symbol->decoration.bytes));
}

static void list_procedure(void *context, const struct pdb_symbol *symbol)
{
    if (symbol->kind == PDB_PROCEDURE) {
        list_symbol(context, symbol);
    }
}

static void list_public(void *context, const struct pdb_symbol *symbol)
{
    if (symbol->kind == PDB_PUBLIC) {
        list_symbol(context, symbol);
    }
}

static uint32_t number_in(const GMatchInfo *match, const char *group, unsigned base)
{
    g_autofree char *text = g_match_info_fetch_named(match, group);

    return text ? (uint32_t)g_ascii_strtoull(text, NULL, base) : 0;
}

/* llvm-pdbutil leaves x86 names as they are. Returns the bare name, which the caller frees. */
static char *undecorate(const char *name, struct pdb_decoration *decoration)
{
    g_autoptr(GRegex) regex = g_regex_new("^[_@](?<name>[^@]+)@(?<bytes>\\d+)$", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(regex, name, 0, &match)) {
        return g_strdup(name + (name[0] == '_'));
    }
    decoration->convention = name[0] == '@' ? PDB_FASTCALL : PDB_STDCALL;
    decoration->bytes = number_in(match, "bytes", 10);
    return g_match_info_fetch_named(match, "name");
}

static void list_match(struct listing *listing, const GMatchInfo *match, bool is_decorated)
{
    g_autofree char *name = g_match_info_fetch_named(match, "name");
    g_autofree char *scope = g_match_info_fetch_named(match, "scope");
    struct pdb_symbol symbol = {
        .section = (uint16_t)number_in(match, "section", 10),
        .offset = number_in(match, "offset", 10),
        .size = number_in(match, "size", 10),
        .type = number_in(match, "type", 16),
        .is_static = g_strcmp0(scope, "L") == 0,
    };
    g_autofree char *bare = is_decorated ? undecorate(name, &symbol.decoration) : g_strdup(name);

    symbol.name = bare;
    list_symbol(listing, &symbol);
}

/* Matches `pattern` at the start of each record whose heading holds `marker`. All must match. */
static void for_each_record(const char *dump, const char *marker, const char *pattern,
                            void (*visit)(struct listing *, const GMatchInfo *),
                            struct listing *listing)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    const char *end = dump + strlen(dump);

    for (const char *found = dump;
         (found = memmem(found, (size_t)(end - found), marker, strlen(marker))) != NULL; found++) {
        const char *start = memrchr(dump, '\n', (size_t)(found - dump));
        const char *stop = found;
        g_autoptr(GMatchInfo) match = NULL;

        for (unsigned i = 0; i < RECORD_LINES && stop < end; i++) {
            stop = (const char *)memchr(stop + 1, '\n', (size_t)(end - stop - 1)) ?: end;
        }
        g_autofree char *record = g_strndup(start, (size_t)(stop - start));
        if (!g_regex_match(regex, record, G_REGEX_MATCH_ANCHORED, &match)) {
            fail_msg("this test cannot read llvm-pdbutil's record:%s", record);
        }
        visit(listing, match);
    }
}

static void take_procedure(struct listing *listing, const GMatchInfo *match)
{
    list_match(listing, match, false);
}

static bool is_function(const GMatchInfo *match)
{
    g_autofree char *flags = g_match_info_fetch_named(match, "flags");

    return strstr(flags, "function") != NULL;
}

static void take_public_function(struct listing *listing, const GMatchInfo *match)
{
    if (is_function(match)) {
        list_match(listing, match, listing->sample->is_x86);
    }
}

static void take_public_data(struct listing *listing, const GMatchInfo *match)
{
    if (!is_function(match)) {
        list_match(listing, match, false);
    }
}

#define NAME    " \\[size = \\d+\\] `(?<name>.*)`\\n"
#define ADDRESS "addr = (?<section>\\d+):(?<offset>\\d+)"
#define PUBLIC  "\\n.*?\\| S_PUB32" NAME " *flags = (?<flags>.*), " ADDRESS
#define PROCEDURE                                                                                  \
    "\\n.*?\\| S_(?<scope>[GL])PROC32" NAME ".*" ADDRESS ", code size = (?<size>\\d+)\\n"          \
    " *type = `(0x(?<type>\\w+)|<no type>)"

static const struct kind {
    const char *name;
    enum pdb_status (*read)(const struct pdb_file *, pdb_symbol_visitor *, void *);
    pdb_symbol_visitor *list;
    const char *option;
    const char *marker;
    const char *pattern;
    void (*take)(struct listing *, const GMatchInfo *);
} kinds[] = {
    {"procedures", pdb_functions_visit, list_procedure, "--symbols", "PROC32", PROCEDURE,
     take_procedure},
    {"public functions", pdb_functions_visit, list_public, "--publics", "| S_PUB32", PUBLIC,
     take_public_function},
    {"other public symbols", pdb_data_visit, list_public, "--publics", "| S_PUB32", PUBLIC,
     take_public_data},
};

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static unsigned count_differences(GPtrArray *ours, GPtrArray *theirs)
{
    unsigned differences = 0;

    g_ptr_array_sort(ours, compare_lines);
    g_ptr_array_sort(theirs, compare_lines);
    for (unsigned i = 0, j = 0; i < ours->len || j < theirs->len;) {
        int order = i == ours->len ? 1 : -1;

        if (i < ours->len && j < theirs->len) {
            order = strcmp(ours->pdata[i], theirs->pdata[j]);
        }
        if (order != 0 && differences++ < MAX_SHOWN) {
            print_message("  only %s lists %s\n", order < 0 ? "ntsim" : "llvm-pdbutil",
                          (char *)(order < 0 ? ours->pdata[i] : theirs->pdata[j]));
        }
        i += order <= 0;
        j += order >= 0;
    }
    return differences;
}

static void compare_kind(const struct sample *sample, const struct pdb_file *pdb,
                         const struct kind *kind)
{
    g_autoptr(GPtrArray) ours = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) theirs = g_ptr_array_new_with_free_func(g_free);
    const struct output *dump = RUN(NTSIM_PDBUTIL, "dump", kind->option, sample->path);

    assert_int_equal(dump->status, 0);
    for_each_record(dump->out, kind->marker, kind->pattern, kind->take,
                    &(struct listing){sample, theirs});
    assert_int_equal(kind->read(pdb, kind->list, &(struct listing){sample, ours}), PDB_OK);
    print_message("%9u %s\n", theirs->len, kind->name);
    assert_int_equal(count_differences(ours, theirs), 0);
    assert_true(theirs->len >= LEAST_SYMBOLS);
}

static void the_lists_are_equal(void **state)
{
    const struct sample *sample = *state;
    struct pdb_file pdb;

    if (!g_file_test(sample->path, G_FILE_TEST_EXISTS)) {
        fail_msg("%s is missing. Run ci/setup.sh --dev, and build.", sample->path);
    }
    g_autoptr(GBytes) bytes = scratch_read(sample->path);
    assert_int_equal(pdb_open(&pdb, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)),
                     PDB_OK);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        compare_kind(sample, &pdb, &kinds[i]);
    }
}

/* An argument names the one sample to compare. */
int main(int argc, char **argv)
{
    static struct sample msvc = {NTSIM_MSVC_SAMPLE ".pdb", false};
    static struct sample x64 = {BUILT("guest/x64/ntoskrnl.pdb"), false};
    static struct sample x86 = {BUILT("guest/x86/ntoskrnl.pdb"), true};
    const struct CMUnitTest tests[] = {
        {"python312", the_lists_are_equal, NULL, NULL, &msvc},
        {"ntoskrnl_x64", the_lists_are_equal, NULL, NULL, &x64},
        {"ntoskrnl_x86", the_lists_are_equal, NULL, NULL, &x86},
    };

    if (argc > 1) {
        cmocka_set_test_filter(argv[1]);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
