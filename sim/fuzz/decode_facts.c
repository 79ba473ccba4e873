#include "sim/fuzz/decode_facts.h"

/* An offset means nothing without a size, which is the next fact. */
static void set_field(struct decode_facts *facts, enum decode_fact offset_fact, unsigned offset,
                      unsigned size)
{
    facts->values[offset_fact] = size ? offset : 0;
    facts->values[offset_fact + 1] = size;
}

static enum x86_status decode_part(const struct code *code, size_t size, enum x86_mode mode,
                                   uint8_t *scratch, struct x86_insn *insn)
{
    return x86_decode(memcpy(scratch + X86_MAX_LENGTH - size, code->bytes, size), size, mode, insn);
}

void facts_from_decoder(const struct code *code, enum x86_mode mode, uint8_t *scratch,
                        struct decode_facts *facts)
{
    struct x86_insn insn;
    const enum x86_status status = decode_part(code, X86_MAX_LENGTH, mode, scratch, &insn);
    const size_t length = CLAMP(insn.length, 1, X86_MAX_LENGTH);
    struct x86_insn again;

    *facts = (struct decode_facts){{
        [FACT_STATUS] = status,
        [FACT_LENGTH] = insn.length,
        [FACT_VECTOR] = insn.vector,
        [FACT_MAP] = insn.map,
        [FACT_OPCODE] = insn.opcode,
        [FACT_REX] = insn.rex,
        [FACT_LOCK] = insn.lock,
        [FACT_REPEAT] = insn.repeat,
        [FACT_OPERAND_16] = insn.operand_16,
        [FACT_ADDRESS_SHORT] = insn.address_short,
        [FACT_SEGMENT] = insn.segment,
        [FACT_RIP_RELATIVE] = insn.rip_relative,
        [FACT_RELATIVE_BRANCH] = x86_is_relative_branch(&insn),
        [FACT_RELATIVE] = insn.relative,
        [FACT_FLOW] = insn.flow,
    }};
    set_field(facts, FACT_MODRM_OFFSET, insn.modrm.offset, insn.modrm.size);
    set_field(facts, FACT_DISPLACEMENT_OFFSET, insn.displacement.offset, insn.displacement.size);
    set_field(facts, FACT_IMMEDIATE_OFFSET, insn.immediate.offset, insn.immediate.size);
    facts->values[FACT_STATUS_WHEN_ALONE] = decode_part(code, length, mode, scratch, &again);
    facts->values[FACT_STATUS_WHEN_CUT] = decode_part(code, length - 1, mode, scratch, &again);
}

/* ---- Zydis ---- */

static enum x86_flow flow_of(const ZydisDecodedInstruction *insn)
{
    const bool is_relative = insn->raw.imm[0].is_relative;

    if (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) {
        return X86_FLOW_FAR;
    }
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_relative ? X86_FLOW_JUMP : X86_FLOW_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_CALL:
        return is_relative ? X86_FLOW_CALL : X86_FLOW_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        return X86_FLOW_RETURN;
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
    case ZYDIS_MNEMONIC_JCXZ:
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_XBEGIN:
        return X86_FLOW_LOOP;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_SYSRET:
        return X86_FLOW_FAR;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return X86_FLOW_TRAP;
    default:
        return is_relative ? X86_FLOW_BRANCH : X86_FLOW_NEXT;
    }
}

/* Zydis reports an override only where it has an effect. */
static int64_t segment_of(const ZydisDecodedInstruction *insn)
{
    static const ZydisInstructionAttributes overrides[X86_NO_SEGMENT] = {
        ZYDIS_ATTRIB_HAS_SEGMENT_ES, ZYDIS_ATTRIB_HAS_SEGMENT_CS, ZYDIS_ATTRIB_HAS_SEGMENT_SS,
        ZYDIS_ATTRIB_HAS_SEGMENT_DS, ZYDIS_ATTRIB_HAS_SEGMENT_FS, ZYDIS_ATTRIB_HAS_SEGMENT_GS,
    };
    enum x86_segment segment = X86_ES;

    if (!(insn->attributes & ZYDIS_ATTRIB_ACCEPTS_SEGMENT) ||
        (insn->attributes & ZYDIS_ATTRIB_HAS_NOTRACK)) {
        return FACT_UNKNOWN;
    }
    while (segment < X86_NO_SEGMENT && !(insn->attributes & overrides[segment])) {
        segment++;
    }
    return segment;
}

