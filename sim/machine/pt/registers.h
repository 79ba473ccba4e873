/* The trace unit's MSRs, and the rules for writing them. */
#pragma once

#include "cores/base/bytes.h"
#include "cores/ipt/registers.h"
#include "sim/machine/cpuid.h"

#define PT_PHYSICAL_LIMIT (1ULL << CPUID_PHYSICAL_BITS)

struct pt_registers {
    uint64_t control;
    uint64_t output_base;
    uint32_t output_mask; /* or an entry's index, shifted */
    uint32_t output_offset;
    uint64_t cr3_match;
    uint64_t ranges[IPT_RANGE_COUNT][2];
    uint32_t status;
    uint32_t bytes_since_psb;
    bool has_interrupted;
};

static inline unsigned pt_field(uint64_t control, unsigned first_bit)
{
    return control >> first_bit & ((1 << IPT_FIELD_BITS) - 1);
}

/* What CPUID's leaf for the unit says. */
struct cpuid_result pt_registers_describe(uint32_t subleaf);

bool pt_registers_include(uint32_t msr);

/* These two are for an MSR that is included. A write that returns false raises #GP. */
uint64_t pt_registers_read(const struct pt_registers *registers, uint32_t msr);
bool pt_registers_write(struct pt_registers *registers, uint32_t msr, uint64_t value);

/* True if a range with this use holds `address`; with `if_none`, also if there is no such range. */
bool pt_registers_cover(const struct pt_registers *registers, enum ipt_range_use use,
                        uint64_t address, bool if_none);
