#include "sim/inspect/pdb_file.h"

#include "sim/base/error.h"
#include "sim/base/text.h"
#include "sim/inspect/module.h"

static char *fold_name(const char *name)
{
    g_autofree char *printable = text_printable(name);
    return text_fold(printable);
}

static char *own_pdb_name(const char *image_path)
{
    g_autofree char *file_name = g_path_get_basename(image_path);
    g_autofree char *stem = module_stem(file_name);
    g_autofree char *name = g_strconcat(stem, ".pdb", NULL);
    return fold_name(name);
}

char *pdb_file_recorded_name(const struct pe_codeview *record)
{
    g_autofree char *path = g_strdelimit(g_strdup(record->path), "\\", '/');
    g_autofree char *name = g_path_get_basename(path);

    return text_printable(name);
}

struct typed_visit {
    struct pdb_types types;
    pdb_file_visitor *visit;
    void *context;
};

static void visit_with_type(void *context, const struct pdb_symbol *symbol)
{
    struct typed_visit *typed = context;
    struct pdb_signature signature;

    typed->visit(typed->context, symbol,
                 pdb_types_signature(&typed->types, symbol->type, &signature) ? &signature : NULL);
}

static enum pdb_status visit_functions(const struct pdb_file *pdb, pdb_file_visitor *visit,
                                       void *context)
{
    struct typed_visit typed = {.visit = visit, .context = context};
    g_autofree struct pdb_type_entry *entries = NULL;

    if (pdb_types_open(&typed.types, &pdb->msf)) {
        entries = g_new(struct pdb_type_entry, typed.types.count);
        pdb_types_index(&typed.types, entries);
    }
    return pdb_functions_visit(pdb, visit_with_type, &typed);
}

/* Returns NULL if the file was used, and otherwise why not. */
static const char *try_file(const char *path, const struct pe_codeview *record,
                            pdb_file_visitor *visit, void *context)
{
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    struct pdb_file pdb;

    if (!file) {
        return "it cannot be read";
    }
    enum pdb_status status =
        pdb_open(&pdb, g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    if (status == PDB_OK &&
        (memcmp(pdb.guid, record->guid, sizeof(pdb.guid)) != 0 || pdb.age != record->age)) {
        return "it belongs to another build";
    }
    if (status == PDB_OK && visit_functions(&pdb, visit, context) != PDB_OK) {
        warn("%s: some names may be missing: %s", path, pdb_status_text(PDB_DAMAGED));
    }
    return status == PDB_OK ? NULL : pdb_status_text(status);
}

void pdb_file_visit(const struct pe_image *image, const char *image_path, pdb_file_visitor *visit,
                    void *context)
{
    const struct pe_codeview *record = pe_image_codeview(image);
    g_autofree char *folder_path = g_path_get_dirname(image_path);
    g_autoptr(GDir) folder = record ? g_dir_open(folder_path, 0, NULL) : NULL;

    if (!folder) {
        return;
    }
    g_autofree char *own = own_pdb_name(image_path);
    g_autofree char *recorded_name = pdb_file_recorded_name(record);
    g_autofree char *recorded = text_fold(recorded_name);
    g_autofree char *rejected = NULL;
    const char *reason = NULL;

    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *folded = fold_name(name);

        if (strcmp(folded, own) == 0 || strcmp(folded, recorded) == 0) {
            g_free(rejected);
            rejected = g_build_filename(folder_path, name, NULL);
            reason = try_file(rejected, record, visit, context);
            if (!reason) {
                return;
            }
        }
    }
    if (reason) {
        warn("%s: no names taken from it: %s", rejected, reason);
    }
}
