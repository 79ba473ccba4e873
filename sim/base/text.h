/* Text that comes from users' files. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Valid UTF-8 that cannot steer a terminal: each control character becomes a \x escape. */
char *text_printable(const char *text);

/* A form of printable text in which names that differ only in case or composition are equal. */
char *text_fold(const char *text);

/* A "0x..." string, since a JSON number cannot hold 64 bits. */
json_t *json_hex(uint64_t value);

/* The number of single-character edits between two names, whatever their case. */
unsigned text_distance(const char *left, const char *right);

/* "s" unless `count` is 1. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
