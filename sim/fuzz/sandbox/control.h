/*
 * The memory that ntsim shares with the sandbox's child: this block, then each region's pages.
 *
 * The child writes a byte to its socket when it is ready and after each batch, and reads one
 * before each batch. If it cannot start, it sets `failure` and exits.
 */
#pragma once

#include "sim/fuzz/sandbox/run.h"

enum {
    USER_CODE_32 = 0x23, /* Linux's selectors */
    USER_CODE_64 = 0x33,

    CHILD_SOCKET = 0,
    CHILD_MEMORY = 1,
    CHILD_SHARED_START = SANDBOX_OWN_START + 0x100000,
    CHILD_SHARED_SIZE = SANDBOX_OWN_END - CHILD_SHARED_START,
};

enum child_failure {
    CHILD_NOT_STARTED,
    CHILD_CANNOT_MAP,
    CHILD_CANNOT_CATCH,
    CHILD_CANNOT_CONFINE,
};

struct sandbox_setup {
    enum x86_mode mode;
    size_t region_count;
    struct sandbox_region regions[SANDBOX_MAX_REGIONS];
};

struct sandbox_control {
    /* The child cannot write the first page. */
    struct sandbox_setup setup;
    size_t count;

    _Alignas(SANDBOX_PAGE_SIZE) enum child_failure failure;

    _Atomic size_t next; /* the run that is under way */
    struct sandbox_run runs[SANDBOX_BATCH_SIZE];
    _Alignas(SANDBOX_PAGE_SIZE) uint8_t watched[SANDBOX_PAGE_SIZE]; /* as each run finds it */
    uint8_t pages[];
};

/* The region that holds `address`, and where its bytes lie. NULL if there is none. */
static inline const struct sandbox_region *
setup_find(const struct sandbox_setup *setup, uint8_t *pages, uint64_t address, uint8_t **byte)
{
    for (size_t i = 0; i < setup->region_count; i++) {
        const struct sandbox_region *region = &setup->regions[i];

        if (address - region->address < region->size) {
            *byte = pages + (address - region->address);
            return region;
        }
        pages += region->size;
    }
    return NULL;
}
