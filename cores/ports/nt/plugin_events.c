/* A plugin's EtwTrace: TraceLogging events whose schemas are made as they are written. */
#include "cores/ports/nt/late.h"
#include "cores/ports/nt/plugins.h"

enum {
    MOST_METADATA = 512,
    IN_TYPE_MASK = 0x1f,
    HAS_OUT_TYPE = 0x80,
    FIRST_DATA = 2, /* The traits and the schema come before. */
};

/* Its first 16 bits are its size. */
struct metadata {
    uint8_t bytes[MOST_METADATA];
    size_t size;
};

struct draft {
    struct metadata traits;
    struct metadata schema;
    uint64_t values[STP_MAX_ETW_FIELDS];
    EVENT_DATA_DESCRIPTOR data[FIRST_DATA + 2 * STP_MAX_ETW_FIELDS];
    ULONG data_count;
};

static bool append(struct metadata *metadata, const void *bytes, size_t size)
{
    metadata->size = max(metadata->size, sizeof(uint16_t));
    if (!range_fits(metadata->size, size, sizeof(metadata->bytes))) {
        return false;
    }
    RtlCopyMemory(metadata->bytes + metadata->size, bytes, size);
    metadata->size += size;
    store16(metadata->bytes, (uint16_t)metadata->size);
    return true;
}

static bool append_name(struct metadata *metadata, const char *name)
{
    return append(metadata, name, strlen(name) + 1);
}

static void add_data(struct draft *draft, const void *bytes, size_t size)
{
    draft->data[draft->data_count++] =
        etw_data(bytes, (ULONG)size, EVENT_DATA_DESCRIPTOR_TYPE_NONE);
}

/* Of a value that is passed as it is, or 0. */
static size_t size_of_number(unsigned in_type)
{
    static const uint8_t sizes[IN_TYPE_MASK + 1] = {
        [STP_FIELD_INT8] = 1,   [STP_FIELD_UINT8] = 1,    [STP_FIELD_INT16] = 2,
        [STP_FIELD_UINT16] = 2, [STP_FIELD_INT32] = 4,    [STP_FIELD_UINT32] = 4,
        [STP_FIELD_BOOL32] = 4, [STP_FIELD_HEX32] = 4,    [STP_FIELD_INT64] = 8,
        [STP_FIELD_UINT64] = 8, [STP_FIELD_FILETIME] = 8, [STP_FIELD_HEX64] = 8,
        [STP_FIELD_DOUBLE] = 8,
    };

    return sizes[in_type];
}

static bool add_indirect(struct draft *draft, unsigned in_type, const void *value)
{
    const STRING *counted = value; /* A UNICODE_STRING is the same. */

    switch (value ? in_type : 0) {
    case STP_FIELD_WIDE_STRING:
        add_data(draft, value, (wcslen(value) + 1) * sizeof(WCHAR));
        return true;
    case STP_FIELD_STRING:
        add_data(draft, value, strlen(value) + 1);
        return true;
    case STP_FIELD_GUID:
        add_data(draft, value, sizeof(GUID));
        return true;
    case STP_FIELD_UNICODE_STRING:
    case STP_FIELD_ANSI_STRING:
        add_data(draft, &counted->Length, sizeof(counted->Length));
        add_data(draft, counted->Buffer, counted->Length);
        return true;
    default:
        return false;
    }
}

/* TraceLogging has no pointers, and a variadic function gets a float as a double. */
static uint16_t written_type(uint16_t type)
{
    const unsigned in_type = type & IN_TYPE_MASK;
    const unsigned as_pointer =
        sizeof(void *) == sizeof(uint64_t) ? STP_FIELD_HEX64 : STP_FIELD_HEX32;

    if (in_type != STP_FIELD_POINTER && in_type != STP_FIELD_FLOAT) {
        return type;
    }
    return (uint16_t)(type - in_type +
                      (in_type == STP_FIELD_FLOAT ? STP_FIELD_DOUBLE : as_pointer));
}

