/*
 * The input is a trace if it starts as one, and otherwise a plain trace (see plain_trace.h). Its
 * events go to the printers, and then to each view, with filters and without.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "sim/base/probe_spec.h"
#include "sim/fuzz/readers/plain_trace.h"
#include "sim/fuzz/readers/target.h"
#include "sim/trace/print.h"
#include "sim/views/view.h"

enum {
    MAX_EVENTS = 4096 /* A few compressed bytes can hold millions, which would only cost time. */
};

static void (*const views[])(struct view_source *, FILE *) = {view_tree, view_summary, view_jsonl};

/* The reader takes a path. This one leads to memory. */
static const char *store(const uint8_t *data, size_t size)
{
    static char *path;
    static int file;

    if (!path) {
        file = memfd_create("trace", MFD_CLOEXEC);
        path = g_strdup_printf("/proc/self/fd/%d", file);
    }
    const bool is_stored = ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size;
    assert(is_stored);
    return path;
}

static void print_event(FILE *out, const struct trace_facts *facts, const struct log_event *event)
{
    assert(event->probe < facts->probes->len && event->kind < LOG_KIND_COUNT);
    assert(event->argument_count <= LOG_MAX_ARGUMENTS && event->data_size <= LOG_MAX_DATA);
    touch_bytes(event->data, event->data_size);

    const struct trace_probe *probe = trace_probe_of(facts, event->probe);
    g_autofree char *members = trace_json_members(probe);

    trace_print_call(out, probe, event);
    trace_print_json(out, probe, members, event);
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
    g_autoptr(GPtrArray) filters = probe_spec_parse_all(specs, NULL);

    assert(filters);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        struct trace_reader *reader = trace_reader_open(path, NULL);
        struct view_source source;

        view_source_init(&source, reader, filters);
        views[i](&source, out);
        view_source_has_match(&source);
        view_source_clear(&source);
        trace_reader_close(reader);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const specs[] = {"fbt::*a*:entry", "fbt::*i*:return", "tp::", NULL};
    static FILE *out;
    g_autoptr(GByteArray) trace = g_byte_array_new();

    out = out ?: fopen("/dev/null", "we");
    assert(out);
    if (size >= strlen(TRACE_MAGIC) && memcmp(data, TRACE_MAGIC, strlen(TRACE_MAGIC)) == 0) {
        g_byte_array_append(trace, data, (unsigned)size);
    } else {
        plain_trace_pack(data, size, trace);
    }
    const char *path = store(trace->data, trace->len);
    if (print_events(path, out)) {
        show(path, size % 2 ? specs : NULL, out);
    }
    return 0;
}
