#include "sim/machine/msr.h"

#include "sim/machine/pt/registers.h"

unsigned msr_use(const ZydisDecodedInstruction *insn)
{
    if (insn->mnemonic == ZYDIS_MNEMONIC_RDMSR) {
        return BLOCK_READS_MSR;
    }
    return insn->mnemonic == ZYDIS_MNEMONIC_WRMSR ? BLOCK_WRITES_MSR : 0;
}

static bool writes_rcx(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
               ZYDIS_REGISTER_RCX;
}

static bool loads_other_msr(const ZydisDecodedInstruction *insn,
                            const ZydisDecodedOperand *operands)
{
    return insn->mnemonic == ZYDIS_MNEMONIC_MOV && operands[0].size >= 32 &&
           operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           !pt_registers_include((uint32_t)operands[1].imm.value.u);
}

unsigned msr_find_uses(const ZydisDecoder *decoder, const uint8_t *code, size_t size)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction insn;
    bool names_other = false;
    unsigned uses = 0;

    for (size_t offset = 0; ZYAN_SUCCESS(
             ZydisDecoderDecodeFull(decoder, code + offset, size - offset, &insn, operands));
         offset += insn.length) {
        uses |= names_other ? 0 : msr_use(&insn);
        for (unsigned i = 0; i < insn.operand_count; i++) {
            names_other = writes_rcx(&operands[i]) ? loads_other_msr(&insn, operands) : names_other;
        }
    }
    return uses;
}
