/* What CPUID says: a Westmere with RDTSCP, as the QEMU machine has; a 1 GHz TSC; and Intel PT. */
#pragma once

#include <stdint.h>

enum {
    CPUID_PHYSICAL_BITS = 40,
    CPUID_TSC_PER_CRYSTAL_TICK = 40,
};

struct cpuid_result {
    uint32_t eax, ebx, ecx, edx;
};

struct cpuid_result cpuid_answer(uint32_t leaf, uint32_t subleaf, unsigned cpu, unsigned cpu_count);
