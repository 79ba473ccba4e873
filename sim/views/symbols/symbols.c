#include "sim/views/symbols/symbols.h"

#include "sim/base/error.h"
#include "sim/trace/etw.h"
#include "sim/views/symbols/search.h"
#include "sim/views/symbols/table.h"

struct symbols {
    const struct trace_facts *facts;
    GPtrArray *folders;
    char *guest_folder; /* until the architecture is known, and it has its place among the others */
    unsigned given_count;
    GHashTable *by_path;  /* owns the tables */
    GHashTable *by_build; /* An image may load many times. These two also hold NULLs. */
    GHashTable *by_module;
};

static void add_folder(struct symbols *symbols, const char *folder)
{
    g_autofree char *wanted = g_canonicalize_filename(folder, NULL);

    for (size_t i = 0; i < symbols->folders->len; i++) {
        g_autofree char *known = g_canonicalize_filename(symbols->folders->pdata[i], NULL);

        if (strcmp(known, wanted) == 0) {
            return;
        }
    }
    g_ptr_array_add(symbols->folders, g_strdup(folder));
}

static void free_table(void *table)
{
    symbol_table_free(table);
}

struct symbols *symbols_create(const struct trace_facts *facts, const char *const *given,
                               const char *guest_folder, const char *trace_path)
{
    struct symbols *symbols = g_new(struct symbols, 1);
    g_autofree char *trace_folder = g_path_get_dirname(trace_path);

    *symbols = (struct symbols){
        .facts = facts,
        .folders = g_ptr_array_new_with_free_func(g_free),
        .guest_folder = g_strdup(guest_folder),
        .by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_table),
        .by_build = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .by_module = g_hash_table_new(NULL, NULL),
    };
    for (; given && *given; given++) {
        add_folder(symbols, *given);
    }
    symbols->given_count = symbols->folders->len;
    add_folder(symbols, trace_folder);
    add_folder(symbols, ".");
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    g_ptr_array_unref(symbols->folders);
    g_free(symbols->guest_folder);
    g_hash_table_unref(symbols->by_path);
    g_hash_table_unref(symbols->by_build);
    g_hash_table_unref(symbols->by_module);
    g_free(symbols);
}

static void add_guest_folder(struct symbols *symbols)
{
    g_autofree char *folder = g_steal_pointer(&symbols->guest_folder);
    const char *arch = symbols->facts->arch;

    if (folder && arch && g_strv_contains((const char *const[]){"x86", "x64", NULL}, arch)) {
        g_ptr_array_insert(symbols->folders, (int)symbols->given_count,
                           g_build_filename(folder, arch, NULL));
    }
}

static struct symbol_table *keep_table(const struct symbols *symbols, const char *path,
                                       struct symbol_table *table)
{
    if (table->is_damaged) {
        warn("%s: some names may be missing: it is damaged", path);
    }
    g_hash_table_insert(symbols->by_path, g_strdup(path), table);
    return table;
}

static bool pdb_fits(const struct pdb_file *pdb, const char *path,
                     const struct trace_module *module)
{
    g_autofree char *found = etw_guid_text((const void *)pdb->guid);
    g_autofree char *wanted = etw_guid_text((const void *)module->guid);

    if (strcmp(found, wanted) != 0) {
        warn("%s: refused, since its GUID differs: it is %s, and the traced %s has %s", path, found,
             module->file, wanted);
        return false;
    }
    if (pdb->age != module->age) {
        warn("%s: refused, since its age differs: it is %u, and the traced %s has %u", path,
             pdb->age, module->file, module->age);
    }
    return pdb->age == module->age;
}

typedef struct symbol_table *table_loader(const struct symbols *symbols, const char *path,
                                          GMappedFile *file, const struct trace_module *module);

static struct symbol_table *load_pdb(const struct symbols *symbols, const char *path,
                                     GMappedFile *file, const struct trace_module *module)
{
    struct pdb_file pdb;
    const enum pdb_status status =
        pdb_open(&pdb, g_mapped_file_get_contents(file), g_mapped_file_get_length(file));

    if (status != PDB_OK) {
        warn("%s: no names taken from it: %s", path, pdb_status_text(status));
        return NULL;
    }
    if (!pdb_fits(&pdb, path, module)) {
        return NULL;
    }
    return g_hash_table_lookup(symbols->by_path, path)
               ?: keep_table(symbols, path, symbol_table_of_pdb(&pdb));
}