static bool add_fields(struct draft *draft, int count, va_list fields)
{
    for (int i = 0; i < count; i++) {
        const char *name = va_arg(fields, const char *);
        const uint16_t type = written_type((uint16_t)va_arg(fields, int));
        const size_t size = size_of_number(type & IN_TYPE_MASK);
        uint64_t *value = &draft->values[i];

        *value = va_arg(fields, uintptr_t);
        if (size > sizeof(uintptr_t)) {
            *value |= (uint64_t)va_arg(fields, uint32_t) << 32;
        }
        if (size != 0) {
            add_data(draft, value, size);
        } else if (!add_indirect(draft, type & IN_TYPE_MASK, (const void *)(uintptr_t)*value)) {
            return false;
        }
        if (!append_name(&draft->schema, name) ||
            !append(&draft->schema, &type, type & HAS_OUT_TYPE ? 2 : 1)) {
            return false;
        }
    }
    return true;
}

static const struct plugin_provider *find_provider(const struct plugin *plugin, const GUID *guid)
{
    for (uint32_t i = 0; i < plugin->provider_count; i++) {
        if (IsEqualGUID(&plugin->providers[i].guid, guid)) {
            return &plugin->providers[i];
        }
    }
    return NULL;
}

static NTSTATUS add_provider(struct plugin *plugin, const GUID *guid, struct metadata *traits)
{
    if (!tracer_late.etw_set_information) { /* the newest of the four */
        return STATUS_NOT_SUPPORTED;
    }
    if (plugin->provider_count == PLUGIN_MAX_PROVIDERS) {
        return STATUS_QUOTA_EXCEEDED;
    }
    struct plugin_provider *provider = &plugin->providers[plugin->provider_count];
    const NTSTATUS status = tracer_late.etw_register(guid, NULL, NULL, &provider->handle);

    if (NT_SUCCESS(status)) {
        tracer_late.etw_set_information(provider->handle, EventProviderSetTraits, traits->bytes,
                                        (ULONG)traits->size);
        provider->guid = *guid;
        plugin->provider_count++;
    }
    return status;
}

static NTSTATUS ensure_provider(struct plugin *plugin, const GUID *guid, struct metadata *traits)
{
    if (find_provider(plugin, guid)) {
        return STATUS_SUCCESS;
    }
    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        return STATUS_INVALID_LEVEL;
    }
    tracer_acquire(&plugin->lock);
    const NTSTATUS status =
        find_provider(plugin, guid) ? STATUS_SUCCESS : add_provider(plugin, guid, traits);
    tracer_release(&plugin->lock);
    return status;
}

NTSTATUS tracer_write_plugin_event(struct plugin *plugin, const struct plugin_event *event,
                                   va_list fields)
{
    const uint8_t no_tags = 0;
    struct draft draft = {.data_count = FIRST_DATA};

    if (event->field_count > STP_MAX_ETW_FIELDS || !append_name(&draft.traits, event->provider) ||
        !append(&draft.schema, &no_tags, sizeof(no_tags)) ||
        !append_name(&draft.schema, event->name) ||
        !add_fields(&draft, event->field_count, fields)) {
        return STATUS_INVALID_PARAMETER;
    }
    const NTSTATUS status = ensure_provider(plugin, event->guid, &draft.traits);

    draft.data[0] = etw_data(draft.traits.bytes, (ULONG)draft.traits.size,
                             EVENT_DATA_DESCRIPTOR_TYPE_PROVIDER_METADATA);
    draft.data[1] = etw_data(draft.schema.bytes, (ULONG)draft.schema.size,
                             EVENT_DATA_DESCRIPTOR_TYPE_EVENT_METADATA);
    return NT_SUCCESS(status)
               ? tracer_late.etw_write(find_provider(plugin, event->guid)->handle,
                                       &event->descriptor, NULL, draft.data_count, draft.data)
               : status;
}

void tracer_close_plugin_providers(struct plugin *plugin)
{
    while (plugin->provider_count != 0) {
        tracer_late.etw_unregister(plugin->providers[--plugin->provider_count].handle);
    }
}
