/*
 * A table of fixed size, from code addresses to pointers.
 *
 * It has one writer at a time. Readers take no lock and never wait, so they may run in any context,
 * even one that has interrupted the writer. Entries never move and leave nothing behind, so a table
 * is as fast after any number of removals as it was before them.
 */
#pragma once

#include "cores/base/bytes.h"

#include <stdatomic.h>

struct address_slot {
    _Atomic uintptr_t address; /* 0 while the slot is free */
    void *_Atomic value;
    _Atomic uint32_t passing;  /* entries that found it in use, and lie further on */
    _Atomic uint32_t removals; /* tells a reader that the slot has changed hands */
};

/* The embedder supplies the slots, zeroed. Twice as many as there are entries keeps it fast. */
struct address_table {
    struct address_slot *slots;
    uint32_t slot_count; /* a power of two, or 0 */
};

/* Returns false if the table is full or has the address. Neither `address` nor `value` is 0. */
bool address_table_add(const struct address_table *table, uintptr_t address, void *value);

/* Returns the value that it had, or NULL. A reader that has found the value may still use it. */
void *address_table_remove(const struct address_table *table, uintptr_t address);

/* Returns a value that the address had at some time during the call, or NULL if it had none. */
void *address_table_find(const struct address_table *table, uintptr_t address);
