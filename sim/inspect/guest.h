/* A stopped guest, as one CPU sees it. */
#pragma once

#include "sim/inspect/system.h"
#include "sim/machine/memory.h"

struct guest {
    const struct system *system;
    const struct physical_memory *memory;
    const struct cpu_registers *cpu; /* for its page tables */
};

static inline bool guest_read(const struct guest *guest, uint64_t address, void *buffer,
                              size_t size)
{
    return memory_read(guest->memory, guest->cpu, address, buffer, size) == size;
}

static inline bool guest_read_pointer(const struct guest *guest, uint64_t address, uint64_t *value)
{
    uint64_t pointer = 0;

    if (!guest_read(guest, address, &pointer, system_pointer_size(guest->system))) {
        return false;
    }
    *value = pointer;
    return true;
}
