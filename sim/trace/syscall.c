#include "sim/trace/syscall.h"

#include <glib.h>
#include <inttypes.h>

#include "cores/log/data.h"
#include "sim/trace/constants.h"
#include "sim/trace/duration.h"
#include "sim/trace/status.h"

#define FLAGS_PREFIX "flags:"
#define ENUM_PREFIX  "enum:"

#define NANOSECONDS_PER_TICK 100.0

static bool is(const char *type, const char *name)
{
    return strcmp(type, name) == 0;
}

static bool is_sound(const struct log_item *item)
{
    switch (item->type) {
    case LOG_ITEM_VALUE:
        return item->size == sizeof(uint32_t) || item->size == sizeof(uint64_t);
    case LOG_ITEM_OBJECT:
        return item->size == sizeof(struct log_object);
    case LOG_ITEM_IO_STATUS:
        return item->size == sizeof(struct log_io_status);
    case LOG_ITEM_TEXT:
    case LOG_ITEM_CUT_TEXT:
    case LOG_ITEM_BAD_POINTER:
    case LOG_ITEM_PAGED_OUT:
        return true;
    default:
        return false;
    }
}

/* The argument's next item after `item`, or with NULL its first. */
static const struct log_item *find_item(const struct log_event *event, size_t argument,
                                        const struct log_item *item)
{
    while (event && (item = log_item_next(event, item)) != NULL) {
        if (item->argument == argument && is_sound(item)) {
            return item;
        }
    }
    return NULL;
}

static const char *failure_of(const struct log_item *item)
{
    if (item && item->type == LOG_ITEM_BAD_POINTER) {
        return "bad pointer";
    }
    return item && item->type == LOG_ITEM_PAGED_OUT ? "paged out" : NULL;
}

/* A pointer whose target is not in the trace. The address is 0 if that is not there either. */
static void emit_unread(struct emitter *emitter, uint64_t address, const char *failure)
{
    if (emitter->is_json) {
        emit_open(emitter, '{');
        if (address) {
            emit_key(emitter, "address");
            emit_hex(emitter, address);
        }
        if (failure) {
            emit_key(emitter, "error");
            emit_word(emitter, "%s", failure);
        }
        emit_close(emitter, '}');
    } else if (!failure) {
        emit_hex(emitter, address);
    } else if (address) {
        emit_raw(emitter, "0x%" PRIx64 " <%s>", address, failure);
    } else {
        emit_raw(emitter, "<%s>", failure);
    }
}

static void emit_text(struct emitter *emitter, const struct log_item *item)
{
    const bool is_cut = item->type == LOG_ITEM_CUT_TEXT;

    if (is_cut && emitter->is_json) {
        emit_open(emitter, '{');
        emit_key(emitter, "start");
    }
    emit_utf16(emitter, log_item_bytes(item), item->size);
    if (is_cut) {
        fputs(emitter->is_json ? "}" : "...", emitter->out);
    }
}

static void emit_object(struct emitter *emitter, const struct log_event *event,
                        const struct log_item *item)
{
    const struct log_object *object = (const void *)log_item_bytes(item);
    const struct log_item *name = find_item(event, item->argument, item);

    emit_open(emitter, '{');
    if (object->root) {
        emit_key(emitter, "RootDirectory");
        emit_hex(emitter, object->root);
    }
    if (failure_of(name)) {
        emit_key(emitter, "ObjectName");
        emit_unread(emitter, 0, failure_of(name));
    } else if (name && (name->type == LOG_ITEM_TEXT || name->type == LOG_ITEM_CUT_TEXT)) {
        emit_key(emitter, "ObjectName");
        emit_text(emitter, name);
    }
    emit_key(emitter, "Attributes");
    emit_new_word(emitter, constants_flags_text("object-attributes", object->attributes));
    emit_close(emitter, '}');
}

static void emit_io_status(struct emitter *emitter, const struct log_io_status *block)
{
    emit_open(emitter, '{');
    emit_key(emitter, "Status");
    emit_new_word(emitter, status_word(block->status));
    emit_key(emitter, "Information");
    emit_unsigned(emitter, block->information);
    emit_close(emitter, '}');
}

static void emit_time(struct emitter *emitter, int64_t time)
{
    if (time > 0) {
        emit_date(emitter, (uint64_t)time);
    } else if (time == 0 || emitter->is_json) {
        emit_signed(emitter, time);
    } else {
        emit_new_word(emitter, duration_text(-(double)time * NANOSECONDS_PER_TICK));
    }
}

