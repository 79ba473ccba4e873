#include "sim/inspect/tests/unwind/epilogue.h"

static bool decode(const struct subject *subject, size_t index, struct instruction *instruction)
{
    return index < subject->starts->len &&
           subject_decode(subject, subject_start(subject, index), instruction);
}

/* The number of the 64-bit register that is the first operand, or -1. */
static int destination(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];

    if (instruction->decoded.operand_count_visible == 0 ||
        operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        ZydisRegisterGetClass(operand->reg.value) != ZYDIS_REGCLASS_GPR64) {
        return -1;
    }
    return ZydisRegisterGetId(operand->reg.value);
}

static bool is_pop(const struct instruction *instruction)
{
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_POP && destination(instruction) >= 0;
}

static uint64_t pop(struct answer *state)
{
    state->general[X86_RSP] += sizeof(uint64_t);
    return stack_word(state->general[X86_RSP] - sizeof(uint64_t));
}

static bool run_release(const struct instruction *instruction, struct answer *state)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    const ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

    if (destination(instruction) != X86_RSP) {
        return false;
    }
    if (mnemonic == ZYDIS_MNEMONIC_ADD && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        state->general[X86_RSP] += source->imm.value.u;
        return true;
    }
    if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE &&
        ZydisRegisterGetClass(source->mem.base) == ZYDIS_REGCLASS_GPR64) {
        state->general[X86_RSP] =
            state->general[ZydisRegisterGetId(source->mem.base)] + (uint64_t)source->mem.disp.value;
        return true;
    }
    return false;
}

bool epilogue_run(const struct subject *subject, size_t index, struct epilogue *epilogue)
{
    struct instruction *next = &epilogue->exit;
    struct answer *state = &epilogue->after;

    *state = starting_state();
    for (epilogue->last = index; decode(subject, epilogue->last, next); epilogue->last++) {
        const ZydisMnemonic mnemonic = next->decoded.mnemonic;

        if (mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_JMP) {
            state->ip = pop(state);
            if (mnemonic == ZYDIS_MNEMONIC_RET && next->decoded.operand_count_visible != 0) {
                state->general[X86_RSP] += next->operands[0].imm.value.u;
            }
            return true;
        }
        if (is_pop(next)) {
            state->general[destination(next)] = pop(state);
        } else if (epilogue->last != index || !run_release(next, state)) {
            break;
        }
    }
    return false;
}

/* `bytes` is what is left of the frame, or 0 if a frame pointer hides that. */
static bool releases(const struct instruction *instruction, uint64_t bytes)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];

    if (destination(instruction) != X86_RSP) {
        return false;
    }
    if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        return instruction->decoded.mnemonic != ZYDIS_MNEMONIC_SUB;
    }
    const int64_t added = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SUB ? -source->imm.value.s
                                                                              : source->imm.value.s;
    return bytes != 0 ? (uint64_t)added == bytes : added > 0;
}

bool epilogue_undoes(const struct subject *subject, size_t last, const struct answer *body)
{
    const uint64_t sp = starting_state().general[X86_RSP];
    uint64_t slot = body->general[X86_RSP] - sizeof(uint64_t);
    struct instruction before;

    while (slot != sp && decode(subject, --last, &before)) {
        if (!is_pop(&before)) {
            return releases(&before, body->establisher == sp ? slot - sp : 0);
        }
        slot -= sizeof(uint64_t);
        if (body->general[destination(&before)] != stack_word(slot)) {
            return false;
        }
    }
    return slot == sp;
}
