#include "sim/machine/pt/output.h"

#define TOPA_ADDRESS (PT_PHYSICAL_LIMIT - PAGE_SIZE)
#define TOPA_ACTIONS (IPT_TOPA_INTERRUPT | IPT_TOPA_STOP)
#define TOPA_KNOWN   (TOPA_ADDRESS | 0xf << IPT_TOPA_SIZE_SHIFT | TOPA_ACTIONS | IPT_TOPA_END)

struct region {
    uint64_t start;
    uint64_t size;
    unsigned actions; /* for when it is full */
};

static bool read_entry(const struct pt_registers *registers, const struct ram *ram, uint64_t *entry)
{
    const uint64_t address =
        registers->output_base + (registers->output_mask >> IPT_PLACE_INDEX_SHIFT) * sizeof(*entry);

    if (registers->output_base % PAGE_SIZE != 0 ||
        !range_fits(address, sizeof(*entry), ram->size)) {
        return false;
    }
    *entry = load64(ram->bytes + address);
    return !(*entry & ~TOPA_KNOWN);
}

/* Goes on to the next table, if this one ends. The first entry of a table cannot be its end. */
static bool find_in_table(struct pt_registers *registers, const struct ram *ram,
                          struct region *region)
{
    uint64_t entry;

    while (read_entry(registers, ram, &entry)) {
        if (!(entry & IPT_TOPA_END)) {
            *region = (struct region){entry & TOPA_ADDRESS,
                                      (uint64_t)PAGE_SIZE << pt_field(entry, IPT_TOPA_SIZE_SHIFT),
                                      entry & TOPA_ACTIONS};
            return true;
        }
        if (registers->output_mask >> IPT_PLACE_INDEX_SHIFT == 0 || (entry & TOPA_ACTIONS)) {
            break;
        }
        registers->output_base = entry & TOPA_ADDRESS;
        registers->output_mask = 0;
    }
    return false;
}

/* Sets the error in the status, unless there is a region that is aligned to its size. */
static bool find_region(struct pt_registers *registers, const struct ram *ram,
                        struct region *region)
{
    *region = (struct region){registers->output_base,
                              (registers->output_mask | IPT_PLACE_LOW_BITS) + 1ULL, 0};

    const bool is_sound =
        (!(registers->control & IPT_CONTROL_TOPA) || find_in_table(registers, ram, region)) &&
        (region->size & (region->size - 1)) == 0 && region->start % region->size == 0 &&
        registers->output_offset < region->size &&
        range_fits(region->start, region->size, ram->size);

    registers->status |= is_sound ? 0 : IPT_STATUS_ERROR;
    return is_sound;
}

static void leave_region(struct pt_registers *registers, const struct ram *ram,
                         struct region *region)
{
    if (region->actions & IPT_TOPA_STOP) {
        registers->status |= IPT_STATUS_STOPPED;
        return;
    }
    registers->output_offset = 0;
    if (registers->control & IPT_CONTROL_TOPA) {
        registers->output_mask += 1 << IPT_PLACE_INDEX_SHIFT;
        find_region(registers, ram, region);
    }
}

bool pt_output_write(struct pt_registers *registers, const struct ram *ram, const uint8_t *bytes,
                     size_t size)
{
    struct region region;
    bool interrupts = false;

    while (size != 0 && !(registers->status & (IPT_STATUS_ERROR | IPT_STATUS_STOPPED)) &&
           find_region(registers, ram, &region)) {
        const size_t piece = MIN(size, region.size - registers->output_offset);

        ram_write(ram, region.start + registers->output_offset, bytes, piece);
        registers->output_offset += (uint32_t)piece;
        bytes += piece;
        size -= piece;
        if (registers->output_offset == region.size) {
            interrupts |= (region.actions & IPT_TOPA_INTERRUPT) != 0;
            leave_region(registers, ram, &region);
        }
    }
    registers->has_interrupted |= interrupts;
    return interrupts;
}
