/* The frames that hold running code: which of their bytes have run, and who has changed them. */
#pragma once

#include "sim/machine/memory.h"

/* A byte that has been written while its page held running code. */
struct code_byte {
    uint16_t offset;
    uint8_t original; /* as it first ran */
    uint8_t previous; /* before its latest change */
    uint8_t cpu;      /* which made that change, with the instruction at `writer` */
    uint64_t writer;
    uint64_t changed_by; /* These two number the stores, from 1. */
    uint64_t written_by;
};

struct code_page {
    size_t frame;
    uint64_t address; /* at which it began to run */
    bool is_read_only;

    /*
     * Code and busy data share it. Stopping at each store would be too slow, so it goes unwatched.
     */
    bool is_mixed;
    unsigned data_stores;

    uint64_t has_run[PAGE_SIZE / 64];
    uint64_t starts_block[PAGE_SIZE / 64];
    GArray *bytes; /* of struct code_byte, by offset; or NULL */
};

struct code_pages {
    GArray *pages;
    GHashTable *indexes; /* by frame, from 1 */
};

void code_pages_init(struct code_pages *code);
void code_pages_clear(struct code_pages *code);
void code_pages_copy(struct code_pages *to, const struct code_pages *from);

/* A page stays where it is until the next one is added or dropped. */
struct code_page *code_pages_find(const struct code_pages *code, size_t frame);
void code_pages_add(struct code_pages *code, size_t frame, uint64_t address, bool is_read_only);
void code_pages_drop(struct code_pages *code, size_t frame);

/* The first written byte at `offset` or after it, or NULL. */
struct code_byte *code_page_next_byte(const struct code_page *page, size_t offset);

/* Its record, which is made if need be. */
struct code_byte *code_page_add_byte(struct code_page *page, size_t offset, uint8_t original);

void code_page_note_run(struct code_page *page, size_t offset, size_t size);

static inline bool code_page_bit(const uint64_t *bits, size_t offset)
{
    return bits[offset / 64] >> offset % 64 & 1;
}
