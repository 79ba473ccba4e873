/* A PE image's imports and exports. */
#pragma once

#include "cores/pe/image.h"

enum {
    PE_MAX_IMPORTS = 16384,
    PE_MAX_FORWARDED_MODULE = 256, /* the size of its name */
    PE_MAX_FORWARDS = 8,           /* A loader gives up on a longer chain, which may be a ring. */
};

struct pe_import {
    const char *module;
    const char *name; /* NULL for an import by ordinal */
    uint16_t ordinal;
    uint32_t slot; /* RVA of its entry in the import address table */
};

struct pe_export {
    const char *name;
    uint32_t rva;
    bool forwarded; /* `rva` holds the text "module.name", not code or data */
};

typedef void pe_import_visitor(void *context, const struct pe_import *import);
typedef void pe_export_visitor(void *context, const struct pe_export *export);

/* Visits every import. Fails with PE_BAD_IMPORTS, also past PE_MAX_IMPORTS. */
enum pe_status pe_imports_visit(const struct pe_image *image, pe_import_visitor *visit,
                                void *context);

/* Visits every export that has a name. Fails with PE_BAD_EXPORTS. */
enum pe_status pe_exports_visit(const struct pe_image *image, pe_export_visitor *visit,
                                void *context);

/* The RVA of an export, or 0 if it is absent or forwarded. */
uint32_t pe_export_by_name(const struct pe_image *image, const char *name);
uint32_t pe_export_by_ordinal(const struct pe_image *image, uint32_t ordinal);
uint32_t pe_export_for(const struct pe_image *image, const struct pe_import *import);

/*
 * If `image` forwards what `import` asks for, turns `import` into what the forwarder names, with
 * the name of that file in `module`. Returns false if it does not, or if the forwarder is damaged.
 */
bool pe_follow_forwarder(const struct pe_image *image, struct pe_import *import,
                         char module[PE_MAX_FORWARDED_MODULE]);
