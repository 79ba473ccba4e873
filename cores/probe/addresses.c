#include "cores/probe/addresses.h"

/* Fibonacci hashing, which spreads addresses that are evenly spaced, as those of functions are. */
static uint32_t home_of(const struct address_table *table, uintptr_t address)
{
    const uint32_t hash = (uint32_t)address * 0x9e3779b9U;
    return (uint32_t)((uint64_t)hash * table->slot_count >> 32);
}

static struct address_slot *slot_at(const struct address_table *table, uint32_t index)
{
    return &table->slots[index & (table->slot_count - 1)];
}

void *address_table_find(const struct address_table *table, uintptr_t address)
{
    const uint32_t home = home_of(table, address);

    for (uint32_t distance = 0; distance < table->slot_count; distance++) {
        const struct address_slot *slot = slot_at(table, home + distance);
        const uint32_t removals = slot->removals;

        if (slot->address == address) {
            void *value = slot->value;
            return slot->removals == removals ? value : NULL;
        }
        if (slot->passing == 0) {
            break;
        }
    }
    return NULL;
}

/* How far from `home` the first slot with `address` lies, or the number of slots. */
static uint32_t distance_to(const struct address_table *table, uint32_t home, uintptr_t address)
{
    uint32_t distance = 0;

    while (distance < table->slot_count && slot_at(table, home + distance)->address != address) {
        distance++;
    }
    return distance;
}

bool address_table_add(const struct address_table *table, uintptr_t address, void *value)
{
    const uint32_t home = home_of(table, address);
    const uint32_t distance = distance_to(table, home, 0);

    if (distance == table->slot_count || address_table_find(table, address)) {
        return false;
    }
    for (uint32_t i = 0; i < distance; i++) {
        slot_at(table, home + i)->passing++;
    }

    struct address_slot *slot = slot_at(table, home + distance);
    slot->value = value;
    slot->address = address;
    return true;
}

void *address_table_remove(const struct address_table *table, uintptr_t address)
{
    void *value = address_table_find(table, address);
    if (!value) {
        return NULL;
    }
    const uint32_t home = home_of(table, address);
    const uint32_t distance = distance_to(table, home, address);
    struct address_slot *slot = slot_at(table, home + distance);

    slot->address = 0;
    slot->removals++;
    slot->value = NULL;
    for (uint32_t i = 0; i < distance; i++) {
        slot_at(table, home + i)->passing--;
    }
    return value;
}
