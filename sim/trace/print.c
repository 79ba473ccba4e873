#include "sim/trace/print.h"

#include <inttypes.h>

#include "sim/base/text.h"

static void print_arguments(FILE *out, const struct trace_probe *probe,
                            const struct log_event *event, const char *quote, const char *unknown)
{
    for (unsigned i = 0; i < event->argument_count; i++) {
        fputs(i ? ", " : "", out);
        if (probe->unknown_arguments & 1U << i) {
            fputs(unknown, out);
        } else {
            fprintf(out, "%s0x%" PRIx64 "%s", quote, event->arguments[i], quote);
        }
    }
}

void trace_print_name(FILE *out, const struct trace_probe *probe)
{
    fprintf(out, "%s!%s", probe->module, probe->function);
    if (probe->is_place) {
        fprintf(out, "+0x%x", probe->offset);
    }
}

void trace_print_call(FILE *out, const struct trace_probe *probe, const struct log_event *event)
{
    trace_print_name(out, probe);
    if (event->argument_count != 0) {
        fputc('(', out);
        print_arguments(out, probe, event, "", "?");
        fputc(')', out);
    }
}

char *trace_json_members(const struct trace_probe *probe)
{
    g_autoptr(json_t) names = json_pack("{ss ss ss so*}", "provider", probe->provider, "module",
                                        probe->module, "function", probe->function, "offset",
                                        probe->is_place ? json_hex(probe->offset) : NULL);

    return json_dumps(names, JSON_EMBED);
}

void trace_print_json(FILE *out, const struct trace_probe *probe, const char *members,
                      const struct log_event *event)
{
    fprintf(out,
            "{\"ts\": %" PRIu64 ", \"cpu\": %u, \"pid\": %u, \"tid\": %u, %s, \"kind\": \"%s\"",
            event->time, event->cpu, event->pid, event->tid, members, trace_kind_name(event->kind));
    if (trace_ends_call(event)) {
        fprintf(out, ", \"value\": \"0x%" PRIx64 "\"", event->value);
    } else if (event->kind == LOG_ENTRY && probe->has_arguments) {
        fputs(", \"args\": [", out);
        print_arguments(out, probe, event, "\"", "null");
        fputc(']', out);
    }
    fputs("}\n", out);
}
