/* Made-up machine code, with each instruction's meaning beside it. It suits both x86 and x64. */
#pragma once

#include <glib.h>

#include "sim/base/random.h"

enum step_kind {
    STEP_PLAIN,
    STEP_CONDITION,
    STEP_JUMP,
    STEP_CALL,
    STEP_INDIRECT_CALL, /* to any later function, but mostly to `target` */
    STEP_INDIRECT_JUMP,
    STEP_FAR_JUMP,
    STEP_RETURN,
};

struct program_step {
    enum step_kind kind;
    uint32_t offset;
    uint32_t target;   /* a step's index */
    uint32_t function; /* its own */
    unsigned percent;  /* how often a condition holds */
};

/* Function 0 calls the others for ever. Those only call later ones. */
struct program {
    GByteArray *code;
    GArray *steps;
    GArray *starts;   /* each function's first step */
    uint32_t handler; /* the offset of an iret */
};

struct program program_make(struct random *random, unsigned function_count);
void program_free(struct program *program);

static inline const struct program_step *program_step(const struct program *program, uint32_t index)
{
    return &g_array_index(program->steps, struct program_step, index);
}

/* The first step of a function after this one, which is not the last. */
uint32_t program_later_function(const struct program *program, struct random *random,
                                uint32_t function);
