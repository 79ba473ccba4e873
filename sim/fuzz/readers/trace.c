/*
 * The input is a trace if it starts as one, and otherwise a plain trace (see plain_trace.h). Its
 * events go to the printers, and then to each view, with one of a few filters.
 */
#include "sim/base/text.h"
#include "sim/fuzz/readers/memory_file.h"
#include "sim/fuzz/readers/plain_trace.h"
#include "sim/fuzz/readers/target.h"
#include "sim/trace/print.h"
#include "sim/views/results.h"
#include "sim/views/view.h"

enum {
    MAX_EVENTS = 4096 /* A few compressed bytes can hold millions, which would only cost time. */
};

static void (*const views[])(struct view_source *, FILE *) = {
    view_tree, view_summary, view_jsonl, view_perfetto, view_folded, view_html};

static const char *const *const filters[] = {
    (const char *const[]){NULL},
    (const char *const[]){"fbt::*a*:entry", "fbt::*i*:return", "tp::", "syscall::", "etw::", NULL},
    (const char *const[]){"process=p*", "pid=4", "time=0..1s", NULL},
    (const char *const[]){"result=success", "result=STATUS_PENDING", NULL},
};

static void check_json(const struct trace_probe *probe, const struct log_event *event)
{
    g_autofree char *members = trace_json_members(probe);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    json_error_t error;

    trace_print_json(out, probe, members, event);
    fclose(out);

    g_autoptr(json_t) value =
        json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    assert(value || json_error_code(&error) == json_error_null_byte_in_key);
    free(text);
}

static void print_event(FILE *out, const struct trace_facts *facts, const struct log_event *event)
{
    assert(event->probe < facts->probes->len && event->kind < LOG_KIND_COUNT);
    assert(event->argument_count <= LOG_MAX_ARGUMENTS && event->data_size <= LOG_MAX_DATA);
    touch_bytes(event->data, event->data_size);

    const struct trace_probe *probe = trace_probe_of(facts, event->probe);
    trace_print_call(out, probe, event);
    check_json(probe, event);
}

/* Returns false if the trace is refused, or too long for the views. */
static bool print_events(const char *path, FILE *out)
{
    struct trace_reader *reader = trace_reader_open(path, NULL);
    const struct log_event *event = NULL;

    if (!reader) {
        return false;
    }
    for (unsigned i = 0; i < MAX_EVENTS && (event = trace_reader_next(reader)) != NULL; i++) {
        print_event(out, trace_reader_facts(reader), event);
    }
    assert(event || trace_reader_facts(reader)->ending != TRACE_NOT_AT_END);
    trace_reader_close(reader);
    return !event;
}

static void show(const char *path, const char *const *specs, FILE *out)
{
    struct filter *filter = filter_parse(specs, NULL);

    assert(filter);
    g_autoptr(GArray) results =
        filter_has_results(filter) ? results_find(path, filter, NULL) : NULL;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        struct trace_reader *reader = trace_reader_open(path, NULL);
        struct view_source source;

        view_source_init(&source, reader, filter->probes);
        source.filter = specs[0] ? filter : NULL;
        source.results = results;
        source.symbols = symbols_create(source.facts, NULL, NULL, SYMBOL_FOLDER "/trace");
        views[i](&source, out);
        view_source_has_match(&source);
        symbols_free(source.symbols);
        view_source_clear(&source);
        trace_reader_close(reader);
    }
    filter_free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *out;
    g_autoptr(GByteArray) trace = g_byte_array_new();

    out = out ?: fopen("/dev/null", "we");
    assert(out);
    if (size >= strlen(TRACE_MAGIC) && memcmp(data, TRACE_MAGIC, strlen(TRACE_MAGIC)) == 0) {
        g_byte_array_append(trace, data, (unsigned)size);
    } else {
        plain_trace_pack(data, size, trace);
    }
    const char *path = store_in_memory(trace->data, trace->len);
    if (print_events(path, out)) {
        show(path, filters[size % COUNT_OF(filters)], out);
    }
    return 0;
}
