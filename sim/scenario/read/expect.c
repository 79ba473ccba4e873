/* What a scenario expects of a step, and of the whole run. */
#include "sim/base/text.h"
#include "sim/inspect/names.h"
#include "sim/scenario/read/reader.h"

typedef const struct named_code *code_table(size_t *count);

/* A number, or a name from the table, which may lack `prefix`. */
static uint32_t read_code(struct reader *reader, const struct node *node, code_table *get_table,
                          const char *prefix)
{
    const char *name = read_name(reader, node);

    if (reader->error || g_ascii_isdigit(*name) || *name == '-') {
        return (uint32_t)read_integer(reader, node, sizeof(uint32_t));
    }
    size_t count;
    const struct named_code *table = get_table(&count);

    for (size_t i = 0; i < count; i++) {
        const char *own = table[i].name;

        if (g_ascii_strcasecmp(own, name) == 0 ||
            (g_str_has_prefix(own, prefix) &&
             g_ascii_strcasecmp(own + strlen(prefix), name) == 0)) {
            return table[i].code;
        }
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (size_t i = 0; i < count; i++) {
        g_ptr_array_add(names, (char *)table[i].name);
    }
    g_autofree char *nearest = text_nearest(name, names, 1);
    reader_fail(reader, node->line,
                "'%.80s' is not a known name, and the nearest is %s; write a hex number with 0x",
                name, nearest);
    return 0;
}

static uint32_t read_status(struct reader *reader, const struct node *node)
{
    return read_code(reader, node, status_table, "STATUS_");
}

static void read_statuses(struct reader *reader, const struct node *node, struct step *step)
{
    GByteArray *statuses = g_byte_array_new();
    const struct node *item;

    FOR_EACH_ITEM (item, reader, node) {
        const uint32_t status = node_is_any(item) ? 0 : read_status(reader, item);

        step->head.checks |= node_is_any(item) ? PLAN_ANY_STATUS : 0;
        g_byte_array_append(statuses, (const uint8_t *)&status, sizeof(status));
    }
    if (statuses->len == 0) {
        reader_want(reader, node, "a status, a list of them, or any");
    }
    g_bytes_unref(step->parts[PLAN_STATUSES]);
    step->parts[PLAN_STATUSES] = g_byte_array_free_to_bytes(statuses);
}

static void read_prints(struct reader *reader, const struct node *node, GArray *prints)
{
    static const char *const keys[] = {"prints", "never-prints"};
    const struct node *item;

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct node *list = node_get(node, keys[i]);

        if (list && !read_item(reader, list, 0)) {
            reader_want(reader, list, "some text, or a list of texts");
        }
        FOR_EACH_ITEM (item, reader, list) {
            const struct expected_print print = {g_strdup(read_text(reader, item)), i != 0,
                                                 item->line};

            if (*print.text == '\0') {
                reader_want(reader, item, "some text");
            }
            g_array_append_val(prints, print);
        }
    }
}

static bool has_fixed_byte(GBytes *mask)
{
    size_t size;
    const void *bytes = g_bytes_get_data(mask, &size);

    return size != 0 && memchr(bytes, UINT8_MAX, size);
}

void read_step_expectations(struct reader *reader, const struct node *node, const char *keys,
                            struct step *step)
{
    if (!read_mapping(reader, node, keys)) {
        return;
    }
    const struct node *information = node_get(node, "information");
    const struct node *exit_status = node_get(node, "exit");
    const struct node *out = node_get(node, "out");
    const struct node *buffer = node_get(node, "buffer");

    if (node_get(node, "status")) {
        read_statuses(reader, node_get(node, "status"), step);
    }
    if (information) {
        step->head.checks |= PLAN_CHECK_INFORMATION;
        step->head.information =
            read_integer(reader, information, arch_pointer_size(reader->scenario->arch));
    }
    if (node_is_any(exit_status)) {
        step->head.checks &= ~(uint32_t)PLAN_CHECK_INFORMATION;
    } else if (exit_status) {
        step->head.information = read_status(reader, exit_status);
    }
    if (out && buffer) {
        reader_fail(reader, buffer->key_line, "expect either 'out' or 'buffer'");
    } else if (out || buffer) {
        step->head.checks |= out ? PLAN_CHECK_OUTPUT : PLAN_CHECK_BUFFER;
        step->parts[PLAN_EXPECTED] = read_bytes(reader, out ?: buffer, &step->parts[PLAN_MASK]);
        if (buffer && !has_fixed_byte(step->parts[PLAN_MASK])) {
            reader_fail(reader, buffer->line,
                        "any buffer would match this; give at least one byte");
        }
    }
    read_prints(reader, node, step->prints);
}

