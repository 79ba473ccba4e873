/* Writing JSON where there is no C library. The caller writes the punctuation. */
#pragma once

#include "cores/base/bytes.h"

enum {
    JSON_UTF16_HIGH_SURROGATE = 0xd800,
    JSON_UTF16_LOW_SURROGATE = 0xdc00,
    JSON_UTF16_SURROGATE_MASK = 0xfc00,
    JSON_UTF16_REPLACEMENT = 0xfffd,
};

struct json_out {
    void (*put)(void *context, char character); /* or NULL, to write nothing */
    void *context;
};

static inline void json_put(struct json_out out, const char *text)
{
    for (; out.put && *text != '\0'; text++) {
        out.put(out.context, *text);
    }
}

static inline void json_put_digits(struct json_out out, uint64_t number, unsigned base, int fewest)
{
    char text[21] = "";
    char *next = &text[sizeof(text) - 1];

    for (; number != 0 || fewest > 0; number /= base, fewest--) {
        *--next = "0123456789abcdef"[number % base];
    }
    json_put(out, next);
}

/* Each of these writes `before`, and then one value. */

static inline void json_put_number(struct json_out out, const char *before, uint64_t number)
{
    json_put(out, before);
    json_put_digits(out, number, 10, 1);
}

static inline void json_put_hex(struct json_out out, const char *before, uint64_t number)
{
    json_put(out, before);
    json_put(out, "\"0x");
    json_put_digits(out, number, 16, 1);
    json_put(out, "\"");
}

static inline void json_put_flag(struct json_out out, const char *before, bool flag)
{
    json_put(out, before);
    json_put(out, flag ? "true" : "false");
}

static inline void json_put_unit(struct json_out out, uint16_t unit)
{
    if (unit < ' ' || unit > '~') {
        json_put(out, "\\u");
        json_put_digits(out, unit, 16, 4);
    } else {
        json_put(out, &(char[]){'\\', (char)unit, '\0'}[unit != '"' && unit != '\\']);
    }
}

/* Bytes beyond ASCII are taken for Latin-1. */
static inline void json_put_text(struct json_out out, const char *before, const char *text)
{
    json_put(out, before);
    json_put(out, "\"");
    for (; *text != '\0'; text++) {
        json_put_unit(out, (uint8_t)*text);
    }
    json_put(out, "\"");
}

/* A NUL, and half of a surrogate pair, become U+FFFD. Many readers would refuse them. */
static inline void json_put_utf16(struct json_out out, const char *before, const void *text,
                                  size_t length)
{
    const uint8_t *bytes = text;

    json_put(out, before);
    json_put(out, "\"");
    for (size_t i = 0; i < length; i++) {
        const uint16_t unit = load16(bytes + 2 * i);
        const uint16_t next = i + 1 < length ? load16(bytes + 2 * (i + 1)) : 0;
        const bool is_high = (unit & JSON_UTF16_SURROGATE_MASK) == JSON_UTF16_HIGH_SURROGATE;
        const bool is_low = (unit & JSON_UTF16_SURROGATE_MASK) == JSON_UTF16_LOW_SURROGATE;

        if (is_high && (next & JSON_UTF16_SURROGATE_MASK) == JSON_UTF16_LOW_SURROGATE) {
            json_put_unit(out, unit);
            json_put_unit(out, next);
            i++;
        } else {
            json_put_unit(out, unit == 0 || is_high || is_low ? JSON_UTF16_REPLACEMENT : unit);
        }
    }
    json_put(out, "\"");
}
