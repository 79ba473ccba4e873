/* One page that needs nothing else: viewer/page.html, the trace as data, and viewer/viewer.js. */
#include "sim/base/text.h"
#include "sim/views/spans.h"

#pragma clang diagnostic ignored "-Wc23-extensions"

enum {
    MOST_RECORDS = 1 << 23, /* Their text must fit into one string of a browser's. */
    TURN_KIND = SPAN_MOMENT + 1,
};

static const unsigned char page[] = {
#embed "viewer/page.html"
};

static const unsigned char script[] = {
#embed "viewer/viewer.js"
};

/* As viewer.js reads it. A turn is the time from a thread's first event on a CPU to its last. */
struct record {
    double start;
    double duration;
    uint32_t thread;
    uint32_t probe; /* or a turn's CPU */
    uint32_t depth;
    uint32_t kind;
};

struct collection {
    struct view_source *source;
    GArray *records;
    GHashTable *thread_numbers; /* plus one */
    json_t *threads;
    uint32_t turns[UINT8_MAX + 1]; /* each CPU's latest record, plus one */
};

static uint32_t number_thread(const struct collection *collection, const struct call_stack *thread)
{
    const uint32_t known =
        GPOINTER_TO_UINT(g_hash_table_lookup(collection->thread_numbers, thread));

    if (known != 0) {
        return known - 1;
    }
    g_autofree char *process = spans_process_name(collection->source, thread->pid);

    json_array_append_new(collection->threads,
                          thread->tid != 0 ? json_sprintf("thread %u, %s", thread->tid, process)
                                           : json_sprintf("idle, CPU %u", thread->cpu));
    g_hash_table_insert(collection->thread_numbers, (void *)thread,
                        GSIZE_TO_POINTER(json_array_size(collection->threads)));
    return (uint32_t)json_array_size(collection->threads) - 1;
}

static void on_event(void *context, const struct log_event *event, const struct call_stack *thread)
{
    struct collection *collection = context;
    const uint32_t latest = collection->turns[event->cpu];
    struct record *turn =
        latest != 0 ? &g_array_index(collection->records, struct record, latest - 1) : NULL;
    const struct record next = {(double)event->time, 0, number_thread(collection, thread),
                                event->cpu,          0, TURN_KIND};

    if (turn && turn->thread == next.thread) {
        turn->duration = next.start - turn->start;
    } else {
        g_array_append_val(collection->records, next);
        collection->turns[event->cpu] = collection->records->len;
    }
}

static bool on_span(void *context, const struct span *span)
{
    const struct collection *collection = context;
    const struct record record = {(double)span->start,
                                  (double)span->duration,
                                  number_thread(collection, span->thread),
                                  span->probe,
                                  span->depth,
                                  span->kind};

    g_array_append_val(collection->records, record);
    collection->source->is_too_large |= collection->records->len > MOST_RECORDS;
    return true;
}

static json_t *describe(const struct collection *collection, const GArray *paths)
{
    const struct view_source *source = collection->source;
    json_t *probes = json_array();
    json_t *nodes = json_array();

    for (uint32_t i = 0; i < source->probes->len; i++) {
        json_array_append_new(probes, json_take_string(spans_probe_name(source, i)));
    }
    for (size_t i = 0; i < paths->len; i++) {
        const struct path *path = &g_array_index(paths, struct path, i);
        json_t *subject = path->parent == PATH_NONE
                              ? json_take_string(spans_process_name(source, path->probe))
                              : json_integer(path->probe);

        json_array_append_new(nodes, json_pack("[i o f f]", (int)path->parent, subject,
                                               (double)path->calls, (double)path->self));
    }
    return json_pack("{so so sO ss? ss? ss? sf}", "probes", probes, "paths", nodes, "threads",
                     collection->threads, "arch", source->facts->arch, "outcome",
                     source->facts->outcome, "postmortem",
                     source->facts->postmortem ?: source->facts->cause, "dropped",
                     (double)source->facts->dropped);
}

/* Without a "<", no text can end its element. */
void view_html(struct view_source *source, FILE *out)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct path));
    g_autoptr(GHashTable) thread_numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(json_t) threads = json_array();
    struct collection collection = {source, records, thread_numbers, threads, {0}};

    spans_walk(source, &(struct span_visitor){on_span, on_event, &collection}, paths);

    g_autoptr(json_t) facts = describe(&collection, paths);
    g_autofree char *text = json_dumps(facts, JSON_COMPACT);
    g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
    g_autofree char *safe = g_strjoinv("\\u003c", pieces);
    g_autofree char *encoded =
        g_base64_encode((const uint8_t *)records->data, records->len * sizeof(struct record));

    fwrite(page, 1, sizeof(page), out);
    fprintf(out,
            "<script id=\"facts\" type=\"application/json\">%s</script>\n<script id=\"records\" "
            "type=\"text/plain\">%s</script>\n<script type=\"module\">\n",
            safe, encoded);
    fwrite(script, 1, sizeof(script), out);
    fputs("</script>\n", out);
}
