/* What each instruction does to the stack, along one path through a function. */
#pragma once

#include "sim/inspect/flow.h"
#include "sim/inspect/zydis.h"

struct decoded_insn {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct track {
    struct flow_state state;
    int32_t word;    /* the size of a pointer */
    unsigned saved;  /* a bit for each register whose first value is on the stack */
    unsigned habits; /* enum flow_habit */
    bool is_unsure;  /* It has passed a call that may pop anything, or may not return. */
    int64_t last_ax; /* the frame size that is passed to _chkstk */
};

struct track track_start(unsigned pointer_size);

/* How far the return address lies above a memory operand, or FLOW_UNKNOWN. */
int32_t track_above_memory(const struct track *track, const ZydisDecodedOperand *operand);

/* For any instruction that does not branch. */
void track_instruction(struct track *track, const struct decoded_insn *insn);

/* `callee` is how the called function stood at its return, or NULL if that is not known. */
void track_call(struct track *track, const struct track *callee, unsigned popped);
