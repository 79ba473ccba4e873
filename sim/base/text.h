/* Text that comes from users' files. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* True for what could steer a terminal, break the line or reorder it. */
bool text_is_unsafe(gunichar character);

/* Valid UTF-8 in which each such character has become an escape, as \x1b or \u202e. */
char *text_printable(const char *text);

/* A form of printable text in which names that differ only in case or composition are equal. */
char *text_fold(const char *text);

/* UTF-8 from `size` bytes of UTF-16, up to a NUL; or "?" if they are not valid. */
char *text_from_utf16(const void *bytes, size_t size);

/* A "0x..." string, since a JSON number cannot hold 64 bits. */
json_t *json_hex(uint64_t value);

/* A JSON string with this valid UTF-8, which it frees. */
json_t *json_take_string(char *text);

/* For g_ptr_array_sort, on an array of strings. */
int text_compare_items(const void *left, const void *right);

/* Up to `count` of `names`, nearest to `text` first, with commas between them. */
char *text_nearest(const char *text, const GPtrArray *names, size_t count);

/* True if the path ends in `extension`, whatever its case. */
bool text_has_extension(const char *path, const char *extension);

/* Takes decimal, and hexadecimal after 0x. Leaves `*number` alone if it fails. */
bool text_to_number(const char *text, uint64_t lowest, uint64_t highest, uint64_t *number);

/* The byte for the two hex digits at `pair`, or -1. It reads no further than a NUL. */
static inline int text_hex_pair(const char *pair)
{
    return g_ascii_isxdigit(pair[0]) && g_ascii_isxdigit(pair[1])
               ? g_ascii_xdigit_value(pair[0]) << 4 | g_ascii_xdigit_value(pair[1])
               : -1;
}

/* "s" unless `count` is 1. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
