#include "sim/fuzz/emulate/subject.h"

enum {
    CACHE_LINE_SIZE = 64
};

void subject_init(struct subject *subject, enum architecture arch, uint32_t features)
{
    *subject = (struct subject){.arch = arch};
    zydis_init(&subject->decoder, arch);
    ZydisDecoderEnableMode(&subject->decoder, ZYDIS_DECODER_MODE_LZCNT,
                           (features & X86_HAS_LZCNT) != 0);
    ZydisDecoderEnableMode(&subject->decoder, ZYDIS_DECODER_MODE_TZCNT,
                           (features & X86_HAS_TZCNT) != 0);
}

/* Zydis gives the stack's operand as [rsp], whichever way the stack then moves. */
static struct subject_access access_of(const struct subject *subject,
                                       const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *insn = &subject->insn;
    const bool is_stack = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                          insn->meta.category != ZYDIS_CATEGORY_STRINGOP;
    struct subject_access access = {
        .base = zydis_register(operand->mem.base),
        .index = zydis_register(operand->mem.index),
        .scale = MAX(operand->mem.scale, 1),
        .size = (uint8_t)CLAMP(operand->size / 8, 1, SANDBOX_STORE_SIZE),
        .segment = operand->mem.segment - ZYDIS_REGISTER_ES,
        .is_read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .is_rip_relative =
            operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP,
        .displacement = (uint64_t)operand->mem.disp.value,
        .mask = UINT64_MAX >> (64 - (is_stack ? insn->stack_width : insn->address_width)),
    };

    /* With 67 and REX.B, Zydis 4.0 takes a SIB byte's "no base" for r13d. */
    if (!is_stack && access.base == X86_R13 && insn->raw.modrm.mod == 0) {
        access.base = SUBJECT_NO_REGISTER;
        access.displacement = (uint64_t)insn->raw.disp.value;
    }
    if (is_stack && access.is_written) {
        access.displacement -= access.size;
    } else if (!is_stack && insn->mnemonic == ZYDIS_MNEMONIC_POP && access.base == X86_RSP) {
        access.displacement += access.size;
    }
    return access;
}

void subject_set(struct subject *subject, const struct code *code)
{
    ZydisDecodedInstruction *insn = &subject->insn;

    if (subject->has_code && memcmp(&subject->code, code, sizeof(*code)) == 0) {
        return;
    }
    subject->has_code = true;
    subject->code = *code;
    subject->refusal =
        x86_prepare(code->bytes, sizeof(code->bytes), arch_mode(subject->arch), &subject->prepared);
    subject->is_known = ZYAN_SUCCESS(ZydisDecoderDecodeFull(
        &subject->decoder, code->bytes, sizeof(code->bytes), insn, subject->operands));
    if (!subject->is_known) {
        *insn = (ZydisDecodedInstruction){0};
    }
    subject->length = insn->length ?: subject->prepared.insn.length ?: X86_MAX_LENGTH;
    subject->is_stepped = !subject->is_known || insn->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
    subject->is_repeated = insn->meta.category == ZYDIS_CATEGORY_STRINGOP &&
                           (insn->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
                                                ZYDIS_ATTRIB_HAS_REPNE));
    subject->is_locked =
        (insn->attributes & ZYDIS_ATTRIB_HAS_LOCK) || insn->mnemonic == ZYDIS_MNEMONIC_XCHG;

    subject->has_vectors = false;
    subject->access_count = 0;
    for (size_t i = 0; i < insn->operand_count && subject->access_count < SUBJECT_MAX_ACCESSES;
         i++) {
        const ZydisDecodedOperand *operand = &subject->operands[i];

        subject->has_vectors |= operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_XMM;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_MEM) {
            subject->accesses[subject->access_count++] = access_of(subject, operand);
        }
    }
}

