/* The functions and public symbols of a PDB. The bytes may be hostile. */
#pragma once

#include "cores/pdb/types.h"

enum {
    PDB_MAX_NAME = 1024 /* longer names are cut */
};

enum pdb_status {
    PDB_OK,
    PDB_NOT_PDB,
    PDB_DAMAGED,
    PDB_REARRANGED, /* the image was reordered after linking, and addresses need an OMAP table */
};

struct pdb_file {
    struct msf_file msf;
    uint8_t guid[16]; /* with `age`, equal to the CodeView record of the image that it describes */
    uint32_t age;
};

enum pdb_symbol_kind {
    PDB_PROCEDURE, /* from a compiler: has a size and an undecorated name */
    PDB_PUBLIC,    /* from the linker: has no size */
};

/* What an x86 name says. If it says nothing, that is PDB_CDECL and 0. */
struct pdb_decoration {
    enum pdb_convention convention;
    uint32_t bytes; /* of all arguments, also those in registers */
};

struct pdb_symbol {
    enum pdb_symbol_kind kind;
    const char *name; /* valid during the visit */
    uint16_t section; /* 1 for the image's first section */
    uint32_t offset;
    uint32_t size;
    uint32_t type; /* a procedure's, for pdb_types_signature; or 0 */
    bool is_static;
    struct pdb_decoration decoration; /* which a public symbol's name had */
};

typedef void pdb_symbol_visitor(void *context, const struct pdb_symbol *symbol);

/* A phrase for messages. */
const char *pdb_status_text(enum pdb_status status);

/* Points `pdb` into `data`. Fails with any status. */
enum pdb_status pdb_open(struct pdb_file *pdb, const void *data, size_t size);

/*
 * Visits all procedures, then all public functions. Fails with PDB_DAMAGED, having visited what it
 * could.
 */
enum pdb_status pdb_functions_visit(const struct pdb_file *pdb, pdb_symbol_visitor *visit,
                                    void *context);

/* The same for the public symbols that are not functions, with names as the linker saw them. */
enum pdb_status pdb_data_visit(const struct pdb_file *pdb, pdb_symbol_visitor *visit,
                               void *context);

/*
 * Takes off what x86 calling conventions add to a C name: `_Name`, `_Name@8` and `@Name@8` all
 * become `Name`. An export has an added underscore only if it also has a suffix. Returns a pointer
 * into `name`, which it may shorten.
 */
char *pdb_undecorate(char *name, bool is_export);

struct pdb_decoration pdb_decoration_of(const char *name);
