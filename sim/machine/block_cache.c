#include "sim/machine/block_cache.h"

/* A real origin is a frame's address plus a mode, which leaves these values free. */
#define NO_ORIGIN       (PAGE_SIZE - 1U)
#define SEVERAL_ORIGINS (PAGE_SIZE - 2U)

#define EVERY_VIEW UINT64_MAX

void block_cache_init(struct block_cache *cache)
{
    cache->view = 1; /* Empty entries are from view 0. */
    cache->origins = g_hash_table_new(NULL, NULL);
}

void block_cache_clear(struct block_cache *cache)
{
    g_hash_table_unref(cache->origins);
}

static uint64_t origin_of(const struct physical_memory *memory,
                          const struct cpu_registers *registers, uint64_t address)
{
    struct page_mapping mapping;

    return memory_translate(memory, registers, address, &mapping)
               ? mapping.physical / PAGE_SIZE * PAGE_SIZE + block_mode(registers)
               : NO_ORIGIN;
}

static uint64_t last_byte(const struct block *block)
{
    return block->address + block->size - (block->size != 0);
}

static void find_origins(const struct physical_memory *memory,
                         const struct cpu_registers *registers, const struct block *block,
                         uint64_t origins[2])
{
    origins[0] = origin_of(memory, registers, block->address);
    origins[1] = last_byte(block) / PAGE_SIZE == block->address / PAGE_SIZE
                     ? origins[0]
                     : origin_of(memory, registers, last_byte(block));
}

void block_cache_frames(const struct cached_block *entry, uint64_t frames[2])
{
    for (size_t i = 0; i < COUNT_OF(entry->origins); i++) {
        frames[i] =
            entry->origins[i] == NO_ORIGIN ? UINT64_MAX : entry->origins[i] / PAGE_SIZE * PAGE_SIZE;
    }
}

bool block_cache_renew(const struct block_cache *cache, const struct physical_memory *memory,
                       const struct cpu_registers *registers, struct cached_block *entry)
{
    uint64_t origins[2];

    find_origins(memory, registers, &entry->block, origins);
    if (origins[0] != entry->origins[0] || origins[1] != entry->origins[1]) {
        return false;
    }
    entry->last_view = cache->view;
    return true;
}

static void distrust_page(struct block_cache *cache, uint64_t page)
{
    for (size_t i = 0; i < COUNT_OF(cache->entries); i++) {
        struct cached_block *entry = &cache->entries[i];

        if (entry->block.address / PAGE_SIZE == page ||
            last_byte(&entry->block) / PAGE_SIZE == page) {
            entry->last_view = 0;
        }
    }
}

/* Returns true if the page has never had another origin. */
static bool note_origin(struct block_cache *cache, uint64_t address, uint64_t origin)
{
    void *page = GSIZE_TO_POINTER(address / PAGE_SIZE);
    void *known;

    if (!g_hash_table_lookup_extended(cache->origins, page, NULL, &known)) {
        g_hash_table_insert(cache->origins, page, GSIZE_TO_POINTER(origin));
        return true;
    }
    if (GPOINTER_TO_SIZE(known) == origin) {
        return true;
    }
    if (GPOINTER_TO_SIZE(known) != SEVERAL_ORIGINS) {
        g_hash_table_insert(cache->origins, page, GSIZE_TO_POINTER(SEVERAL_ORIGINS));
        distrust_page(cache, address / PAGE_SIZE);
    }
    return false;
}

void block_cache_learn(struct block_cache *cache, const struct physical_memory *memory,
                       const struct cpu_registers *registers, uint64_t address, uint32_t size)
{
    struct cached_block *entry = block_cache_entry(cache, address);
    struct block *block = &entry->block;
    uint8_t code[PAGE_SIZE + 2 * X86_MAX_LENGTH];
    const size_t available =
        memory_read(memory, registers, address, code, MIN(size + X86_MAX_LENGTH, sizeof(code)));

    *block = block_describe(registers, address, size, code, available);
    /* Code that only a stale TLB still maps cannot be read, and must use up the budget too. */
    if (block->count == 0 && block->ending == 0) {
        block->count = 1;
    }

    entry->checked_in = 0;
    find_origins(memory, registers, block, entry->origins);
    const bool starts_alone = note_origin(cache, address, entry->origins[0]);
    const bool ends_alone = note_origin(cache, last_byte(block), entry->origins[1]);
    entry->last_view = starts_alone && ends_alone ? EVERY_VIEW : cache->view;
}
