#include "sim/trace/etw_fields.h"

#include <glib.h>

#include "sim/trace/etw_value.h"

/* In the bytes of a field's types. */
enum {
    IN_TYPE_MASK = 0x1f,
    OUT_TYPE_MASK = 0x7f,
    MORE_FOLLOWS = 0x80,

    SHAPE_MASK = 0x60,
    SHAPE_SINGLE = 0,
    SHAPE_FIXED_ARRAY = 0x20,   /* The count is in the schema, */
    SHAPE_COUNTED_ARRAY = 0x40, /* or before the elements. */
    SHAPE_CUSTOM = 0x60,        /* bytes in some other encoding */
};

/* Nested arrays of empty structs take no payload, and could go on for ever. */
enum {
    MAX_DEPTH = 32,
    MAX_WORK = 1 << 18, /* values, and bytes of schema that are read for them */
};

struct field {
    const char *name;
    struct etw_type type; /* A struct has the number of its members as `out`. They follow it. */
    uint8_t shape;
    uint16_t count;
};

struct decoder {
    struct emitter *emitter;
    struct etw_bytes schema;
    struct etw_bytes payload;
    unsigned pointer_size;
    size_t work;
};

static bool take16(struct etw_bytes *bytes, uint16_t *number)
{
    const void *start = etw_take(bytes, sizeof(*number));

    *number = start ? load16(start) : 0;
    return start != NULL;
}

static bool take_field(struct decoder *decoder, struct field *field)
{
    struct etw_bytes *schema = &decoder->schema;
    const uint8_t *start = schema->data;
    const char *name = etw_take_text(schema);
    const uint8_t *in = name ? etw_take(schema, 1) : NULL;

    if (!in) {
        return false;
    }
    *field = (struct field){name, {*in & IN_TYPE_MASK, 0}, *in & SHAPE_MASK, 0};
    if (*in & MORE_FOLLOWS) {
        const uint8_t *out = etw_take(schema, 1);

        if (!out || (*out & MORE_FOLLOWS && !etw_skip_tag(schema))) {
            return false;
        }
        field->type.out = *out & OUT_TYPE_MASK;
    }
    decoder->work += (size_t)(schema->data - start);
    if (field->shape == SHAPE_CUSTOM) {
        field->type.in = ETW_IN_BINARY;
        field->shape = SHAPE_SINGLE;
        return take16(schema, &field->count) && etw_take(schema, field->count);
    }
    return field->shape != SHAPE_FIXED_ARRAY || take16(schema, &field->count);
}

static size_t member_count(const struct field *field)
{
    return field->type.in == ETW_IN_STRUCT ? field->type.out : 0;
}

static bool skip_members(struct decoder *decoder, const struct field *outer)
{
    struct field field;

    for (size_t left = member_count(outer); left != 0; left += member_count(&field) - 1) {
        if (!take_field(decoder, &field)) {
            return false;
        }
    }
    return true;
}

static bool emit_field(struct decoder *decoder, unsigned depth);

/* `key` is NULL in an array. It is emitted only once it is sure to get a value. */
static bool emit_element(struct decoder *decoder, const struct field *field, const char *key,
                         unsigned depth)
{
    const bool is_struct = field->type.in == ETW_IN_STRUCT;
    struct etw_bytes value = {0};
    bool is_whole = true;

    if (++decoder->work > MAX_WORK || depth > MAX_DEPTH ||
        (!is_struct &&
         !etw_value_take(&decoder->payload, field->type.in, decoder->pointer_size, &value))) {
        return false;
    }
    if (key) {
        emit_key(decoder->emitter, key);
    }
    if (!is_struct) {
        etw_value_emit(decoder->emitter, field->type, value);
        return true;
    }
    emit_open(decoder->emitter, '{');
    for (size_t i = 0; is_whole && i < member_count(field); i++) {
        is_whole = emit_field(decoder, depth + 1);
    }
    emit_close(decoder->emitter, '}');
    return is_whole;
}

static bool emit_characters(struct decoder *decoder, const struct field *field)
{
    const bool is_wide = field->type.in == ETW_IN_UINT16;
    const size_t size = field->count * (is_wide ? sizeof(uint16_t) : 1);
    const void *text = etw_take(&decoder->payload, size);

    if (text) {
        emit_key(decoder->emitter, field->name);
        (is_wide ? emit_utf16 : emit_utf8)(decoder->emitter, text, size);
    }
    return text != NULL;
}

static bool emit_array(struct decoder *decoder, const struct field *field, unsigned depth)
{
    const struct etw_bytes members = decoder->schema;
    bool is_whole = field->count != 0 || skip_members(decoder, field);

    emit_key(decoder->emitter, field->name);
    emit_open(decoder->emitter, '[');
    for (size_t i = 0; is_whole && i < field->count; i++) {
        decoder->schema = members;
        is_whole = emit_element(decoder, field, NULL, depth);
    }
    emit_close(decoder->emitter, ']');
    return is_whole;
}

static bool emit_field(struct decoder *decoder, unsigned depth)
{
    struct field field;

    if (!take_field(decoder, &field) ||
        (field.shape == SHAPE_COUNTED_ARRAY && !take16(&decoder->payload, &field.count))) {
        return false;
    }
    if (field.shape == SHAPE_SINGLE) {
        return emit_element(decoder, &field, field.name, depth);
    }
    if (field.type.out == ETW_OUT_TEXT &&
        (field.type.in == ETW_IN_UINT8 || field.type.in == ETW_IN_UINT16)) {
        return emit_characters(decoder, &field);
    }
    return emit_array(decoder, &field, depth);
}

bool etw_fields_emit(struct emitter *emitter, const struct etw_event *event, struct etw_bytes *rest)
{
    struct decoder decoder = {emitter, event->schema, event->payload, event->pointer_size, 0};
    bool is_whole = true;

    while (is_whole && decoder.schema.size != 0) {
        is_whole = emit_field(&decoder, 0);
    }
    *rest = decoder.payload;
    return is_whole;
}
