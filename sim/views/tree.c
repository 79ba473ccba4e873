/* The call tree, in time order, with a heading wherever the thread changes. */
#include <inttypes.h>

#include "sim/base/terminal.h"
#include "sim/trace/print.h"
#include "sim/views/requests.h"
#include "sim/views/stack.h"

enum {
    MAX_INDENT = 32,   /* Deeper calls show their depth as a number. */
    FRAME_COLUMN = 37, /* where the frames of an outermost call start */
};

struct tree {
    struct view_source *source;
    FILE *out;
    const struct palette *palette;
    struct call_stacks stacks;
    GHashTable *requests;
    const struct call_stack *shown;
    /* An entry waits for the next event, since a call without callees takes one line. */
    struct call_stack *holder;
    struct log_event held;
    uint8_t held_data[LOG_MAX_DATA];
};

static void print_microseconds(FILE *out, uint64_t nanoseconds)
{
    fprintf(out, "%9" PRIu64 ".%03" PRIu64, nanoseconds / 1000, nanoseconds % 1000);
}

static void print_heading(struct tree *tree, const struct call_stack *stack)
{
    if (!tree->shown) {
        fprintf(tree->out, "%13s %3s %13s\n", "time (us)", "cpu", "duration");
    }
    if (stack->tid == 0) {
        fprintf(tree->out, "idle thread of CPU %u\n", stack->cpu);
    } else {
        const char *name = trace_process_name(tree->source->facts, stack->pid);

        fprintf(tree->out, "thread %u, process %u", stack->tid, stack->pid);
        if (name) {
            fprintf(tree->out, " (%s)", name);
        }
        fputc('\n', tree->out);
    }
    tree->shown = stack;
}

static int indent_of(const struct call_stack *stack)
{
    return 2 * (int)MIN(stack->calls->len, MAX_INDENT);
}

static void begin_line(struct tree *tree, const struct call_stack *stack,
                       const struct log_event *event, uint64_t duration)
{
    const unsigned depth = stack->calls->len;

    if (tree->shown != stack) {
        print_heading(tree, stack);
    }
    fputs(tree->palette->faint, tree->out);
    print_microseconds(tree->out, event->time);
    fprintf(tree->out, " %3u%s ", event->cpu, tree->palette->end);
    if (duration == NO_DURATION) {
        fprintf(tree->out, "%13s", "");
    } else {
        print_microseconds(tree->out, duration);
    }
    fprintf(tree->out, "  %*s", indent_of(stack), "");
    if (depth > MAX_INDENT) {
        fprintf(tree->out, "[%u] ", depth);
    }
}

static void print_name(const struct tree *tree, uint32_t number)
{
    trace_print_name(tree->out, view_probe(tree->source, number));
}

static void print_call(const struct tree *tree, const struct log_event *entry)
{
    trace_print_call(tree->out, view_probe(tree->source, entry->probe), entry);
}

static void print_frames(const struct tree *tree, const struct call_stack *stack,
                         const struct log_event *event)
{
    stack_print(tree->source, event, FRAME_COLUMN + indent_of(stack), tree->out);
}

static void print_unwind(const struct tree *tree, const struct log_event *event)
{
    fprintf(tree->out, " %s", tree->palette->bad);
    if (event->value == 0) {
        fputs("left without a return", tree->out);
    } else {
        fputs("unwound by exception ", tree->out);
        trace_print_value(tree->out, view_probe(tree->source, event->probe), event);
    }
    fputs(tree->palette->end, tree->out);
}

static void print_result(const struct tree *tree, const struct log_event *event)
{
    const struct trace_probe *probe = view_probe(tree->source, event->probe);

    if (event->kind == LOG_UNWIND) {
        print_unwind(tree, event);
    } else if (!probe->lacks_value) {
        fputs(" = ", tree->out);
        trace_print_value(tree->out, probe, event);
    }
    fputc('\n', tree->out);
}

static void hold_call(struct tree *tree, struct call_stack *stack, const struct log_event *entry)
{
    tree->holder = stack;
    tree->held = *entry;
    tree->held.data = memcpy(tree->held_data, entry->data, entry->data_size);
}

/* Both events have the same callers, so one stack is enough. */
static void show_held_call(struct tree *tree, const struct log_event *end)
{
    const struct log_event *entry = &tree->held;

    begin_line(tree, tree->holder, entry, end->time - entry->time);
    trace_print_whole_call(tree->out, view_probe(tree->source, entry->probe), entry, end);
    print_result(tree, end);
    print_frames(tree, tree->holder, trace_find_item(entry, LOG_ITEM_STACK) ? entry : end);
    tree->holder = NULL;
}

static void open_held_call(struct tree *tree)
{
    if (tree->holder) {
        begin_line(tree, tree->holder, &tree->held, NO_DURATION);
        print_call(tree, &tree->held);
        fputs(" {\n", tree->out);
        print_frames(tree, tree->holder, &tree->held);
        call_stack_push(tree->holder, &tree->held);
        tree->holder = NULL;
    }
}

static void close_unfinished_call(struct tree *tree, struct call_stack *stack,
                                  const struct log_event *now)
{
    const struct call call = call_stack_pop(stack, now->time);

    begin_line(tree, stack, now, NO_DURATION);
    fputs("} ", tree->out);
    print_name(tree, call.probe);
    fputs(" has no return in the trace\n", tree->out);
}

static void show_end_of_call(struct tree *tree, struct call_stack *stack,
                             const struct log_event *event)
{
    if (!call_stack_has(stack, event->probe)) {
        begin_line(tree, stack, event, NO_DURATION);
    } else {
        while (call_stack_top(stack)->probe != event->probe) {
            close_unfinished_call(tree, stack, event);
        }
        begin_line(tree, stack, event, event->time - call_stack_pop(stack, event->time).start);
        fputs("} ", tree->out);
    }
    print_call(tree, event);
    print_result(tree, event);
    print_frames(tree, stack, event);
}

static void show_point(struct tree *tree, const struct call_stack *stack,
                       const struct log_event *event)
{
    begin_line(tree, stack, event,
               requests_follow(tree->requests, view_probe(tree->source, event->probe), event));
    print_call(tree, event);
    if (event->kind == LOG_COMPLETION) {
        print_result(tree, event);
    } else {
        fputc('\n', tree->out);
    }
    print_frames(tree, stack, event);
}

static void show_event(struct tree *tree, struct call_stack *stack, const struct log_event *event)
{
    if (tree->holder == stack && trace_ends_call(event) && event->probe == tree->held.probe) {
        show_held_call(tree, event);
        return;
    }
    open_held_call(tree);
    if (trace_ends_call(event)) {
        show_end_of_call(tree, stack, event);
    } else if (event->kind == LOG_ENTRY && view_probe(tree->source, event->probe)->has_return) {
        hold_call(tree, stack, event);
    } else {
        show_point(tree, stack, event);
    }
}

void view_tree(struct view_source *source, FILE *out)
{
    g_autoptr(GHashTable) requests = requests_new();
    struct tree tree = {
        .source = source, .out = out, .palette = terminal_palette(out), .requests = requests};

    call_stacks_init(&tree.stacks);
    for (const struct log_event *event; !ferror(out) && (event = view_source_next(source));) {
        struct call_stack *stack = view_source_stack(source, &tree.stacks, event);

        if (!stack) {
            break;
        }
        show_event(&tree, stack, event);
    }
    open_held_call(&tree); /* Calls that never returned stay open, as they were at the end. */
    call_stacks_clear(&tree.stacks);
}
