/* Calls and returns that come piece by piece, and go into a trace file in the order of time. */
#pragma once

#include "cores/log/event.h"
#include "sim/base/error.h"

struct pt_event {
    uint64_t time;
    uint64_t number; /* pt_events_add sets it */
    uint32_t function;
    uint32_t pid;
    uint32_t tid;
    uint8_t cpu;
    uint8_t kind; /* enum log_kind */
};

struct pt_events;

/* They wait in a temporary file. */
struct pt_events *pt_events_new(GError **error);
void pt_events_free(struct pt_events *events);

/* The number of the function with these names. */
uint32_t pt_events_function(struct pt_events *events, const char *module, const char *name,
                            uint32_t rva);

void pt_events_add(struct pt_events *events, struct pt_event event);

bool pt_events_write(struct pt_events *events, const char *path, GError **error);
