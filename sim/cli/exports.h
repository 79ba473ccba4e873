/* The two things that `ntsim exports` lists. */
#pragma once

#include "sim/cli/cli.h"
#include "sim/inspect/module.h"

/* One of ntsim's own images. */
struct module *exports_open_own(enum architecture arch, const char *name, enum module_role role,
                                GError **error);

/* missing.c: the imports of these files that neither ntsim nor another of them exports. */
bool exports_list_missing(char *const *paths, const enum architecture *only,
                          enum listing_format format, GError **error);
