#include "cores/x86/emulate.h"

#include <cpuid.h>

#define EXTENDED_LEAVES 0x80000000U

static const struct {
    uint32_t leaf;
    enum x86_register holder;
    uint32_t bit;
    enum x86_feature feature;
} announcements[] = {
    {1, X86_RCX, bit_CMPXCHG16B, X86_HAS_CMPXCHG16B},
    {1, X86_RCX, bit_SSE4_2, X86_HAS_CRC32},
    {1, X86_RCX, bit_MOVBE, X86_HAS_MOVBE},
    {1, X86_RCX, bit_POPCNT, X86_HAS_POPCNT},
    {7, X86_RBX, bit_BMI, X86_HAS_TZCNT},
    {EXTENDED_LEAVES + 1, X86_RCX, bit_LAHF_LM, X86_HAS_LAHF_64},
    {EXTENDED_LEAVES + 1, X86_RCX, bit_LZCNT, X86_HAS_LZCNT},
};

uint32_t x86_native_features(void)
{
    uint32_t features = 0;

    for (size_t i = 0; i < COUNT_OF(announcements); i++) {
        unsigned answer[X86_RBX + 1] = {0};
        if (__get_cpuid_count(announcements[i].leaf, 0, &answer[X86_RAX], &answer[X86_RBX],
                              &answer[X86_RCX], &answer[X86_RDX]) &&
            (answer[announcements[i].holder] & announcements[i].bit)) {
            features |= announcements[i].feature;
        }
    }
    return features;
}
