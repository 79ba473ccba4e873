/* The summary's count of failed calls, by status and function. */
#pragma once

#include "sim/views/view.h"

struct failures {
    GHashTable *counts;
    uint64_t total;
};

void failures_init(struct failures *failures);
void failures_clear(struct failures *failures);

/* Counts the event if it is a system call's failure, or an exception that left a call. */
void failures_count(struct failures *failures, const struct trace_probe *probe,
                    const struct log_event *event);

/* Nothing if there are none. */
void failures_print(const struct failures *failures, const struct view_source *source, FILE *out);
