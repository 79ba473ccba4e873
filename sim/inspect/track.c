#include "sim/inspect/track.h"

#include <glib.h>

enum {
    MAX_FRAME_SIZE = 1 << 24,
    NO_REGISTER = X86_REGISTER_COUNT,
    KEPT_REGISTERS = 1 << X86_RBX | 1 << X86_RBP | 1 << X86_RSI | 1 << X86_RDI,
    PUSHAD_COUNT = 8,
};

#define NOT_CONSTANT INT64_MAX

static int32_t plus(int32_t distance, int64_t amount)
{
    return distance == FLOW_UNKNOWN || amount > MAX_FRAME_SIZE || amount < -MAX_FRAME_SIZE ||
                   ABS(distance + amount) > MAX_FRAME_SIZE
               ? FLOW_UNKNOWN
               : (int32_t)(distance + amount);
}

static unsigned register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? zydis_register(operand->reg.value)
                                                        : NO_REGISTER;
}

static int32_t above_register(const struct track *track, unsigned number)
{
    return number == NO_REGISTER ? FLOW_UNKNOWN : track->state.above[number];
}

int32_t track_above_memory(const struct track *track, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE
               ? plus(above_register(track, zydis_register(operand->mem.base)),
                      -operand->mem.disp.value)
               : FLOW_UNKNOWN;
}

static bool has_saved(const struct track *track, unsigned number)
{
    return track->saved & 1U << number;
}

/* After a call that does not return, the path may run on into code that is not its own. */
static void note_habit(struct track *track, enum flow_habit habit)
{
    track->habits |= track->is_unsure ? 0 : habit;
}

static void save(struct track *track, unsigned number, int32_t distance)
{
    if (number == X86_RBP && !has_saved(track, X86_RBP)) {
        track->state.above_saved_bp = distance;
    }
    track->saved |= 1U << number;
}

static void set_register(struct track *track, unsigned number, int32_t distance)
{
    if ((KEPT_REGISTERS & 1U << number) && !has_saved(track, number)) {
        note_habit(track, number == X86_RBP ? FLOW_SETS_CALLERS_FRAME : FLOW_IS_NO_START);
    }
    track->state.above[number] = distance;
    track->last_ax = number == X86_RAX ? NOT_CONSTANT : track->last_ax;
}

static void move_stack(struct track *track, int64_t pushed)
{
    int32_t *above = &track->state.above[X86_RSP];

    *above = plus(*above, pushed);
    if (*above != FLOW_UNKNOWN && *above < 0) {
        note_habit(track, FLOW_MOVES_CALLERS_STACK);
    }
}

static void pop(struct track *track, unsigned number)
{
    move_stack(track, -track->word);
    if (number != NO_REGISTER) {
        set_register(track, number, FLOW_UNKNOWN);
    }
    if (number == X86_RBP) {
        track->state.above_saved_bp = FLOW_UNKNOWN;
    }
}

static void leave(struct track *track)
{
    track->state.above[X86_RSP] = track->state.above[X86_RBP];
    pop(track, X86_RBP);
}

/* How far the return address lies above the value that an instruction gives its first operand. */
static int32_t new_distance(const struct track *track, const struct decoded_insn *insn)
{
    const ZydisDecodedOperand *source = &insn->operands[1];
    const int32_t old = above_register(track, register_in(&insn->operands[0]));
    const bool is_immediate = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return above_register(track, register_in(source));
    case ZYDIS_MNEMONIC_LEA:
        return track_above_memory(track, source);
    case ZYDIS_MNEMONIC_ADD:
        return is_immediate ? plus(old, -source->imm.value.s) : FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_SUB:
        if (is_immediate) {
            return plus(old, source->imm.value.s);
        }
        return register_in(source) == X86_RAX ? plus(old, track->last_ax) : FLOW_UNKNOWN;
    default:
        return FLOW_UNKNOWN;
    }
}

/* True if the function has what it takes to get back to its return address from another stack. */
static bool has_way_back(const struct track *track)
{
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
        if (number != X86_RSP && track->state.above[number] != FLOW_UNKNOWN) {
            return true;
        }
    }
    return track->saved & KEPT_REGISTERS;
}

static void set_stack_pointer(struct track *track, int32_t distance)
{
    if (distance == FLOW_UNKNOWN && !has_way_back(track)) {
        note_habit(track, FLOW_MOVES_CALLERS_STACK);
    }
    track->state.above[X86_RSP] = distance;
    move_stack(track, 0);
    track->state.least_frame = MAX(track->state.least_frame, distance);
}

