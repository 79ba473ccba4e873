#include "sim/machine/system_call.h"

bool system_call_enter(struct cpu_registers *registers, const struct system_call_msrs *msrs)
{
    const uint32_t flat = SEGMENT_PRESENT | SEGMENT_NOT_SYSTEM | SEGMENT_READ_WRITE |
                          SEGMENT_ACCESSED | SEGMENT_IN_PAGES;
    const uint16_t selector = (uint16_t)(msrs->star >> 32);

    if (!cpu_in_64_bit_code(registers) || !(registers->efer & EFER_SCE)) {
        return false;
    }
    registers->general[X86_RCX] = registers->ip;
    registers->general[X86_R11] = registers->flags & ~(uint64_t)RFLAGS_RF;
    registers->ip = msrs->lstar;
    registers->flags = (registers->general[X86_R11] & ~msrs->fmask) | RFLAGS_FIXED;
    registers->privilege = 0;
    registers->cs =
        (struct cpu_segment){selector & ~3U, 0, UINT32_MAX, flat | SEGMENT_CODE | SEGMENT_64_BIT};
    registers->ss =
        (struct cpu_segment){(uint16_t)(selector + 8), 0, UINT32_MAX, flat | SEGMENT_32_BIT};
    return true;
}
