/* What a trace says besides its events: the content of its JSON chunks. It may be hostile. */
#pragma once

#include <glib.h>

#include "cores/log/trace_format.h"

enum trace_ending {
    TRACE_NOT_AT_END,
    TRACE_COMPLETE,
    TRACE_TRUNCATED, /* as when the writer was killed, or is still running */
    TRACE_DAMAGED,
};

/* What has been read so far. All text is printable. */
struct trace_facts {
    uint32_t version;
    const char *arch;      /* or NULL */
    GArray *probes;        /* of struct trace_probe */
    GArray *modules;       /* of struct trace_module */
    GHashTable *processes; /* use trace_process_name */
    bool has_pt;
    enum trace_ending ending;
    uint64_t ending_offset; /* of the chunk that is cut short or damaged */
    const char *outcome;    /* these three, if the trace is complete */
    const char *cause;      /* NULL after a run that went well */
    const char *postmortem; /* its lines, if the machine died or hung */
    uint64_t dropped;

    GStringChunk *strings; /* These two own what the others point to. */
    GPtrArray *blocks;
    size_t size; /* of it all, roughly */
};

void trace_facts_init(struct trace_facts *facts, uint32_t version);
void trace_facts_clear(struct trace_facts *facts);

/* Takes in any chunk but events, and tells whether the trace goes on. */
enum trace_ending trace_facts_take(struct trace_facts *facts,
                                   const struct trace_chunk_header *header, const void *content,
                                   size_t size);

static inline const struct trace_probe *trace_probe_of(const struct trace_facts *facts,
                                                       uint32_t number)
{
    return &g_array_index(facts->probes, struct trace_probe, number);
}

/* NULL if there is no such module. */
static inline const struct trace_module *trace_module_of(const struct trace_facts *facts,
                                                         uint32_t number)
{
    return number < facts->modules->len
               ? &g_array_index(facts->modules, struct trace_module, number)
               : NULL;
}

/* Of the latest process with this id, or NULL. */
static inline const char *trace_process_name(const struct trace_facts *facts, uint32_t pid)
{
    return g_hash_table_lookup(facts->processes, GUINT_TO_POINTER(pid));
}
