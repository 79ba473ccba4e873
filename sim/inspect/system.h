/* What the host knows about the guest's software: its modules, its probes and its notices. */
#pragma once

#include "cores/control/activities.h"
#include "cores/control/notice.h"
#include "cores/log/trace_format.h"
#include "cores/probe/returns.h"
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

struct system {
    GPtrArray *modules;          /* The kernel is first. The plan's file n is module n + 1. */
    GArray *probes;              /* of struct probe, by number */
    GHashTable *missing_imports; /* a name for each page that one is bound to */
    unsigned load_count;
    struct notice_booted kernel;
    struct tracer_layout tracer; /* zeros until it starts */
};

/* What lies at an address. Any part may be absent. */
struct location {
    const struct module *module;
    const char *function;
    uint64_t function_address;
    const struct probe *probe; /* The address is in its stub. */
    const char *missing_import;
};

void system_init(struct system *system);
void system_clear(struct system *system);

static inline struct module *system_module(const struct system *system, size_t index)
{
    return system->modules->pdata[index];
}

static inline enum architecture system_arch(const struct system *system)
{
    return system_module(system, 0)->arch;
}

static inline size_t system_pointer_size(const struct system *system)
{
    return arch_pointer_size(system_arch(system));
}

/* The lower half of the address space. */
static inline bool system_is_user_address(const struct system *system, uint64_t address)
{
    return address >> (system_pointer_size(system) * CHAR_BIT - 1) == 0;
}

static inline struct fbt_returns system_returns(const struct system *system)
{
    return (struct fbt_returns){system->tracer.return_address, system_pointer_size(system)};
}

static inline bool system_is_return_thunk(const struct system *system, uint64_t address)
{
    return system->tracer.return_address && fbt_is_return_thunk(system_returns(system), address);
}

static inline struct probe *system_probe(const struct system *system, size_t number)
{
    return &g_array_index(system->probes, struct probe, number);
}

void system_note_load(struct system *system, struct module *module, uint64_t base);
void system_add_missing_import(struct system *system, uint64_t address, const char *name);

/* The module that was last loaded there, even if it has been unloaded. */
struct module *system_module_at(const struct system *system, uint64_t address);

/* The tp probe whose instruction starts there, or NULL. */
const struct probe *system_tracepoint_at(const struct system *system, uint64_t address);

/* For an address among a stub's displaced instructions, their original one. Otherwise `address`. */
uint64_t system_original_address(const struct system *system, uint64_t address);

/* NULL if the address is in no stub. */
const struct probe *system_probe_with_stub_at(const struct system *system, uint64_t address);

/* A return address belongs to the call before it, which may be its function's last instruction. */
struct location system_locate(const struct system *system, uint64_t address,
                              bool is_return_address);

/* "demo!Fib+0x12", or with no function "demo+0x1234". */
char *symbol_text(const char *module, const char *function, int64_t offset);

/* "demo!Fib+0x12", "demo+0x1234", "probe fbt:demo:Fib", or the bare address. */
char *system_symbol(const struct system *system, uint64_t address, bool is_return_address);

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
