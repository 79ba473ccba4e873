/* Makes up cases for the emulate target: a run of states for each instruction. */
#pragma once

#include "sim/fuzz/emulate/subject.h"

enum {
    GENERATE_STATES = 32 /* to spread the cost of decoding, and of Unicorn's translation */
};

struct generator {
    struct subject subject;
    bool has_instruction;
    uint64_t seed;
    uint64_t group;
    struct sandbox_state state; /* for the registers that the instruction should leave alone */
    struct emulate_case spare;  /* one that has no obstacle */
};

/* An instruction that the emulator accepts, whether or not it should. */
void generate_instruction(struct subject *subject, struct random *random, uint64_t ip);

/* Zeroes what follows the instruction, and aims an operand that has no register. */
void generate_finish(struct subject *subject, struct random *random, uint64_t ip);

/* An address for an operand: mostly in the data, or else where something may go wrong. */
uint64_t generate_address(enum architecture arch, struct random *random, unsigned size);

/* Fills `state` with noise, but for its flags and its instruction pointer. */
void generate_registers(enum architecture arch, struct random *random, struct sandbox_state *state);

/* A case for the generator's subject. False if every attempt met an obstacle. */
bool generate_state(const struct generator *generator, struct random random,
                    struct emulate_case *item);

/* `generator` is zeroed at first, but for `subject_init`. */
void generate_case(struct generator *generator, uint64_t seed, uint64_t index,
                   struct emulate_case *item);

static inline bool form_exists_on(const struct x86_form *form, enum architecture arch)
{
    return !(form->traits & (arch == ARCH_X86 ? X86_ONLY_64 : X86_ONLY_32));
}
