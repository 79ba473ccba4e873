/* A line for each function: how often it was called, and for how long. */
#include <inttypes.h>

#include "sim/trace/print.h"
#include "sim/views/calls.h"
#include "sim/views/view.h"

struct row {
    uint32_t probe;
    uint64_t calls;
    uint64_t total; /* A recursive call's time counts once. */
    uint64_t self;
};

static struct row *row_of(GArray *rows, uint32_t probe)
{
    while (probe >= rows->len) {
        const struct row row = {.probe = rows->len};
        g_array_append_val(rows, row);
    }
    return &g_array_index(rows, struct row, probe);
}

static uint32_t end_newest_call(GArray *rows, struct call_stack *stack, uint64_t time)
{
    const struct call call = call_stack_pop(stack, time);
    struct row *row = row_of(rows, call.probe);

    row->self += time - call.start - call.in_callees;
    if (!call_stack_has(stack, call.probe)) {
        row->total += time - call.start;
    }
    return call.probe;
}

static void count_event(GArray *rows, struct call_stack *stack, const struct trace_probe *probe,
                        const struct log_event *event)
{
    row_of(rows, event->probe)->calls += !trace_ends_call(event) || !probe->has_entry;
    if (event->kind == LOG_ENTRY) {
        if (probe->has_return) {
            call_stack_push(stack, event);
        }
    } else if (trace_ends_call(event) && call_stack_has(stack, event->probe)) {
        while (end_newest_call(rows, stack, event->time) != event->probe) {
        }
    }
}

static int by_falling_self_time(const void *first, const void *second)
{
    const struct row *left = first;
    const struct row *right = second;

    if (left->self != right->self) {
        return left->self < right->self ? 1 : -1;
    }
    return (left->calls < right->calls) - (left->calls > right->calls);
}

static void print_rows(const struct view_source *source, GArray *rows, FILE *out)
{
    g_array_sort(rows, by_falling_self_time);
    fprintf(out, "%10s %15s %15s  %s\n", "calls", "total (us)", "self (us)", "function");
    for (size_t i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        const struct trace_probe *probe = view_probe(source, row->probe);

        if (row->calls == 0) {
            continue;
        }
        fprintf(out, "%10" PRIu64, row->calls);
        if (probe->has_entry && probe->has_return) {
            fprintf(out, " %15.3f %15.3f", (double)row->total / 1000, (double)row->self / 1000);
        } else {
            fprintf(out, " %15s %15s", "-", "-");
        }
        fputs("  ", out);
        trace_print_name(out, probe);
        fputc('\n', out);
    }
}

void view_summary(struct view_source *source, FILE *out)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    struct call_stacks stacks;
    uint64_t end = 0;

    call_stacks_init(&stacks);
    for (const struct log_event *event; (event = view_source_next(source)) != NULL;) {
        count_event(rows, call_stacks_of(&stacks, event), view_probe(source, event->probe), event);
        end = event->time;
    }
    /* A call that never returned lasts to the end of the trace. */
    for (size_t i = 0; i < stacks.in_order->len; i++) {
        struct call_stack *stack = stacks.in_order->pdata[i];

        while (stack->calls->len != 0) {
            end_newest_call(rows, stack, end);
        }
    }
    call_stacks_clear(&stacks);
    print_rows(source, rows, out);
}