static void track_writes(struct track *track, const struct decoded_insn *insn)
{
    const ZydisDecodedOperand *source = &insn->operands[1];
    const bool is_move = insn->info.mnemonic == ZYDIS_MNEMONIC_MOV;
    const int32_t distance = new_distance(track, insn);

    for (size_t i = 0; i < insn->info.operand_count; i++) {
        const unsigned number = register_in(&insn->operands[i]);

        if (number == NO_REGISTER ||
            !(insn->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            continue;
        }
        if (number == X86_RSP) {
            set_stack_pointer(track, i == 0 ? distance : FLOW_UNKNOWN);
        } else if (!is_move || number != register_in(source)) { /* not mov edi, edi */
            set_register(track, number, i == 0 ? distance : FLOW_UNKNOWN);
        }
    }
    if (is_move && register_in(&insn->operands[0]) == X86_RAX &&
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        track->last_ax = source->imm.value.s;
    }
    if (is_move && track_above_memory(track, &insn->operands[0]) > 0) {
        save(track, register_in(source), track_above_memory(track, &insn->operands[0]));
    }
}

static bool is_handler_chain(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.segment == ZYDIS_REGISTER_FS && operand->mem.base == ZYDIS_REGISTER_NONE &&
           operand->mem.disp.value == 0;
}

static void note_memory_habits(struct track *track, const struct decoded_insn *insn)
{
    for (size_t i = 0; i < insn->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];

        if (is_handler_chain(operand) && operand->actions == ZYDIS_OPERAND_ACTION_READ) {
            note_habit(track, FLOW_LOOKS_AT_HANDLERS);
        } else if (is_handler_chain(operand)) {
            track->habits &= ~(unsigned)FLOW_LOOKS_AT_HANDLERS;
        }
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || has_saved(track, X86_RBP)) {
            continue;
        }
        if (zydis_register(operand->mem.base) == X86_RBP) {
            note_habit(track, FLOW_IS_NO_START);
        }
        if (operand->actions == ZYDIS_OPERAND_ACTION_READ &&
            track_above_memory(track, operand) == 0) {
            note_habit(track, FLOW_READS_RETURN_ADDRESS);
        }
    }
}

struct track track_start(unsigned pointer_size)
{
    struct track track = {
        .state.above_saved_bp = FLOW_UNKNOWN,
        .word = (int32_t)pointer_size,
        .last_ax = NOT_CONSTANT,
    };

    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
        track.state.above[number] = number == X86_RSP ? 0 : FLOW_UNKNOWN;
    }
    return track;
}

void track_instruction(struct track *track, const struct decoded_insn *insn)
{
    const unsigned first =
        insn->info.operand_count_visible ? register_in(&insn->operands[0]) : NO_REGISTER;

    note_memory_habits(track, insn);
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        move_stack(track, track->word);
        save(track, first, track->state.above[X86_RSP]);
        break;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        pop(track, first);
        break;
    case ZYDIS_MNEMONIC_PUSHAD:
        for (unsigned number = 0; number < PUSHAD_COUNT; number++) {
            move_stack(track, track->word);
            save(track, number, track->state.above[X86_RSP]);
        }
        break;
    case ZYDIS_MNEMONIC_POPAD:
        for (unsigned number = PUSHAD_COUNT; number-- > 0;) {
            pop(track, number == X86_RSP ? NO_REGISTER : number);
        }
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        leave(track);
        break;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT3:
        break;
    default:
        track_writes(track, insn);
        break;
    }
}

/* MSVC's __SEH_prolog builds its caller's frame, and __SEH_epilog takes it down. */
static void track_frame_helper(struct track *track, const struct track *helper)
{
    const int32_t above_bp = helper->state.above[X86_RBP];

    if (above_bp == FLOW_UNKNOWN) {
        leave(track);
        return;
    }
    track->state.above[X86_RBP] = plus(track->state.above[X86_RSP], track->word + above_bp);
    track->state.above[X86_RSP] = FLOW_UNKNOWN;
    save(track, X86_RBP, track->state.above[X86_RBP]);
    track->saved |= KEPT_REGISTERS;
}

void track_call(struct track *track, const struct track *callee, unsigned popped)
{
    const bool may_pop = track->word == sizeof(uint32_t);
    static const enum x86_register volatiles[] = {X86_RAX, X86_RCX, X86_RDX, X86_R8,
                                                  X86_R9,  X86_R10, X86_R11};

    for (size_t i = 0; i < COUNT_OF(volatiles); i++) {
        track->state.above[volatiles[i]] = FLOW_UNKNOWN;
    }

    track->is_unsure |= !callee || callee->is_unsure || callee->habits != 0;
    if (!callee) {
        move_stack(track, may_pop ? NOT_CONSTANT : 0);
    } else if (callee->habits & FLOW_SETS_CALLERS_FRAME) {
        track_frame_helper(track, callee);
    } else if (callee->habits & FLOW_MOVES_CALLERS_STACK) { /* _chkstk */
        set_stack_pointer(track, plus(track->state.above[X86_RSP], track->last_ax));
    } else {
        move_stack(track, -(int64_t)popped);
    }
}
