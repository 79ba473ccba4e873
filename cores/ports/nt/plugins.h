/* The plugin host. */
#pragma once

#define STP_EXPORT
#include "cores/ports/nt/plugin.h"
#include "cores/ports/nt/thread_state.h"

enum {
    PLUGIN_MAX_PROVIDERS = 8
};

struct plugin {
    void *handle; /* NULL while this place is free */
    WCHAR path[TRACER_PATH_LENGTH + TRACER_NAME_LENGTH];
    uint32_t load_number; /* from 1 */

    _Atomic bool takes_calls;
    EX_RUNDOWN_REF calls;
    typeof(StpDeInitialize) *deinitialize;
    typeof(StpIsTarget) *is_target;
    typeof(StpCallbackEntry) *on_entry;
    typeof(StpCallbackReturn) *on_return;
    typeof(DtEtwpEventCallback) *on_event;

    KMUTEX lock; /* for changes to the rest */
    ULONG logger;
    _Atomic uint32_t provider_count;
    struct plugin_provider {
        GUID guid;
        REGHANDLE handle;
    } providers[PLUGIN_MAX_PROVIDERS];
};

/* Which plugins want a service, and what they call it. */
struct plugin_interest {
    _Atomic uint32_t mask;
    uint32_t ids[TRACER_MAX_PLUGINS];
};

/* plugins.c. Only control requests call these functions. */
extern struct plugin tracer_plugins[TRACER_MAX_PLUGINS];
NTSTATUS tracer_load_plugin(const WCHAR *path, size_t size);
NTSTATUS tracer_unload_plugin(const WCHAR *path, size_t size);
void tracer_unload_all_plugins(void);

/* plugin_calls.c */
/*
 * Marks the thread as being in a plugin, so that no plugin hears of what that one does. Returns the
 * mark, which the caller clears, or NULL if no plugin may run now.
 */
volatile bool *tracer_take_plugin_guard(struct thread_state *thread);
void tracer_tell_plugins(const struct plugin_interest *interest, struct thread_state *thread,
                         struct traced_call *call, enum log_kind kind, ULONG_PTR routine,
                         struct stp_machine_state *state);
void tracer_give_plugin_event(unsigned number, void *event, ULONG size, const GUID *provider);
/* The current thread's slot, or NULL. */
uint64_t *tracer_plugin_tls(unsigned number, uint8_t slot);

/* plugin_apis.c */
struct stp_apis tracer_plugin_apis(unsigned number);

/* plugin_events.c */
struct plugin_event {
    const char *provider;
    const GUID *guid;
    const char *name;
    EVENT_DESCRIPTOR descriptor;
    int field_count;
};

NTSTATUS tracer_write_plugin_event(struct plugin *plugin, const struct plugin_event *event,
                                   va_list fields);
void tracer_close_plugin_providers(struct plugin *plugin);
