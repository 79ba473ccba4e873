#include "sim/trace/etw.h"

#include "sim/base/text.h"
#include "sim/trace/etw_known.h"

const void *etw_take(struct etw_bytes *bytes, size_t size)
{
    const uint8_t *start = bytes->data;

    if (!start || size > bytes->size) {
        return NULL;
    }
    bytes->data += size;
    bytes->size -= size;
    return start;
}

const char *etw_take_text(struct etw_bytes *bytes)
{
    return bytes->data ? etw_take(bytes, strnlen((const char *)bytes->data, bytes->size) + 1)
                       : NULL;
}

bool etw_skip_tag(struct etw_bytes *bytes)
{
    for (const uint8_t *byte; (byte = etw_take(bytes, 1)) != NULL;) {
        if (*byte <= INT8_MAX) {
            return true;
        }
    }
    return false;
}

/* Both kinds start with their own size, in 16 bits. */
static void take_item(struct etw_event *event, uint16_t type, struct etw_bytes data)
{
    if (data.size < sizeof(uint16_t)) {
        return;
    }
    data.size = MIN(data.size, load16(data.data));
    if (!etw_take(&data, sizeof(uint16_t))) {
        return;
    }
    if (type == ETW_ITEM_TRAITS) {
        event->provider_name = etw_take_text(&data);
    } else if (type == ETW_ITEM_SCHEMA && etw_skip_tag(&data)) {
        event->name = etw_take_text(&data);
        event->schema = event->name ? data : (struct etw_bytes){0};
    }
}

static bool take_items(struct etw_event *event, struct etw_bytes *rest)
{
    for (const struct etw_item *item; (item = etw_take(rest, sizeof(*item))) != NULL;) {
        const size_t size = align_up(item->data_size, ETW_ITEM_ALIGNMENT);
        const uint8_t *data = etw_take(rest, MAX(item->size, sizeof(*item) + size) - sizeof(*item));

        if (!data) {
            return false;
        }
        take_item(event, item->type, (struct etw_bytes){data, item->data_size});
        if (!(item->linkage & ETW_ITEM_HAS_NEXT)) {
            return true;
        }
    }
    return false;
}

static bool parse_event(struct etw_event *event, struct etw_bytes rest)
{
    const struct etw_header *header = etw_take(&rest, sizeof(*header));

    if (!header) {
        return false;
    }
    const bool is_narrow = header->flags & (ETW_FLAG_32_BIT | ETW_FLAG_64_BIT)
                               ? header->flags & ETW_FLAG_32_BIT
                               : header->type == ETW_TYPE_32_BIT;
    event->header = header;
    event->provider = header->provider;
    event->id = header->id;
    event->pointer_size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    etw_known_describe(event);
    if (header->flags & ETW_FLAG_EXTENDED && !take_items(event, &rest)) {
        event->is_cut = true;
        rest.size = 0;
    }
    event->payload = rest;
    return true;
}

static bool parse_message(struct etw_event *event, struct etw_bytes rest)
{
    const struct etw_message_header *header = etw_take(&rest, sizeof(*header));

    if (!header || (header->flags & ETW_MESSAGE_SEQUENCE && !etw_take(&rest, sizeof(uint32_t)))) {
        return false;
    }
    const uint16_t flags = header->flags;
    const size_t guid_size = flags & ETW_MESSAGE_GUID ? sizeof(struct etw_guid) : 0;
    const size_t source_size = flags & ETW_MESSAGE_COMPONENT ? sizeof(uint32_t) : guid_size;
    const size_t time_size =
        flags & (ETW_MESSAGE_TIME | ETW_MESSAGE_PERFORMANCE_TIME) ? sizeof(uint64_t) : 0;
    const size_t ids_size = flags & ETW_MESSAGE_THREAD ? 2 * sizeof(uint32_t) : 0;
    const void *source = etw_take(&rest, source_size + time_size + ids_size);

    if (!source) {
        return false;
    }
    memcpy(&event->provider, source, source_size);
    event->id = header->number;
    event->pointer_size = flags & ETW_MESSAGE_32_BIT ? sizeof(uint32_t) : sizeof(uint64_t);
    event->payload = rest;
    return true;
}

bool etw_parse(struct etw_event *event, const void *bytes, size_t size)
{
    const struct etw_message_header *start = bytes;

    *event = (struct etw_event){0};
    if (size < sizeof(*start)) {
        return false;
    }
    const struct etw_bytes rest = {bytes, MIN(size, start->size)};
    event->is_cut = size < start->size;
    return start->marker == ETW_MESSAGE_MARKER ? parse_message(event, rest)
                                               : parse_event(event, rest);
}

char *etw_guid_text(const struct etw_guid *guid)
{
    const uint8_t *rest = guid->rest;

    return g_strdup_printf("%08x-%04x-%04x-%02x%02x-%02x%02x%02x%02x%02x%02x", guid->first,
                           guid->second, guid->third, rest[0], rest[1], rest[2], rest[3], rest[4],
                           rest[5], rest[6], rest[7]);
}

char *etw_provider_text(const struct etw_event *event)
{
    return event->provider_name && *event->provider_name ? text_printable(event->provider_name)
                                                         : etw_guid_text(&event->provider);
}

char *etw_event_text(const struct etw_event *event)
{
    return event->name && *event->name ? text_printable(event->name)
                                       : g_strdup_printf("%u", event->id);
}
