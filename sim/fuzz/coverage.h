/*
 * How many cases reached each form: a kind of instruction, or whatever else a target tells apart.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct coverage;

struct coverage_form {
    char *name;
    uint64_t cases;
    uint64_t faults;   /* cases that ended in an exception, as they should */
    uint64_t disputes; /* cases in which the oracles differed, and the hardware won */
};

struct coverage *coverage_new(void);
void coverage_free(struct coverage *coverage);

/* Finds or declares the form with this name. It belongs to `coverage`, and does not move. */
struct coverage_form *coverage_form(struct coverage *coverage, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* Prints the most disputed forms and those that no case reached, and if asked, a table of all. */
void coverage_print(const struct coverage *coverage, bool lists_all, FILE *out);
