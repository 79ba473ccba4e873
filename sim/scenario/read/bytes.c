/* The ways to write a string of bytes. */
#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/scenario/read/reader.h"

#define SPACES     " \t\r\n"
#define SEPARATORS SPACES ",-"

struct pattern {
    GByteArray *bytes;
    GByteArray *mask; /* NULL unless "??" may stand for a byte */
};

static void add_node(struct reader *reader, const struct node *node, const struct pattern *pattern);

/* False if that many more would pass a limit. */
static bool reserve(struct reader *reader, const struct node *node, const struct pattern *pattern,
                    uint64_t size)
{
    if (!range_fits(pattern->bytes->len, size, PLAN_MAX_TRANSFER)) {
        reader_fail(reader, node->line, "a string of bytes may have up to %d MiB",
                    PLAN_MAX_TRANSFER >> 20);
    } else if (!range_fits(reader->data_size, size, READER_MAX_DATA)) {
        reader_fail(reader, node->line, "a scenario's strings of bytes may have %d MiB in all",
                    READER_MAX_DATA >> 20);
    }
    reader->data_size += size;
    return !reader->error;
}

static void add_bytes(struct reader *reader, const struct node *node, const struct pattern *pattern,
                      const void *bytes, size_t size)
{
    const unsigned start = pattern->bytes->len;

    if (size == 0 || !reserve(reader, node, pattern, size)) {
        return;
    }
    g_byte_array_append(pattern->bytes, bytes, (unsigned)size);
    if (pattern->mask) {
        g_byte_array_set_size(pattern->mask, pattern->bytes->len);
        memset(pattern->mask->data + start, UINT8_MAX, size);
    }
}

static void add_pair(struct reader *reader, const struct node *node, const struct pattern *pattern,
                     const char *pair)
{
    const bool is_wild = pattern->mask && pair[0] == '?' && pair[1] == '?';
    const uint8_t byte = is_wild ? 0 : (uint8_t)text_hex_pair(pair);

    if (!is_wild && text_hex_pair(pair) < 0) {
        reader_want(reader, node,
                    "bytes as pairs of hex digits, such as \"29 00\"; or {text: ...}, {u32: ...} "
                    "or the like");
    }
    add_bytes(reader, node, pattern, &byte, sizeof(byte));
    if (is_wild && !reader->error) {
        pattern->mask->data[pattern->mask->len - 1] = 0;
    }
}

static void add_hex(struct reader *reader, const struct node *node, const struct pattern *pattern)
{
    const char *end = node->text + node->length;

    /* A dash at the start would be a minus sign. */
    for (const char *word = node->text + strspn(node->text, SPACES); word < end && !reader->error;
         word += strspn(word, SEPARATORS)) {
        const size_t length = strcspn(word, SEPARATORS);

        if (g_ascii_strncasecmp(word, "0x", 2) == 0) {
            if (length != strlen("0x00")) { /* Which end would come first? */
                reader_fail(reader, node->line,
                            "'%.*s' is not one byte; write a number as {u32: %.*s} or the like, "
                            "and bytes without 0x",
                            (int)MIN(length, 40), word, (int)MIN(length, 40), word);
            }
            word += 2;
        }
        add_pair(reader, node, pattern, word);
        word += reader->error ? 0 : 2;
    }
}

static void add_text(struct reader *reader, const struct node *node, const struct pattern *pattern)
{
    if (node->kind != NODE_SCALAR) {
        reader_want(reader, node, "text");
    } else if (strcmp(node->key, "text") == 0) {
        add_bytes(reader, node, pattern, node->text, node->length);
    } else {
        size_t size = 0;
        g_autofree char *wide =
            g_convert(node->text, (gssize)node->length, "UTF-16LE", "UTF-8", NULL, &size, NULL);

        add_bytes(reader, node, pattern, wide, size);
    }
}

static void add_integers(struct reader *reader, const struct node *node,
                         const struct pattern *pattern)
{
    const size_t size = strcmp(node->key, "pointer") == 0
                            ? arch_pointer_size(reader->scenario->arch)
                            : strtoul(node->key + 1, NULL, 10) / CHAR_BIT;
    const struct node *item;

    if (node_is_null(node)) {
        reader_want(reader, node, "a number, or a list of them");
    }
    FOR_EACH_ITEM (item, reader, node) {
        const uint64_t value = GUINT64_TO_LE(read_integer(reader, item, size));

        add_bytes(reader, item, pattern, &value, size);
    }
}

static void add_file(struct reader *reader, const struct node *node, const struct pattern *pattern)
{
    const char *path = read_data_path(reader, node);
    g_autoptr(GError) error = NULL;

    if (!path) {
        return;
    }
    g_autoptr(GBytes) bytes = file_read(path, PLAN_MAX_TRANSFER, "a file of data", &error);

    if (!bytes) {
        reader_fail(reader, node->line, "%s", error->message);
        return;
    }
    add_bytes(reader, node, pattern, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* Makes what follows `start` occur `times` times in all. */
static void repeat_tail(GByteArray *array, size_t start, size_t times)
{
    const size_t size = array->len - start;

    g_byte_array_set_size(array, (unsigned)(start + size * times));
    for (size_t i = start + size; i < array->len; i++) {
        array->data[i] = array->data[i - size];
    }
}

static void add_repeats(struct reader *reader, const struct node *node,
                        const struct pattern *pattern)
{
    const size_t start = pattern->bytes->len;
    const uint64_t times = read_number(
        reader, reader_require(reader, node, node_get(node, "times"), "times"), 1, UINT32_MAX, 1);

    add_node(reader, reader_require(reader, node, node_get(node, "repeat"), "repeat"), pattern);
    if (reserve(reader, node, pattern, (pattern->bytes->len - start) * (times - 1))) {
        repeat_tail(pattern->bytes, start, times);
        if (pattern->mask) {
            repeat_tail(pattern->mask, start, times);
        }
    }
}

static void add_form(struct reader *reader, const struct node *node, const struct pattern *pattern)
{
    if (!read_mapping(reader, node, KEYS_OF_BYTES)) {
        return;
    }
    const bool repeats = node_get(node, "repeat") || node_get(node, "times");

    if (node->items->len == 0 || node->items->len > (repeats ? 2 : 1)) {
        reader_fail(reader, node->line,
                    "give one form of bytes here; for several, write a list: [{u32: 1}, {u8: 2}]");
    } else if (repeats) {
        add_repeats(reader, node, pattern);
    } else if (node_get(node, "text") || node_get(node, "utf16")) {
        add_text(reader, node->items->pdata[0], pattern);
    } else if (node_get(node, "file")) {
        add_file(reader, node->items->pdata[0], pattern);
    } else {
        add_integers(reader, node->items->pdata[0], pattern);
    }
}

static void add_node(struct reader *reader, const struct node *node, const struct pattern *pattern)
{
    const struct node *item;

    FOR_EACH_ITEM (item, reader, node) {
        if (item->kind == NODE_SCALAR) {
            add_hex(reader, item, pattern);
        } else if (item->kind == NODE_MAPPING) {
            add_form(reader, item, pattern);
        } else {
            add_node(reader, item, pattern);
        }
    }
}

GBytes *read_bytes(struct reader *reader, const struct node *node, GBytes **mask)
{
    const struct pattern pattern = {g_byte_array_new(), mask ? g_byte_array_new() : NULL};

    add_node(reader, node, &pattern);
    if (mask) {
        *mask = g_byte_array_free_to_bytes(pattern.mask);
    }
    return g_byte_array_free_to_bytes(pattern.bytes);
}
