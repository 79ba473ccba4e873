#include "sim/base/probe_spec.h"
#include "sim/views/results.h"
#include "sim/views/view.h"

void view_source_init(struct view_source *source, struct trace_reader *reader,
                      const GPtrArray *filters)
{
    *source = (struct view_source){
        .reader = reader,
        .facts = trace_reader_facts(reader),
        .filters = filters,
        .probes = g_array_new(FALSE, FALSE, sizeof(struct trace_probe)),
    };
}

void view_source_clear(struct view_source *source)
{
    g_array_unref(source->probes);
}

/* A filter without a place also keeps the places in its functions. */
static bool matches(const struct probe_spec *spec, const struct trace_probe *probe)
{
    return (spec->place == PROBE_AT_FUNCTION || probe->is_place) &&
           (spec->place != PROBE_AT_OFFSET || spec->offset == probe->offset) &&
           probe_spec_matches(spec->provider, probe->provider) &&
           probe_spec_matches(spec->module, probe->module) &&
           probe_spec_matches(spec->function, probe->function);
}

static void filter_new_probes(struct view_source *source)
{
    while (source->probes->len < source->facts->probes->len) {
        struct trace_probe probe = *trace_probe_of(source->facts, source->probes->len);
        bool wants_entry = source->filters->len == 0;
        bool wants_return = wants_entry;

        for (size_t i = 0; i < source->filters->len; i++) {
            const struct probe_spec *spec = source->filters->pdata[i];

            if (matches(spec, &probe)) {
                wants_entry |= spec->wants_entry;
                wants_return |= spec->wants_return;
            }
        }
        probe.has_entry &= wants_entry;
        probe.has_return &= wants_return;
        g_array_append_val(source->probes, probe);
    }
}

static bool keeps_process(struct view_source *source, uint32_t pid)
{
    const char *name = trace_process_name(source->facts, pid);

    if (!name || name != source->process) {
        source->process = name;
        source->keeps_process = filter_keeps_process(source->filter, name);
    }
    return source->keeps_process;
}

static bool keeps_result(const struct view_source *source, const struct log_event *event)
{
    if (event->kind == LOG_ENTRY) {
        return results_keep(source->results, source->entries - 1);
    }
    return trace_is_end(event) &&
           filter_keeps_result(source->filter, view_probe(source, event->probe), event);
}

static bool passes_filter(struct view_source *source, const struct log_event *event)
{
    return filter_keeps_event(source->filter, event) &&
           (source->filter->processes->len == 0 || keeps_process(source, event->pid)) &&
           (!source->results || keeps_result(source, event));
}

const struct log_event *view_source_next(struct view_source *source)
{
    for (const struct log_event *event; (event = trace_reader_next(source->reader)) != NULL;) {
        if (G_UNLIKELY(event->probe >= source->probes->len)) {
            filter_new_probes(source);
        }
        const struct trace_probe *probe = view_probe(source, event->probe);
        source->entries += event->kind == LOG_ENTRY;
        if ((trace_is_end(event) ? probe->has_return : probe->has_entry) &&
            (!source->filter || passes_filter(source, event))) {
            source->shown++;
            return event;
        }
    }
    return NULL;
}

struct call_stack *view_source_stack(struct view_source *source, struct call_stacks *stacks,
                                     const struct log_event *event)
{
    struct call_stack *stack = call_stacks_of(stacks, event);

    source->is_too_large = stack == NULL;
    return stack;
}

bool view_source_has_match(struct view_source *source)
{
    bool found = source->filters->len == 0;

    filter_new_probes(source);
    for (uint32_t i = 0; i < source->probes->len; i++) {
        found |= view_probe(source, i)->has_entry || view_probe(source, i)->has_return;
    }
    return found;
}