/* A bit number in a register is signed, and also chooses the word that holds the bit. */
static uint64_t bit_string_offset(const struct subject *subject, const struct sandbox_state *state)
{
    const ZydisMnemonic mnemonic = subject->insn.mnemonic;
    const ZydisDecodedOperand *number = &subject->operands[1];

    if (mnemonic < ZYDIS_MNEMONIC_BT || mnemonic > ZYDIS_MNEMONIC_BTS ||
        number->type != ZYDIS_OPERAND_TYPE_REGISTER) {
        return 0;
    }
    const unsigned spare = 64U - number->size;
    const int64_t bit =
        (int64_t)(state->general[zydis_register(number->reg.value)] << spare) >> spare;

    return (uint64_t)(bit >> 3) & -(uint64_t)(number->size / 8);
}

uint64_t subject_offset(const struct subject *subject, const struct subject_access *access,
                        const struct sandbox_state *state)
{
    uint64_t offset = access->displacement + bit_string_offset(subject, state);

    if (access->is_rip_relative) {
        offset += state->ip + subject->length;
    }
    if (access->base != SUBJECT_NO_REGISTER) {
        offset += state->general[access->base];
    }
    if (access->index != SUBJECT_NO_REGISTER) {
        offset += state->general[access->index] * access->scale;
    }
    return offset & access->mask;
}

uint64_t subject_address(const struct subject *subject, const struct subject_access *access,
                         const struct sandbox_state *state)
{
    return world_wrap(subject->arch,
                      world_segment_base(access->segment) + subject_offset(subject, access, state));
}

int subject_count(const struct subject *subject, const struct sandbox_state *state)
{
    const ZydisDecodedInstruction *insn = &subject->insn;

    if (insn->meta.category != ZYDIS_CATEGORY_SHIFT &&
        insn->meta.category != ZYDIS_CATEGORY_ROTATE) {
        return SUBJECT_NO_COUNT;
    }
    const ZydisDecodedOperand *last = &subject->operands[insn->operand_count_visible - 1];
    const uint64_t count =
        last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? last->imm.value.u : state->general[X86_RCX];

    return (int)(count & (insn->operand_width == 64 ? 63 : 31));
}

/* Zydis has one answer for all counts. The SDM's depends on the count. */
uint32_t subject_undefined_flags(const struct subject *subject, const struct sandbox_state *state)
{
    const ZydisDecodedInstruction *insn = &subject->insn;
    const int count = subject_count(subject, state);

    if (count == SUBJECT_NO_COUNT) {
        /* Zydis 4.0 has sbb's AF as undefined, which it is not. */
        return insn->cpu_flags && insn->mnemonic != ZYDIS_MNEMONIC_SBB ? insn->cpu_flags->undefined
                                                                       : 0;
    }
    const bool loses_carry =
        count >= insn->operand_width &&
        (insn->mnemonic == ZYDIS_MNEMONIC_SHL || insn->mnemonic == ZYDIS_MNEMONIC_SHR);

    return (count > 0 && insn->meta.category == ZYDIS_CATEGORY_SHIFT ? X86_AF : 0) |
           (count > 1 ? X86_OF : 0) | (loses_carry ? X86_CF : 0);
}

const char *subject_obstacle(const struct subject *subject, const struct sandbox_state *state)
{
    for (size_t i = 0; i < subject->access_count; i++) {
        const struct subject_access *access = &subject->accesses[i];
        const uint64_t address = subject_address(subject, access, state);
        const uint64_t last = address + access->size - 1;

        if (world_is_private(subject->arch, address, access->size)) {
            return "an operand lies in code, or in the sandbox's own memory";
        }
        if (subject->is_locked && address / CACHE_LINE_SIZE != last / CACHE_LINE_SIZE) {
            return "a locked access across cache lines would stall the whole host";
        }
        if (subject_count(subject, state) == 0 &&
            (access->segment == X86_CS ||
             (world_allows(last, false) && !world_allows(last, true)))) {
            return "no manual says whether a shift by 0 needs to write";
        }
    }
    return NULL;
}
