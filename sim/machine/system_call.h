/* The `syscall` instruction, after the Intel SDM, volume 2. */
#pragma once

#include "sim/machine/cpu.h"

struct system_call_msrs {
    uint64_t star;
    uint64_t lstar;
    uint64_t fmask;
};

/* `registers->ip` is past the instruction. Returns false, and changes nothing, if it raises #UD. */
bool system_call_enter(struct cpu_registers *registers, const struct system_call_msrs *msrs);
