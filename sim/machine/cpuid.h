/* What CPUID says: a Westmere with RDTSCP, as the QEMU machine has, and a 1 GHz TSC. */
#pragma once

#include <stdint.h>

struct cpuid_result {
    uint32_t eax, ebx, ecx, edx;
};

struct cpuid_result cpuid_answer(uint32_t leaf, unsigned cpu, unsigned cpu_count);
