#include "sim/base/text.h"

#include <inttypes.h>

enum {
    MAX_COMPARED = 256, /* bytes of a name that is looked for */
    LAST_16_BIT_CHARACTER = 0xffff,
};

bool text_is_unsafe(gunichar character)
{
    const GUnicodeType type = g_unichar_type(character);

    return character <= LAST_16_BIT_CHARACTER &&
           (type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT || type == G_UNICODE_SURROGATE ||
            type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR);
}

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_new(NULL);

    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);

        if (text_is_unsafe(character)) {
            g_string_append_printf(result, character <= UINT8_MAX ? "\\x%02x" : "\\u%04x",
                                   character);
        } else {
            g_string_append_unichar(result, character);
        }
    }
    return g_string_free(result, FALSE);
}

char *text_fold(const char *text)
{
    if (g_str_is_ascii(text)) { /* Each spec is matched against each function's name. */
        return g_ascii_strdown(text, -1);
    }
    g_autofree char *folded = g_utf8_casefold(text, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

char *text_from_utf16(const void *bytes, size_t size)
{
    g_autofree gunichar2 *units = g_new0(gunichar2, size / sizeof(gunichar2) + 1);

    memcpy(units, bytes, size / sizeof(gunichar2) * sizeof(gunichar2));
    return g_utf16_to_utf8(units, -1, NULL, NULL, NULL) ?: g_strdup("?");
}

json_t *json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

json_t *json_take_string(char *text)
{
    json_t *string = json_string(text);

    g_free(text);
    return string;
}

int text_compare_items(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The number of single-character edits between two names, whatever their case. */
static unsigned edit_distance(const char *left, const char *right)
{
    const size_t length = strlen(right);
    g_autofree unsigned *row = g_new(unsigned, length + 1);

    for (size_t j = 0; j <= length; j++) {
        row[j] = (unsigned)j;
    }
    for (; *left; left++) {
        unsigned diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            const unsigned replaced =
                diagonal + (g_ascii_tolower(*left) != g_ascii_tolower(right[j - 1]));

            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

struct ranked_name {
    const char *name;
    unsigned distance;
};

static int by_distance(const void *left, const void *right)
{
    return (int)((const struct ranked_name *)left)->distance -
           (int)((const struct ranked_name *)right)->distance;
}

char *text_nearest(const char *text, const GPtrArray *names, size_t count)
{
    g_autoptr(GArray) ranked = g_array_new(FALSE, FALSE, sizeof(struct ranked_name));
    g_autofree char *start = g_strndup(text, MAX_COMPARED);
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < names->len; i++) {
        const struct ranked_name entry = {names->pdata[i], edit_distance(start, names->pdata[i])};
        g_array_append_val(ranked, entry);
    }
    g_array_sort(ranked, by_distance);
    for (size_t i = 0; i < MIN(ranked->len, count); i++) {
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               g_array_index(ranked, struct ranked_name, i).name);
    }
    return g_string_free(list, FALSE);
}

bool text_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && g_ascii_strcasecmp(dot, extension) == 0;
}

bool text_to_number(const char *text, uint64_t lowest, uint64_t highest, uint64_t *number)
{
    const bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;

    return g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, lowest, highest,
                                      number, NULL);
}