static void take_prefixes(const ZydisDecodedInstruction *insn, int64_t *values)
{
    for (size_t i = 0; i < insn->raw.prefix_count; i++) {
        const uint8_t prefix = insn->raw.prefixes[i].value;

        values[FACT_LOCK] |= prefix == PREFIX_LOCK;
        values[FACT_OPERAND_16] |= prefix == PREFIX_OPERAND_SIZE;
        values[FACT_ADDRESS_SHORT] |= prefix == PREFIX_ADDRESS_SIZE;
        if (prefix == PREFIX_REP || prefix == PREFIX_REPNE) {
            values[FACT_REPEAT] = prefix;
        }
    }
    if (insn->attributes & ZYDIS_ATTRIB_HAS_REX) {
        values[FACT_REX] = insn->raw.prefixes[insn->raw.rex.offset].value;
    }
    values[FACT_SEGMENT] = segment_of(insn);
}

/*
 * For our decoder, a memory offset and 3DNow!'s last opcode byte are immediates, and two are one.
 */
static void take_fields(const ZydisDecodedInstruction *insn, struct decode_facts *facts)
{
    const ZydisDecodedInstructionRaw *raw = &insn->raw;
    const bool has_modrm = insn->attributes & ZYDIS_ATTRIB_HAS_MODRM;
    const bool has_sib = insn->attributes & ZYDIS_ATTRIB_HAS_SIB;

    set_field(facts, FACT_MODRM_OFFSET, raw->modrm.offset, (unsigned)has_modrm + has_sib);
    set_field(facts, FACT_IMMEDIATE_OFFSET, raw->imm[0].offset,
              (raw->imm[0].size + raw->imm[1].size) / 8U);
    if (raw->disp.size) {
        set_field(facts, has_modrm ? FACT_DISPLACEMENT_OFFSET : FACT_IMMEDIATE_OFFSET,
                  raw->disp.offset, raw->disp.size / 8U);
    }
    if (insn->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW) {
        facts->values[FACT_OPCODE] = OPCODE_3DNOW;
        set_field(facts, FACT_IMMEDIATE_OFFSET, insn->length - 1U, 1);
    }
    if (raw->imm[0].is_relative) {
        facts->values[FACT_RELATIVE_BRANCH] = true;
        facts->values[FACT_RELATIVE] = raw->imm[0].value.s;
    } else if (insn->attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
        facts->values[FACT_RIP_RELATIVE] = true;
        facts->values[FACT_RELATIVE] = raw->disp.value;
    }
}

/* Zydis also knows the first Xeon Phi's own encodings, which no Windows machine has. */
static bool is_xeon_phi(const ZydisDecodedInstruction *insn)
{
    return insn->meta.isa_ext == ZYDIS_ISA_EXT_KNC || insn->meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
           insn->meta.isa_ext == ZYDIS_ISA_EXT_KNCV;
}

bool facts_from_zydis(const struct code *code, const ZydisDecoder *decoder,
                      ZydisDecodedInstruction *insn, struct decode_facts *facts)
{
    static const uint8_t maps[ZYDIS_OPCODE_MAP_MAX_VALUE + 1] = {
        [ZYDIS_OPCODE_MAP_0F] = X86_MAP_0F,
        [ZYDIS_OPCODE_MAP_0F0F] = X86_MAP_0F,
        [ZYDIS_OPCODE_MAP_0F38] = X86_MAP_0F38,
        [ZYDIS_OPCODE_MAP_0F3A] = X86_MAP_0F3A,
        [ZYDIS_OPCODE_MAP_MAP5] = 5,
        [ZYDIS_OPCODE_MAP_MAP6] = 6,
        [ZYDIS_OPCODE_MAP_XOP8] = 8,
        [ZYDIS_OPCODE_MAP_XOP9] = 9,
        [ZYDIS_OPCODE_MAP_XOPA] = 10,
    };
    const ZyanStatus status =
        ZydisDecoderDecodeInstruction(decoder, NULL, code->bytes, sizeof(code->bytes), insn);

    if (!ZYAN_SUCCESS(status) || is_xeon_phi(insn)) {
        for (size_t i = 0; i < FACT_COUNT; i++) {
            facts->values[i] = FACT_UNKNOWN;
        }
        if (status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG) {
            facts->values[FACT_STATUS] = X86_INVALID;
        } else if (status == ZYDIS_STATUS_DECODING_ERROR) {
            facts->values[FACT_RELATIVE_BRANCH] = false;
        }
        return false;
    }
    *facts = (struct decode_facts){{
        [FACT_STATUS] = X86_OK,
        [FACT_STATUS_WHEN_ALONE] = X86_OK,
        [FACT_STATUS_WHEN_CUT] = X86_TRUNCATED,
        [FACT_LENGTH] = insn->length,
        [FACT_VECTOR] = insn->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
                        insn->encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW,
        [FACT_MAP] = maps[insn->opcode_map],
        [FACT_OPCODE] = insn->opcode,
        [FACT_FLOW] = flow_of(insn),
    }};
    take_prefixes(insn, facts->values);
    take_fields(insn, facts);
    return true;
}
