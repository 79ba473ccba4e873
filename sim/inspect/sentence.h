/* The post-mortem's first sentence, while it is being written. */
#pragma once

#include "sim/inspect/postmortem.h"

struct sentence {
    GString *text;
    const struct postmortem *postmortem;
    const struct system *system;
    const struct folded_stack *stack; /* the most telling */
};

#define SAY(sentence, ...) g_string_append_printf((sentence)->text, __VA_ARGS__)

/* Appends text that the caller has allocated, and frees it. */
void say_and_free(const struct sentence *sentence, char *text);

void say_frame(const struct sentence *sentence, const struct frame *frame);

/* Names who did it: the faulting instruction, or else the driver that called the kernel. */
void say_culprit(const struct sentence *sentence);

/* The index of the frame at which `fault` happened, or else 0. `fault` may be NULL. */
size_t sentence_fault_index(const struct sentence *sentence, const struct fault *fault);

/* The first frame from `index` on that is in one of the user's drivers, or NULL. */
const struct frame *sentence_driver(const struct sentence *sentence, size_t index);

/* cause_hang.c: the whole sentence for a hang, without its full stop. */
void say_hang(const struct sentence *sentence);
