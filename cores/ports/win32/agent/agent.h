/*
 * The agent: the probe and log cores inside a Win32 program. The loader's lock guards all of this.
 *
 * It stays in the process after a detach, with its stubs. Calls in progress return through it, and
 * the program may have kept a pointer that it read from an import table.
 */
#pragma once

#include "cores/pe/image.h"
#include "cores/ports/win32/share.h"
#include "cores/probe/fbt.h"

extern struct agent_share *agent_share; /* NULL while no controller is attached */

struct module {
    struct pe_image image;
    const wchar_t *path;
    char name[sizeof(((struct agent_probe *)NULL)->module)];
};

struct probe {
    struct agent_probe described;
    const uint8_t *function;
    struct fbt_stub *stub;
    struct probe *next; /* in its bucket */
    /* A size of 0 means that it is not in the code. */
    struct patch_edit entry;
    struct patch_edit island;
};

/* ---- modules.c ---- */

typedef void module_visitor(const struct module *module);

/* Each but the agent. */
void visit_modules(module_visitor *visit);
/* From now on, those that load. */
bool watch_modules(module_visitor *visit);
void unwatch_modules(void);
bool is_in_agent(uintptr_t address);

/* A file's name, without its folder and its extension, in lower case. */
void name_module(struct agent_probe *described, const char *file_name);
void name_module_at(struct agent_probe *described, const void *address);

/* ---- specs.c ---- */

/* What the specs ask of it. */
uint8_t wanted_events(const struct agent_probe *described);
/* Counts the probe for each spec that asks for it: as armed, or as skipped for a reason. */
void tally(const struct agent_probe *described, const char *refusal);
/* NULL, or why no probe can be on a function with that name. */
const char *refusal_by_name(const char *function);

/* ---- probes.c ---- */

extern struct probe *probes;
extern uint32_t probe_count;

/* Makes it if it is new, with a stub that is empty. NULL if there is no room. */
struct probe *find_probe(const struct agent_probe *described, const uint8_t *function);
/* Gives the controller every probe so far. */
void publish_probes(void);

/* ---- stubs.c ---- */

/* Within a jump's reach of the function, unless that is NULL. NULL if there is no room. */
struct fbt_stub *allocate_stub(const void *function);
/* NULL unless `address` is a stub's. */
struct probe *probe_with_stub(const void *address);
/* The jump beside the probe's stub that leads to the entry thunk. */
uintptr_t way_to_thunk(const struct probe *probe);
/* With NULL it only sets the events that are wanted now. */
void write_stub(struct probe *probe, const struct fbt_stub *stub);
bool edit_memory(const struct patch_edit *edit);

/* ---- imports.c: the provider `api` ---- */

module_visitor hook_imports;
module_visitor unhook_imports;

/* ---- functions.c: the provider `fbt` ---- */

module_visitor patch_functions;
void forget_functions(const void *base, size_t size);
/* The islands go once no thread stands in one. */
void restore_entries(void);
bool is_in_island(uintptr_t address);
void restore_islands(void);

/* ---- threads.c ---- */

/* Waits until each other thread has been seen outside the agent and its islands. */
bool wait_for_threads(void);
