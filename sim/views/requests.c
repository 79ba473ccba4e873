#include "sim/views/requests.h"

enum {
    MOST_REQUESTS = 1 << 20 /* If that many are open, their completions were lost. */
};

struct request {
    int64_t key;
    uint64_t start;
};

GHashTable *requests_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

uint64_t requests_follow(GHashTable *requests, const struct trace_probe *probe,
                         const struct log_event *event)
{
    /* One IRP may pass several filters. Ids are addresses, whose top bits say nothing. */
    const struct request own = {
        (int64_t)(trace_field(event, LOG_REQUEST_ID) ^ (uint64_t)event->probe << 48), event->time};

    if (event->kind == LOG_NOTE && probe->has_return) {
        if (g_hash_table_size(requests) == MOST_REQUESTS) {
            g_hash_table_remove_all(requests);
        }
        g_hash_table_add(requests, g_memdup2(&own, sizeof(own)));
    }
    const struct request *begun =
        event->kind == LOG_COMPLETION ? g_hash_table_lookup(requests, &own) : NULL;

    if (!begun) {
        return NO_DURATION;
    }
    const uint64_t duration = event->time - begun->start;

    g_hash_table_remove(requests, &own);
    return duration;
}
