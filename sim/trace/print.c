#include "sim/trace/print.h"

#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/trace/etw_print.h"
#include "sim/trace/status.h"
#include "sim/trace/syscall.h"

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
    fprintf(out, probe->kind ? "%s:%s" : "%s!%s", probe->kind ? probe->provider : probe->module,
            probe->function);
    if (probe->is_place) {
        fprintf(out, "+0x%x", probe->offset);
    }
}

const struct log_item *trace_find_item(const struct log_event *event, enum log_item_type type)
{
    const struct log_item *item = log_item_next(event, NULL);

    while (item && item->type != type) {
        item = log_item_next(event, item);
    }
    return item;
}

static const struct log_item *etw_item(const struct log_event *event)
{
    return event->kind == LOG_MESSAGE ? trace_find_item(event, LOG_ITEM_ETW) : NULL;
}

static bool has_parameters(const struct trace_probe *probe, const struct log_event *event)
{
    if (event->kind == LOG_ENTRY || event->kind == LOG_NOTE) {
        return probe->parameter_count != 0;
    }
    return event->kind == LOG_COMPLETION ||
           (trace_ends_call(event) && syscall_has_outputs(probe, event));
}

static void emit_parameters(struct emitter *emitter, const struct trace_probe *probe,
                            const struct log_event *event, const struct log_event *end)
{
    if (event->kind == LOG_COMPLETION) {
        emit_key(emitter, "Id");
        emit_hex(emitter, trace_field(event, LOG_REQUEST_ID));
        emit_key(emitter, "Information");
        emit_unsigned(emitter, trace_field(event, LOG_REQUEST_INFORMATION));
    } else if (trace_ends_call(event)) {
        syscall_emit_outputs(emitter, probe, event);
    } else {
        syscall_emit_arguments(emitter, probe, event, end);
    }
}

void trace_print_whole_call(FILE *out, const struct trace_probe *probe,
                            const struct log_event *entry, const struct log_event *end)
{
    struct emitter emitter = {.out = out};
    const struct log_item *etw = etw_item(entry);
    const bool is_named = has_parameters(probe, entry);

    trace_print_name(out, probe);
    if (!etw && !is_named && entry->argument_count == 0) {
        return;
    }
    fputc('(', out);
    if (etw) {
        etw_print(&emitter, log_item_bytes(etw), etw->size);
    } else if (is_named) {
        emit_parameters(&emitter, probe, entry, end);
    } else {
        print_arguments(out, probe, entry, "", "?");
    }
    fputc(')', out);
}

void trace_print_call(FILE *out, const struct trace_probe *probe, const struct log_event *event)
{
    trace_print_whole_call(out, probe, event, NULL);
}

static bool has_status(const struct trace_probe *probe, const struct log_event *event)
{
    return probe->returns_status && (event->kind == LOG_RETURN || event->kind == LOG_COMPLETION ||
                                     (event->kind == LOG_UNWIND && event->value != 0));
}

void trace_print_value(FILE *out, const struct trace_probe *probe, const struct log_event *event)
{
    if (has_status(probe, event)) {
        g_autofree char *word = status_word((uint32_t)trace_result(event));

        fputs(word, out);
    } else {
        fprintf(out, "0x%" PRIx64, trace_result(event));
    }
}

char *trace_json_members(const struct trace_probe *probe)
{
    g_autoptr(json_t) names = json_pack("{ss ss ss so*}", "provider", probe->provider, "module",
                                        probe->module, "function", probe->function, "offset",
                                        probe->is_place ? json_hex(probe->offset) : NULL);

    return json_dumps(names, JSON_EMBED);
}

static void print_decoded_json(FILE *out, const struct trace_probe *probe,
                               const struct log_event *event)
{
    struct emitter emitter = emitter_for_more_members(out);
    const struct log_item *etw = etw_item(event);

    if (has_status(probe, event)) {
        emit_key(&emitter, "status");
        emit_new_word(&emitter, status_word((uint32_t)trace_result(event)));
    }
    if (has_parameters(probe, event)) {
        emit_key(&emitter, "params");
        emit_open(&emitter, '{');
        emit_parameters(&emitter, probe, event, NULL);
        emit_close(&emitter, '}');
    }
    if (etw) {
        etw_print(&emitter, log_item_bytes(etw), etw->size);
    }
}

static void print_kind(FILE *out, const struct trace_probe *probe, const struct log_event *event)
{
    if (!probe->kind || !log_kind_has_fields(event->kind)) {
        fprintf(out, ", \"kind\": \"%s\"", trace_kind_name(event->kind));
        return;
    }
    struct emitter emitter = emitter_for_more_members(out);
    g_autofree char *kind = g_strconcat(probe->kind, trace_is_end(event) ? "-done" : "", NULL);

    emit_key(&emitter, "kind");
    emit_utf8(&emitter, kind, strlen(kind));
}

void trace_print_json_start(FILE *out, const struct trace_probe *probe, const char *members,
                            const char *process, const struct log_event *event)
{
    fprintf(out, "{\"ts\": %" PRIu64 ", \"cpu\": %u, \"pid\": %u, \"tid\": %u", event->time,
            event->cpu, event->pid, event->tid);
    if (process) {
        struct emitter emitter = emitter_for_more_members(out);

        emit_key(&emitter, "process");
        emit_utf8(&emitter, process, strlen(process));
    }
    fprintf(out, ", %s", members);
    print_kind(out, probe, event);
    if (trace_is_end(event) &&
        (!probe->lacks_value || (event->kind == LOG_UNWIND && event->value != 0))) {
        fprintf(out, ", \"value\": \"0x%" PRIx64 "\"", trace_result(event));
    } else if (event->kind == LOG_ENTRY && probe->has_arguments) {
        fputs(", \"args\": [", out);
        print_arguments(out, probe, event, "\"", "null");
        fputc(']', out);
    }
    print_decoded_json(out, probe, event);
}

void trace_print_json(FILE *out, const struct trace_probe *probe, const char *members,
                      const struct log_event *event)
{
    trace_print_json_start(out, probe, members, NULL, event);
    fputs("}\n", out);
}
