/* Zydis, in terms of our architectures and registers. */
#pragma once

#include <Zydis/Zydis.h>

#include "sim/inspect/arch.h"

static inline ZydisMachineMode zydis_mode(enum architecture arch)
{
    return arch == ARCH_X86 ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64;
}

static inline void zydis_init(ZydisDecoder *decoder, enum architecture arch)
{
    ZydisDecoderInit(decoder, zydis_mode(arch),
                     arch == ARCH_X86 ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
}

/* An enum x86_register, or X86_REGISTER_COUNT if it is no part of a general register. */
static inline uint8_t zydis_register(ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
               : X86_REGISTER_COUNT;
}
