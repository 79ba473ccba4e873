/* One JSON object for each event. */
#include "sim/trace/print.h"
#include "sim/views/stack.h"

void view_jsonl(struct view_source *source, FILE *out)
{
    /* A probe's names are quoted once for all of its events. */
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(free);

    for (const struct log_event *event; !ferror(out) && (event = view_source_next(source));) {
        while (members->len <= event->probe) {
            g_ptr_array_add(members, trace_json_members(view_probe(source, members->len)));
        }
        trace_print_json_start(out, view_probe(source, event->probe), members->pdata[event->probe],
                               trace_process_name(source->facts, event->pid), event);
        stack_print_json(source, event, out);
        fputs("}\n", out);
    }
}
