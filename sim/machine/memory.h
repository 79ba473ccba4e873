/* Guest memory, physical and through the guest's page tables. */
#pragma once

#include "sim/machine/cpu.h"
#include "sim/machine/ram.h"

struct address_range {
    uint64_t start;
    uint64_t size;
};

struct physical_memory {
    /* Returns false unless RAM holds all of the range. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

struct physical_memory ram_as_memory(const struct ram *ram);

struct page_mapping {
    uint64_t physical;
    bool writable;
    bool executable;
    bool user;
};

/* Returns false if `address` is not mapped.  */
bool memory_translate(const struct physical_memory *memory, const struct cpu_registers *registers,
                      uint64_t address, struct page_mapping *mapping);

enum memory_use {
    MEMORY_READ,
    MEMORY_WRITE,
    MEMORY_FETCH,
};

/*
 * Translates as the CPU does for an access: it checks the rights at `privilege`, and sets the
 * accessed and dirty bits. Returns false if the access faults.
 */
bool memory_access(const struct ram *ram, const struct cpu_registers *registers, unsigned privilege,
                   uint64_t address, enum memory_use use, struct page_mapping *mapping);

/* Reads up to the first unmapped page, and returns how many bytes that was. */
size_t memory_read(const struct physical_memory *memory, const struct cpu_registers *registers,
                   uint64_t address, void *buffer, size_t size);