static struct symbol_table *load_image(const struct symbols *symbols, const char *path,
                                       GMappedFile *file, const struct trace_module *module)
{
    struct pe_image image;
    const enum pe_status status = pe_image_open(&image, g_mapped_file_get_contents(file),
                                                g_mapped_file_get_length(file), PE_LAYOUT_FILE);

    if (status != PE_OK) {
        warn("%s: no names taken from it: %s", path, pe_status_text(status));
        return NULL;
    }
    if (image.file->timestamp != module->timestamp || image.optional->image_size != module->size) {
        warn("%s: refused, since its timestamp or size differs from the traced image's", path);
        return NULL;
    }
    return g_hash_table_lookup(symbols->by_path, path)
               ?: keep_table(symbols, path, symbol_table_of_image(&image));
}

static struct symbol_table *load_first(const struct symbols *symbols, const GPtrArray *paths,
                                       table_loader *load, const struct trace_module *module)
{
    struct symbol_table *table = NULL;

    for (size_t i = 0; !table && i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);

        if (file) {
            table = load(symbols, path, file, module);
        } else {
            warn("%s: no names taken from it: it cannot be read", path);
        }
    }
    return table;
}

static char *pdb_key(const struct trace_module *module)
{
    g_autofree char *guid = etw_guid_text((const void *)module->guid);
    g_auto(GStrv) groups = g_strsplit(guid, "-", -1);
    g_autofree char *digits = g_strjoinv("", groups);

    return g_strdup_printf("%s%x", digits, module->age);
}

static struct symbol_table *find_table(const struct symbols *symbols,
                                       const struct trace_module *module)
{
    g_autofree char *key = pdb_key(module);
    g_autofree char *image_key = g_strdup_printf("%08x%x", module->timestamp, module->size);
    g_autofree char *build = g_strjoin("\n", key, image_key, module->file, module->pdb, NULL);
    void *table;

    if (g_hash_table_lookup_extended(symbols->by_build, build, NULL, &table)) {
        return table;
    }
    g_autoptr(GPtrArray) pdbs = symbol_search(symbols->folders, module->pdb ?: "", key);
    if (pdbs->len != 0) {
        table = load_first(symbols, pdbs, load_pdb, module);
    } else {
        g_autoptr(GPtrArray) images = symbol_search(symbols->folders, module->file, image_key);

        table = load_first(symbols, images, load_image, module);
    }
    g_hash_table_insert(symbols->by_build, g_steal_pointer(&build), table);
    return table;
}

static const struct symbol_table *table_of(struct symbols *symbols, uint32_t number)
{
    void *table;

    if (!g_hash_table_lookup_extended(symbols->by_module, GUINT_TO_POINTER(number), NULL, &table)) {
        add_guest_folder(symbols);
        table = find_table(symbols, trace_module_of(symbols->facts, number));
        g_hash_table_insert(symbols->by_module, GUINT_TO_POINTER(number), table);
    }
    return table;
}

/* Sets `*start` to the function's RVA. */
static const struct symbol *find_at(const struct symbol_table *table,
                                    const struct trace_module *module, uint32_t rva,
                                    uint32_t *start)
{
    const GArray *own = table->sections;
    const uint32_t *sections = own->len ? (const void *)own->data : module->sections;
    size_t count = own->len ?: module->section_count;

    while (count != 0 && sections[count - 1] > rva) {
        count--;
    }
    if (count == 0 || rva >= module->size) {
        return NULL;
    }
    const struct symbol *symbol =
        symbol_table_find(table, (uint32_t)count - 1, rva - sections[count - 1]);
    *start = symbol ? sections[count - 1] + symbol->offset : 0;
    return symbol;
}

const char *symbols_find(struct symbols *symbols, uint32_t module, uint32_t rva,
                         bool is_return_address, uint32_t *offset)
{
    const struct symbol_table *table = table_of(symbols, module);
    const struct trace_module *image = trace_module_of(symbols->facts, module);
    uint32_t start = 0;
    uint32_t caller_start = 0;

    if (!table) {
        return NULL;
    }
    const struct symbol *symbol = find_at(table, image, rva, &start);
    const struct symbol *caller = find_at(table, image, rva - 1, &caller_start);

    /*
     * A call that never returns can be an x86 function's last instruction. On x64 the unwinder
     * needs padding behind it, so a frame at a function's start is one that a trap has interrupted.
     */
    const bool may_be_past_end = is_return_address && g_strcmp0(symbols->facts->arch, "x64") != 0;

    if (caller && caller->size != 0 && (may_be_past_end || !symbol)) {
        *offset = rva - caller_start;
        return caller->name;
    }
    *offset = rva - start;
    return symbol ? symbol->name : NULL;
}
