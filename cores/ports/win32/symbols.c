#include "cores/ports/win32/symbols.h"

#include "cores/pdb/symbols.h"
#include "cores/pe/linkage.h"

struct visit {
    const struct pe_image *image;
    pe_symbol_visitor *visit;
    void *context;
};

struct mapped_file map_file(const wchar_t *path)
{
    HANDLE file = CreateFileW(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, 0, NULL);
    LARGE_INTEGER size = {0};

    if (file == INVALID_HANDLE_VALUE) {
        return (struct mapped_file){0};
    }
    HANDLE section = GetFileSizeEx(file, &size)
                         ? CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL)
                         : NULL;
    const void *bytes = section ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, 0) : NULL;

    if (section) {
        CloseHandle(section);
    }
    CloseHandle(file);
    return (struct mapped_file){bytes, bytes ? (size_t)size.QuadPart : 0};
}

void unmap_file(struct mapped_file file)
{
    if (file.bytes) {
        UnmapViewOfFile(file.bytes);
    }
}

static void offer(const struct visit *visit, const char *name, uint32_t rva, bool is_decorated,
                  bool is_export)
{
    char copy[PDB_MAX_NAME];

    PRINT_TO(copy, "%s", name);

    const char *plain =
        is_decorated && sizeof(void *) == sizeof(uint32_t) ? pdb_undecorate(copy, is_export) : copy;

    /* An exported name comes once, with the exports. */
    if (pe_image_is_code(visit->image, rva) &&
        (is_export || pe_export_by_name(visit->image, plain) != rva)) {
        visit->visit(visit->context, plain, rva);
    }
}

static void on_pdb_symbol(void *context, const struct pdb_symbol *symbol)
{
    const struct visit *visit = context;

    if (symbol->section != 0 && symbol->section <= visit->image->section_count) {
        offer(visit, symbol->name, visit->image->sections[symbol->section - 1].rva + symbol->offset,
              false, false);
    }
}

static void on_coff_symbol(void *context, const char *name, uint32_t rva)
{
    offer(context, name, rva, true, false);
}

static void on_export(void *context, const struct pe_export *export)
{
    if (!export->forwarded) {
        offer(context, export->name, export->rva, true, true);
    }
}

/* Another build's PDB would name the wrong places. */
static void visit_pdb(struct visit *visit, const wchar_t *path)
{
    const struct pe_codeview *record = pe_image_codeview(visit->image);
    const struct mapped_file file = record ? map_file(path) : (struct mapped_file){0};
    struct pdb_file pdb;

    if (file.bytes && pdb_open(&pdb, file.bytes, file.size) == PDB_OK && pdb.age == record->age &&
        memcmp(pdb.guid, record->guid, sizeof(pdb.guid)) == 0) {
        pdb_functions_visit(&pdb, on_pdb_symbol, visit);
    }
    unmap_file(file);
}

void visit_functions(const struct pe_image *image, const wchar_t *path, const wchar_t *pdb_path,
                     pe_symbol_visitor *visit, void *context)
{
    struct visit own = {image, visit, context};
    const struct mapped_file file = map_file(path);
    const wchar_t *extension = wcsrchr(path, L'.');
    wchar_t beside[PATH_LENGTH];
    struct pe_image stored;

    PRINT_WIDE_TO(beside, L"%.*ls.pdb", extension ? (int)(extension - path) : PATH_LENGTH, path);
    visit_pdb(&own, pdb_path ?: beside);
    if (file.bytes && pe_image_open(&stored, file.bytes, file.size, PE_LAYOUT_FILE) == PE_OK &&
        stored.file->timestamp == image->file->timestamp) {
        pe_function_symbols_visit(&stored, on_coff_symbol, &own);
    }
    unmap_file(file);
    pe_exports_visit(image, on_export, &own);
}
