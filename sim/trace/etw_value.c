#include "sim/trace/etw_value.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "sim/trace/status.h"

struct system_time {
    uint16_t year;
    uint16_t month;
    uint16_t weekday;
    uint16_t day;
    uint16_t hour;
    uint16_t minute;
    uint16_t second;
    uint16_t millisecond;
} WIRE_FORMAT;

/* Its subauthorities follow, in 32 bits each. */
struct sid {
    uint8_t revision;
    uint8_t count;
    uint8_t authority[6]; /* big-endian */
} WIRE_FORMAT;

static const uint8_t fixed_sizes[] = {
    [ETW_IN_INT8] = 1,     [ETW_IN_UINT8] = 1,       [ETW_IN_INT16] = 2,  [ETW_IN_UINT16] = 2,
    [ETW_IN_INT32] = 4,    [ETW_IN_UINT32] = 4,      [ETW_IN_INT64] = 8,  [ETW_IN_UINT64] = 8,
    [ETW_IN_FLOAT] = 4,    [ETW_IN_DOUBLE] = 8,      [ETW_IN_BOOL32] = 4, [ETW_IN_GUID] = 16,
    [ETW_IN_FILETIME] = 8, [ETW_IN_SYSTEMTIME] = 16, [ETW_IN_HEX32] = 4,  [ETW_IN_HEX64] = 8,
};

size_t etw_wide_text_size(struct etw_bytes text)
{
    for (size_t size = 0; size + sizeof(uint16_t) <= text.size; size += sizeof(uint16_t)) {
        if (load16(text.data + size) == 0) {
            return size;
        }
    }
    return text.size;
}

static bool take(struct etw_bytes *payload, size_t before, size_t size, size_t after,
                 struct etw_bytes *value)
{
    const uint8_t *start = etw_take(payload, before + size + after);

    if (start) {
        *value = (struct etw_bytes){start + before, size};
    }
    return start != NULL;
}

bool etw_value_take(struct etw_bytes *payload, uint8_t in_type, unsigned pointer_size,
                    struct etw_bytes *value)
{
    const struct sid *sid = (const void *)payload->data;

    switch (in_type) {
    case ETW_IN_NULL:
        return take(payload, 0, 0, 0, value);
    case ETW_IN_WIDE_TEXT:
        return take(payload, 0, etw_wide_text_size(*payload), sizeof(uint16_t), value);
    case ETW_IN_TEXT:
        return take(payload, 0, strnlen((const char *)payload->data, payload->size), 1, value);
    case ETW_IN_BINARY:
    case ETW_IN_COUNTED_BINARY:
    case ETW_IN_COUNTED_TEXT:
    case ETW_IN_COUNTED_WIDE_TEXT:
        return payload->size >= sizeof(uint16_t) &&
               take(payload, sizeof(uint16_t), load16(payload->data), 0, value);
    case ETW_IN_SID:
        return payload->size >= sizeof(*sid) &&
               take(payload, 0, sizeof(*sid) + sid->count * sizeof(uint32_t), 0, value);
    case ETW_IN_POINTER:
        return take(payload, 0, pointer_size, 0, value);
    default:
        return in_type < COUNT_OF(fixed_sizes) && take(payload, 0, fixed_sizes[in_type], 0, value);
    }
}

