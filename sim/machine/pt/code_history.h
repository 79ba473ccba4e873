/*
 * The code that traced CPUs have run, page by page and through time: what a decoder needs besides
 * the packets. It knows only virtual addresses, so another process's code counts as a change.
 */
#pragma once

#include "sim/machine/ram.h"

struct code_version {
    uint64_t address;
    uint64_t time; /* from which it holds; 0 for a page's first */
    GBytes *page;
};

struct code_history {
    GArray *versions;     /* in the order in which they came */
    GHashTable *by_page;  /* the indices of each page's versions */
    GHashTable *contents; /* so that equal pages are kept once */
};

void code_history_init(struct code_history *history);
void code_history_clear(struct code_history *history);

static inline const struct code_version *code_history_at(const struct code_history *history,
                                                         size_t index)
{
    return &g_array_index(history->versions, struct code_version, index);
}

/* `bytes` are the page's at `address`, from `time` on. No version may be later. */
const struct code_version *code_history_add(struct code_history *history, uint64_t address,
                                            uint64_t time, const uint8_t *bytes);

/*
 * `size` bytes at `address` are about to run from `frame`. Adds a version if they differ from the
 * latest, and returns the time of the one that has them.
 */
uint64_t code_history_note(struct code_history *history, uint64_t address, size_t size,
                           const uint8_t *frame, uint64_t now);

/* The version that held `address` at `time`, or NULL. */
const struct code_version *code_history_find(const struct code_history *history, uint64_t address,
                                             uint64_t time);

/* Keeps the first `count` versions. */
void code_history_truncate(struct code_history *history, size_t count);
