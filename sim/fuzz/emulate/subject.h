/*
 * The instruction under test. All that decides where its operands lie and what may be left
 * undefined comes from Zydis and the Intel SDM, so that the emulator has no say in its own trial.
 */
#pragma once

#include "sim/fuzz/emulate/case.h"

enum {
    SUBJECT_MAX_ACCESSES = 2,
    SUBJECT_NO_REGISTER = X86_REGISTER_COUNT,
    SUBJECT_NO_COUNT = -1,
};

/* A memory operand, named or implied. */
struct subject_access {
    uint8_t base; /* or SUBJECT_NO_REGISTER */
    uint8_t index;
    uint8_t scale;
    uint8_t size;
    enum x86_segment segment;
    bool is_read;
    bool is_written;
    bool is_rip_relative;
    uint64_t displacement;
    uint64_t mask; /* of the address size */
};

struct subject {
    enum architecture arch;
    ZydisDecoder decoder;
    bool has_code;
    struct code code;

    enum x86_refusal refusal;
    struct x86_prepared prepared;

    bool is_known; /* to Zydis; if not, `insn` is zeroed */
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct subject_access accesses[SUBJECT_MAX_ACCESSES];
    size_t access_count;
    uint8_t length;
    bool is_stepped; /* It may not go on to the next instruction, so the oracles run it with TF. */
    bool is_repeated;
    bool is_locked;
    bool has_vectors;
};

/* `features` are the host's. */
void subject_init(struct subject *subject, enum architecture arch, uint32_t features);

/* Costs little if the code is the same as before. */
void subject_set(struct subject *subject, const struct code *code);

/* As far as either Zydis or the emulator reads. */
static inline size_t subject_longest(const struct subject *subject)
{
    return MAX(subject->length, subject->prepared.insn.length);
}

/* Where the access starts within its segment, and in the address space. */
uint64_t subject_offset(const struct subject *subject, const struct subject_access *access,
                        const struct sandbox_state *state);
uint64_t subject_address(const struct subject *subject, const struct subject_access *access,
                         const struct sandbox_state *state);

/* The masked count of a shift or a rotation, or SUBJECT_NO_COUNT. */
int subject_count(const struct subject *subject, const struct sandbox_state *state);

uint32_t subject_undefined_flags(const struct subject *subject, const struct sandbox_state *state);

/* A clause that says why the case cannot be put to the host CPU, or NULL if it can. */
const char *subject_obstacle(const struct subject *subject, const struct sandbox_state *state);
