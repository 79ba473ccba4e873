/* A temporary folder for a test program's files, and running other programs. */
#pragma once

#include <glib.h>

/* cmocka's group set-up and tear-down. The folder is the current one in between. */
int scratch_enter(void **state);
int scratch_leave(void **state);

GBytes *scratch_read(const char *path);
void scratch_write(const char *path, const void *data, size_t size);
void scratch_copy(const char *from, const char *to);

struct output {
    int status; /* 128 + n after signal n */
    char *out;
    char *err;
};

/* Runs a program, found through PATH, and waits for it. The result lasts until the next call. */
const struct output *run_program(const char *const *arguments);

#define RUN(...) run_program((const char *const[]){__VA_ARGS__, NULL})
