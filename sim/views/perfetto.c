/* Chrome's Trace Event Format, which Perfetto opens. Its times are microseconds. */
#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/views/spans.h"

enum {
    FIRST_IDLE_THREAD = 1 << 30 /* They all have the id 0, and need a track each. */
};

struct export
{
    const struct view_source *source;
    FILE *out;
    GPtrArray *names; /* of probes, quoted */
    GHashTable *named_processes;
    uint64_t count; /* of spans */
};

static char *quote(char *text)
{
    g_autoptr(json_t) string = json_string(text);

    g_free(text);
    return json_dumps(string, JSON_ENCODE_ANY);
}

static void print_time(FILE *out, const char *key, uint64_t time)
{
    fprintf(out, ", \"%s\": %" PRIu64 ".%03" PRIu64, key, time / 1000, time % 1000);
}

/* It leaves the object open. */
static void print_start(const struct export *export, const struct span *span, char phase,
                        uint64_t time)
{
    const struct call_stack *thread = span->thread;

    fprintf(export->out,
            ",\n{\"ph\": \"%c\", \"name\": %s, \"cat\": \"%s\", \"pid\": %u, \"tid\": %u", phase,
            (const char *)export->names->pdata[span->probe],
            span->kind == SPAN_REQUEST ? "request" : "probe", thread->pid,
            thread->tid ?: FIRST_IDLE_THREAD + (uint32_t)thread->cpu);
    print_time(export->out, "ts", time);
}

static bool on_span(void *context, const struct span *span)
{
    static const char *const notes[] = {
        [SPAN_CALL] = "", [SPAN_UNWOUND] = "\"unwound\": true", [SPAN_OPEN] = "\"open\": true"};
    struct export *export = context;
    FILE *out = export->out;

    while (export->names->len <= span->probe) {
        g_ptr_array_add(export->names, quote(spans_probe_name(export->source, export->names->len)));
    }
    if (g_hash_table_add(export->named_processes, GUINT_TO_POINTER(span->thread->pid))) {
        g_autofree char *name = quote(spans_process_name(export->source, span->thread->pid));

        fprintf(out,
                ",\n{\"ph\": \"M\", \"name\": \"process_name\", \"cat\": \"__metadata\", \"pid\": "
                "%u, \"tid\": 0, \"ts\": 0, \"args\": {\"name\": %s}}",
                span->thread->pid, name);
    }
    export->count++;
    if (span->kind == SPAN_REQUEST) {
        for (size_t end = 0; end < 2; end++) {
            print_start(export, span, "be"[end], span -> start + end * span -> duration);
            fprintf(out, ", \"id\": \"0x%" PRIx64 "\", \"args\": {}}", export->count);
        }
    } else if (span->kind == SPAN_MOMENT) {
        print_start(export, span, 'i', span->start);
        fputs(", \"s\": \"t\", \"args\": {}}", out);
    } else {
        print_start(export, span, 'X', span->start);
        print_time(out, "dur", span->duration);
        fprintf(out, ", \"args\": {%s}}", notes[span->kind]);
    }
    return !ferror(out);
}

void view_perfetto(struct view_source *source, FILE *out)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(free);
    g_autoptr(GHashTable) named_processes = g_hash_table_new(NULL, NULL);
    struct export export = {source, out, names, named_processes, 0};

    fputs("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
          "{\"ph\": \"M\", \"name\": \"process_name\", \"cat\": \"__metadata\", \"pid\": 0, "
          "\"tid\": 0, \"ts\": 0, \"args\": {\"name\": \"Idle\"}}",
          out);
    g_hash_table_add(named_processes, NULL);
    spans_walk(source, &(struct span_visitor){.on_span = on_span, .context = &export}, NULL);
    fputs("\n]}\n", out);
}
