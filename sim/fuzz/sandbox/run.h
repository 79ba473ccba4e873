/* One run of code on the host CPU, as ntsim and the sandbox's child both see it. */
#pragma once

#include "cores/x86/decode.h"

enum {
    /* The child's own code and data. Nothing else is mapped but the regions that it is given. */
    SANDBOX_OWN_START = 0x5a000000,
    SANDBOX_OWN_END = 0x5b000000,

    /* Code ends its run by jumping or returning here, in either mode. */
    SANDBOX_EXIT_64 = SANDBOX_OWN_START,
    SANDBOX_EXIT_32 = SANDBOX_OWN_START + 16,

    SANDBOX_PAGE_SIZE = 4096,
    SANDBOX_BATCH_SIZE = 512,
    SANDBOX_MAX_REGIONS = 8,
    SANDBOX_MAX_STORES = 3,
    SANDBOX_STORE_SIZE = 32,
    SANDBOX_LISTED_CHANGES = 6,
    SANDBOX_VECTOR_COUNT = 16,

    SANDBOX_PAGE_FAULT = 14, /* its vector */
};

/*
 * In 32-bit mode, only the first 8 registers of each kind count, and the general ones' low halves.
 */
struct sandbox_state {
    uint64_t general[X86_REGISTER_COUNT];
    uint64_t ip;
    uint64_t flags; /* with TF set, the run ends in a #DB after one instruction */
    uint64_t xmm[SANDBOX_VECTOR_COUNT][2];
};

/* Bytes that the child puts into one region before a run, whatever its protection. */
struct sandbox_store {
    uint64_t address;
    uint64_t size; /* 0 if it is not used */
    uint8_t bytes[SANDBOX_STORE_SIZE];
};

/* The aligned words of the watched page that a run changed, lowest first. */
struct sandbox_changes {
    uint64_t count;
    uint64_t digest; /* of them all, listed or not */
    struct {
        uint64_t offset;
        uint64_t value;
    } listed[SANDBOX_LISTED_CHANGES];
};

enum sandbox_ending {
    SANDBOX_EXITED,      /* `after.ip` is 0 */
    SANDBOX_EXCEPTION,   /* `after` is what the CPU saved */
    SANDBOX_SYSTEM_CALL, /* which was not made */
    SANDBOX_HUNG,        /* After these two, there is no more to the result. */
    SANDBOX_LOST,        /* The code wrecked the child. */
};

struct sandbox_result {
    enum sandbox_ending ending;
    uint32_t vector;
    uint64_t error_code;
    uint64_t address; /* of a page fault */
    struct sandbox_state after;
    struct sandbox_changes changes;
};

struct sandbox_run {
    struct sandbox_state before;
    uint64_t fs_base;
    uint64_t gs_base;
    struct sandbox_store stores[SANDBOX_MAX_STORES];
    struct sandbox_result result;
};

/* Whole pages, from 64 KiB up and outside the child's own range. They start as zeros. */
struct sandbox_region {
    uint64_t address;
    uint64_t size;
    int protection; /* as for mmap */

    /*
     * At most one region, of one page. After each run, the child reports what the code changed in
     * it, and undoes that and the run's stores. In the other regions, both stay.
     */
    bool is_watched;
};
