#include "sim/base/text.h"

#include <inttypes.h>

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_new(NULL);

    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);

        if (g_unichar_iscntrl(character)) {
            g_string_append_printf(result, "\\x%02x", character);
        } else {
            g_string_append_unichar(result, character);
        }
    }
    return g_string_free(result, FALSE);
}

char *text_fold(const char *text)
{
    g_autofree char *folded = g_utf8_casefold(text, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

json_t *json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

unsigned text_distance(const char *left, const char *right)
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
