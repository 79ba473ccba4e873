/* A file with Intel PT in it. Its content tells which kind. The bytes may be hostile. */
#pragma once

#include <stdio.h>

#include "sim/pt/code/code.h"
#include "sim/pt/piece.h"

enum {
    PT_LONGEST_MTC_PERIOD = 15 /* The control register has four bits for it. */
};

typedef struct pt_input {
    const char *path;
    const struct pt_kind *kind;
    FILE *file;
    uint64_t size; /* 0 for a pipe */
    GBytes *start; /* what has been read of `file` */
    GBytes *whole; /* unless it is raw */
    void *state;   /* its kind's */
} pt_input_t;

struct pt_kind {
    const char *name;
    const char *if_empty; /* what to say if there is nothing to decode */
    bool (*matches)(const uint8_t *start, size_t size);
    /* Adds what it knows of the code. These two may be NULL. */
    bool (*open)(struct pt_input *input, struct pt_code *code, GError **error);
    void (*close)(struct pt_input *input);
    bool (*visit)(struct pt_input *input, const struct pt_visitor *visitor, GError **error);
};

extern const struct pt_kind pt_own_trace, pt_etl_file, pt_thread_rings, pt_raw_trace;

/* It keeps `path`. From now on, `code` needs it. */
struct pt_input *pt_input_open(const char *path, struct pt_code *code, GError **error);
void pt_input_close(struct pt_input *input);

/* Once only. What is cut short or damaged gets a warning. */
static inline bool pt_input_visit(struct pt_input *input, const struct pt_visitor *visitor,
                                  GError **error)
{
    return input->kind->visit(input, visitor, error);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_input_t, pt_input_close)
