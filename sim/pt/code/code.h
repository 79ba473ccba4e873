/*
 * The memory that a trace ran in, as far as files tell it. Where they overlap, raw code comes
 * first, then the input's own record, then dumps, and last images.
 */
#pragma once

#include "sim/machine/pt/code_history.h"
#include "sim/pt/code/dump.h"

struct pt_segment {
    char *name;
    uint64_t address;
    GBytes *bytes;
};

typedef struct pt_code {
    GArray *segments;
    const struct code_history *history; /* or NULL */
    GPtrArray *dumps;
    struct pt_mappings mappings;

    /* image.c's */
    bool optimizes_imports;
    GHashTable *paths;   /* lists of the files that mappings may name, by lower-case name */
    GHashTable *modules; /* by path; NULL for a file that is no image */
    GMutex lock;         /* Several threads may read. */
} pt_code_t;

struct pt_code *pt_code_new(void);
void pt_code_free(struct pt_code *code);

/* `spec` is FILE@ADDRESS. Raw code and images must not overlap. */
bool pt_code_add_raw(struct pt_code *code, const char *spec, GError **error);

bool pt_code_add_dump(struct pt_code *code, const char *path, GError **error);

/*
 * `spec` is a PE file, or a folder of them. Without @ADDRESS it goes where a mapping has its name.
 * A file that none names goes to its preferred base. So add these last.
 */
bool pt_code_add_image(struct pt_code *code, const char *spec, GError **error);

/* What is at `address`, or NULL. It differs at two moments if the code of the page may. */
const void *pt_code_identify(const struct pt_code *code, uint64_t address, struct pt_moment moment);

/* Copies up to `size` bytes, and returns how many there were. */
size_t pt_code_read(struct pt_code *code, struct pt_moment moment, uint64_t address, uint8_t *bytes,
                    size_t size);

/* What lies at an address. Either name may be NULL. */
struct pt_location {
    const char *file_name;
    uint64_t base;
    const char *function;
    uint64_t function_address;
};

struct pt_location pt_code_locate(struct pt_code *code, struct pt_moment moment, uint64_t address);

/* "demo", or "nt" for the kernel. */
char *pt_module_name(const char *file_name);

/* "demo!Fib+0x12", "demo+0x1234", or NULL. */
char *pt_location_symbol(const struct pt_location *location, uint64_t address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_code_t, pt_code_free)
