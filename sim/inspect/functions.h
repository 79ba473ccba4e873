/* An image's functions: where they are, what they are called, and what lies between them. */
#pragma once

#include <glib.h>

#include "cores/pdb/symbols.h"
#include "sim/inspect/flow.h"

enum function_kind {
    FUNCTION_CALLED,
    FUNCTION_TRAP_HANDLER, /* entered by the CPU */
    FUNCTION_FRAGMENT,     /* a name for a place inside other code */
    FUNCTION_UNDECODABLE,  /* a name for bytes that do not look like code */
};

struct function {
    uint32_t rva;
    uint32_t size;
    enum function_kind kind;
    GPtrArray *names; /* printable, the best first; a linker may fold several functions into one */

    struct pdb_signature *signature; /* NULL unless its names all have the same */
    struct pdb_decoration decoration;
    unsigned procedure_count; /* in the PDB */
    bool is_static;
    bool has_address_taken;
};

struct function_table {
    GPtrArray *functions; /* by rising address */
    uint8_t *marks;       /* enum patch_mark, for each byte of the image */
    bool reads_idt;
    GHashTable *input_summaries; /* by function; inputs.c fills it as it needs them */
};

/*
 * `image` is `file` mapped. `path` is the file's, beside which its PDB may be. A PDB that does not
 * fit gets a warning. `entry_name` is for an entry point that has no other name.
 */
struct function_table *function_table_build(const struct pe_image *image,
                                            const struct pe_image *file, const char *path,
                                            const char *entry_name);
void function_table_free(struct function_table *table);

/* The function that holds `rva`, also in a part that lies apart from it, or NULL. */
const struct function *function_table_find(const struct function_table *table,
                                           const struct pe_image *image, uint32_t rva);

/* Follows the function's code; see flow_follow. */
struct flow function_flow(const struct function *function, const struct pe_image *image,
                          uint32_t query);

/* Where the kernel keeps code that is not entered by a call, or depends on its return address. */
static inline bool is_trap_section(const struct pe_section *section)
{
    return pe_section_name_starts(section, ".trap");
}

static inline const char *function_name(const struct function *function)
{
    return function->names->pdata[0];
}
