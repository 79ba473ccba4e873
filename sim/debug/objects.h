/*
 * What GDB reads beside memory and registers: the target's description, its modules, their symbols.
 */
#pragma once

#include "sim/inspect/system.h"

struct objects {
    const struct system *system;
    GArray *files; /* The kernel's is first. */
};

void objects_init(struct objects *objects, const struct system *system);
void objects_clear(struct objects *objects);

/* Adds the modules that are loaded now. Others stay, for the past, until their place is taken. */
void objects_note_modules(struct objects *objects);

/*
 * These answer qXfer: and vFile: packets, given what follows that. No file of the host's is served.
 */
void objects_transfer(const struct objects *objects, const char *request, GString *reply);
void objects_use_file(const struct objects *objects, const char *request, GString *reply);
