/* A probe as the host has planned it, and how traces and messages describe it. */
#pragma once

#include "cores/control/activities.h"
#include "cores/control/protocol.h"
#include "cores/log/trace_format.h"
#include "sim/inspect/arguments.h"

/* An ETW probe stands for a spec, since events get their names only as they come. */
struct etw_choice {
    const char *provider; /* a pattern, as the probe's `function` is for the event */
    bool is_counter;      /* It is not armed, and only counts what the file's others log. */
    bool is_option;
    uint8_t bit;
};

struct probe {
    const char *provider; /* NULL stands for fbt */
    struct module *module;
    const char *function;
    uint32_t events; /* enum fbt_events */
    enum tracer_kind kind;
    uint32_t offset; /* of a TRACER_TP_PLACE in its function */
    struct argument_layout arguments;
    struct patch_site site;
    struct etw_choice etw;
    uint8_t watches; /* enum activity_watch */
    enum activity activity;
    uint32_t watcher; /* the probe that this activity comes from, or PLAN_NONE */
};

static inline const char *probe_provider(const struct probe *probe)
{
    return probe->provider ?: "fbt";
}

/* It has a callback from the kernel, and patches nothing. */
static inline bool probe_is_source(const struct probe *probe)
{
    return probe->kind >= TRACER_KIND_COUNT;
}

/* NULL unless the provider `wait` has the function. */
const struct trace_probe *probe_wait_function(const char *name);

/* It points into the probe's names. */
struct trace_probe probe_describe(const struct probe *probe);

/* "fbt:demo:Fib", or "tp:demo:Fib+0x1c" */
char *probe_name(const struct probe *probe);
