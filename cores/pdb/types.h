/* What a PDB's type records say about how a function is called. The bytes may be hostile. */
#pragma once

#include "cores/pdb/msf.h"

enum {
    PDB_MAX_PARAMETERS = 32
};

enum pdb_convention {
    PDB_CDECL, /* also the one convention of x64 */
    PDB_STDCALL,
    PDB_FASTCALL,
    PDB_THISCALL,
};

enum pdb_value_class {
    PDB_INTEGER, /* or a pointer, or an enumeration */
    PDB_FLOAT,
    PDB_AGGREGATE,
};

struct pdb_value {
    uint32_t size; /* 0 for void */
    enum pdb_value_class class;
};

struct pdb_signature {
    enum pdb_convention convention;
    bool has_this;       /* which is not among the parameters */
    bool returns_buffer; /* The caller passes room for the result, after `this`. */
    bool is_variadic;
    unsigned count;
    struct pdb_value parameters[PDB_MAX_PARAMETERS];
};

/* What the reader remembers of one record. */
struct pdb_type_entry {
    uint32_t offset;
    uint32_t name_hash; /* if it defines an aggregate, and otherwise 0 */
};

struct pdb_types {
    struct msf_stream stream;
    uint32_t start; /* of the records in the stream */
    uint32_t first; /* the first record's type index */
    uint32_t count;
    struct pdb_type_entry *entries;
};

/* Returns false if there are no types, as in a PDB that was stripped for publication. */
bool pdb_types_open(struct pdb_types *types, const struct msf_file *msf);

/* Fills `entries`, which has room for `count`, and keeps it. Damage cuts `count` down. */
void pdb_types_index(struct pdb_types *types, struct pdb_type_entry *entries);

/* Returns false unless the type is a function's, with a known convention and known sizes. */
bool pdb_types_signature(struct pdb_types *types, uint32_t index, struct pdb_signature *signature);

bool pdb_signatures_equal(const struct pdb_signature *left, const struct pdb_signature *right);
