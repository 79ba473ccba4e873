#include "sim/machine/memory.h"

#include <string.h>

#define ENTRY_PRESENT    0x01ULL
#define ENTRY_WRITABLE   0x02ULL
#define ENTRY_LARGE      0x80ULL
#define ENTRY_FRAME      0x000ffffffffff000ULL
#define ENTRY_NO_EXECUTE (1ULL << 63)

enum {
    TOP_SHIFT = 39,
    PAGE_SHIFT = 12,
    LEVEL_BITS = 9,
};

static bool read_ram(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct ram *ram = context;

    if (!range_fits(address, size, ram->size)) {
        return false;
    }
    memcpy(buffer, ram->bytes + address, size);
    return true;
}

struct physical_memory ram_as_memory(struct ram *ram)
{
    return (struct physical_memory){read_ram, ram};
}

bool memory_translate(const struct physical_memory *memory, const struct cpu_registers *registers,
                      uint64_t address, struct page_mapping *mapping)
{
    uint64_t entry = registers->cr3;

    *mapping = (struct page_mapping){address, true, true};
    if (!(registers->cr0 & CR0_PG)) {
        return true;
    }
    if (!(registers->efer & EFER_LMA) || !is_canonical(address)) {
        return false;
    }
    for (unsigned shift = TOP_SHIFT;; shift -= LEVEL_BITS) {
        const uint64_t index = (address >> shift) & ((1 << LEVEL_BITS) - 1);

        if (!memory->read(memory->context, (entry & ENTRY_FRAME) + index * sizeof(entry), &entry,
                          sizeof(entry)) ||
            !(entry & ENTRY_PRESENT)) {
            return false;
        }
        mapping->writable &= (entry & ENTRY_WRITABLE) != 0;
        mapping->executable &= !(entry & ENTRY_NO_EXECUTE);
        if (shift == PAGE_SHIFT || (entry & ENTRY_LARGE)) {
            const uint64_t within = (1ULL << shift) - 1;

            mapping->physical = (entry & ENTRY_FRAME & ~within) | (address & within);
            return shift != TOP_SHIFT;
        }
    }
}

size_t memory_read(const struct physical_memory *memory, const struct cpu_registers *registers,
                   uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;

    while (done < size) {
        const size_t room = PAGE_SIZE - (address + done) % PAGE_SIZE;
        const size_t piece = size - done < room ? size - done : room;
        struct page_mapping mapping;

        if (!memory_translate(memory, registers, address + done, &mapping) ||
            !memory->read(memory->context, mapping.physical, (uint8_t *)buffer + done, piece)) {
            break;
        }
        done += piece;
    }
    return done;
}
