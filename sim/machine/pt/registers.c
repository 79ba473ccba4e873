#include "sim/machine/pt/registers.h"

#include "sim/machine/cpu.h"

enum {
    LONGEST_PSB_PERIOD = 5, /* 64 KiB */
    BYTE_COUNT_MASK = 0x1ffff,
    WRITABLE_STATUS = IPT_STATUS_ERROR | IPT_STATUS_STOPPED,
    DERIVED_STATUS = IPT_STATUS_IN_RANGE | IPT_STATUS_IN_CONTEXT | IPT_STATUS_TRIGGERED,
    CR3_FLAGS = 0x1f,
};

#define FIELD_MASK(first_bit) (0xfULL << (first_bit))
#define KNOWN_CONTROL                                                                              \
    (IPT_CONTROL_TRACE | IPT_CONTROL_CYC | IPT_CONTROL_KERNEL | IPT_CONTROL_USER |                 \
     IPT_CONTROL_CR3_FILTER | IPT_CONTROL_TOPA | IPT_CONTROL_MTC | IPT_CONTROL_TSC |               \
     IPT_CONTROL_WHOLE_RETURNS | IPT_CONTROL_BRANCHES | FIELD_MASK(IPT_FIELD_MTC_PERIOD) |         \
     FIELD_MASK(IPT_FIELD_CYC_THRESHOLD) | FIELD_MASK(IPT_FIELD_PSB_PERIOD) |                      \
     0xffffULL << IPT_FIELD_RANGES)

struct cpuid_result pt_registers_describe(uint32_t subleaf)
{
    static const struct cpuid_result subleaves[] = {
        {
            .eax = 1,          /* the last subleaf */
            .ebx = 0xf,        /* the CR3 filter, PSB periods and CYC, ranges, MTC */
            .ecx = 0x80000007, /* ToPA, with many entries; a single range; linear addresses */
        },
        {
            .eax = 0xffff0000 | IPT_RANGE_COUNT,                   /* every MTC period */
            .ebx = ((2 << LONGEST_PSB_PERIOD) - 1) << 16 | 0xffff, /* every CYC threshold */
        },
    };

    return subleaf < COUNT_OF(subleaves) ? subleaves[subleaf] : (struct cpuid_result){0};
}

bool pt_registers_include(uint32_t msr)
{
    switch (msr) {
    case IPT_MSR_GLOBAL_STATUS:
    case IPT_MSR_GLOBAL_STATUS_RESET:
    case IPT_MSR_OUTPUT_BASE ... IPT_MSR_OUTPUT_MASK_PTRS:
    case IPT_MSR_CONTROL ... IPT_MSR_CR3_MATCH:
    case IPT_MSR_RANGES ... IPT_MSR_RANGES + 2 * IPT_RANGE_COUNT - 1:
        return true;
    default:
        return false;
    }
}

uint64_t pt_registers_read(const struct pt_registers *registers, uint32_t msr)
{
    switch (msr) {
    case IPT_MSR_GLOBAL_STATUS:
        return registers->has_interrupted ? IPT_GLOBAL_TOPA_INTERRUPT : 0;
    case IPT_MSR_GLOBAL_STATUS_RESET:
        return 0;
    case IPT_MSR_OUTPUT_BASE:
        return registers->output_base;
    case IPT_MSR_OUTPUT_MASK_PTRS:
        return (uint64_t)registers->output_offset << IPT_PLACE_OFFSET_SHIFT |
               registers->output_mask | IPT_PLACE_LOW_BITS;
    case IPT_MSR_CONTROL:
        return registers->control;
    case IPT_MSR_STATUS:
        return (uint64_t)(registers->bytes_since_psb & BYTE_COUNT_MASK) << IPT_STATUS_BYTES_SHIFT |
               registers->status;
    case IPT_MSR_CR3_MATCH:
        return registers->cr3_match;
    default:
        return registers->ranges[(msr - IPT_MSR_RANGES) / 2][msr % 2];
    }
}

static enum ipt_range_use use_of(uint64_t control, unsigned range)
{
    return pt_field(control, IPT_FIELD_RANGES + range * IPT_FIELD_BITS);
}

/* While it traces, a write must stop it or change nothing. */
static bool write_control(struct pt_registers *registers, uint64_t value)
{
    bool is_sound =
        !(value & ~KNOWN_CONTROL) && pt_field(value, IPT_FIELD_PSB_PERIOD) <= LONGEST_PSB_PERIOD &&
        (value == registers->control || !(value & registers->control & IPT_CONTROL_TRACE));

    for (unsigned i = 0; i < IPT_RANGE_COUNT; i++) {
        is_sound &= use_of(value, i) <= IPT_RANGE_STOPS;
    }
    registers->control = is_sound ? value : registers->control;
    return is_sound;
}

static bool write_status(struct pt_registers *registers, uint64_t value)
{
    if (value &
        ~((uint64_t)BYTE_COUNT_MASK << IPT_STATUS_BYTES_SHIFT | WRITABLE_STATUS | DERIVED_STATUS)) {
        return false;
    }
    registers->status = value & WRITABLE_STATUS;
    registers->bytes_since_psb = (uint32_t)(value >> IPT_STATUS_BYTES_SHIFT);
    return true;
}

static bool store_if(bool is_sound, uint64_t *place, uint64_t value)
{
    *place = is_sound ? value : *place;
    return is_sound;
}

bool pt_registers_write(struct pt_registers *registers, uint32_t msr, uint64_t value)
{
    if (msr == IPT_MSR_GLOBAL_STATUS_RESET) {
        registers->has_interrupted &= !(value & IPT_GLOBAL_TOPA_INTERRUPT);
        return true;
    }
    if (msr == IPT_MSR_CONTROL) {
        return write_control(registers, value);
    }
    if (msr == IPT_MSR_GLOBAL_STATUS || (registers->control & IPT_CONTROL_TRACE)) {
        return false;
    }
    switch (msr) {
    case IPT_MSR_OUTPUT_BASE:
        return store_if(value < PT_PHYSICAL_LIMIT && !(value & IPT_PLACE_LOW_BITS),
                        &registers->output_base, value);
    case IPT_MSR_OUTPUT_MASK_PTRS:
        registers->output_mask = (uint32_t)value;
        registers->output_offset = (uint32_t)(value >> IPT_PLACE_OFFSET_SHIFT);
        return true;
    case IPT_MSR_STATUS:
        return write_status(registers, value);
    case IPT_MSR_CR3_MATCH:
        return store_if(!(value & CR3_FLAGS), &registers->cr3_match, value);
    default:
        return store_if(is_canonical(value),
                        &registers->ranges[(msr - IPT_MSR_RANGES) / 2][msr % 2], value);
    }
}

bool pt_registers_cover(const struct pt_registers *registers, enum ipt_range_use use,
                        uint64_t address, bool if_none)
{
    for (unsigned i = 0; registers->control >> IPT_FIELD_RANGES != 0 && i < IPT_RANGE_COUNT; i++) {
        if (use_of(registers->control, i) != use) {
            continue;
        }
        if (address >= registers->ranges[i][0] && address <= registers->ranges[i][1]) {
            return true;
        }
        if_none = false;
    }
    return if_none;
}
