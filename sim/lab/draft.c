#include "sim/lab/draft.h"

#include <yaml.h>

#include "sim/base/file.h"
#include "sim/scenario/read/document.h"

/* The one key of an object that stands for a scalar in quotes. It is not UTF-8, as a file's are. */
#define QUOTED "\xff"

json_t *draft_text_new(const char *text, size_t length)
{
    json_t *string = json_stringn(text, length);
    json_t *quoted = string ? json_object() : NULL;

    json_object_set_new_nocheck(quoted, QUOTED, string);
    return quoted;
}

const char *draft_text(const json_t *value)
{
    return json_string_value(json_object_get(value, QUOTED) ?: value);
}

static json_t *convert(const struct node *node)
{
    if (node->kind == NODE_SCALAR) {
        return (node->is_plain ? json_stringn : draft_text_new)(node->text, node->length);
    }
    json_t *result = node->kind == NODE_LIST ? json_array() : json_object();

    for (size_t i = 0; i < node->items->len; i++) {
        const struct node *item = node->items->pdata[i];

        if (node->kind == NODE_LIST) {
            json_array_append_new(result, convert(item));
        } else {
            json_object_set_new(result, item->key, convert(item));
        }
    }
    return result;
}

json_t *draft_read(const char *path, enum architecture arch, GError **error)
{
    g_autoptr(GBytes) bytes = file_read(path, DOCUMENT_MAX_SIZE, "a scenario", error);
    struct document *document = bytes ? document_parse(path, bytes, arch, error) : NULL;
    json_t *draft = document ? convert(document_root(document)) : NULL;

    g_clear_pointer(&document, document_free);
    json_object_del(draft, "description");
    return draft;
}

static unsigned replace_in_mapping(json_t *mapping, const char *placeholder, const char *text)
{
    json_t *replaced = json_object();
    unsigned count = 0;
    const char *key;
    json_t *item;

    json_object_foreach (mapping, key, item) {
        g_autoptr(GString) name = g_string_new(key);

        count += g_string_replace(name, placeholder, text, 0);
        count += draft_replace(item, placeholder, text);
        json_object_set_nocheck(replaced, name->str, item);
    }
    json_object_clear(mapping);
    json_object_update_new(mapping, replaced);
    return count;
}

unsigned draft_replace(json_t *draft, const char *placeholder, const char *text)
{
    unsigned count = json_is_object(draft) ? replace_in_mapping(draft, placeholder, text) : 0;
    json_t *item;
    size_t index;

    if (json_is_string(draft)) {
        g_autoptr(GString) value =
            g_string_new_len(json_string_value(draft), (gssize)json_string_length(draft));

        count = g_string_replace(value, placeholder, text, 0);
        json_string_setn(draft, value->str, value->len);
    }
    json_array_foreach (draft, index, item) {
        count += draft_replace(item, placeholder, text);
    }
    return count;
}

/* ---- Writing. The emitter takes any well-formed series of events, and memory never runs out. */

static int append_output(void *bytes, unsigned char *buffer, size_t size)
{
    g_byte_array_append(bytes, buffer, (unsigned)size);
    return true;
}

/* The emitter also adds quotes where the syntax needs them. */
static void emit_scalar(yaml_emitter_t *emitter, const char *text, size_t length, bool is_plain)
{
    yaml_event_t event;

    yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, (int)length,
                                 is_plain, true, YAML_ANY_SCALAR_STYLE);
    yaml_emitter_emit(emitter, &event);
}

static void emit(yaml_emitter_t *emitter, const json_t *value)
{
    yaml_event_t event;
    const char *key;
    json_t *item;
    size_t index;
    const json_t *quoted = json_object_get(value, QUOTED);

    if (quoted || json_is_string(value)) {
        emit_scalar(emitter, draft_text(value), json_string_length(quoted ?: value), !quoted);
    } else if (json_is_array(value)) {
        yaml_sequence_start_event_initialize(&event, NULL, NULL, true, YAML_ANY_SEQUENCE_STYLE);
        yaml_emitter_emit(emitter, &event);
        json_array_foreach (value, index, item) {
            emit(emitter, item);
        }
        yaml_sequence_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else {
        yaml_mapping_start_event_initialize(&event, NULL, NULL, true, YAML_ANY_MAPPING_STYLE);
        yaml_emitter_emit(emitter, &event);
        json_object_foreach ((json_t *)value, key, item) {
            emit_scalar(emitter, key, strlen(key), true);
            emit(emitter, item);
        }
        yaml_mapping_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    }
}

GBytes *draft_write(const json_t *draft)
{
    GByteArray *bytes = g_byte_array_new();
    yaml_emitter_t emitter;
    yaml_event_t event;

    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_output, bytes);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true);
    yaml_emitter_emit(&emitter, &event);
    emit(&emitter, draft);
    yaml_document_end_event_initialize(&event, true);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return g_byte_array_free_to_bytes(bytes);
}
