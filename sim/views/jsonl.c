/* One JSON object for each event. */
#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/views/view.h"

/* The members that name a probe, quoted once for all of its events. */
static char *name_members(const struct trace_probe *probe)
{
    g_autoptr(json_t) names = json_pack("{ss ss ss}", "provider", probe->provider, "module",
                                        probe->module, "function", probe->function);
    return json_dumps(names, JSON_EMBED);
}

void view_jsonl(struct view_source *source, FILE *out)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(free);

    for (const struct log_event *event; !ferror(out) && (event = view_source_next(source));) {
        while (names->len <= event->probe) {
            g_ptr_array_add(names, name_members(view_probe(source, names->len)));
        }
        fprintf(out,
                "{\"ts\": %" PRIu64 ", \"cpu\": %u, \"pid\": %u, \"tid\": %u, %s, \"kind\": \"%s\"",
                event->time, event->cpu, event->pid, event->tid,
                (const char *)names->pdata[event->probe], trace_kind_name(event->kind));
        if (event->kind != LOG_ENTRY) {
            fprintf(out, ", \"value\": \"0x%" PRIx64 "\"", event->value);
        }
        fputs("}\n", out);
    }
}
