/* What a plugin can call. The functions take no context, so each place has its own. */
#include "cores/ports/nt/plugins.h"

static bool set_tls(unsigned number, uint64_t value, uint8_t slot)
{
    uint64_t *place = tracer_plugin_tls(number, slot);

    if (place) {
        *place = value;
    }
    return place != NULL;
}

static bool get_tls(unsigned number, uint64_t *value, uint8_t slot)
{
    const uint64_t *place = tracer_plugin_tls(number, slot);

    if (place) {
        *value = *place;
    }
    return place != NULL;
}

static NTSTATUS print(uint32_t level, const char *function, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const ULONG status = vDbgPrintEx(DPFLTR_IHVDRIVER_ID, DPFLTR_ERROR_LEVEL, format, arguments);
    va_end(arguments);
    return (NTSTATUS)status;
}

/* With NULL, it stops. */
static NTSTATUS listen(unsigned number, const GUID *provider)
{
    struct plugin *plugin = &tracer_plugins[number];

    tracer_acquire(&plugin->lock);
    const NTSTATUS status = provider ? tracer_listen_to(&plugin->logger, number, provider)
                                     : tracer_stop_listening(&plugin->logger);
    tracer_release(&plugin->lock);
    return status;
}

#define DEFINE_APIS(n)                                                                             \
    static bool set_tls_##n(uint64_t value, uint8_t slot)                                          \
    {                                                                                              \
        return set_tls(n, value, slot);                                                            \
    }                                                                                              \
    static bool get_tls_##n(uint64_t *value, uint8_t slot)                                         \
    {                                                                                              \
        return get_tls(n, value, slot);                                                            \
    }                                                                                              \
    static NTSTATUS etw_trace_##n(const char *provider, const GUID *guid, const char *name,        \
                                  uint8_t level, uint8_t channel, uint64_t keywords, int count,    \
                                  ...)                                                             \
    {                                                                                              \
        const struct plugin_event event = {                                                        \
            provider,                                                                              \
            guid,                                                                                  \
            name,                                                                                  \
            {.Channel = channel, .Level = level, .Keyword = keywords},                             \
            count};                                                                                \
        va_list fields;                                                                            \
                                                                                                   \
        va_start(fields, count);                                                                   \
        const NTSTATUS status = tracer_write_plugin_event(&tracer_plugins[n], &event, fields);     \
        va_end(fields);                                                                            \
        return status;                                                                             \
    }                                                                                              \
    static NTSTATUS set_callback_##n(const char *service, uint64_t id)                             \
    {                                                                                              \
        return tracer_add_service_plugin(service, n, (uint32_t)id);                                \
    }                                                                                              \
    static NTSTATUS unset_callback_##n(const char *service)                                        \
    {                                                                                              \
        return tracer_remove_service_plugin(service, n);                                           \
    }                                                                                              \
    static NTSTATUS set_etw_callback_##n(GUID provider)                                            \
    {                                                                                              \
        return listen(n, &provider);                                                               \
    }                                                                                              \
    static NTSTATUS unset_etw_callback_##n(void)                                                   \
    {                                                                                              \
        return listen(n, NULL);                                                                    \
    }

#define APIS(n)                                                                                    \
    {set_tls_##n,                                                                                  \
     get_tls_##n,                                                                                  \
     print,                                                                                        \
     etw_trace_##n,                                                                                \
     set_callback_##n,                                                                             \
     unset_callback_##n,                                                                           \
     set_etw_callback_##n,                                                                         \
     unset_etw_callback_##n,                                                                       \
     MmGetSystemRoutineAddress,                                                                    \
     tracer_access_memory}

DEFINE_APIS(0)
DEFINE_APIS(1)
DEFINE_APIS(2)
DEFINE_APIS(3)

struct stp_apis tracer_plugin_apis(unsigned number)
{
    const struct stp_apis all[] = {APIS(0), APIS(1), APIS(2), APIS(3)};
    _Static_assert(COUNT_OF(all) == TRACER_MAX_PLUGINS, "one for each place");

    return all[number];
}
