#include "cores/x86/flow.h"

static enum x86_flow primary_flow(uint8_t opcode, uint8_t modrm)
{
    static const enum x86_flow group_5[8] = {
        [2] = X86_FLOW_CALL_INDIRECT,
        [3] = X86_FLOW_FAR,
        [4] = X86_FLOW_JUMP_INDIRECT,
        [5] = X86_FLOW_FAR,
    };

    switch (opcode) {
    case 0x70 ... 0x7f:
        return X86_FLOW_BRANCH;
    case 0xe0 ... 0xe3:
        return X86_FLOW_LOOP;
    case 0xc7: /* Only C7 F8 is xbegin. */
        return modrm == 0xf8 ? X86_FLOW_LOOP : X86_FLOW_NEXT;
    case 0xe8:
        return X86_FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return X86_FLOW_JUMP;
    case 0xc2:
    case 0xc3:
        return X86_FLOW_RETURN;
    case 0x9a:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xea:
        return X86_FLOW_FAR;
    case 0xcc ... 0xce:
    case 0xf1:
        return X86_FLOW_TRAP;
    case 0xff:
        return group_5[(modrm >> 3) & 7];
    default:
        return X86_FLOW_NEXT;
    }
}

static enum x86_flow two_byte_flow(uint8_t opcode)
{
    switch (opcode) {
    case 0x80 ... 0x8f:
        return X86_FLOW_BRANCH;
    case 0x05:
    case 0x07:
    case 0x34:
    case 0x35:
        return X86_FLOW_FAR;
    case 0x0b:
    case 0xb9:
    case 0xff:
        return X86_FLOW_TRAP;
    default:
        return X86_FLOW_NEXT;
    }
}

enum x86_flow x86_flow_of(const uint8_t *code, const struct x86_insn *insn)
{
    if (insn->vector || insn->map > X86_MAP_0F) {
        return X86_FLOW_NEXT;
    }
    return insn->map == X86_MAP_0F ? two_byte_flow(insn->opcode)
                                   : primary_flow(insn->opcode, code[insn->modrm.offset]);
}

bool x86_is_filler(const struct x86_insn *insn)
{
    if (x86_has_opcode(insn, X86_MAP_PRIMARY, 0x90)) {
        return !(insn->rex & X86_REX_B) && !insn->repeat; /* not xchg r8, rax and not pause */
    }
    return x86_has_opcode(insn, X86_MAP_PRIMARY, 0xcc) || x86_has_opcode(insn, X86_MAP_0F, 0x1f);
}
