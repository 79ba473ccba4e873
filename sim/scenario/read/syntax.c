#include "sim/scenario/read/syntax.h"

#include "cores/base/bytes.h"

/* libyaml says what it did not expect, which is seldom what the user did wrong. */
static const char *find_advice(const char *problem, GBytes *bytes)
{
    static const struct {
        const char *problem; /* part of libyaml's text */
        const char *sign;    /* part of the file */
        const char *advice;
    } table[] = {
        {"escape", "",
         "; between double quotes a backslash starts an escape, so use single quotes"},
        {"hexdecimal", "",
         "; between double quotes a backslash starts an escape, so use single quotes"},
        {"any token", "```", "; remove Markdown's fences (```)"},
        {"", "\xc2\xa0", "; the file has a no-break space, which YAML does not take for a space"},
        {"tab", "", "; indent with spaces, not tabs"},
        {"any token", "\t", "; indent with spaces, not tabs"},
        {"any token", "", "; put text that starts with a sign in quotes"},
        {"':'", "", "; check the indentation, and put text that has a colon in quotes"},
        {"mapping values", "", "; check the indentation, and put text that has a colon in quotes"},
        {"", "{arch}", "; a name with {arch} may need quotes"},
    };
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);

    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strstr(problem, table[i].problem) &&
            memmem(text, size, table[i].sign, strlen(table[i].sign))) {
            return table[i].advice;
        }
    }
    return "";
}

static size_t line_at(GBytes *bytes, size_t offset)
{
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    size_t line = 1;

    for (size_t i = 0; i < MIN(size, offset); i++) {
        line += text[i] == '\n';
    }
    return line;
}

bool syntax_refuse(const yaml_parser_t *parser, const char *path, GBytes *bytes, GError **error)
{
    if (parser->error == YAML_READER_ERROR) { /* It decodes characters, and knows no lines. */
        return refuse(
            error, "%s:%zu: %s; a scenario is text in UTF-8, or in UTF-16 with a byte-order mark",
            path, line_at(bytes, parser->problem_offset), parser->problem);
    }
    g_autofree char *context = parser->context
                                   ? g_strdup_printf(" %s that starts on line %zu", parser->context,
                                                     parser->context_mark.line + 1)
                                   : NULL;
    return refuse(error, "%s:%zu: bad YAML: %s%s%s", path, parser->problem_mark.line + 1,
                  parser->problem, context ?: "", find_advice(parser->problem, bytes));
}
