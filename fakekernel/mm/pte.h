/* A page table entry, which has one format in long mode and in PAE. */
#pragma once

#include <stdint.h>

typedef uint64_t MMPTE;

#define PTE_PRESENT    0x001ULL
#define PTE_WRITE      0x002ULL
#define PTE_USER       0x004ULL
#define PTE_UNCACHED   0x018ULL
#define PTE_DIRTY      0x040ULL
#define PTE_LARGE      0x080ULL
#define PTE_FRAME      0x000ffffffffff000ULL
#define PTE_NO_EXECUTE 0x8000000000000000ULL

#define PTE_DATA (PTE_PRESENT | PTE_WRITE | PTE_NO_EXECUTE)

/* The CPU ignores the bits below. */
#define PTE_PAGEABLE (1ULL << 9) /* While it is not present, it points to its MI_MAPPING. */
#define PTE_SLAB     (1ULL << 10)
/*
 * May be executed, but stays no-execute until it is. Most executable pool holds only data, and an
 * emulator is ten times slower to write to an executable page.
 */
#define PTE_EXECUTE_LATER (1ULL << 11)

/* Why an entry is not present. */
#define PTE_POOL_GUARD (1ULL << 52) /* follows a pool block, and points to its descriptor */
#define PTE_POOL_FREED (1ULL << 53)
#define PTE_UNLOADED   (1ULL << 54)
#define PTE_MAPPING_GUARD                                                                          \
    (1ULL << 55) /* precedes a reserved mapping, and points to its descriptor */
