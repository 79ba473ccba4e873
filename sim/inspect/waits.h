/* Who waits for what in a machine that hangs, and who holds that. */
#pragma once

#include <jansson.h>

#include "sim/inspect/threads.h"

enum party_kind {
    PARTY_NOBODY, /* that is known */
    PARTY_CPU,
    PARTY_THREAD,
};

struct party {
    enum party_kind kind;
    uint64_t number; /* a thread's id */
};

struct wait {
    struct party waiter;
    const char *type; /* "spin lock", "event" */
    uint64_t object;
    struct party holder; /* For a thread as the object, that thread. */
    bool is_one_of_any;  /* The waiter needs only one of its objects. */
    bool has_timeout;
    bool is_in_deadlock; /* The holder waits for the waiter, perhaps through others. */
};

/*
 * An array of struct wait: of the threads with these ids (uint64_t), perhaps of the CPUs, and of
 * whoever they all wait for. A wait comes once for each of its objects and holders.
 */
GArray *waits_find(const struct guest *guest, const GArray *threads, const GArray *ids,
                   bool has_cpus);

static inline const struct wait *waits_at(const GArray *waits, size_t index)
{
    return &g_array_index(waits, struct wait, index);
}

/* "thread 8 waits for the mutex at demo+0x3010, which thread 12 holds" */
char *wait_text(const struct system *system, const struct wait *wait);
json_t *wait_json(const struct system *system, const struct wait *wait);
