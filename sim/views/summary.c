/* A line for each function: how often it was called and for how long. Then errors and latencies. */
#include <inttypes.h>

#include "sim/trace/print.h"
#include "sim/views/failures.h"
#include "sim/views/histogram.h"
#include "sim/views/spans.h"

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
    const struct view_source *source;
    GArray *rows;
    GPtrArray *histograms; /* owns them */
    struct failures failures;
};

static struct row *row_of(GArray *rows, uint32_t probe)
{
    while (probe >= rows->len) {
        const struct row row = {.probe = rows->len};
        g_array_append_val(rows, row);
    }
    return &g_array_index(rows, struct row, probe);
}

static void count_latency(const struct summary *summary, struct row *row, uint64_t latency)
{
    if (!row->latencies && summary->histograms->len < MAX_HISTOGRAMS) {
        row->latencies = g_new0(struct histogram, 1);
        g_ptr_array_add(summary->histograms, row->latencies);
    }
    if (row->latencies) {
        histogram_add(row->latencies, latency);
    }
}

/* A request runs beside its thread, so it has no time of its own there. */
static bool count_span(void *context, const struct span *span)
{
    struct summary *summary = context;
    struct row *row = row_of(summary->rows, span->probe);

    row->self += span->self;
    if (span->kind == SPAN_REQUEST || !call_stack_has(span->thread, span->probe)) {
        row->total += span->duration;
    }
    if (span->kind != SPAN_OPEN && span->kind != SPAN_MOMENT) {
        count_latency(summary, row, span->duration);
    }
    return true;
}

static void count_event(void *context, const struct log_event *event,
                        const struct call_stack *thread)
{
    struct summary *summary = context;
    const struct trace_probe *probe = view_probe(summary->source, event->probe);

    failures_count(&summary->failures, probe, event);
    row_of(summary->rows, event->probe)->calls += !trace_is_end(event) || !probe->has_entry;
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
    struct summary summary = {.source = source, .rows = rows, .histograms = histograms};

    failures_init(&summary.failures);
    spans_walk(source, &(struct span_visitor){count_span, count_event, &summary}, NULL);

    print_rows(source, rows, out);
    if (source->facts->version >= TRACE_DATA_VERSION) { /* Older traces print as they always did. */
        failures_print(&summary.failures, source, out);
        print_latencies(source, rows, out);
    }
    failures_clear(&summary.failures);
}
