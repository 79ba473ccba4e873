/* Guest memory, physical and through the guest's page tables. */
#pragma once

#include "sim/machine/cpu.h"

enum {
    PAGE_SIZE = 4096
};

struct physical_memory {
    /* Returns false unless RAM holds all of the range. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

struct ram {
    uint8_t *bytes;
    size_t size;
};

struct physical_memory ram_as_memory(struct ram *ram);

struct page_mapping {
    uint64_t physical;
    bool writable;
    bool executable;
    bool user;
};

/* Returns false if `address` is not mapped.  */
bool memory_translate(const struct physical_memory *memory, const struct cpu_registers *registers,
                      uint64_t address, struct page_mapping *mapping);

/* Reads up to the first unmapped page, and returns how many bytes that was. */
size_t memory_read(const struct physical_memory *memory, const struct cpu_registers *registers,
                   uint64_t address, void *buffer, size_t size);
