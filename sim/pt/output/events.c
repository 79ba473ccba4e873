#include "sim/pt/output/events.h"

#include <sys/mman.h>

#include "sim/base/file.h"
#include "sim/trace/writer.h"

#define TEMPORARY "a temporary file"

struct pt_events {
    FILE *file;
    uint64_t count;
    GArray *probes;
    GHashTable *numbers; /* of probes, plus one, by name */
    GStringChunk *names;
};

struct pt_events *pt_events_new(GError **error)
{
    const struct pt_events events = {.file = tmpfile()};

    if (!events.file) {
        refuse_errno(error, TEMPORARY, "cannot create");
        return NULL;
    }
    struct pt_events *result = g_memdup2(&events, sizeof(events));

    result->probes = g_array_new(FALSE, FALSE, sizeof(struct trace_probe));
    result->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    result->names = g_string_chunk_new(BUFSIZ);
    return result;
}

void pt_events_free(struct pt_events *events)
{
    fclose(events->file);
    g_array_unref(events->probes);
    g_hash_table_unref(events->numbers);
    g_string_chunk_free(events->names);
    g_free(events);
}

uint32_t pt_events_function(struct pt_events *events, const char *module, const char *name,
                            uint32_t rva)
{
    g_autofree char *key = g_strdup_printf("%x %s!%s", rva, module, name);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(events->numbers, key));

    if (known != 0) {
        return known - 1;
    }
    const struct trace_probe probe = {
        .provider = "pt",
        .module = g_string_chunk_insert_const(events->names, module),
        .function = g_string_chunk_insert_const(events->names, name),
        .rva = rva,
        .has_entry = true,
        .has_return = true,
        .lacks_value = true,
    };

    g_array_append_val(events->probes, probe);
    g_hash_table_insert(events->numbers, g_steal_pointer(&key),
                        GUINT_TO_POINTER(events->probes->len));
    return events->probes->len - 1;
}

void pt_events_add(struct pt_events *events, struct pt_event event)
{
    event.number = events->count++;
    fwrite_unlocked(&event, sizeof(event), 1, events->file);
}

static int compare(const void *left, const void *right)
{
    const struct pt_event *first = left;
    const struct pt_event *second = right;

    if (first->time != second->time) {
        return first->time < second->time ? -1 : 1;
    }
    return (first->number > second->number) - (first->number < second->number);
}

/* Those of one piece are in order already. */
static void sort(struct pt_event *all, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (all[i].time < all[i - 1].time) {
            qsort(all, count, sizeof(*all), compare);
            return;
        }
    }
}

static bool write_trace(const struct pt_events *events, const struct pt_event *all,
                        const char *path, GError **error)
{
    g_autoptr(json_t) info = json_pack("{ss}", "machine", "pt");
    g_autoptr(json_t) end = json_pack("{ss s{sI si}}", "outcome", "ok", "events", "written",
                                      (json_int_t)events->count, "dropped", 0);
    struct trace_writer *writer = trace_writer_create(path, info, error);

    if (!writer) {
        return false;
    }
    trace_writer_add_probes(writer, (const void *)events->probes->data, events->probes->len);
    for (const struct pt_event *event = all; event < all + events->count; event++) {
        trace_writer_add_event(writer, &(struct log_event){.time = event->time,
                                                           .probe = event->function,
                                                           .pid = event->pid,
                                                           .tid = event->tid,
                                                           .cpu = event->cpu,
                                                           .kind = event->kind});
    }
    return trace_writer_finish(writer, end, error);
}

bool pt_events_write(struct pt_events *events, const char *path, GError **error)
{
    const size_t size = MAX(events->count * sizeof(struct pt_event), 1);

    if (fflush(events->file) != 0 || ferror(events->file)) {
        return refuse_errno(error, TEMPORARY, "cannot write");
    }
    struct pt_event *all =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(events->file), 0);

    if (all == MAP_FAILED) {
        return refuse_errno(error, TEMPORARY, "cannot read");
    }
    sort(all, events->count);

    const bool is_written = write_trace(events, all, path, error);

    munmap(all, size);
    return is_written;
}
