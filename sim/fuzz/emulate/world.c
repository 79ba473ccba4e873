#include "sim/fuzz/emulate/world.h"

#include <glib.h>
#include <sys/mman.h>

#include "sim/fuzz/sandbox/changes.h"

#define VSYSCALL_PAGE 0xffffffffff600000

/* Across 2 GB; just below 4 GB; above it; and within a jump of the first non-canonical address. */
static const uint64_t code_areas[WORLD_CODE_AREAS] = {0x7ffff000, 0xffff0000, 0x160000000,
                                                      0x7fffffff0000};

static size_t code_area_count(enum architecture arch)
{
    return arch == ARCH_X86 ? 2 : COUNT_OF(code_areas);
}

size_t world_regions(enum architecture arch, struct sandbox_region regions[SANDBOX_MAX_REGIONS])
{
    size_t count = 0;

    regions[count++] =
        (struct sandbox_region){WORLD_DATA, SANDBOX_PAGE_SIZE, PROT_READ | PROT_WRITE, true};
    regions[count++] =
        (struct sandbox_region){WORLD_CONSTANTS, SANDBOX_PAGE_SIZE, PROT_READ, false};
    for (size_t i = 0; i < code_area_count(arch); i++) {
        regions[count++] =
            (struct sandbox_region){code_areas[i], WORLD_CODE_SIZE, PROT_READ | PROT_EXEC, false};
    }
    return count;
}

uint64_t world_code_area(enum architecture arch, unsigned number)
{
    return code_areas[number % code_area_count(arch)];
}

bool world_holds_code(enum architecture arch, uint64_t ip)
{
    for (size_t i = 0; i < code_area_count(arch); i++) {
        if (range_fits(ip - code_areas[i], SANDBOX_STORE_SIZE, WORLD_CODE_SIZE)) {
            return true;
        }
    }
    return false;
}

bool world_is_private(enum architecture arch, uint64_t address, unsigned size)
{
    for (size_t i = 0; i < code_area_count(arch); i++) {
        if (world_overlaps(address, size, code_areas[i], WORLD_CODE_SIZE)) {
            return true;
        }
    }
    return world_overlaps(address, size, SANDBOX_OWN_START, SANDBOX_OWN_END - SANDBOX_OWN_START) ||
           world_overlaps(address, size, VSYSCALL_PAGE, SANDBOX_PAGE_SIZE);
}

struct world_memory *world_memory_new(void)
{
    struct world_memory *memory = g_aligned_alloc(1, sizeof(*memory), SANDBOX_PAGE_SIZE);

    random_fill(&(struct random){0}, memory->bytes, sizeof(memory->bytes));
    memcpy(memory->original, memory->bytes, SANDBOX_PAGE_SIZE);
    memcpy(memory->background, memory->bytes, SANDBOX_PAGE_SIZE);
    return memory;
}

void world_fill(const struct sandbox *sandbox, const struct world_memory *memory)
{
    for (uint64_t page = WORLD_DATA; page < WORLD_DATA_END; page += SANDBOX_PAGE_SIZE) {
        memcpy(sandbox_memory(sandbox, page), memory->bytes + (page - WORLD_DATA),
               SANDBOX_PAGE_SIZE);
    }
}

static void put(struct world_memory *memory, const struct sandbox_store *store, const uint8_t *from)
{
    memcpy(memory->bytes + (store->address - WORLD_DATA), from, store->size);
    memcpy(memory->original + (store->address - WORLD_DATA), from, store->size);
}

void world_begin(struct world_memory *memory, const struct sandbox_store stores[WORLD_STORES])
{
    for (size_t i = 0; i < WORLD_STORES; i++) {
        if (stores[i].size) {
            put(memory, &stores[i], stores[i].bytes);
        }
    }
}

void world_end(struct world_memory *memory, const struct sandbox_store stores[WORLD_STORES],
               size_t start, size_t end, struct sandbox_changes *changes)
{
    changes_take(memory->bytes, memory->original, start, end, changes);
    for (size_t i = 0; i < WORLD_STORES; i++) {
        if (stores[i].size) {
            put(memory, &stores[i], memory->background + (stores[i].address - WORLD_DATA));
        }
    }
}
