#include "cores/control/activities.h"

#define PARAMETERS(...)                                                                            \
    .parameters = (const struct trace_parameter[]){__VA_ARGS__},                                   \
    .parameter_count = COUNT_OF(((const struct trace_parameter[]){__VA_ARGS__}))

#define EVENT(id, provider, name, own_kind, ...)                                                   \
    {provider, "nt", name, .has_entry = true, .kind = (own_kind), PARAMETERS(__VA_ARGS__)},

#define REQUEST(id, provider, name, own_kind, ...)                                                 \
    {provider,                                                                                     \
     "nt",                                                                                         \
     name,                                                                                         \
     .has_entry = true,                                                                            \
     .has_return = true,                                                                           \
     .returns_status = true,                                                                       \
     .kind = (own_kind),                                                                           \
     PARAMETERS({"Id", "pointer"}, __VA_ARGS__)},

const struct trace_probe activity_probes[ACTIVITY_COUNT] = {ACTIVITIES(EVENT, REQUEST)};

#define CALL(name, is_wait, ...)                                                                   \
    {"wait",                                                                                       \
     "nt",                                                                                         \
     name,                                                                                         \
     .has_entry = true,                                                                            \
     .has_return = true,                                                                           \
     .has_arguments = true,                                                                        \
     .returns_status = (is_wait),                                                                  \
     PARAMETERS(__VA_ARGS__)}

const struct trace_probe activity_wait_functions[ACTIVITY_WAIT_FUNCTION_COUNT] = {
    CALL("KeWaitForSingleObject", true, {"Object", "pointer"}),
    CALL(ACTIVITY_OBJECTS_FUNCTION, true, {"Count", "count"}),
    CALL("KeSetEvent", false, {"Object", "pointer"}),
    CALL("KePulseEvent", false, {"Object", "pointer"}),
    CALL("KeReleaseSemaphore", false, {"Object", "pointer"}),
    CALL("KeReleaseMutant", false, {"Object", "pointer"}),
    CALL("KeReleaseMutex", false, {"Object", "pointer"}),
};
