#include "sim/inspect/tests/unwind/verdict.h"

#include "sim/inspect/tests/unwind/epilogue.h"

const char *verdict_text(enum verdict verdict)
{
    static const char *const texts[VERDICT_COUNT] = {
        [VERDICT_SAME] = "the same",
        [VERDICT_DIRECT_TAIL_CALL] = "in an epilogue that ends in a direct jump",
        [VERDICT_INDIRECT_TAIL_CALL] = "in an epilogue that ends in an indirect jump",
        [VERDICT_BND_RETURN] = "in an epilogue that ends in bnd ret",
        [VERDICT_LEA_WITH_SIB] = "at an epilogue's lea with a SIB byte",
        [VERDICT_WITHIN_PROLOGUE] = "in an epilogue within the prologue's range",
        [VERDICT_NO_CODES] = "in the epilogue of a function without unwind codes",
        [VERDICT_ILLEGAL_EPILOGUE] = "the same and wrong, at a tail call that looks like a switch",
        [VERDICT_UNEXPLAINED] = "unexplained",
    };
    return texts[verdict];
}

/* Why Wine does not see the epilogue that goes from `rva` to the return `exit`. */
static enum verdict explain_return(const struct subject *subject, uint32_t rva,
                                   const struct instruction *exit)
{
    const struct pe_function *function = pe_function_at(&subject->image, rva);
    struct pe_unwind_info info;
    struct instruction first;

    if (!pe_unwind_info_read(&subject->image, function, &info) ||
        !subject_decode(subject, rva, &first)) {
        return VERDICT_UNEXPLAINED;
    }
    if (exit->decoded.attributes & ZYDIS_ATTRIB_HAS_BND) {
        return VERDICT_BND_RETURN;
    }
    if (first.decoded.mnemonic == ZYDIS_MNEMONIC_LEA &&
        (first.decoded.attributes & ZYDIS_ATTRIB_HAS_SIB)) {
        return VERDICT_LEA_WITH_SIB;
    }
    if (rva - function->begin < info.prologue_size) {
        return VERDICT_WITHIN_PROLOGUE;
    }
    return info.slot_count == 0 && !info.parent ? VERDICT_NO_CODES : VERDICT_UNEXPLAINED;
}

/* A jump to the rest of an epilogue is part of it. Wine follows those too. */
static bool jumps_to_pops(const struct subject *subject, const struct instruction *jump)
{
    struct instruction next;
    uint64_t target;

    return jump->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           ZYAN_SUCCESS(
               ZydisCalcAbsoluteAddress(&jump->decoded, &jump->operands[0], jump->rva, &target)) &&
           subject_decode(subject, (uint32_t)target, &next) &&
           next.decoded.mnemonic == ZYDIS_MNEMONIC_POP;
}

/* False for a jump that the frame outlives. */
static bool leaves(const struct subject *subject, const struct epilogue *epilogue,
                   const struct answer *const *wine)
{
    return epilogue->exit.decoded.mnemonic == ZYDIS_MNEMONIC_RET ||
           (!jumps_to_pops(subject, &epilogue->exit) &&
            epilogue_undoes(subject, epilogue->last, wine[epilogue->last]));
}

enum verdict verdict_for(const struct subject *subject, size_t index, const struct answer *ours,
                         const struct answer *const *wine)
{
    const bool agree = !ours->failed && answers_equal(ours, wine[index]);
    struct epilogue epilogue;

    if (!epilogue_run(subject, index, &epilogue) || !leaves(subject, &epilogue, wine)) {
        return agree ? VERDICT_SAME : VERDICT_UNEXPLAINED;
    }

    /* Agreement is not enough here: both could overlook the epilogue. */
    if (agree && ours->ip == epilogue.after.ip) {
        return VERDICT_SAME;
    }
    if (agree && epilogue.exit.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        epilogue.exit.decoded.mnemonic == ZYDIS_MNEMONIC_JMP && !epilogue.exit.decoded.raw.rex.W) {
        return VERDICT_ILLEGAL_EPILOGUE;
    }
    epilogue.after.establisher = wine[index]->establisher;
    if (!answers_equal(ours, &epilogue.after)) {
        return VERDICT_UNEXPLAINED;
    }
    if (epilogue.exit.decoded.mnemonic == ZYDIS_MNEMONIC_RET) {
        return explain_return(subject, subject_start(subject, index), &epilogue.exit);
    }
    return epilogue.exit.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
               ? VERDICT_DIRECT_TAIL_CALL
               : VERDICT_INDIRECT_TAIL_CALL;
}