static void emit_target(struct emitter *emitter, const char *type, const struct log_item *item)
{
    const uint8_t *bytes = log_item_bytes(item);
    const uint64_t value = item->size == sizeof(uint32_t) ? load32(bytes) : load64(bytes);

    if (is(type, "time")) {
        emit_time(emitter, (int64_t)value);
    } else if (is(type, "offset") || is(type, "out:offset") || is(type, "out:count")) {
        emit_signed(emitter, (int64_t)value);
    } else {
        emit_hex(emitter, value);
    }
}

/* People see brackets around what was pointed to. `before` may be NULL. */
static void emit_number(struct emitter *emitter, const char *type, const struct log_item *before,
                        const struct log_item *item)
{
    if (emitter->is_json) {
        emit_target(emitter, type, item);
        return;
    }
    emit_open(emitter, '[');
    if (before && before->type == LOG_ITEM_VALUE) {
        emit_target(emitter, type, before);
        fputs(" -> ", emitter->out);
        emitter->needs_comma = false;
    }
    emit_target(emitter, type, item);
    emit_close(emitter, ']');
}

static void emit_item(struct emitter *emitter, const char *type, const struct log_event *event,
                      const struct log_item *before, const struct log_item *item)
{
    if (item->type == LOG_ITEM_VALUE) {
        emit_number(emitter, type, before, item);
    } else if (item->type == LOG_ITEM_OBJECT) {
        emit_object(emitter, event, item);
    } else if (item->type == LOG_ITEM_IO_STATUS) {
        emit_io_status(emitter, (const void *)log_item_bytes(item));
    } else if (failure_of(item)) {
        emit_unread(emitter, 0, failure_of(item));
    } else {
        emit_text(emitter, item);
    }
}

static bool has_target(const char *type)
{
    return is(type, "string") || is(type, "object") || is(type, "time") || is(type, "offset") ||
           is(type, "word") || g_str_has_prefix(type, "out:");
}

/* The bits above a narrow argument are whatever the caller left there. */
static void emit_value(struct emitter *emitter, const char *type, uint64_t value)
{
    const uint32_t low = (uint32_t)value;

    if (g_str_has_prefix(type, FLAGS_PREFIX)) {
        emit_new_word(emitter, constants_flags_text(type + strlen(FLAGS_PREFIX), low));
    } else if (g_str_has_prefix(type, ENUM_PREFIX)) {
        emit_new_word(emitter, constants_enum_text(type + strlen(ENUM_PREFIX), low));
    } else if (is(type, "ioctl")) {
        emit_new_word(emitter, constants_ioctl_text(low));
    } else if (is(type, "status")) {
        emit_new_word(emitter, status_word(low));
    } else if (is(type, "bool")) {
        emit_raw(emitter, "%s", (uint8_t)value ? "true" : "false");
    } else if (is(type, "count") || is(type, "size")) {
        emit_unsigned(emitter, is(type, "size") ? value : low);
    } else if (is(type, "signed")) {
        emit_signed(emitter, (int64_t)value);
    } else if (value == 0 && (is(type, "pointer") || has_target(type))) {
        emit_raw(emitter, "%s", emitter->is_json ? "null" : "NULL");
    } else if (has_target(type)) {
        emit_unread(emitter, value, NULL);
    } else {
        emit_hex(emitter, is(type, "hex") ? low : value);
    }
}

void syscall_emit_arguments(struct emitter *emitter, const struct trace_probe *probe,
                            const struct log_event *entry, const struct log_event *end)
{
    for (size_t i = 0; i < probe->parameter_count; i++) {
        const char *type = probe->parameters[i].type;
        const struct log_item *given = find_item(entry, i, NULL);
        const struct log_item *returned = find_item(end, i, NULL);

        emit_key(emitter, probe->parameters[i].name);
        if (i >= entry->argument_count || probe->unknown_arguments & 1U << i) {
            emit_raw(emitter, "%s", emitter->is_json ? "null" : "?");
        } else if (failure_of(returned ?: given)) {
            emit_unread(emitter, entry->arguments[i], failure_of(returned ?: given));
        } else if (returned) {
            emit_item(emitter, type, end, given, returned);
        } else if (given) {
            emit_item(emitter, type, entry, NULL, given);
        } else {
            emit_value(emitter, type, entry->arguments[i]);
        }
    }
}

bool syscall_has_outputs(const struct trace_probe *probe, const struct log_event *end)
{
    for (size_t i = 0; i < probe->parameter_count; i++) {
        if (find_item(end, i, NULL)) {
            return true;
        }
    }
    return false;
}

void syscall_emit_outputs(struct emitter *emitter, const struct trace_probe *probe,
                          const struct log_event *end)
{
    for (size_t i = 0; i < probe->parameter_count; i++) {
        const struct log_item *item = find_item(end, i, NULL);

        if (item) {
            emit_key(emitter, probe->parameters[i].name);
            emit_item(emitter, probe->parameters[i].type, end, NULL, item);
        }
    }
}
