/* The input is a PDB. All its symbols are visited, and all its types are read as signatures. */
#include "cores/pdb/symbols.h"
#include "sim/fuzz/readers/target.h"

static void check_type(struct pdb_types *types, uint32_t index)
{
    struct pdb_signature first;
    struct pdb_signature second;

    if (!pdb_types_signature(types, index, &first)) {
        return;
    }
    assert(first.count <= PDB_MAX_PARAMETERS);
    for (unsigned i = 0; i < first.count; i++) {
        assert(first.parameters[i].size != 0);
    }

    /* The first reading resolves forward references in place. */
    const bool is_read = pdb_types_signature(types, index, &second);
    assert(is_read && pdb_signatures_equal(&first, &second));
}

static void check_symbol(void *types, const struct pdb_symbol *symbol)
{
    touch_text(symbol->name, PDB_MAX_NAME);
    check_type(types, symbol->type);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pdb_type_entry *entries = NULL;
    struct pdb_types types;
    struct pdb_file pdb;
    const enum pdb_status status = pdb_open(&pdb, data, size);

    touch_text(pdb_status_text(status), PDB_MAX_NAME);
    if (status != PDB_OK) {
        return 0;
    }
    if (pdb_types_open(&types, &pdb.msf)) {
        entries = malloc(types.count * sizeof(*entries));
        assert(entries);
        pdb_types_index(&types, entries);
    }
    pdb_functions_visit(&pdb, check_symbol, &types);
    pdb_data_visit(&pdb, check_symbol, &types);
    for (uint32_t i = 0; i < types.count; i++) {
        check_type(&types, types.first + i);
    }
    free(entries);
    return 0;
}
