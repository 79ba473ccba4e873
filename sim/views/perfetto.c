/* Chrome's Trace Event Format, which Perfetto opens. Its times are microseconds. */
#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/views/spans.h"

enum {
    FIRST_IDLE_THREAD = 1 << 30 /* They all have the id 0, and need a track each. */
};

struct exporter {
    const struct view_source *source;
    FILE *out;
    GPtrArray *names; /* of probes, quoted */
    GHashTable *named_processes;
    uint64_t count; /* of spans */
};

/* Frees `text`. */
static char *quote(char *text)
{
    g_autoptr(json_t) string = json_take_string(text);

    return json_dumps(string, JSON_ENCODE_ANY);
}

static void print_time(FILE *out, const char *key, uint64_t time)
{
    fprintf(out, ", \"%s\": %" PRIu64 ".%03" PRIu64, key, time / 1000, time % 1000);
}

/* It leaves the object open. */
static void print_start(const struct exporter *exporter, const struct span *span, char phase,
                        uint64_t time)
{
    const struct call_stack *thread = span->thread;

    fprintf(exporter->out,
            ",\n{\"ph\": \"%c\", \"name\": %s, \"cat\": \"%s\", \"pid\": %u, \"tid\": %u", phase,
            (const char *)exporter->names->pdata[span->probe],
            span->kind == SPAN_REQUEST ? "request" : "probe", thread->pid,
            thread->tid ?: FIRST_IDLE_THREAD + (uint32_t)thread->cpu);
    print_time(exporter->out, "ts", time);
}

/* A request's beginning and its end are two events with one id. */
static void print_request_edge(const struct exporter *exporter, const struct span *span, char phase,
                               uint64_t time)
{
    print_start(exporter, span, phase, time);
    fprintf(exporter->out, ", \"id\": \"0x%" PRIx64 "\", \"args\": {}}", exporter->count);
}

static bool on_span(void *context, const struct span *span)
{
    static const char *const notes[] = {
        [SPAN_CALL] = "", [SPAN_UNWOUND] = "\"unwound\": true", [SPAN_OPEN] = "\"open\": true"};
    struct exporter *exporter = context;
    FILE *out = exporter->out;

    while (exporter->names->len <= span->probe) {
        g_ptr_array_add(exporter->names,
                        quote(spans_probe_name(exporter->source, exporter->names->len)));
    }
    if (g_hash_table_add(exporter->named_processes, GUINT_TO_POINTER(span->thread->pid))) {
        g_autofree char *name = quote(spans_process_name(exporter->source, span->thread->pid));

        fprintf(out,
                ",\n{\"ph\": \"M\", \"name\": \"process_name\", \"cat\": \"__metadata\", \"pid\": "
                "%u, \"tid\": 0, \"ts\": 0, \"args\": {\"name\": %s}}",
                span->thread->pid, name);
    }
    exporter->count++;
    if (span->kind == SPAN_REQUEST) {
        print_request_edge(exporter, span, 'b', span->start);
        print_request_edge(exporter, span, 'e', span->start + span->duration);
    } else if (span->kind == SPAN_MOMENT) {
        print_start(exporter, span, 'i', span->start);
        fputs(", \"s\": \"t\", \"args\": {}}", out);
    } else {
        print_start(exporter, span, 'X', span->start);
        print_time(out, "dur", span->duration);
        fprintf(out, ", \"args\": {%s}}", notes[span->kind]);
    }
    return !ferror(out);
}

void view_perfetto(struct view_source *source, FILE *out)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(free);
    g_autoptr(GHashTable) named_processes = g_hash_table_new(NULL, NULL);
    struct exporter exporter = {source, out, names, named_processes, 0};

    fputs("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
          "{\"ph\": \"M\", \"name\": \"process_name\", \"cat\": \"__metadata\", \"pid\": 0, "
          "\"tid\": 0, \"ts\": 0, \"args\": {\"name\": \"Idle\"}}",
          out);
    g_hash_table_add(named_processes, NULL);
    spans_walk(source, &(struct span_visitor){.on_span = on_span, .context = &exporter}, NULL);
    fputs("\n]}\n", out);
}
