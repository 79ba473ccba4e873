#include "sim/views/spans.h"

#include "sim/trace/print.h"
#include "sim/views/requests.h"

enum {
    MOST_PATHS = 1 << 22
};

struct walk {
    struct view_source *source;
    const struct span_visitor *visitor;
    GArray *paths;
    GHashTable *path_numbers; /* plus one, by parent and probe */
    GHashTable *requests;
    bool is_stopped;
};

char *spans_probe_name(const struct view_source *source, uint32_t probe)
{
    char *name = NULL;
    size_t size;
    FILE *out = open_memstream(&name, &size);

    trace_print_name(out, view_probe(source, probe));
    fclose(out);
    return name;
}

char *spans_process_name(const struct view_source *source, uint32_t pid)
{
    return g_strdup_printf("%s (%u)", trace_process_name(source->facts, pid) ?: "process", pid);
}

static guint mix(const void *key)
{
    return (guint)((uintptr_t)key * 0x9e3779b97f4a7c15U >> 32);
}

static uint32_t find_path(struct walk *walk, uint32_t parent, uint32_t probe)
{
    void *key = GSIZE_TO_POINTER((uint64_t)parent << 32 | probe);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(walk->path_numbers, key));

    if (known != 0) {
        return known - 1;
    }
    g_array_append_vals(walk->paths, &(struct path){.parent = parent, .probe = probe}, 1);
    g_hash_table_insert(walk->path_numbers, key, GUINT_TO_POINTER(walk->paths->len));
    walk->source->is_too_large |= walk->paths->len > MOST_PATHS;
    return walk->paths->len - 1;
}

static void emit(struct walk *walk, const struct span *span)
{
    walk->is_stopped |=
        walk->visitor->on_span && !walk->visitor->on_span(walk->visitor->context, span);
}

static void begin_call(struct walk *walk, struct call_stack *stack, const struct log_event *entry)
{
    uint32_t path = 0;

    if (walk->paths) {
        path = find_path(walk,
                         stack->calls->len != 0 ? call_stack_top(stack)->number
                                                : find_path(walk, PATH_NONE, stack->pid),
                         entry->probe);
    }
    call_stack_push(stack, entry)->number = path;
}

static void end_call(struct walk *walk, struct call_stack *stack, uint64_t time,
                     enum span_kind kind)
{
    const struct call call = call_stack_pop(stack, time);
    const struct span span = {
        .kind = kind,
        .probe = call.probe,
        .depth = stack->calls->len,
        .start = call.start,
        .duration = time - call.start,
        .self = time - call.start - call.in_callees,
        .thread = stack,
    };

    if (walk->paths) {
        struct path *path = &g_array_index(walk->paths, struct path, call.number);

        path->calls++;
        path->self += span.self;
    }
    emit(walk, &span);
}

static void take(struct walk *walk, struct call_stack *stack, const struct log_event *event)
{
    const struct trace_probe *probe = view_probe(walk->source, event->probe);
    const uint64_t latency = log_kind_has_fields(event->kind)
                                 ? requests_follow(walk->requests, probe, event)
                                 : NO_DURATION;

    if (event->kind == LOG_ENTRY && probe->has_return) {
        begin_call(walk, stack, event);
    } else if (trace_ends_call(event) && call_stack_has(stack, event->probe)) {
        while (call_stack_top(stack)->probe != event->probe) {
            end_call(walk, stack, event->time, SPAN_OPEN);
        }
        end_call(walk, stack, event->time, event->kind == LOG_UNWIND ? SPAN_UNWOUND : SPAN_CALL);
    } else if (latency != NO_DURATION) {
        emit(walk, &(struct span){SPAN_REQUEST, event->probe, 0, event->time - latency, latency,
                                  .thread = stack});
    } else {
        emit(walk, &(struct span){SPAN_MOMENT, event->probe, stack->calls->len, event->time,
                                  .thread = stack});
    }
}

void spans_walk(struct view_source *source, const struct span_visitor *visitor, GArray *paths)
{
    g_autoptr(GHashTable) path_numbers = g_hash_table_new(mix, NULL);
    g_autoptr(GHashTable) requests = requests_new();
    struct walk walk = {source, visitor, paths, path_numbers, requests, false};
    struct call_stacks stacks;
    struct call_stack *stack;
    uint64_t end = 0;

    call_stacks_init(&stacks);
    for (const struct log_event *event;
         !walk.is_stopped && !source->is_too_large && (event = view_source_next(source)) != NULL &&
         (stack = view_source_stack(source, &stacks, event)) != NULL;) {
        if (visitor->on_event) {
            visitor->on_event(visitor->context, event, stack);
        }
        take(&walk, stack, event);
        end = event->time;
    }
    for (size_t i = 0; i < stacks.in_order->len; i++) {
        for (stack = stacks.in_order->pdata[i]; stack->calls->len != 0;) {
            end_call(&walk, stack, end, SPAN_OPEN);
        }
    }
    call_stacks_clear(&stacks);
}
