/* Finds an instruction's form, and refuses the uses of it that CPUs do not all treat alike. */
#include "cores/x86/actions/action.h"
#include "cores/x86/refusal.h"

static uint8_t modrm_of(const struct x86_prepared *prepared)
{
    return prepared->code[prepared->insn.modrm.offset];
}

static bool has_memory_operand(const struct x86_prepared *prepared)
{
    return prepared->insn.modrm.size && modrm_of(prepared) < 0xc0;
}

static bool has_prefix_of(const struct x86_insn *insn, const struct x86_form *form)
{
    if (insn->repeat) {
        return form->prefix == insn->repeat || (!form->prefix && !(form->traits & X86_PREFIXED));
    }
    return form->prefix == (insn->operand_16 && (form->traits & X86_PREFIXED) ? 0x66 : 0);
}

static bool has_form(const struct x86_prepared *prepared, const struct x86_form *form)
{
    const struct x86_insn *insn = &prepared->insn;

    if ((insn->opcode & -form->opcode_count) != form->opcode || insn->map != form->map) {
        return false;
    }
    const unsigned excluded = (prepared->mode == X86_MODE_64 ? X86_ONLY_32 : X86_ONLY_64) |
                              (has_memory_operand(prepared) ? X86_ONLY_REGISTER : X86_ONLY_MEMORY);
    const bool names_r8 = x86_has_opcode(insn, X86_MAP_PRIMARY, 0x90) && (insn->rex & X86_REX_B);

    return !(form->traits & excluded) && has_prefix_of(insn, form) &&
           (form->digit == X86_ANY_DIGIT || form->digit == ((modrm_of(prepared) >> 3) & 7)) &&
           !(names_r8 && form->action == X86_NOP);
}

static const struct x86_form *find_form(const struct x86_prepared *prepared)
{
    for (size_t i = 0; i < x86_form_count && !prepared->insn.vector; i++) {
        if (has_form(prepared, &x86_forms[i])) {
            return &x86_forms[i];
        }
    }
    return NULL;
}

static uint8_t operand_size(const struct x86_prepared *prepared)
{
    const unsigned traits = prepared->form->traits;

    if (traits & X86_BYTE) {
        return 1;
    }
    if (prepared->insn.rex & X86_REX_W) {
        return 8;
    }
    if (prepared->insn.operand_16 && !(traits & X86_PREFIXED)) {
        return 2;
    }
    return (traits & X86_STACK) && prepared->mode == X86_MODE_64 ? 8 : 4;
}

/* On a branch F2 is MPX's `bnd` and F3 is padding. With LOCK they are hints to elide the lock. */
static bool has_stray_repeat(const struct x86_prepared *prepared)
{
    const struct x86_form *form = prepared->form;

    if (!prepared->insn.repeat || form->prefix || prepared->insn.lock) {
        return false;
    }
    /* Neither applies to loop or jcxz. */
    return !(form->traits & (X86_STRING | X86_BRANCH)) || prepared->insn.flow == X86_FLOW_LOOP;
}

static enum x86_refusal check_prefixes(const struct x86_prepared *prepared)
{
    const struct x86_insn *insn = &prepared->insn;
    const unsigned traits = prepared->form->traits;
    const bool is_aligned = (traits & X86_ALIGNED) || (prepared->form->action == X86_CMPXCHG_PAIR &&
                                                       prepared->operand_size == 8);

    if (insn->lock && !((traits & X86_LOCKABLE) && has_memory_operand(prepared))) {
        return X86_REFUSED_INVALID;
    }
    if (has_stray_repeat(prepared)) {
        return X86_REFUSED_UNDEFINED;
    }
    if (is_aligned && has_memory_operand(prepared) && x86_has_base(insn->segment)) {
        return X86_REFUSED_SEGMENT_ALIGNMENT;
    }
    /* With a count of 0, some CPUs clear the upper halves of the registers, and some do not. */
    if ((traits & X86_STRING) && insn->repeat && insn->address_short &&
        prepared->mode == X86_MODE_64) {
        return X86_REFUSED_MODEL;
    }
    /* With both size prefixes, Intel's Skylake splits the store and obeys an SS prefix. */
    if (prepared->form->action == X86_MOVBE && insn->operand_16 && (insn->rex & X86_REX_W)) {
        return X86_REFUSED_MODEL;
    }
    return X86_ACCEPTED;
}

static enum x86_refusal check_16_bit_operands(const struct x86_prepared *prepared)
{
    const struct x86_form *form = prepared->form;

    /* Intel ignores the prefix of a branch and AMD obeys it. movsxd's read has no agreed width. */
    if (prepared->mode == X86_MODE_64 &&
        ((form->traits & X86_BRANCH) || form->operands[1] == X86_RM32)) {
        return X86_REFUSED_MODEL;
    }
    if (form->action == X86_SHLD || form->action == X86_SHRD) {
        const int64_t count = x86_field_value(prepared->code, prepared->insn.immediate) & 31;
        return form->operands[1] == X86_CL || count >= 16 ? X86_REFUSED_UNDEFINED : X86_ACCEPTED;
    }
    return form->action == X86_BSWAP ? X86_REFUSED_UNDEFINED : X86_ACCEPTED;
}

enum x86_refusal x86_prepare(const uint8_t *code, size_t size, enum x86_mode mode,
                             struct x86_prepared *prepared)
{
    const enum x86_status status = x86_decode(code, size, mode, &prepared->insn);

    prepared->form = NULL;
    if (status != X86_OK) {
        return status == X86_TRUNCATED ? X86_REFUSED_TRUNCATED : X86_REFUSED_INVALID;
    }
    for (size_t i = 0; i < X86_MAX_LENGTH; i++) {
        prepared->code[i] = i < prepared->insn.length ? code[i] : 0;
    }
    prepared->mode = mode;
    prepared->form = find_form(prepared);
    if (!prepared->form) {
        return x86_refusal_without_form(prepared);
    }
    prepared->operand_size = operand_size(prepared);
    prepared->address_size = (mode == X86_MODE_64 ? 8 : 4) >> prepared->insn.address_short;

    const enum x86_refusal refusal = check_prefixes(prepared);
    if (refusal == X86_ACCEPTED && prepared->operand_size == 2) {
        return check_16_bit_operands(prepared);
    }
    return refusal;
}
