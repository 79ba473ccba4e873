/*
 * Writing values, either for people or as JSON, so that one decoder serves both:
 *
 *   Name="a\b", Status={Code=STATUS_PENDING}
 *   "Name": "a\\b", "Status": {"Code": "STATUS_PENDING"}
 */
#pragma once

#include <stdio.h>

#include "cores/base/bytes.h"

struct emitter {
    FILE *out;
    bool is_json;
    bool needs_comma;
};

/* For adding members to a JSON object that is open, and has some already. */
static inline struct emitter emitter_for_more_members(FILE *out)
{
    return (struct emitter){.out = out, .is_json = true, .needs_comma = true};
}

/* Names the next value. It may be the guest's text. */
void emit_key(struct emitter *emitter, const char *name);

void emit_open(struct emitter *emitter, char bracket);
void emit_close(struct emitter *emitter, char bracket);

/* Our own text, which is the same in both forms. */
void emit_raw(struct emitter *emitter, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Our own text, which only JSON puts in quotes. */
void emit_word(struct emitter *emitter, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same, and it frees `text`. */
void emit_new_word(struct emitter *emitter, char *text);

void emit_hex(struct emitter *emitter, uint64_t value);

/* Decimal. In JSON, a number that a double cannot hold is a string. */
void emit_unsigned(struct emitter *emitter, uint64_t value);
void emit_signed(struct emitter *emitter, int64_t value);

/* A FILETIME, in UTC. */
void emit_date(struct emitter *emitter, uint64_t time);

/* Two hexadecimal digits for each. */
void emit_bytes(struct emitter *emitter, const uint8_t *bytes, size_t size);

/* The guest's text, in quotes. It may be ill-formed. Sizes are in bytes. */
void emit_utf8(struct emitter *emitter, const void *text, size_t size);
void emit_utf16(struct emitter *emitter, const void *text, size_t size);
