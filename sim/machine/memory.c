#include "sim/machine/memory.h"

#include <string.h>

#define ENTRY_PRESENT    0x01ULL
#define ENTRY_WRITABLE   0x02ULL
#define ENTRY_USER       0x04ULL
#define ENTRY_ACCESSED   0x20U
#define ENTRY_DIRTY      0x40U
#define ENTRY_LARGE      0x80ULL
#define ENTRY_FRAME      0x000ffffffffff000ULL
#define ENTRY_RESERVED   0x000fff0000000000ULL /* above 40 address bits */
#define ENTRY_NO_EXECUTE (1ULL << 63)

enum {
    PAGE_SHIFT = 12,
    MAX_LEVELS = 4,
};

/* One of the SDM's paging modes. A shift is the count of address bits below a table's index. */
struct paging {
    uint64_t root_mask; /* in CR3 */
    unsigned entry_size;
    unsigned index_bits;
    unsigned root_shift;
    unsigned rights_shift; /* of the first table whose entries grant rights */
    unsigned large_shift;  /* of the first table that may map a page */
};

static const struct paging *paging_of(const struct cpu_registers *registers)
{
    static const struct paging four_level = {ENTRY_FRAME, 8, 9, 39, 39, 30};
    static const struct paging pae = {0xffffffe0, 8, 9, 30, 21, 21};
    static const struct paging pse = {0xfffff000, 4, 10, 22, 22, 22};
    static const struct paging plain = {0xfffff000, 4, 10, 22, 22, PAGE_SHIFT};

    if (cpu_in_long_mode(registers)) {
        return &four_level;
    }
    if (registers->cr4 & CR4_PAE) {
        return &pae;
    }
    return registers->cr4 & CR4_PSE ? &pse : &plain;
}

static bool read_ram(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct ram *ram = context;

    if (!range_fits(address, size, ram->size)) {
        return false;
    }
    memcpy(buffer, ram->bytes + address, size);
    return true;
}

struct physical_memory ram_as_memory(const struct ram *ram)
{
    return (struct physical_memory){read_ram, (void *)ram};
}

/* The present entries that a walk has passed, of those that have an accessed bit. */
struct trail {
    uint64_t places[MAX_LEVELS];
    unsigned length;
    uint64_t bits; /* of them all */
};

static bool walk(const struct physical_memory *memory, const struct cpu_registers *registers,
                 uint64_t address, struct page_mapping *mapping, struct trail *trail)
{
    const struct paging *paging = paging_of(registers);
    uint64_t table = registers->cr3 & paging->root_mask;

    *mapping = (struct page_mapping){address, true, true, true};
    if (!(registers->cr0 & CR0_PG)) {
        return true;
    }
    if (!is_canonical(address) || cpu_wrap_address(registers, address) != address) {
        return false;
    }
    for (unsigned shift = paging->root_shift;; shift -= paging->index_bits) {
        const uint64_t index = (address >> shift) & ((1U << paging->index_bits) - 1);
        const uint64_t place = table + index * paging->entry_size;
        uint64_t entry = 0;

        if (!memory->read(memory->context, place, &entry, paging->entry_size) ||
            !(entry & ENTRY_PRESENT)) {
            return false;
        }
        if (shift <= paging->rights_shift) {
            mapping->writable &= (entry & ENTRY_WRITABLE) != 0;
            mapping->executable &= !(entry & ENTRY_NO_EXECUTE);
            mapping->user &= (entry & ENTRY_USER) != 0;
            trail->places[trail->length++] = place;
            trail->bits |= entry;
        }
        table = entry & ENTRY_FRAME;
        if (shift == PAGE_SHIFT || ((entry & ENTRY_LARGE) && paging->large_shift != PAGE_SHIFT)) {
            const uint64_t within = (1ULL << shift) - 1;

            mapping->physical = (table & ~within) | (address & within);
            return shift <= paging->large_shift;
        }
    }
}

bool memory_translate(const struct physical_memory *memory, const struct cpu_registers *registers,
                      uint64_t address, struct page_mapping *mapping)
{
    return walk(memory, registers, address, mapping, &(struct trail){0});
}

static bool allows(const struct page_mapping *mapping, const struct cpu_registers *registers,
                   unsigned privilege, enum memory_use use)
{
    if (privilege == USER_PRIVILEGE && !mapping->user) {
        return false;
    }
    if (use == MEMORY_WRITE) {
        return mapping->writable || (privilege != USER_PRIVILEGE && !(registers->cr0 & CR0_WP));
    }
    return use == MEMORY_READ || mapping->executable;
}

bool memory_access(const struct ram *ram, const struct cpu_registers *registers, unsigned privilege,
                   uint64_t address, enum memory_use use, struct page_mapping *mapping)
{
    const struct physical_memory memory = ram_as_memory(ram);
    const uint64_t reserved = ENTRY_RESERVED | (registers->efer & EFER_NXE ? 0 : ENTRY_NO_EXECUTE);
    struct trail trail = {0};
    const bool is_mapped =
        walk(&memory, registers, cpu_wrap_address(registers, address), mapping, &trail);
    const bool is_allowed =
        is_mapped && !(trail.bits & reserved) && allows(mapping, registers, privilege, use);

    for (unsigned i = 0; i < trail.length; i++) {
        const bool maps_page = is_mapped && i == trail.length - 1;
        const uint8_t low = ram->bytes[trail.places[i]];
        const uint8_t marked =
            low | ENTRY_ACCESSED | (maps_page && use == MEMORY_WRITE ? ENTRY_DIRTY : 0);

        if (marked != low && (is_allowed || !maps_page)) {
            ram_write(ram, trail.places[i], &marked, 1);
        }
    }
    return is_allowed;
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
