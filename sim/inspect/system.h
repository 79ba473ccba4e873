/* What the host knows about the guest's software: its modules, its probes and its notices. */
#pragma once

#include "cores/control/notice.h"
#include "cores/probe/returns.h"
#include "sim/inspect/probe.h"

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
