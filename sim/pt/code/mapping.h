/*
 * Where images lay, in which process and from when on. One stays until another takes its place,
 * since a buffer from after its unload may still have its code.
 */
#pragma once

#include "sim/inspect/module.h"

#define PT_ALL_PROCESSES 0

/* A process at a time. */
struct pt_moment {
    uint32_t pid;
    uint64_t time;
};

struct pt_function {
    uint32_t rva;
    uint32_t size;
    const char *name;
};

struct pt_mapping {
    char *file_name; /* printable, with no folder */
    uint64_t base;
    uint32_t size;
    uint32_t timestamp; /* the PE header's, or 0 if it is not known */
    uint32_t pid;
    uint64_t from;
    bool is_given;     /* by the user, who has the last word */
    GArray *functions; /* by address, if the input has names for it and no code; or NULL */

    /* image.c finds these when they are needed. */
    bool has_searched;
    struct module *module;
    uint8_t *memory;
};

struct pt_mappings {
    GPtrArray *all;
    GHashTable *by_region; /* arrays of those that reach into each */
};

void pt_mappings_init(struct pt_mappings *mappings);
void pt_mappings_clear(struct pt_mappings *mappings);

/*
 * Adds one that all processes have from the start. `path` may be Windows'. The caller may fill in
 * more.
 */
struct pt_mapping *pt_mappings_add(struct pt_mappings *mappings, const char *path, uint64_t base,
                                   uint32_t size);

/* The one that came last of those that hold `address`, or NULL. */
struct pt_mapping *pt_mappings_at(const struct pt_mappings *mappings, uint64_t address,
                                  struct pt_moment moment);

/* Likewise, of those with this file's name. */
struct pt_mapping *pt_mappings_named(const struct pt_mappings *mappings, const char *file_name,
                                     struct pt_moment moment);
