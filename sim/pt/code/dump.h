/* The memory in a kernel dump or a minidump. The bytes may be hostile. */
#pragma once

#include "sim/machine/memory.h"
#include "sim/pt/code/mapping.h"

/* Some memory, and where the file has it. */
struct pt_extent {
    uint64_t address;
    uint64_t size;
    uint64_t offset;
};

struct pt_dump {
    GBytes *file;
    GArray *extents;             /* by address */
    struct cpu_registers paging; /* zeros if the addresses are virtual */
};

/* Adds a minidump's modules to `mappings`. `path` is for messages. */
struct pt_dump *pt_dump_open(const char *path, GBytes *file, struct pt_mappings *mappings,
                             GError **error);
void pt_dump_free(struct pt_dump *dump);

/* Copies up to `size` bytes of one page, and returns how many there were. */
size_t pt_dump_read(const struct pt_dump *dump, uint64_t address, uint8_t *bytes, size_t size);

/* ---- For the two kinds of file ---- */

/* NULL unless the file holds `count` items of `size` bytes there. */
const void *pt_dump_at(const struct pt_dump *dump, uint64_t offset, uint64_t count, size_t size);

/* Joins it to the one before, if it can. */
void pt_dump_add(struct pt_dump *dump, struct pt_extent extent);

/* kernel_dump.c and minidump.c. They return why the file cannot be used, or NULL. */
const char *pt_dump_read_kernel(struct pt_dump *dump);
const char *pt_dump_read_mini(struct pt_dump *dump, struct pt_mappings *mappings);
