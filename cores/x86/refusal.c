#include "cores/x86/refusal.h"

struct opcode_range {
    uint8_t map;
    uint8_t first;
    uint8_t last;
    uint8_t refusal;
};

/* The first range that holds an opcode decides. */
static const struct opcode_range ranges[] = {
    {X86_MAP_PRIMARY, 0x00, 0x1f, X86_REFUSED_SEGMENT}, /* push and pop */
    {X86_MAP_PRIMARY, 0x6c, 0x6f, X86_REFUSED_SYSTEM},  /* ins, outs */
    {X86_MAP_PRIMARY, 0x8d, 0x8d, X86_REFUSED_INVALID}, /* lea of a register */
    {X86_MAP_PRIMARY, 0x8c, 0x8e, X86_REFUSED_SEGMENT}, /* mov */
    {X86_MAP_PRIMARY, 0x8f, 0x8f, X86_REFUSED_INVALID},
    {X86_MAP_PRIMARY, 0x9b, 0x9b, X86_REFUSED_X87},     /* fwait */
    {X86_MAP_PRIMARY, 0x9d, 0x9d, X86_REFUSED_SYSTEM},  /* popf */
    {X86_MAP_PRIMARY, 0xc4, 0xc5, X86_REFUSED_SEGMENT}, /* les, lds */
    {X86_MAP_PRIMARY, 0xc6, 0xc7, X86_REFUSED_INVALID},
    {X86_MAP_PRIMARY, 0xd8, 0xdf, X86_REFUSED_X87},
    {X86_MAP_PRIMARY, 0xe4, 0xf4, X86_REFUSED_SYSTEM}, /* in, out, hlt */
    {X86_MAP_PRIMARY, 0xfa, 0xfb, X86_REFUSED_SYSTEM}, /* cli, sti */
    {X86_MAP_PRIMARY, 0xfe, 0xff, X86_REFUSED_INVALID},
    {X86_MAP_PRIMARY, 0x00, 0xff, X86_REFUSED_RARE},
    {X86_MAP_0F, 0x00, 0x09, X86_REFUSED_SYSTEM}, /* descriptor tables, swapgs, caches */
    {X86_MAP_0F, 0x0d, 0x0d, X86_REFUSED_MODEL},  /* no-ops that later CPUs may give a meaning */
    {X86_MAP_0F, 0x18, 0x1f, X86_REFUSED_MODEL},
    {X86_MAP_0F, 0x20, 0x23, X86_REFUSED_SYSTEM},  /* control and debug registers */
    {X86_MAP_0F, 0x30, 0x37, X86_REFUSED_SYSTEM},  /* MSRs and counters */
    {X86_MAP_0F, 0x78, 0x79, X86_REFUSED_SYSTEM},  /* vmread, vmwrite */
    {X86_MAP_0F, 0xa2, 0xa2, X86_REFUSED_SYSTEM},  /* cpuid */
    {X86_MAP_0F, 0xa0, 0xa1, X86_REFUSED_SEGMENT}, /* push and pop */
    {X86_MAP_0F, 0xa8, 0xa9, X86_REFUSED_SEGMENT},
    {X86_MAP_0F, 0xa6, 0xae, X86_REFUSED_SYSTEM},  /* rsm, fxsave, ldmxcsr, clflush */
    {X86_MAP_0F, 0xb2, 0xb5, X86_REFUSED_SEGMENT}, /* lss, lfs, lgs */
    {X86_MAP_0F, 0xb8, 0xba, X86_REFUSED_INVALID},
    {X86_MAP_0F, 0xc3, 0xc3, X86_REFUSED_INVALID},
    {X86_MAP_0F, 0xc7, 0xc7, X86_REFUSED_SYSTEM},   /* rdrand, xsaves, VMX */
    {X86_MAP_0F38, 0x80, 0x82, X86_REFUSED_SYSTEM}, /* invept, invvpid, invpcid */
    {X86_MAP_0F38, 0xf0, 0xff, X86_REFUSED_RARE},
};

static bool is_xbegin_or_xabort(const struct x86_prepared *prepared)
{
    const struct x86_insn *insn = &prepared->insn;

    return insn->map == X86_MAP_PRIMARY && (insn->opcode == 0xc6 || insn->opcode == 0xc7) &&
           prepared->code[insn->modrm.offset] == 0xf8;
}

enum x86_refusal x86_refusal_without_form(const struct x86_prepared *prepared)
{
    const struct x86_insn *insn = &prepared->insn;

    if (insn->vector) {
        return X86_REFUSED_AVX;
    }
    if (insn->flow == X86_FLOW_TRAP) {
        return X86_REFUSED_TRAP;
    }
    if (insn->flow == X86_FLOW_FAR) {
        return X86_REFUSED_FAR;
    }
    if (is_xbegin_or_xabort(prepared)) {
        return X86_REFUSED_SYSTEM;
    }
    for (const struct opcode_range *range = ranges; range < ranges + COUNT_OF(ranges); range++) {
        if (range->map == insn->map && range->first <= insn->opcode &&
            insn->opcode <= range->last) {
            return range->refusal;
        }
    }
    return X86_REFUSED_VECTOR;
}

const char *x86_refusal_text(enum x86_refusal refusal)
{
    static const char *const texts[X86_REFUSAL_COUNT] = {
        [X86_ACCEPTED] = "it can be emulated",
        [X86_REFUSED_TRUNCATED] = "the code ends inside the instruction",
        [X86_REFUSED_INVALID] = "it is not a valid instruction",
        [X86_REFUSED_TRAP] = "it is a breakpoint or another instruction that traps",
        [X86_REFUSED_FAR] = "it is a far branch, a system call or a return from an interrupt",
        [X86_REFUSED_SYSTEM] = "it is a system instruction, which only the CPU can run",
        [X86_REFUSED_SEGMENT] = "it reads or loads a segment register",
        [X86_REFUSED_X87] = "it is an x87 instruction",
        [X86_REFUSED_VECTOR] = "it is an MMX or SSE computation that the emulator lacks",
        [X86_REFUSED_AVX] = "it has a VEX, EVEX or XOP prefix",
        [X86_REFUSED_MODEL] = "what it does depends on the model of CPU",
        [X86_REFUSED_UNDEFINED] = "its result may be undefined",
        [X86_REFUSED_SEGMENT_ALIGNMENT] =
            "it needs an alignment that depends on the base of FS or GS",
        [X86_REFUSED_RARE] = "it is a rare instruction that the emulator lacks",
    };
    return texts[refusal];
}
