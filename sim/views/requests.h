/* The requests that are under way. One may complete on any thread, so they go by their ids. */
#pragma once

#include <glib.h>

#include "cores/log/trace_format.h"

#define NO_DURATION UINT64_MAX

GHashTable *requests_new(void);

/* Takes any event. For a completion whose request it has seen, it returns how long that took. */
uint64_t requests_follow(GHashTable *requests, const struct trace_probe *probe,
                         const struct log_event *event);
