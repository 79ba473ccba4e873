#include "sim/trace/etw_print.h"

#include <string.h>

#include "sim/trace/etw_fields.h"
#include "sim/trace/etw_value.h"

static void emit_count(struct emitter *emitter, const char *key, unsigned count)
{
    emit_key(emitter, key);
    emit_unsigned(emitter, count);
}

static void emit_descriptor(struct emitter *emitter, const struct etw_event *event)
{
    emit_count(emitter, "id", event->id);
    if (event->header) {
        emit_count(emitter, "level", event->header->level);
        emit_key(emitter, "keywords");
        emit_hex(emitter, event->header->keywords);
    }
}

static void emit_json_header(struct emitter *emitter, const struct etw_event *event)
{
    static const struct etw_guid none;
    const struct etw_header *header = event->header;

    emit_key(emitter, "etw");
    emit_open(emitter, '{');
    emit_key(emitter, "guid");
    emit_new_word(emitter, etw_guid_text(&event->provider));
    emit_descriptor(emitter, event);
    if (header) {
        emit_count(emitter, "version", header->version);
        emit_count(emitter, "opcode", header->opcode);
        emit_count(emitter, "task", header->task);
    }
    if (header && memcmp(&header->activity, &none, sizeof(none)) != 0) {
        emit_key(emitter, "activity");
        emit_new_word(emitter, etw_guid_text(&header->activity));
    }
    emit_close(emitter, '}');
}

static bool emit_fields(struct emitter *emitter, const struct etw_event *event,
                        struct etw_bytes *rest)
{
    if (!emitter->is_json) {
        return etw_fields_emit(emitter, event, rest);
    }
    emit_key(emitter, "fields");
    emit_open(emitter, '{');
    const bool is_whole = etw_fields_emit(emitter, event, rest);
    emit_close(emitter, '}');
    return is_whole;
}

/* `rest` becomes what could not be decoded. Returns false if something is missing. */
static bool emit_event(struct emitter *emitter, const struct etw_event *event,
                       struct etw_bytes *rest)
{
    *rest = event->payload;
    if (emitter->is_json) {
        emit_json_header(emitter, event);
    }
    if (event->header && event->header->flags & ETW_FLAG_STRING_ONLY) {
        if (emitter->is_json) {
            emit_key(emitter, "text");
        }
        emit_utf16(emitter, rest->data, etw_wide_text_size(*rest));
        rest->size = 0;
    } else if (event->schema.data) {
        return emit_fields(emitter, event, rest) && !event->is_cut;
    } else if (!emitter->is_json) {
        emit_descriptor(emitter, event);
    }
    return !event->is_cut;
}

void etw_print(struct emitter *emitter, const uint8_t *bytes, size_t size)
{
    struct etw_bytes rest = {bytes, size};
    struct etw_event event;
    const bool is_whole = etw_parse(&event, bytes, size) && emit_event(emitter, &event, &rest);

    if (rest.size != 0) {
        emit_key(emitter, "data");
        emit_bytes(emitter, rest.data, rest.size);
    }
    if (!is_whole) {
        emit_raw(emitter, "%s", emitter->is_json ? "\"cut\": true" : "...");
    }
}
