/* The plain kinds of value, and what to say when a node is not one. */
#include <inttypes.h>
#include <math.h>

#include "sim/base/text.h"
#include "sim/scenario/read/reader.h"

#define TIME_UNITS_PER_DAY 864e9
#define MAX_DAYS           1000

void reader_fail(struct reader *reader, unsigned line, const char *format, ...)
{
    va_list arguments;

    if (reader->error) {
        return;
    }
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    set_error(&reader->error, "%s", message);
    scenario_blame(reader->scenario, line, &reader->error);
}

static char *describe(const struct node *node)
{
    if (node->kind != NODE_SCALAR) {
        return g_strdup(node->kind == NODE_LIST ? "a list" : "a mapping");
    }
    return node->length == 0 ? g_strdup("nothing") : g_strdup_printf("'%.80s'", node->text);
}

void reader_want(struct reader *reader, const struct node *node, const char *wanted)
{
    g_autofree char *actual = describe(node);
    g_autofree char *subject = node->key ? g_strdup_printf("'%.80s'", node->key) : NULL;

    reader_fail(reader, node->line, "%s must be %s, not %s", subject ?: "a scenario", wanted,
                actual);
}

static char *with_commas(const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    return g_strjoinv(", ", list);
}

bool read_mapping(struct reader *reader, const struct node *node, const char *keys)
{
    if (!node || reader->error) {
        return false;
    }
    g_auto(GStrv) known = g_strsplit(keys ?: "", " ", -1);
    g_autofree char *list = with_commas(keys ?: "");

    if (node->kind != NODE_MAPPING && !node_is_null(node)) {
        g_autofree char *wanted =
            g_strconcat("a mapping", keys ? " with keys among " : NULL, list, NULL);
        reader_want(reader, node, wanted);
    }
    for (size_t i = 0; keys && !reader->error && i < node->items->len; i++) {
        const struct node *value = node->items->pdata[i];

        if (!g_strv_contains((const char *const *)known, value->key)) {
            g_autofree char *advice = keys_advise(value->key, keys);

            reader_fail(reader, value->key_line, "unknown key '%.80s'; %s (here: %s)", value->key,
                        advice, list);
        }
    }
    return !reader->error;
}

const struct node *reader_require(struct reader *reader, const struct node *parent,
                                  const struct node *value, const char *key)
{
    if (!value) {
        reader_fail(reader, parent->line, "'%s' is missing", key);
    }
    return value;
}

const struct node *read_item(const struct reader *reader, const struct node *node, size_t index)
{
    if (!node || reader->error || node_is_null(node)) {
        return NULL;
    }
    if (node->kind != NODE_LIST) {
        return index == 0 ? node : NULL;
    }
    return index < node->items->len ? node->items->pdata[index] : NULL;
}

/* True if there is a scalar to read. */
static bool is_scalar(struct reader *reader, const struct node *node, const char *wanted)
{
    if (node && (node->kind != NODE_SCALAR || strlen(node->text) != node->length)) {
        reader_want(reader, node, wanted);
    }
    return node && !reader->error;
}

const char *read_text(struct reader *reader, const struct node *node)
{
    if (node && node->length > READER_MAX_NAME) {
        reader_fail(reader, node->line, "text may have up to %d bytes here", READER_MAX_NAME);
    }
    return is_scalar(reader, node, "text (in quotes, if it has a colon or starts with a sign)")
               ? node->text
               : "";
}

const char *read_name(struct reader *reader, const struct node *node)
{
    const char *text = read_text(reader, node);

    if (node && *text == '\0') {
        reader_want(reader, node, "a name");
    }
    for (const char *next = text; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);

        if (g_unichar_iscntrl(character) ||
            g_unichar_break_type(character) == G_UNICODE_BREAK_MANDATORY) {
            reader_fail(reader, node->line,
                        "'%.80s' has a control character; between double quotes a backslash "
                        "starts an escape, so use single quotes",
                        text);
        }
    }
    return reader->error ? "" : text;
}

uint64_t read_number(struct reader *reader, const struct node *node, uint64_t lowest,
                     uint64_t highest, uint64_t fallback)
{
    g_autofree char *wanted =
        g_strdup_printf("a whole number from %" PRIu64 " to %" PRIu64, lowest, highest);

    if (is_scalar(reader, node, wanted) &&
        !text_to_number(node->text, lowest, highest, &fallback)) {
        reader_want(reader, node, wanted);
    }
    return fallback;
}

uint64_t read_integer(struct reader *reader, const struct node *node, size_t size)
{
    const uint64_t highest = UINT64_MAX >> (sizeof(uint64_t) - size) * CHAR_BIT;
    uint64_t magnitude;

    if (node && node->text[0] == '-' &&
        text_to_number(node->text + 1, 0, highest / 2 + 1, &magnitude)) {
        return -magnitude & highest;
    }
    return read_number(reader, node, 0, highest, 0);
}

bool read_flag(struct reader *reader, const struct node *node, bool fallback)
{
    if (!is_scalar(reader, node, "true or false")) {
        return fallback;
    }
    const int index = keys_find("false true no yes off on", node->text);

    if (index < 0) {
        reader_want(reader, node, "true or false");
    }
    return index % 2 == 1;
}

unsigned read_choice(struct reader *reader, const struct node *node, const char *choices,
                     unsigned fallback)
{
    g_autofree char *list = with_commas(choices);
    g_autofree char *wanted = g_strconcat("one of ", list, NULL);

    if (!is_scalar(reader, node, wanted)) {
        return fallback;
    }
    const int index = keys_find(choices, node->text);

    if (index < 0) {
        reader_want(reader, node, wanted);
    }
    return index < 0 ? fallback : (unsigned)index;
}

uint64_t read_duration(struct reader *reader, const struct node *node, uint64_t fallback)
{
    static const double units[] = {10, 1e4, 1e7, 60e7, 3600e7};
    static const char wanted[] = "a time with its unit (us, ms, s, min or h), such as 250ms, of up "
                                 "to " G_STRINGIFY(MAX_DAYS) " days";

    if (!is_scalar(reader, node, wanted) || strcmp(node->text, "0") == 0) {
        return node ? 0 : fallback;
    }
    char *end;
    const double count = g_ascii_strtod(node->text, &end);
    const int unit = keys_find("us ms s min h", end + strspn(end, " "));

    if (!g_ascii_isdigit(node->text[0]) || unit < 0 ||
        count * units[unit] > MAX_DAYS * TIME_UNITS_PER_DAY) {
        reader_want(reader, node, wanted);
        return fallback;
    }
    return (uint64_t)round(count * units[unit]);
}

bool node_is_any(const struct node *node)
{
    return node && g_ascii_strcasecmp(node->text, "any") == 0;
}
