/*
 * What is known of the block at each virtual address.
 *
 * The emulator says when it translates code anew, but not when it goes back to an earlier
 * translation, as after a switch between two processes that have different code at one address. So
 * once a page has been seen with two origins, its blocks are only trusted until the view changes:
 * the page tables, or the CPU's mode. All other blocks never pay for a check.
 */
#pragma once

#include <glib.h>

#include "sim/machine/block.h"
#include "sim/machine/memory.h"

enum {
    BLOCK_CACHE_BITS = 14
};

struct cached_block {
    struct block block;
    uint64_t last_view;  /* in which it is known to be right */
    uint64_t checked_in; /* the user's mark, which is 0 in a new entry */
    uint64_t origins[2]; /* of its first and last byte: the frame, and the mode */
};

struct block_cache {
    uint64_t view;       /* The user adds one whenever it may have changed. */
    GHashTable *origins; /* by virtual page */
    struct cached_block entries[1 << BLOCK_CACHE_BITS];
};

/* `cache` is zeroed memory. */
void block_cache_init(struct block_cache *cache);
void block_cache_clear(struct block_cache *cache);

static inline struct cached_block *block_cache_entry(struct block_cache *cache, uint64_t address)
{
    return &cache->entries[(address ^ address >> BLOCK_CACHE_BITS) % COUNT_OF(cache->entries)];
}

static inline bool block_cache_holds(const struct cached_block *entry, uint64_t address,
                                     uint32_t size)
{
    return entry->block.address == address && entry->block.size == size;
}

/* The physical addresses of the frames that it starts and ends in, or UINT64_MAX. */
void block_cache_frames(const struct cached_block *entry, uint64_t frames[2]);

/* Trusts the entry for the current view too, if its code still comes from the same place. */
bool block_cache_renew(const struct block_cache *cache, const struct physical_memory *memory,
                       const struct cpu_registers *registers, struct cached_block *entry);

/* Decodes the block at `address` into its entry. */
void block_cache_learn(struct block_cache *cache, const struct physical_memory *memory,
                       const struct cpu_registers *registers, uint64_t address, uint32_t size);
