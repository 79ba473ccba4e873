/* What the patch checker has found, in the user's terms. */
#pragma once

#include <stdio.h>

#include "sim/inspect/instruction.h"
#include "sim/machine/unsafe_patch.h"

struct patch_finding {
    struct unsafe_patch patch;
    char *place; /* the symbols for its three addresses */
    char *site;
    char *writer;
    struct instruction before;
    struct instruction after;
    struct instruction store;
};

/* `guest` is the CPU that ran into it. */
struct patch_finding *patch_finding_create(const struct guest *guest,
                                           const struct unsafe_patch *patch);
void patch_finding_free(struct patch_finding *finding);

void patch_finding_say(const struct patch_finding *finding, GString *sentence);
void patch_finding_print(const struct patch_finding *finding, FILE *out);
json_t *patch_finding_json(const struct patch_finding *finding);
