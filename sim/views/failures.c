#include "sim/views/failures.h"

#include <inttypes.h>

#include "sim/trace/print.h"
#include "sim/trace/status.h"

enum {
    MAX_COUNTED = 1 << 16, /* pairs of a status and a function */
    MAX_SHOWN = 20,
    STATUS_WIDTH = 32,
};

struct failure {
    uint64_t key;
    uint32_t probe;
    uint32_t status;
    uint64_t count;
};

void failures_init(struct failures *failures)
{
    *failures = (struct failures){
        .counts = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
    };
}

void failures_clear(struct failures *failures)
{
    g_hash_table_unref(failures->counts);
}

void failures_count(struct failures *failures, const struct trace_probe *probe,
                    const struct log_event *event)
{
    const uint32_t status = (uint32_t)trace_result(event);
    const uint64_t key = (uint64_t)event->probe << 32 | status;

    if (!(event->kind == LOG_UNWIND && status != 0) &&
        !(trace_is_end(event) && probe->returns_status && status_is_failure(status))) {
        return;
    }
    struct failure *failure = g_hash_table_lookup(failures->counts, &key);

    if (failure) {
        failure->count++;
    } else if (g_hash_table_size(failures->counts) < MAX_COUNTED) {
        failure = g_new(struct failure, 1);
        *failure = (struct failure){key, event->probe, status, 1};
        g_hash_table_insert(failures->counts, &failure->key, failure);
    }
    failures->total++;
}

static int by_falling_count(const void *first, const void *second)
{
    const struct failure *left = first;
    const struct failure *right = second;

    if (left->count != right->count) {
        return left->count < right->count ? 1 : -1;
    }
    return (left->key > right->key) - (left->key < right->key);
}

void failures_print(const struct failures *failures, const struct view_source *source, FILE *out)
{
    g_autoptr(GList) list =
        g_list_sort(g_hash_table_get_values(failures->counts), by_falling_count);
    uint64_t left = failures->total;
    unsigned shown = 0;

    if (list) {
        fprintf(out, "\n%10s  %-*s  %s\n", "errors", STATUS_WIDTH, "status", "function");
    }
    for (const GList *link = list; link && shown < MAX_SHOWN; link = link->next, shown++) {
        const struct failure *failure = link->data;
        g_autofree char *status = status_word(failure->status);

        fprintf(out, "%10" PRIu64 "  %-*s  ", failure->count, STATUS_WIDTH, status);
        trace_print_name(out, view_probe(source, failure->probe));
        fputc('\n', out);
        left -= failure->count;
    }
    if (left != 0) {
        fprintf(out, "%10" PRIu64 "  others\n", left);
    }
}
