/* The files and the registry values that are there before any driver loads. */
#include "sim/scenario/locate.h"
#include "sim/scenario/read/reader.h"

#define SERVICES_KEY "\\Registry\\Machine\\System\\CurrentControlSet\\Services\\"

/* The registry's numbers for the types of value. */
enum value_type {
    VALUE_STRING = 1,
    VALUE_EXPAND_STRING = 2,
    VALUE_BINARY = 3,
    VALUE_DWORD = 4,
    VALUE_STRINGS = 7,
    VALUE_QWORD = 11,
};

/* A mapping's key, as a node. */
static struct node key_of(const struct node *value)
{
    return (struct node){.line = value->key_line,
                         .key = value->key,
                         .text = value->key,
                         .length = strlen(value->key)};
}

static struct step *add_step(struct reader *reader, enum plan_operation operation,
                             const struct node *node, const char *kind, const char *name)
{
    struct step *step = step_new(operation);

    if (reader->scenario->setup->len == READER_MAX_STEPS) {
        reader_fail(reader, node->key_line,
                    "a scenario may have %d files, registry keys and values in all",
                    READER_MAX_STEPS);
    }
    step->line = node->key_line;
    step->title = g_strdup_printf("the %s '%s'", kind, node->key);
    step->parts[PLAN_NAME] = step_text(name);
    g_ptr_array_add(reader->scenario->setup, step);
    return step;
}

void read_files(struct reader *reader, const struct node *node)
{
    for (size_t i = 0; read_mapping(reader, node, NULL) && i < node->items->len; i++) {
        const struct node *contents = node->items->pdata[i];
        const struct node key = key_of(contents);
        g_autofree char *path = g_strdelimit(g_strdup(read_name(reader, &key)), "/", '\\');

        const bool is_on_c = g_ascii_toupper(path[0]) == 'C';

        if ((!is_on_c && reader_find_disk(reader, path[0]) == PLAN_NONE) ||
            !g_str_has_prefix(path + 1, ":\\")) {
            reader_fail(
                reader, key.line,
                "'%.80s' is not a path on drive C or on one of 'disks', such as C:\\Temp\\a.txt",
                path);
            return;
        }
        g_autofree char *whole = g_strconcat("\\??\\", path, NULL);
        struct step *step = add_step(reader, is_on_c ? PLAN_ADD_FILE : PLAN_WRITE_FILE, contents,
                                     "file", is_on_c ? path + strlen("C:") : whole);

        step->head.operands.file = PLAN_NONE;
        step->parts[PLAN_INPUT] = read_bytes(reader, contents, NULL);
    }
}

/* Each string ends in a NUL, and an empty one ends the list. */
static GBytes *read_strings(struct reader *reader, const struct node *node)
{
    static const uint8_t end[sizeof(uint16_t)];
    GByteArray *all = g_byte_array_new();
    const struct node *item;

    FOR_EACH_ITEM (item, reader, node) {
        g_autoptr(GBytes) one = step_text(read_name(reader, item));

        g_byte_array_append(all, g_bytes_get_data(one, NULL), (unsigned)g_bytes_get_size(one));
    }
    return g_byte_array_free_to_bytes(g_byte_array_append(all, end, sizeof(end)));
}

static GBytes *read_data(struct reader *reader, const struct node *node, enum value_type type)
{
    const size_t size = type == VALUE_DWORD ? sizeof(uint32_t) : sizeof(uint64_t);

    switch (type) {
    case VALUE_BINARY:
        return read_bytes(reader, node, NULL);
    case VALUE_STRINGS:
        return read_strings(reader, node);
    case VALUE_DWORD:
    case VALUE_QWORD:
        return g_bytes_new(&(uint64_t){GUINT64_TO_LE(read_integer(reader, node, size))}, size);
    default:
        return step_text(read_text(reader, node));
    }
}

static void read_value(struct reader *reader, const struct node *node, const char *key_path)
{
    static const char names[] = "dword qword string expand-string strings binary";
    static const enum value_type types[] = {VALUE_DWORD,         VALUE_QWORD,   VALUE_STRING,
                                            VALUE_EXPAND_STRING, VALUE_STRINGS, VALUE_BINARY};
    const struct node name = key_of(node);

    if (node->kind != NODE_MAPPING || node->items->len != 1) {
        reader_want(reader, node, "a value with its type, such as {dword: 1} or {string: text}");
    }
    if (!read_mapping(reader, node, names)) {
        return;
    }
    const struct node *data = node->items->pdata[0];
    const struct node type_name = key_of(data);
    const enum value_type type = types[read_choice(reader, &type_name, names, 0)];
    struct step *step = add_step(reader, PLAN_SET_VALUE, node, "registry value", key_path);

    step->head.operands.value_type = type;
    step->parts[PLAN_DETAIL] = step_text(read_text(reader, &name));
    step->parts[PLAN_INPUT] = read_data(reader, data, type);
}

static char *key_path(const char *name)
{
    static const struct {
        const char *prefix;
        const char *path;
    } roots[] = {
        {"\\Registry\\", "\\Registry\\"},
        {"HKLM\\", "\\Registry\\Machine\\"},
        {"HKEY_LOCAL_MACHINE\\", "\\Registry\\Machine\\"},
        {"HKU\\", "\\Registry\\User\\"},
        {"HKEY_USERS\\", "\\Registry\\User\\"},
        {"HKCU\\", NULL},
        {"HKCR\\", NULL},
        {"HKEY_", NULL},
        {"\\", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const size_t length = strlen(roots[i].prefix);

        if (g_ascii_strncasecmp(name, roots[i].prefix, length) == 0) {
            return roots[i].path ? g_strconcat(roots[i].path, name + length, NULL) : NULL;
        }
    }
    return g_strconcat(SERVICES_KEY, name, NULL);
}

void read_registry(struct reader *reader, const struct node *node)
{
    for (size_t i = 0; read_mapping(reader, node, NULL) && i < node->items->len; i++) {
        const struct node *values = node->items->pdata[i];
        const struct node key = key_of(values);
        g_autofree char *name = locate_expand(read_name(reader, &key), reader->scenario->arch);
        g_autofree char *path = key_path(name);

        if (!path) {
            reader_fail(reader, key.line, "'%.80s' is under neither HKLM nor HKU", name);
            return;
        }
        add_step(reader, PLAN_CREATE_KEY, values, "registry key", path);
        for (size_t j = 0; read_mapping(reader, values, NULL) && j < values->items->len; j++) {
            read_value(reader, values->items->pdata[j], path);
        }
    }
}
