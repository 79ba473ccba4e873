#include "sim/views/filter.h"

#include "sim/base/probe_spec.h"
#include "sim/base/text.h"
#include "sim/trace/duration.h"
#include "sim/trace/status.h"

enum {
    NEAR_NAMES = 3
};

struct range {
    uint64_t first;
    uint64_t last;
};

static bool add_range(struct filter *filter, enum filter_kind kind, uint64_t first, uint64_t last)
{
    const struct range range = {first, last};

    g_array_append_val(filter->ranges[kind], range);
    return true;
}

static bool parse_id(struct filter *filter, enum filter_kind kind, const char *text, GError **error)
{
    uint64_t id;

    return text_to_number(text, 0, UINT32_MAX, &id) ? add_range(filter, kind, id, id)
                                                    : refuse(error, "an id is a 32-bit number");
}

static bool parse_time(struct filter *filter, const char *text, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "..", -1);
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;

    if (g_strv_length(ends) != 2 || (*ends[0] && !duration_parse(ends[0], &first)) ||
        (*ends[1] && !duration_parse(ends[1], &last))) {
        return refuse(error, "write FROM..TO in ns, us, ms or s, as in time=1.5ms..2ms; "
                             "either may be left out");
    }
    return first <= last ? add_range(filter, FILTER_TIME, first, last)
                         : refuse(error, "it ends before it starts");
}

static bool parse_result(struct filter *filter, const char *text, GError **error)
{
    const bool is_error = g_ascii_strcasecmp(text, "error") == 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    size_t count;
    const struct named_code *statuses = status_table(&count);
    uint64_t number;

    if (is_error || g_ascii_strcasecmp(text, "success") == 0) {
        return add_range(filter, FILTER_OUTCOME, is_error, is_error);
    }
    if (text_to_number(text, 0, UINT64_MAX, &number)) {
        return add_range(filter, FILTER_RESULT, number, number);
    }
    for (size_t i = 0; i < count; i++) {
        if (g_ascii_strcasecmp(text, statuses[i].name) == 0) {
            return add_range(filter, FILTER_STATUS, statuses[i].code, statuses[i].code);
        }
        g_ptr_array_add(names, (char *)statuses[i].name);
    }
    g_autofree char *nearest = text_nearest(text, names, NEAR_NAMES);
    return refuse(error, "a result is error, success, a number, or a status such as %s", nearest);
}

static bool parse_condition(struct filter *filter, const char *text, GError **error)
{
    const char *value = strchr(text, '=') + 1;

    if (g_str_has_prefix(text, "pid=")) {
        return parse_id(filter, FILTER_PID, value, error);
    }
    if (g_str_has_prefix(text, "tid=")) {
        return parse_id(filter, FILTER_TID, value, error);
    }
    if (g_str_has_prefix(text, "time=")) {
        return parse_time(filter, value, error);
    }
    if (g_str_has_prefix(text, "result=")) {
        return parse_result(filter, value, error);
    }
    if (g_str_has_prefix(text, "process=")) {
        g_ptr_array_add(filter->processes, probe_spec_pattern(value));
        return true;
    }
    return refuse(error, "a filter is a probe, or one of pid=, tid=, process=, time= and result=");
}

/* A probe may be on C++'s operator=, but then a colon comes first. */
static bool parse_one(struct filter *filter, const char *text, GError **error)
{
    if (text[strcspn(text, ":=")] != '=') {
        struct probe_spec *spec = probe_spec_parse(text, error);

        if (spec) {
            g_ptr_array_add(filter->probes, spec);
        }
        return spec != NULL;
    }
    if (!parse_condition(filter, text, error)) {
        g_prefix_error(error, "--filter %s: ", text);
        return false;
    }
    return true;
}

struct filter *filter_parse(const char *const *texts, GError **error)
{
    struct filter *filter = g_new(struct filter, 1);

    filter->probes = probe_spec_parse_all(NULL, NULL);
    filter->processes = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < FILTER_KIND_COUNT; i++) {
        filter->ranges[i] = g_array_new(FALSE, FALSE, sizeof(struct range));
    }
    for (; texts && *texts; texts++) {
        if (!parse_one(filter, *texts, error)) {
            filter_free(filter);
            return NULL;
        }
    }
    return filter;
}

void filter_free(struct filter *filter)
{
    g_ptr_array_unref(filter->probes);
    g_ptr_array_unref(filter->processes);
    for (size_t i = 0; i < FILTER_KIND_COUNT; i++) {
        g_array_unref(filter->ranges[i]);
    }
    g_free(filter);
}

static bool contains(const GArray *ranges, uint64_t value)
{
    for (size_t i = 0; i < ranges->len; i++) {
        const struct range *range = &g_array_index(ranges, struct range, i);

        if (value >= range->first && value <= range->last) {
            return true;
        }
    }
    return false;
}

static bool allows(const GArray *ranges, uint64_t value)
{
    return ranges->len == 0 || contains(ranges, value);
}

bool filter_keeps_event(const struct filter *filter, const struct log_event *event)
{
    return allows(filter->ranges[FILTER_PID], event->pid) &&
           allows(filter->ranges[FILTER_TID], event->tid) &&
           allows(filter->ranges[FILTER_TIME], event->time);
}

bool filter_keeps_process(const struct filter *filter, const char *name)
{
    for (size_t i = 0; name && i < filter->processes->len; i++) {
        const char *pattern = filter->processes->pdata[i];
        const char *dot = strrchr(name, '.');
        g_autofree char *stem = dot ? g_strndup(name, (size_t)(dot - name)) : NULL;

        if (probe_spec_matches(pattern, name) || (stem && probe_spec_matches(pattern, stem))) {
            return true;
        }
    }
    return filter->processes->len == 0;
}

bool filter_has_results(const struct filter *filter)
{
    return filter->ranges[FILTER_RESULT]->len != 0 || filter->ranges[FILTER_STATUS]->len != 0 ||
           filter->ranges[FILTER_OUTCOME]->len != 0;
}

bool filter_keeps_result(const struct filter *filter, const struct trace_probe *probe,
                         const struct log_event *end)
{
    const uint32_t status = (uint32_t)trace_result(end);
    const bool is_unwind = end->kind == LOG_UNWIND;

    if ((is_unwind || probe->returns_status) &&
        contains(filter->ranges[FILTER_OUTCOME], is_unwind || status_is_failure(status))) {
        return true;
    }
    if (is_unwind && end->value == 0) { /* It was jumped out of, and has no result. */
        return false;
    }
    return contains(filter->ranges[FILTER_STATUS], status) ||
           contains(filter->ranges[FILTER_RESULT], probe->returns_status ? status : end->value);
}