static void emit_integer(struct emitter *emitter, struct etw_type type, struct etw_bytes value)
{
    const unsigned spare_bits = (unsigned)(sizeof(uint64_t) - value.size) * CHAR_BIT;
    const uint8_t *bytes = value.data;
    uint64_t number = 0;

    memcpy(&number, bytes, value.size);
    if (type.in == ETW_IN_BOOL32 || type.out == ETW_OUT_BOOLEAN) {
        emit_raw(emitter, "%s", number ? "true" : "false");
    } else if (type.out == ETW_OUT_TEXT && value.size <= sizeof(uint16_t)) {
        (value.size == 1 ? emit_utf8 : emit_utf16)(emitter, bytes, value.size);
    } else if (type.out == ETW_OUT_NTSTATUS && value.size == sizeof(uint32_t)) {
        emit_new_word(emitter, status_word((uint32_t)number));
    } else if (type.out == ETW_OUT_IPV4 && value.size == sizeof(uint32_t)) {
        emit_word(emitter, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
    } else if (type.out == ETW_OUT_PORT && value.size == sizeof(uint16_t)) {
        emit_unsigned(emitter, GUINT16_FROM_BE((uint16_t)number));
    } else if (type.in == ETW_IN_HEX32 || type.in == ETW_IN_HEX64 || type.in == ETW_IN_POINTER ||
               type.out == ETW_OUT_HEX || type.out == ETW_OUT_HRESULT) {
        emit_hex(emitter, number);
    } else if (type.in == ETW_IN_INT8 || type.in == ETW_IN_INT16 || type.in == ETW_IN_INT32 ||
               type.in == ETW_IN_INT64) {
        emit_signed(emitter, (int64_t)(number << spare_bits) >> spare_bits);
    } else {
        emit_unsigned(emitter, number);
    }
}

/* With the fewest digits that give the same number back. JSON has no number for an infinity. */
static void emit_real(struct emitter *emitter, struct etw_bytes value)
{
    const bool is_single = value.size == sizeof(float);
    union {
        float single;
        double whole;
    } bits = {.whole = 0};
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    memcpy(&bits, value.data, value.size);
    const double number = is_single ? (double)bits.single : bits.whole;
    for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, number);
        if ((is_single ? (double)strtof(text, NULL) : strtod(text, NULL)) == number) {
            break;
        }
    }
    (isfinite(number) ? emit_raw : emit_word)(emitter, "%s", text);
}

static void emit_sid(struct emitter *emitter, const struct sid *sid)
{
    GString *text = g_string_new(NULL);
    uint64_t authority = 0;

    for (size_t i = 0; i < sizeof(sid->authority); i++) {
        authority = authority << CHAR_BIT | sid->authority[i];
    }
    g_string_printf(text, "S-%u-%" PRIu64, sid->revision, authority);
    for (size_t i = 0; i < sid->count; i++) {
        g_string_append_printf(text, "-%u",
                               load32((const uint8_t *)(sid + 1) + i * sizeof(uint32_t)));
    }
    emit_new_word(emitter, g_string_free(text, FALSE));
}

static void emit_system_time(struct emitter *emitter, const struct system_time *time)
{
    emit_word(emitter, "%04u-%02u-%02uT%02u:%02u:%02u.%03u", time->year, time->month, time->day,
              time->hour, time->minute, time->second, time->millisecond);
}

void etw_value_emit(struct emitter *emitter, struct etw_type type, struct etw_bytes value)
{
    switch (type.in) {
    case ETW_IN_NULL:
        emit_raw(emitter, "null");
        break;
    case ETW_IN_WIDE_TEXT:
    case ETW_IN_COUNTED_WIDE_TEXT:
        emit_utf16(emitter, value.data, value.size);
        break;
    case ETW_IN_TEXT:
    case ETW_IN_COUNTED_TEXT:
        emit_utf8(emitter, value.data, value.size);
        break;
    case ETW_IN_BINARY:
    case ETW_IN_COUNTED_BINARY:
        emit_bytes(emitter, value.data, value.size);
        break;
    case ETW_IN_FLOAT:
    case ETW_IN_DOUBLE:
        emit_real(emitter, value);
        break;
    case ETW_IN_GUID:
        emit_new_word(emitter, etw_guid_text((const void *)value.data));
        break;
    case ETW_IN_FILETIME:
        emit_date(emitter, load64(value.data));
        break;
    case ETW_IN_SYSTEMTIME:
        emit_system_time(emitter, (const void *)value.data);
        break;
    case ETW_IN_SID:
        emit_sid(emitter, (const void *)value.data);
        break;
    default:
        emit_integer(emitter, type, value);
    }
}
