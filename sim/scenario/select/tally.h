/* One use of a spec: what it covers, and how it has fared. */
#pragma once

#include "sim/scenario/compile.h"
#include "sim/scenario/select/providers.h"

/* A tally either asks for probes, of one provider, or chooses among those that others ask for. */
struct tally {
    const struct probe_use *use;
    struct probe_spec *spec;
    GPtrArray *providers;
    struct probe_match match;
    bool matched_module;
    size_t skipped;
    size_t gave_way; /* Of those, how many another spec has taken. */
    char *first_refusal;
};

/* tally.c */
/* The caller takes the numbers of its match. */
struct tally *tally_new(const struct probe_use *use, bool has_service_callbacks, GError **error);
void tally_free(struct tally *tally);

static inline bool tally_asks(const struct tally *tally)
{
    return tally->use->purpose <= PROBE_STARTED;
}

static inline bool tally_is_option(const struct tally *tally)
{
    return tally->use->purpose == PROBE_FROM_OPTION;
}

static inline const struct provider *tally_provider(const struct tally *tally)
{
    return tally->providers->pdata[0];
}

/* True if it names one place, so that to skip that would be an error. */
bool tally_is_exact(const struct tally *tally);

/* Whether one of its providers has the function, or with NULL the module, whatever their names. */
bool tally_can_probe(const struct tally *tally, const struct module *module, const char *name);
bool tally_covers_module(const struct tally *tally, const struct module *module);

/* The name by which it matches the function, for probes of this mechanism, or NULL. */
const char *tally_name_for(const struct tally *tally, enum mechanism mechanism,
                           const struct module *module, const struct function *function);

/* For one that chooses: whether it takes this probe, which is in `function`. */
bool tally_chooses(const struct tally *tally, const struct probe *probe,
                   const struct function *function);

/* sites.c: makes the module's probes. `tallies` all cover it, and get sorted. */
void select_sites(struct compilation *compilation, struct module *module, GPtrArray *tallies);

/* sources.c: the probes that patch nothing. */
uint32_t select_add_source(struct compilation *compilation, struct probe probe);
/* `name` is the service's. Its function's probes start at `first`. */
void select_service(struct compilation *compilation, struct tally *tally, const char *name,
                    uint32_t rva, uint32_t first);
bool select_etw(struct compilation *compilation, const GPtrArray *tallies, GError **error);

/* activities.c */
bool tally_has_activity(const struct tally *tally, enum activity activity);
/* Before the sites: searches for the scenario's signature. */
bool select_switch_function(struct compilation *compilation, GError **error);
/* The enum activity_watch that the tally needs on this function, or 0. */
uint8_t tally_watch_of(const struct compilation *compilation, const struct tally *tally,
                       const struct module *module, const struct function *function);
/* After them. */
bool select_activities(struct compilation *compilation, const GPtrArray *tallies, GError **error);

/* check.c: fails, or warns, unless the tally has got all that it stands for. */
bool tally_check(const struct compilation *compilation, const struct tally *tally, GError **error);
