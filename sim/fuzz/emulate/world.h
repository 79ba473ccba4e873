/* The address space in which every side runs a case. */
#pragma once

#include "sim/fuzz/sandbox/sandbox.h"

/* A writable page and then a read-only one, with nothing mapped on either side. */
#define WORLD_DATA      0x70000000ULL
#define WORLD_CONSTANTS (WORLD_DATA + SANDBOX_PAGE_SIZE)
#define WORLD_DATA_END  (WORLD_CONSTANTS + SANDBOX_PAGE_SIZE)
#define WORLD_CODE_SIZE (2ULL * SANDBOX_PAGE_SIZE)

/* FS lets a 16-bit address reach the data. With GS, a 32-bit address wraps around on its way. */
#define WORLD_FS_BASE (WORLD_DATA - 0x7ff0)
#define WORLD_GS_BASE 0xc0001230ULL

enum {
    WORLD_STORES = 2,
    WORLD_CODE_AREAS = 4, /* x86 has the first two */
};

/* The data and the constants. `original` is the data as the current case found it. */
struct world_memory {
    _Alignas(SANDBOX_PAGE_SIZE) uint8_t bytes[WORLD_DATA_END - WORLD_DATA];
    uint8_t original[SANDBOX_PAGE_SIZE];
    uint8_t background[SANDBOX_PAGE_SIZE];
};

/* Fills `regions` with the data, the constants and each area for code. Returns their number. */
size_t world_regions(enum architecture arch, struct sandbox_region regions[SANDBOX_MAX_REGIONS]);

/* The start of an area for code, whatever the number. */
uint64_t world_code_area(enum architecture arch, unsigned number);

/* True if an instruction at `ip`, and what ends the run after it, lie within one area for code. */
bool world_holds_code(enum architecture arch, uint64_t ip);

/* True if the host has something there that the other sides have not. */
bool world_is_private(enum architecture arch, uint64_t address, unsigned size);

static inline bool world_overlaps(uint64_t address, unsigned size, uint64_t start, uint64_t length)
{
    return address + size - 1 - start < length + size - 1;
}

static inline bool world_allows(uint64_t address, bool is_write)
{
    return address >= WORLD_DATA && address < (is_write ? WORLD_CONSTANTS : WORLD_DATA_END);
}

static inline uint64_t world_wrap(enum architecture arch, uint64_t address)
{
    return arch == ARCH_X86 ? (uint32_t)address : address;
}

static inline uint64_t world_segment_base(enum x86_segment segment)
{
    return (segment == X86_FS ? WORLD_FS_BASE : 0) + (segment == X86_GS ? WORLD_GS_BASE : 0);
}

/* Holds the same noise every time. Free it with g_aligned_free. */
struct world_memory *world_memory_new(void);

/* Gives the data and the constants to a sandbox that has the regions. */
void world_fill(const struct sandbox *sandbox, const struct world_memory *memory);

void world_begin(struct world_memory *memory, const struct sandbox_store stores[WORLD_STORES]);

/* Reports what changed at offsets from `start` up to `end`, and undoes that and the stores. */
void world_end(struct world_memory *memory, const struct sandbox_store stores[WORLD_STORES],
               size_t start, size_t end, struct sandbox_changes *changes);
