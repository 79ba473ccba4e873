/* A line for each function: how often it was called, and for how long. Errors and latencies follow.
 */
#include <inttypes.h>

#include "sim/trace/print.h"
#include "sim/views/failures.h"
#include "sim/views/histogram.h"
#include "sim/views/requests.h"

enum {
    MAX_HISTOGRAMS = 1 << 16,
    SHOWN_HISTOGRAMS = 5,
};

struct row {
    uint32_t probe;
    uint64_t calls;
    uint64_t total; /* A recursive call's time counts once. */
    uint64_t self;
    struct histogram *latencies; /* NULL until a call has ended */
};

struct summary {
    GArray *rows;
    GPtrArray *histograms; /* owns them */
    struct failures failures;
    GHashTable *requests;
};

static struct row *row_of(GArray *rows, uint32_t probe)
{
    while (probe >= rows->len) {
        const struct row row = {.probe = rows->len};
        g_array_append_val(rows, row);
    }
    return &g_array_index(rows, struct row, probe);
}

static void end_newest_call(GArray *rows, struct call_stack *stack, uint64_t time)
{
    const struct call call = call_stack_pop(stack, time);
    struct row *row = row_of(rows, call.probe);

    row->self += time - call.start - call.in_callees;
    if (!call_stack_has(stack, call.probe)) {
        row->total += time - call.start;
    }
}

static void count_latency(struct summary *summary, uint32_t probe, uint64_t latency)
{
    struct row *row = row_of(summary->rows, probe);

    if (!row->latencies && summary->histograms->len < MAX_HISTOGRAMS) {
        row->latencies = g_new0(struct histogram, 1);
        g_ptr_array_add(summary->histograms, row->latencies);
    }
    if (row->latencies) {
        histogram_add(row->latencies, latency);
    }
}

/* A request runs beside its thread, so it has no time of its own there. */
static void count_request(struct summary *summary, const struct trace_probe *probe,
                          const struct log_event *event)
{
    const uint64_t latency = requests_follow(summary->requests, probe, event);

    if (latency != NO_DURATION) {
        row_of(summary->rows, event->probe)->total += latency;
        count_latency(summary, event->probe, latency);
    }
}

static void count_event(struct summary *summary, struct call_stack *stack,
                        const struct trace_probe *probe, const struct log_event *event)
{
    GArray *rows = summary->rows;

    failures_count(&summary->failures, probe, event);
    row_of(rows, event->probe)->calls += !trace_is_end(event) || !probe->has_entry;
    if (event->kind == LOG_ENTRY) {
        if (probe->has_return) {
            call_stack_push(stack, event);
        }
    } else if (trace_ends_call(event) && call_stack_has(stack, event->probe)) {
        while (call_stack_top(stack)->probe != event->probe) {
            end_newest_call(rows, stack, event->time);
        }
        count_latency(summary, event->probe, event->time - call_stack_top(stack)->start);
        end_newest_call(rows, stack, event->time);
    } else if (log_kind_has_fields(event->kind)) {
        count_request(summary, probe, event);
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
        if (probe->has_entry && probe->has_return && probe->kind) {
            fprintf(out, " %15.3f %15s", (double)row->total / 1000, "-");
        } else if (probe->has_entry && probe->has_return) {
            fprintf(out, " %15.3f %15.3f", (double)row->total / 1000, (double)row->self / 1000);
        } else {
            fprintf(out, " %15s %15s", "-", "-");
        }
        fputs("  ", out);
        trace_print_name(out, probe);
        fputc('\n', out);
    }
}

/* The rows are sorted. */
static void print_latencies(const struct view_source *source, const GArray *rows, FILE *out)
{
    for (size_t i = 0, shown = 0; i < rows->len && shown < SHOWN_HISTOGRAMS; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);

        if (row->latencies) {
            fprintf(out, "\n%10s  latency of ", "calls");
            trace_print_name(out, view_probe(source, row->probe));
            fputc('\n', out);
            histogram_print(row->latencies, out);
            shown++;
        }
    }
}

void view_summary(struct view_source *source, FILE *out)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_autoptr(GPtrArray) histograms = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) requests = requests_new();
    struct summary summary = {.rows = rows, .histograms = histograms, .requests = requests};
    struct call_stacks stacks;
    uint64_t end = 0;

    failures_init(&summary.failures);
    call_stacks_init(&stacks);
    for (const struct log_event *event; (event = view_source_next(source)) != NULL;) {
        struct call_stack *stack = view_source_stack(source, &stacks, event);

        if (!stack) {
            break;
        }
        count_event(&summary, stack, view_probe(source, event->probe), event);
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
    if (source->facts->version >= TRACE_DATA_VERSION) { /* Older traces print as they always did. */
        failures_print(&summary.failures, source, out);
        print_latencies(source, rows, out);
    }
    failures_clear(&summary.failures);
}
