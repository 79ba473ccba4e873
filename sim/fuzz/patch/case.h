/*
 * A case of the patch target: a function, where it and its stub lie, and the state that it meets.
 *
 *   function:  up to two leads     short instructions, as in prologues
 *              the focus           any instruction
 *              a tail
 *              the sandbox's exit
 */
#pragma once

#include "sim/fuzz/emulate/subject.h"

/* One page. The focus finds the stack pointer at CASE_STACK_POINTER, whatever the case says. */
#define CASE_STACK         0x60000000ULL
#define CASE_STACK_POINTER (CASE_STACK + 0xc00)
#define CASE_LOOP_COUNTER  (CASE_STACK + 0xff8)

enum {
    CASE_FOCUS_OFFSET = 0x400 /* in an area for code */
};

enum case_lead {
    LEAD_NONE,
    LEAD_NOP,
    LEAD_PUSH,
    LEAD_TEST,
    LEAD_ALLOCATE,
    LEAD_BRANCH,
    LEAD_LOOP,
    LEAD_COUNT,
};

enum case_tail {
    TAIL_NONE,
    TAIL_RETURN,
    TAIL_LOOP_TO_START,
    TAIL_LOOP_TO_FOCUS,
    TAIL_COUNT,
};

enum case_padding {
    PADDING_AROUND,
    PADDING_BEHIND,
    PADDING_NONE,
    PADDING_COUNT,
};

/* Each choice is a small number, and 0 is its simplest. */
enum case_choice {
    CHOICE_FIRST_LEAD,
    CHOICE_SECOND_LEAD,
    CHOICE_TAIL,
    CHOICE_PADDING,
    CHOICE_MAY_BE_RUNNING,
    CHOICE_STUB_AREA, /* counted on from the function's own area for code */
    CHOICE_COUNT,
};

extern const uint8_t case_choice_limits[CHOICE_COUNT];

struct patch_case {
    struct emulate_case focus;
    uint8_t choices[CHOICE_COUNT];
};

static inline bool patch_case_loops(const struct patch_case *item)
{
    return item->choices[CHOICE_TAIL] >= TAIL_LOOP_TO_START;
}

/* As in `struct fuzz_target`. The text is a digit for each choice, a slash and the focus's case. */
bool patch_case_simplify(enum architecture arch, struct patch_case *item, unsigned step);
bool patch_case_parse(enum architecture arch, const char *text, struct patch_case *item,
                      GError **error);
void patch_case_encode(const struct subject *focus, const struct patch_case *item, GString *text);
