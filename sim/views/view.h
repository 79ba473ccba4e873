/* Ways to show a trace. Each reads it once, from start to end. */
#pragma once

#include <stdio.h>

#include "sim/trace/reader.h"
#include "sim/views/calls.h"
#include "sim/views/filter.h"
#include "sim/views/symbols/symbols.h"

/* A trace's events, less those that no filter matches. */
struct view_source {
    struct trace_reader *reader;
    const struct trace_facts *facts;
    const GPtrArray *filters; /* of struct probe_spec; empty to show all */
    GArray *probes;           /* of struct trace_probe, with only the kinds that are shown */

    /* The caller may set these after view_source_init, and owns them. */
    const struct filter *filter; /* for all but probes */
    const GArray *results;       /* from results_find, if that filter has results */
    struct symbols *symbols;

    uint64_t entries; /* read so far */
    uint64_t shown;
    const char *process; /* the last that the filter was asked about, and its answer */
    bool keeps_process;
    bool is_too_large; /* The view stopped, for want of memory to follow the calls. */
};

void view_source_init(struct view_source *source, struct trace_reader *reader,
                      const GPtrArray *filters);
void view_source_clear(struct view_source *source);
const struct log_event *view_source_next(struct view_source *source);

/* The stack of the event's thread. If it is NULL, the view must stop. */
struct call_stack *view_source_stack(struct view_source *source, struct call_stacks *stacks,
                                     const struct log_event *event);

/* False if there are filters, and they match none of the probes. */
bool view_source_has_match(struct view_source *source);

static inline const struct trace_probe *view_probe(const struct view_source *source,
                                                   uint32_t number)
{
    return &g_array_index(source->probes, struct trace_probe, number);
}

/* These stop early if `out` fails. */
void view_tree(struct view_source *source, FILE *out);
void view_summary(struct view_source *source, FILE *out);
void view_jsonl(struct view_source *source, FILE *out);
void view_perfetto(struct view_source *source, FILE *out);
void view_folded(struct view_source *source, FILE *out);
void view_html(struct view_source *source, FILE *out);
