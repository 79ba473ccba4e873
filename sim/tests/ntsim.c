#include "sim/tests/ntsim.h"

char *copy_case(const char *fixture, const char *name)
{
    g_autofree char *image = g_strdup_printf(BUILT("fixtures/%s.sys"), fixture);
    g_autofree char *pdb = g_strdup_printf(BUILT("fixtures/%s.pdb"), fixture);
    char *copy = g_strconcat(name, ".sys", NULL);

    scratch_copy(image, copy);
    scratch_copy(pdb, strrchr(pdb, '/') + 1);
    return copy;
}

json_t *read_report(const char *path)
{
    json_t *report = json_load_file(path, 0, NULL);

    assert_non_null(report);
    return report;
}

json_t *parse_lines(const char *text)
{
    json_t *objects = json_array();

    for (const char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
        assert_int_equal(
            json_array_append_new(objects, json_loadb(text, (size_t)(end - text), 0, NULL)), 0);
    }
    return objects;
}

json_t *read_events(const char *trace)
{
    const struct output *output = NTSIM("show", trace, "--format", "jsonl");
    json_int_t time = 1;

    assert_status(output, 0);

    json_t *events = parse_lines(output->out);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_int_t next =
            json_integer_value(json_object_get(json_array_get(events, i), "ts"));

        assert_true(next >= time);
        time = next;
    }
    return events;
}

const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

size_t count_events(const json_t *events, const char *function, const char *kind)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);

        count += g_pattern_match_simple(function, text_of(event, "function")) &&
                 strcmp(text_of(event, "kind"), kind) == 0;
    }
    return count;
}

json_t *calls_by_thread(const json_t *events)
{
    json_t *threads = json_object();

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        g_autofree char *tid =
            g_strdup_printf("%lld", json_integer_value(json_object_get(event, "tid")));

        if (!json_object_get(threads, tid)) {
            json_object_set_new(threads, tid, json_array());
        }
        json_array_append_new(
            json_object_get(threads, tid),
            json_sprintf("%s %s", text_of(event, "kind"), text_of(event, "function")));
    }
    return threads;
}
