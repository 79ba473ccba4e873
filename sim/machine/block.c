#include "sim/machine/block.h"

#include <Zydis/Zydis.h>

#include "sim/machine/msr.h"

enum {
    MODE_32_BIT = 1,
    MODE_64_BIT = 2,
    MODE_NO_PORTS = 4,

    MOV_TO_CR = 0x22, /* after 0x0f */
    MOV_TO_DR = 0x23,
    MOV_TO_SEGMENT = 0x8e,
    POP_SS = 0x17,
    SS_NUMBER = 2,
    CR3_NUMBER = 3,
};

unsigned block_mode(const struct cpu_registers *registers)
{
    const uint64_t io_privilege = (registers->flags & RFLAGS_IOPL) / (RFLAGS_IOPL / 3);

    return (registers->cs.flags & SEGMENT_32_BIT ? MODE_32_BIT : 0) |
           (cpu_in_64_bit_code(registers) ? MODE_64_BIT : 0) |
           (registers->privilege > io_privilege ? MODE_NO_PORTS : 0);
}

void block_init_decoder(ZydisDecoder *decoder, const struct cpu_registers *registers)
{
    const unsigned mode = block_mode(registers);

    if (mode & MODE_64_BIT) {
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    } else if (mode & MODE_32_BIT) {
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    } else {
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    }
}

/* Returns false for what this CPU does not have. */
static bool decode(const ZydisDecoder *decoder, const uint8_t *code, size_t size,
                   ZydisDecodedInstruction *insn)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder, NULL, code, size, insn)) &&
           insn->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

static uint16_t ending_of_move(const ZydisDecodedInstruction *insn)
{
    if (insn->opcode_map != ZYDIS_OPCODE_MAP_0F || insn->opcode != MOV_TO_CR) {
        return 0;
    }
    return insn->raw.rex.R ? BLOCK_WRITES_CR8 : BLOCK_CHANGES_VIEW;
}

static uint16_t ending_of(const ZydisDecodedInstruction *insn, unsigned mode, bool is_alone)
{
    if (insn->meta.category == ZYDIS_CATEGORY_IO ||
        insn->meta.category == ZYDIS_CATEGORY_IOSTRINGOP) {
        return mode & MODE_NO_PORTS ? BLOCK_FORBIDDEN : 0;
    }
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        return BLOCK_MAY_ENABLE_INTERRUPTS;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return BLOCK_MAY_ENABLE_INTERRUPTS | BLOCK_IRET | BLOCK_CHANGES_VIEW;
    case ZYDIS_MNEMONIC_SYSRET:
        return BLOCK_MAY_ENABLE_INTERRUPTS | BLOCK_CHANGES_VIEW;
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_INVLPG:
        return BLOCK_CHANGES_VIEW;
    case ZYDIS_MNEMONIC_MOV:
        return ending_of_move(insn);
    case ZYDIS_MNEMONIC_PAUSE:
        return BLOCK_PAUSE;
    case ZYDIS_MNEMONIC_SYSENTER:
        return BLOCK_SYSENTER;
    case ZYDIS_MNEMONIC_INT1:
        return BLOCK_INT1;
    default:
        break;
    }
    if (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) {
        return BLOCK_CHANGES_VIEW;
    }
    return is_alone && insn->mnemonic == ZYDIS_MNEMONIC_JMP && insn->raw.imm[0].is_relative &&
                   insn->raw.imm[0].value.s == -insn->length
               ? BLOCK_ENDLESS
               : 0;
}

static enum block_branch branch_of(const ZydisDecodedInstruction *insn)
{
    const bool is_far = insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    const bool is_direct = insn->raw.imm[0].is_relative;

    switch (insn->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return BLOCK_CONDITION;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_direct ? BLOCK_JUMP : BLOCK_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        /* One that only fetches its own address is not on the unit's stack. */
        if (is_direct) {
            return insn->raw.imm[0].value.s == 0 ? BLOCK_JUMP : BLOCK_CALL;
        }
        return is_far ? BLOCK_INDIRECT_JUMP : BLOCK_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return insn->mnemonic == ZYDIS_MNEMONIC_RET && !is_far ? BLOCK_RETURN : BLOCK_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
        return BLOCK_INDIRECT_JUMP;
    default:
        return insn->mnemonic == ZYDIS_MNEMONIC_MOV && ending_of_move(insn) == BLOCK_CHANGES_VIEW &&
                       insn->raw.modrm.reg == CR3_NUMBER
                   ? BLOCK_SET_CR3
                   : BLOCK_NO_BRANCH;
    }
}

struct block block_describe(const struct cpu_registers *registers, uint64_t address, size_t size,
                            const uint8_t *code, size_t available)
{
    struct block block = {.address = address, .size = (uint16_t)size};
    const unsigned mode = block_mode(registers);
    ZydisDecodedInstruction insn;
    ZydisDecoder decoder;
    bool has_sse = false;
    bool has_msr = false;
    bool serializes = false;

    block_init_decoder(&decoder, registers);
    while (block.cut_at < size && block.cut_at < available && !(block.ending & BLOCK_CUT_SHORT)) {
        block.ending = decode(&decoder, code + block.cut_at, available - block.cut_at, &insn)
                           ? ending_of(&insn, mode, block.count == 0)
                           : BLOCK_UNDEFINED;
        if (!(block.ending & BLOCK_CUT_SHORT)) {
            block.cut_at += insn.length;
            block.count++;
            has_sse |= insn.meta.exception_class != ZYDIS_EXCEPTION_CLASS_NONE;
            block.branch = (uint8_t)branch_of(&insn);
            has_msr |= msr_use(&insn) != 0;
            serializes |= block_serializes(&insn);
        }
    }
    block.ending |= serializes ? BLOCK_SERIALIZES : 0;
    block.ending |= has_msr ? msr_find_uses(&decoder, code, block.cut_at) : 0;
    if (has_sse && (mode & (MODE_32_BIT | MODE_64_BIT)) &&
        alignment_find_check(&decoder, code, block.cut_at, &block.alignment)) {
        block.ending |= BLOCK_NEEDS_ALIGNMENT;
    }
    return block;
}

/* The Intel SDM, volume 3, "Serializing Instructions". */
bool block_serializes(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_INVD:
    case ZYDIS_MNEMONIC_INVLPG:
    case ZYDIS_MNEMONIC_LGDT:
    case ZYDIS_MNEMONIC_LIDT:
    case ZYDIS_MNEMONIC_LLDT:
    case ZYDIS_MNEMONIC_LTR:
    case ZYDIS_MNEMONIC_WBINVD:
    case ZYDIS_MNEMONIC_WRMSR:
        return true;
    case ZYDIS_MNEMONIC_MOV:
        return ending_of_move(insn) == BLOCK_CHANGES_VIEW ||
               (insn->opcode_map == ZYDIS_OPCODE_MAP_0F && insn->opcode == MOV_TO_DR);
    default:
        return false;
    }
}

/* A step would lose the shadow that the first three start, and the last round of a repeat. */
bool block_ends_by_itself(const ZydisDecodedInstruction *insn)
{
    const bool loads_ss = insn->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
                          (insn->opcode == POP_SS ||
                           (insn->opcode == MOV_TO_SEGMENT && insn->raw.modrm.reg == SS_NUMBER));

    return loads_ss || insn->mnemonic == ZYDIS_MNEMONIC_STI ||
           (insn->attributes &
            (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE));
}
