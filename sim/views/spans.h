/* A trace as stretches of time, and the tree of the paths by which its calls were reached. */
#pragma once

#include "sim/views/view.h"

enum span_kind {
    SPAN_CALL,
    SPAN_UNWOUND, /* a call that an exception has left */
    SPAN_OPEN,    /* one that lasts to the end of the trace, or whose return was dropped */
    SPAN_REQUEST, /* It is of the thread that completes it, and may overlap others. */
    SPAN_MOMENT,
};

struct span {
    enum span_kind kind;
    uint32_t probe;
    uint32_t depth;
    uint64_t start;
    uint64_t duration;
    uint64_t self;                   /* of a call: its time outside traced callees */
    const struct call_stack *thread; /* without the call, if it is one */
};

/* A root is a process, with its id for `probe`. A parent comes before its children. */
struct path {
    uint32_t parent; /* or PATH_NONE */
    uint32_t probe;
    uint64_t calls;
    uint64_t self;
};

#define PATH_NONE UINT32_MAX

struct span_visitor {
    /* Spans come as they end. Either may be NULL. False stops the walk. */
    bool (*on_span)(void *context, const struct span *span);
    void (*on_event)(void *context, const struct log_event *event, const struct call_stack *thread);
    void *context;
};

/* Adds a struct path to `paths` for each, unless that is NULL. */
void spans_walk(struct view_source *source, const struct span_visitor *visitor, GArray *paths);

/* These two are printable. The caller frees them. */
char *spans_probe_name(const struct view_source *source, uint32_t probe);
char *spans_process_name(const struct view_source *source, uint32_t pid);
