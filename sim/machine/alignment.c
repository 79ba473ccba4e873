#include "sim/machine/alignment.h"

/* What the block has done to the registers so far. */
struct changes {
    unsigned unknown; /* a bit for each register */
    uint64_t added_to_rsp;
};

static int general_number(ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) : -1;
}

/* Every 16-byte memory operand of SSE must be aligned, except in these instructions. */
static bool needs_alignment(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operand)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_LDDQU:
    case ZYDIS_MNEMONIC_PCMPESTRI:
    case ZYDIS_MNEMONIC_PCMPESTRM:
    case ZYDIS_MNEMONIC_PCMPISTRI:
    case ZYDIS_MNEMONIC_PCMPISTRM:
        return false;
    default:
        return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 128 &&
               operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
               insn->meta.exception_class != ZYDIS_EXCEPTION_CLASS_NONE;
    }
}

/* Returns false if the instruction is not one of the simple ways to move the stack pointer. */
static bool track_rsp(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
                      struct changes *changes)
{
    const bool names_rsp = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                           general_number(operands[0].reg.value) == X86_RSP;
    const bool has_constant = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    if (insn->meta.category == ZYDIS_CATEGORY_PUSH && insn->mnemonic != ZYDIS_MNEMONIC_PUSHA &&
        insn->mnemonic != ZYDIS_MNEMONIC_PUSHAD) {
        changes->added_to_rsp -= insn->operand_width / 8U;
    } else if (names_rsp && has_constant && insn->mnemonic == ZYDIS_MNEMONIC_SUB) {
        changes->added_to_rsp -= operands[1].imm.value.u;
    } else if (names_rsp && has_constant && insn->mnemonic == ZYDIS_MNEMONIC_ADD) {
        changes->added_to_rsp += operands[1].imm.value.u;
    } else {
        return false;
    }
    return true;
}

static void track(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
                  struct changes *changes)
{
    if (track_rsp(insn, operands, changes)) {
        return;
    }
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const int number = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER
                               ? general_number(operands[i].reg.value)
                               : -1;

        if (number >= 0 && (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            changes->unknown |= 1U << number;
        }
    }
}

static bool describe(const ZydisDecodedOperandMem *memory, const struct changes *changes,
                     struct alignment_check *check)
{
    const int base = general_number(memory->base);

    if (base < 0 || (changes->unknown >> base & 1) || memory->index != ZYDIS_REGISTER_NONE ||
        memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS) {
        return false;
    }
    check->base = (uint8_t)base;
    check->addend =
        (uint8_t)((uint64_t)memory->disp.value + (base == X86_RSP ? changes->added_to_rsp : 0));
    return true;
}

bool alignment_find_check(const ZydisDecoder *decoder, const uint8_t *code, size_t size,
                          struct alignment_check *check)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    struct changes changes = {0};
    ZydisDecodedInstruction insn;

    for (check->offset = 0; ZYAN_SUCCESS(ZydisDecoderDecodeFull(
             decoder, code + check->offset, size - check->offset, &insn, operands));
         check->offset += insn.length) {
        for (unsigned i = 0; i < insn.operand_count_visible; i++) {
            if (needs_alignment(&insn, &operands[i]) &&
                describe(&operands[i].mem, &changes, check)) {
                return true;
            }
        }
        track(&insn, operands, &changes);
    }
    return false;
}
