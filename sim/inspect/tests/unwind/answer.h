/* The state that both unwinders start from, and what each says about an instruction. */
#pragma once

#include "cores/x86/decode.h"

#define STACK_BASE 0x500000000ULL
#define STACK_TAG  0x5a00000000000000ULL

enum {
    STACK_SIZE = 16 << 20,
    REGISTER_SPACING = 1 << 19,
    XMM_COUNT = 16,
    MAX_IMAGE_PATH = 1024,
};

/* RVAs follow, of 32 bits each. */
struct question {
    char path[MAX_IMAGE_PATH];
    uint32_t count;
};

struct answer {
    uint64_t ip;
    uint64_t general[X86_REGISTER_COUNT];
    uint64_t xmm[XMM_COUNT][2];
    uint64_t establisher;
    uint32_t handler_flags; /* If it is 0, so are the two RVAs. */
    uint32_t handler;
    uint32_t handler_data;
    uint32_t failed;
};

/* Neighbours mostly have the same answer, so Wine's are stored as runs. */
struct answer_run {
    uint64_t count;
    struct answer answer;
};

/* Each word of the stack names its own address, so a value shows where it was read. */
static inline uint64_t stack_word(uint64_t address)
{
    return address | STACK_TAG;
}

/* Any register may be the frame pointer, so each points to a part of the stack of its own. */
static inline struct answer starting_state(void)
{
    struct answer state = {0};

    for (uint64_t i = 0; i < X86_REGISTER_COUNT; i++) {
        state.general[i] = STACK_BASE + (i + 1) * REGISTER_SPACING;
    }
    for (uint64_t i = 0; i < XMM_COUNT; i++) {
        state.xmm[i][0] = i;
        state.xmm[i][1] = ~i;
    }
    return state;
}

static inline bool answers_equal(const struct answer *left, const struct answer *right)
{
    return __builtin_memcmp(left, right, sizeof(*left)) == 0;
}
