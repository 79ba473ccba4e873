#include "sim/machine/cpuid.h"

#include <string.h>

#include "sim/machine/pt/registers.h"

#define LEAF_FEATURES          0x01U
#define LEAF_TSC               0x15U
#define LEAF_EXTENDED          0x80000000U
#define LEAF_EXTENDED_FEATURES 0x80000001U
#define LEAF_BRAND_FIRST       0x80000002U
#define LEAF_BRAND_LAST        0x80000004U
#define LEAF_ADDRESS_SIZES     0x80000008U

#define SIGNATURE 0x000206c1U
/* SSE3, PCLMULQDQ, SSSE3, CX16, SSE4.1, SSE4.2, POPCNT, AES, hypervisor. Unicorn has no AVX. */
#define FEATURES_ECX 0x82982203U
/*
 * FPU, DE, PSE, TSC, MSR, PAE, MCE, CX8, APIC, SEP, MTRR, PGE, MCA, CMOV, PAT, PSE36, CLFSH, MMX,
 * FXSR, SSE, SSE2
 */
#define FEATURES_EDX          0x078bfbfdU
#define FEATURE_MULTITHREADED 0x10000000U
#define EXTENDED_ECX          0x00000001U /* LAHF */
#define EXTENDED_EDX          0x28100800U /* SYSCALL, NX, RDTSCP, long mode */
#define CACHE_LINE_QUADWORDS  8U
#define ADDRESS_SIZES         (48U << 8 | CPUID_PHYSICAL_BITS)
#define TSC_HERTZ             1000000000U

struct cpuid_result cpuid_answer(uint32_t leaf, uint32_t subleaf, unsigned cpu, unsigned cpu_count)
{
    static const char brand[48] = "ntsim virtual CPU";
    struct cpuid_result result = {0};

    switch (leaf) {
    case 0:
        return (struct cpuid_result){LEAF_TSC, load32("Genu"), load32("ntel"), load32("ineI")};
    case LEAF_FEATURES:
        return (struct cpuid_result){
            SIGNATURE,
            cpu << 24 | cpu_count << 16 | CACHE_LINE_QUADWORDS << 8,
            FEATURES_ECX,
            FEATURES_EDX | (cpu_count > 1 ? FEATURE_MULTITHREADED : 0),
        };
    case IPT_CPUID_FEATURES:
        return (struct cpuid_result){.ebx = subleaf == 0 ? IPT_CPUID_FEATURE : 0};
    case IPT_CPUID_LEAF:
        return pt_registers_describe(subleaf);
    case LEAF_TSC:
        return (struct cpuid_result){1, CPUID_TSC_PER_CRYSTAL_TICK,
                                     TSC_HERTZ / CPUID_TSC_PER_CRYSTAL_TICK, 0};
    case LEAF_EXTENDED:
        return (struct cpuid_result){.eax = LEAF_ADDRESS_SIZES};
    case LEAF_EXTENDED_FEATURES:
        return (struct cpuid_result){.ecx = EXTENDED_ECX, .edx = EXTENDED_EDX};
    case LEAF_BRAND_FIRST ... LEAF_BRAND_LAST:
        memcpy(&result, brand + (leaf - LEAF_BRAND_FIRST) * sizeof(result), sizeof(result));
        return result;
    case LEAF_ADDRESS_SIZES:
        return (struct cpuid_result){.eax = ADDRESS_SIZES};
    default:
        return result;
    }
}
