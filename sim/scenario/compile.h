/* From a scenario to the modules, the probes and the plan that a guest runs. */
#pragma once

#include "cores/probe/fbt.h"
#include "sim/inspect/system.h"
#include "sim/scenario/scenario.h"

#define CONTROLLER_FILE_NAME "ntsim-controller.exe"

/* The probes that one struct probe_use stands for. */
struct probe_match {
    uint32_t events; /* enum fbt_events */
    GArray *numbers; /* of uint32_t */
};

/* What a step of the plan is about. */
struct compiled_step {
    size_t offset;               /* in the plan */
    const struct module *module; /* or NULL */
    const struct step *source;   /* NULL unless the file has this step */
};

struct compilation {
    const struct scenario *scenario;
    struct system system; /* The scenario's images follow the kernel. ntsim's others come last. */
    GArray *matches;      /* of struct probe_match, for each use */
    uint8_t *file_events; /* for each probe, the events that the file asks for at some time */
    /* For each probe, whether a step arms it while its code runs, and not as its module loads. */
    GArray *is_live;
    GHashTable *gateways; /* a struct patch_site for each module that has probes, and room */
    uint32_t extension;   /* the file that gets the dynamic trace interface, or PLAN_NONE */
    char *why_no_tracing; /* a clause, if ntsim's tracer cannot have that interface */
    uint32_t switch_rva;  /* where the signature has matched, or 0 */
    GByteArray *plan;
    GArray *steps;        /* of struct compiled_step */
    uint64_t most_visits; /* to those, with each round of a loop */
    /* Steps before it are the same for every seed. If allocations are to fail, it sets that up. */
    uint32_t first_seeded_step;
};

/* Reads and checks every input. Clear the compilation even if this fails. */
bool compilation_init(struct compilation *compilation, const struct scenario *scenario,
                      const char *guest_folder, GError **error);
void compilation_clear(struct compilation *compilation);

/* The plan's files are the modules after the kernel. */
static inline uint32_t compilation_file_count(const struct compilation *compilation)
{
    return compilation->system.modules->len - 1;
}

static inline struct module *compilation_module(const struct compilation *compilation,
                                                uint32_t file)
{
    return system_module(&compilation->system, file + 1);
}

/* The tracer's file, if the run has one, comes after the scenario's. */
static inline uint32_t compilation_tracer_file(const struct compilation *compilation)
{
    return compilation->scenario->images->len;
}

static inline const struct probe_match *compilation_match(const struct compilation *compilation,
                                                          size_t use)
{
    return &g_array_index(compilation->matches, struct probe_match, use);
}

static inline const struct compiled_step *compilation_step(const struct compilation *compilation,
                                                           size_t index)
{
    return &g_array_index(compilation->steps, struct compiled_step, index);
}

static inline const struct plan_step *compilation_plan_step(const struct compilation *compilation,
                                                            size_t index)
{
    return (const void *)(compilation->plan->data + compilation_step(compilation, index)->offset);
}

static inline bool compilation_can_pair(const struct compilation *compilation, uint32_t number)
{
    return compilation->file_events[number] == (FBT_ENTRY | FBT_RETURN);
}

/* modules.c: opens the images, and those of `guest_folder`/ARCH that they need. */
bool compilation_open_modules(struct compilation *compilation, const char *guest_folder,
                              GError **error);

/* Puts it on drive C, if no program has brought it there. */
bool compilation_add_ntdll(struct compilation *compilation, GError **error);

/* extension.c. The first comes before the probes are selected, and the second after. */
bool compilation_find_extension(struct compilation *compilation, GError **error);
bool compilation_offer_tracer(struct compilation *compilation, GError **error);

/* probes.c: plans a probe for each place that a spec matches. */
bool compilation_select_probes(struct compilation *compilation, GError **error);

/* plan.c */
bool compilation_write_plan(struct compilation *compilation, GError **error);
