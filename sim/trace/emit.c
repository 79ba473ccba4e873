#include "sim/trace/emit.h"

#include <glib.h>
#include <inttypes.h>

#include "sim/base/text.h"

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_SUPPLEMENTARY = 0x10000,
    REPLACEMENT_CHARACTER = 0xfffd,
    MAX_UTF8_LENGTH = 6,
};

#define MAX_EXACT_DOUBLE   (1LL << 53)
#define TICKS_PER_SECOND   10000000
#define SECONDS_UNTIL_1970 11644473600LL

static void begin_value(struct emitter *emitter)
{
    if (emitter->needs_comma) {
        fputs(", ", emitter->out);
    }
    emitter->needs_comma = true;
}

static void put_json_quote(const struct emitter *emitter)
{
    if (emitter->is_json) {
        fputc('"', emitter->out);
    }
}

/* For people, backslashes stay single, as paths are typed. So a quote's escape has no quote. */
static void put_character(const struct emitter *emitter, gunichar character)
{
    FILE *out = emitter->out;
    char bytes[MAX_UTF8_LENGTH];

    if (emitter->is_json && (character == '"' || character == '\\')) {
        fprintf(out, "\\%c", (char)character);
    } else if (character != '"' && !text_is_unsafe(character)) {
        fwrite(bytes, 1, (size_t)g_unichar_to_utf8(character, bytes), out);
    } else if (emitter->is_json) {
        fprintf(out, "\\u%04x", g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
    } else {
        fprintf(out, character <= UINT8_MAX ? "\\x%02x" : "\\u%04x", character);
    }
}

static void put_utf8(const struct emitter *emitter, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const gunichar character = *text ? g_utf8_get_char_validated(text, end - text) : 0;

        if (g_unichar_validate(character)) {
            put_character(emitter, character);
            text = g_utf8_next_char(text);
            continue;
        }
        if (emitter->is_json) {
            put_character(emitter, REPLACEMENT_CHARACTER);
        } else {
            fprintf(emitter->out, "\\x%02x", (uint8_t)*text);
        }
        text++;
    }
}

void emit_utf8(struct emitter *emitter, const void *text, size_t size)
{
    begin_value(emitter);
    fputc('"', emitter->out);
    put_utf8(emitter, text, size);
    fputc('"', emitter->out);
}

static bool is_surrogate(gunichar unit, gunichar first)
{
    return unit >> SURROGATE_BITS == first >> SURROGATE_BITS;
}

void emit_utf16(struct emitter *emitter, const void *text, size_t size)
{
    const uint8_t *bytes = text;
    const size_t count = size / sizeof(uint16_t);

    begin_value(emitter);
    fputc('"', emitter->out);
    for (size_t i = 0; i < count; i++) {
        gunichar character = load16(bytes + i * sizeof(uint16_t));
        const gunichar next = i + 1 < count ? load16(bytes + (i + 1) * sizeof(uint16_t)) : 0;

        if (is_surrogate(character, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
            character = FIRST_SUPPLEMENTARY + ((character - HIGH_SURROGATE) << SURROGATE_BITS) +
                        (next - LOW_SURROGATE);
            i++;
        }
        put_character(emitter, character);
    }
    if (size % sizeof(uint16_t) != 0) {
        put_character(emitter, REPLACEMENT_CHARACTER);
    }
    fputc('"', emitter->out);
}

void emit_key(struct emitter *emitter, const char *name)
{
    begin_value(emitter);
    put_json_quote(emitter);
    put_utf8(emitter, name, strlen(name));
    fputs(emitter->is_json ? "\": " : "=", emitter->out);
    emitter->needs_comma = false;
}

void emit_open(struct emitter *emitter, char bracket)
{
    begin_value(emitter);
    fputc(bracket, emitter->out);
    emitter->needs_comma = false;
}

void emit_close(struct emitter *emitter, char bracket)
{
    fputc(bracket, emitter->out);
    emitter->needs_comma = true;
}

void emit_raw(struct emitter *emitter, const char *format, ...)
{
    va_list arguments;

    begin_value(emitter);
    va_start(arguments, format);
    vfprintf(emitter->out, format, arguments);
    va_end(arguments);
}

void emit_word(struct emitter *emitter, const char *format, ...)
{
    va_list arguments;

    begin_value(emitter);
    put_json_quote(emitter);
    va_start(arguments, format);
    vfprintf(emitter->out, format, arguments);
    va_end(arguments);
    put_json_quote(emitter);
}

void emit_new_word(struct emitter *emitter, char *text)
{
    emit_word(emitter, "%s", text);
    g_free(text);
}

void emit_hex(struct emitter *emitter, uint64_t value)
{
    emit_word(emitter, "0x%" PRIx64, value);
}

void emit_unsigned(struct emitter *emitter, uint64_t value)
{
    (value <= MAX_EXACT_DOUBLE ? emit_raw : emit_word)(emitter, "%" PRIu64, value);
}

void emit_signed(struct emitter *emitter, int64_t value)
{
    const bool is_exact = value >= -MAX_EXACT_DOUBLE && value <= MAX_EXACT_DOUBLE;

    (is_exact ? emit_raw : emit_word)(emitter, "%" PRId64, value);
}

void emit_date(struct emitter *emitter, uint64_t time)
{
    g_autoptr(GDateTime) date =
        g_date_time_new_from_unix_utc((int64_t)(time / TICKS_PER_SECOND) - SECONDS_UNTIL_1970);
    g_autofree char *text = date ? g_date_time_format(date, "%Y-%m-%dT%H:%M:%S") : NULL;

    if (text) {
        emit_word(emitter, "%s.%07uZ", text, (unsigned)(time % TICKS_PER_SECOND));
    } else {
        emit_hex(emitter, time);
    }
}

void emit_bytes(struct emitter *emitter, const uint8_t *bytes, size_t size)
{
    begin_value(emitter);
    fputc(emitter->is_json ? '"' : '<', emitter->out);
    for (size_t i = 0; i < size; i++) {
        fprintf(emitter->out, "%02x", bytes[i]);
    }
    fputc(emitter->is_json ? '"' : '>', emitter->out);
}