static void read_bugcheck(struct reader *reader, const struct node *node,
                          struct expectations *expect)
{
    const struct node *code = node;
    const struct node *item;

    if (node->kind == NODE_MAPPING && read_mapping(reader, node, "code parameters")) {
        code = reader_require(reader, node, node_get(node, "code"), "code");
    }
    expect->has_bugcheck = true;
    expect->bugcheck = read_code(reader, code, bugcheck_table, "");
    FOR_EACH_ITEM (item, reader, node_get(node, "parameters")) {
        if (item_index == COUNT_OF(expect->parameters)) {
            reader_fail(reader, item->line, "a bugcheck has four parameters");
        } else if (!node_is_any(item)) {
            expect->has_parameter[item_index] = true;
            expect->parameters[item_index] =
                read_integer(reader, item, arch_pointer_size(reader->scenario->arch));
        }
    }
}

static void read_event_count(struct reader *reader, const struct node *node)
{
    if (!read_mapping(reader, node, "probe count at-least at-most paired")) {
        return;
    }
    const struct node *count = node_get(node, "count");
    const struct node *fewest = node_get(node, "at-least");
    const struct node *most = node_get(node, "at-most");
    const size_t index = read_probe(
        reader, reader_require(reader, node, node_get(node, "probe"), "probe"), PROBE_COUNTED);
    struct probe_use *use = &g_array_index(reader->scenario->probe_uses, struct probe_use, index);

    use->must_pair = read_flag(reader, node_get(node, "paired"), false);
    if (count ? fewest || most : !fewest && !most && !use->must_pair) {
        reader_fail(reader, node->line, "give either 'count', or 'at-least' and/or 'at-most'");
    }
    use->fewest = read_number(reader, count ?: fewest, 0, INT64_MAX, 0);
    use->most = read_number(reader, count ?: most, use->fewest, INT64_MAX, INT64_MAX);
    if (fewest && use->fewest == 0 && !most) {
        reader_fail(reader, node->line, "any count is at least 0; for none, write 'count: 0'");
    }
}

static void read_outcome(struct reader *reader, const struct node *node,
                         struct expectations *expect)
{
    static const enum outcome outcomes[] = {OUTCOME_OK,       OUTCOME_FAILED,
                                            OUTCOME_BUGCHECK, OUTCOME_TRIPLE_FAULT,
                                            OUTCOME_HANG,     OUTCOME_UNSUPPORTED};
    const struct node *outcome = node_get(node, "outcome");
    const struct node *bugcheck = node_get(node, "bugcheck");
    const struct node *cause = node_get(node, "cause");

    expect->line = (bugcheck ?: outcome ?: node)->line;
    expect->outcome = bugcheck ? OUTCOME_BUGCHECK : OUTCOME_OK;
    if (outcome) {
        expect->outcome = outcomes[read_choice(
            reader, outcome, "ok failed bugcheck triple-fault hang unsupported", 0)];
    }
    if (bugcheck && expect->outcome != OUTCOME_BUGCHECK) {
        reader_fail(reader, bugcheck->key_line, "'bugcheck' does not go with the outcome %s",
                    outcome_name(expect->outcome));
    }
    if (cause && expect->outcome == OUTCOME_OK) {
        reader_fail(reader, cause->key_line, "'cause' does not go with the outcome ok");
    }
    if (bugcheck) {
        read_bugcheck(reader, bugcheck, expect);
    }
    expect->cause = cause ? g_strdup(read_name(reader, cause)) : NULL;
}

void read_expectations(struct reader *reader, const struct node *node)
{
    struct expectations *expect = &reader->scenario->expect;
    const struct node *dropped = node_get(node, "dropped");
    const struct node *item;

    if (!read_mapping(reader, node, KEYS_OF_RUN " " KEYS_OF_PRINTS)) {
        return;
    }
    read_outcome(reader, node, expect);
    read_prints(reader, node, expect->prints);
    expect->dropped_line = dropped ? dropped->line : 0;
    expect->dropped = read_number(reader, dropped, 0, INT64_MAX, 0);
    FOR_EACH_ITEM (item, reader, node_get(node, "events")) {
        read_event_count(reader, item);
    }
}
