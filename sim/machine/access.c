#include "sim/machine/access.h"

#include "sim/machine/block.h"

bool access_decode(const struct physical_memory *memory, const struct cpu_registers *registers,
                   ZydisDecodedInstruction *insn, ZydisDecodedOperand *operands)
{
    uint8_t code[X86_MAX_LENGTH];
    const size_t size =
        memory_read(memory, registers, cpu_linear_ip(registers), code, sizeof(code));
    ZydisDecoder decoder;

    block_init_decoder(&decoder, registers);
    return ZYAN_SUCCESS(operands ? ZydisDecoderDecodeFull(&decoder, code, size, insn, operands)
                                 : ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, insn));
}

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return count < 64 ? value & ((1ULL << count) - 1) : value;
}

static uint64_t value_of(const struct cpu_registers *registers, const ZydisDecodedInstruction *insn,
                         ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_IP) {
        return registers->ip + insn->length;
    }
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64
               ? registers->general[ZydisRegisterGetId(whole)]
               : 0;
}

static uint64_t base_of(const struct cpu_registers *registers, ZydisRegister segment)
{
    switch (segment) {
    case ZYDIS_REGISTER_FS:
        return registers->fs.base;
    case ZYDIS_REGISTER_GS:
        return registers->gs.base;
    default:
        return 0; /* NT's other segments are flat. */
    }
}

/* What the operand's address leaves out: a push goes below it, and a bit's number reaches far. */
static int64_t hidden_offset(const struct cpu_registers *registers,
                             const ZydisDecodedInstruction *insn,
                             const ZydisDecodedOperand *operands,
                             const ZydisDecodedOperand *operand)
{
    const int64_t size = operand->size / CHAR_BIT;

    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        operand->mem.segment == ZYDIS_REGISTER_SS &&
        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
        return -size;
    }
    if (insn->meta.category == ZYDIS_CATEGORY_BITBYTE && insn->operand_count_visible == 2 &&
        operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const unsigned unused = 64U - operand->size;
        const uint64_t bit = value_of(registers, insn, operands[1].reg.value);

        return ((int64_t)(bit << unused) >> unused >> __builtin_ctz(operand->size)) * size;
    }
    return insn->mnemonic == ZYDIS_MNEMONIC_XLAT ? (uint8_t)registers->general[X86_RAX] : 0;
}

static bool touches_nothing(const struct cpu_registers *registers,
                            const ZydisDecodedInstruction *insn)
{
    const bool repeats =
        insn->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);

    return insn->meta.category == ZYDIS_CATEGORY_WIDENOP ||
           insn->meta.category == ZYDIS_CATEGORY_PREFETCH ||
           insn->mnemonic == ZYDIS_MNEMONIC_INVLPG ||
           (repeats && low_bits(registers->general[X86_RCX], insn->address_width) == 0);
}

struct accesses access_list(const struct physical_memory *memory,
                            const struct cpu_registers *registers)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction insn;
    struct accesses list = {0};

    if (!access_decode(memory, registers, &insn, operands) || touches_nothing(registers, &insn)) {
        return list;
    }
    for (size_t i = 0; i < insn.operand_count && list.count < MAX_ACCESSES; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        const ZydisDecodedOperandMem *place = &operand->mem;

        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || place->type != ZYDIS_MEMOP_TYPE_MEM) {
            continue;
        }
        const uint64_t offset = value_of(registers, &insn, place->base) +
                                value_of(registers, &insn, place->index) * place->scale +
                                (uint64_t)place->disp.value +
                                (uint64_t)hidden_offset(registers, &insn, operands, operand);

        list.all[list.count++] = (struct access){
            .address = cpu_wrap_address(registers, base_of(registers, place->segment) +
                                                       low_bits(offset, insn.address_width)),
            .size = operand->size / CHAR_BIT,
            .reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
            .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        };
    }
    return list;
}
