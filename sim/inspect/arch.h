/* The two architectures that a guest can have. */
#pragma once

#include "cores/x86/decode.h"

enum architecture {
    ARCH_X64,
    ARCH_X86,
    ARCH_COUNT,
};

static inline const char *arch_name(enum architecture arch)
{
    return arch == ARCH_X86 ? "x86" : "x64";
}

static inline unsigned arch_pointer_size(enum architecture arch)
{
    return arch == ARCH_X86 ? sizeof(uint32_t) : sizeof(uint64_t);
}

static inline enum x86_mode arch_mode(enum architecture arch)
{
    return x86_mode_for(arch_pointer_size(arch));
}

static inline unsigned arch_register_count(enum architecture arch)
{
    return arch == ARCH_X86 ? X86_R8 : X86_REGISTER_COUNT;
}
