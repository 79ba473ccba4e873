#include "sim/views/results.h"

#include "sim/trace/reader.h"
#include "sim/views/calls.h"

#define MAX_ENTRIES (1ULL << 31)

static void mark(GArray *bits, uint64_t entry)
{
    const unsigned index = (unsigned)(entry / CHAR_BIT);

    g_array_set_size(bits, MAX(bits->len, index + 1));
    g_array_index(bits, uint8_t, index) |= (uint8_t)(1U << entry % CHAR_BIT);
}

static bool mark_all(struct trace_reader *reader, const struct filter *filter,
                     struct call_stacks *stacks, GArray *bits)
{
    uint64_t entries = 0;

    for (const struct log_event *event; (event = trace_reader_next(reader)) != NULL;) {
        const struct trace_probe *probe = trace_probe_of(trace_reader_facts(reader), event->probe);
        struct call_stack *stack = call_stacks_of(stacks, event);

        if (!stack || entries == MAX_ENTRIES) {
            return false;
        }
        if (event->kind == LOG_ENTRY && probe->has_return) {
            call_stack_push(stack, event)->number = (uint32_t)entries;
        } else if (trace_ends_call(event) && call_stack_has(stack, event->probe)) {
            struct call call;

            do {
                call = call_stack_pop(stack, event->time);
            } while (call.probe != event->probe);
            if (filter_keeps_result(filter, probe, event)) {
                mark(bits, call.number);
            }
        }
        entries += event->kind == LOG_ENTRY;
    }
    return true;
}

GArray *results_find(const char *path, const struct filter *filter, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        set_error(error, "%s: --filter result= reads a trace twice; save it in a file first", path);
        return NULL;
    }
    struct trace_reader *reader = trace_reader_open(path, error);
    struct call_stacks stacks;

    if (!reader) {
        return NULL;
    }
    GArray *bits = g_array_new(FALSE, TRUE, sizeof(uint8_t));

    call_stacks_init(&stacks);
    if (!mark_all(reader, filter, &stacks, bits)) {
        set_error(error, "%s: it has too many calls or threads for --filter result=", path);
        g_clear_pointer(&bits, g_array_unref);
    }
    call_stacks_clear(&stacks);
    trace_reader_close(reader);
    return bits;
}
