/* The probes that are armed, and what each has done to the code. */
#pragma once

#include "cores/ports/nt/code.h"
#include "cores/ports/nt/modules.h"

enum probe_phase {
    PROBE_FREE,
    PROBE_ARMED,
    PROBE_DRAINING, /* its entry is restored, but a thread may stand in its island or its stub */
};

/* In an edit, `code` is the address where it runs, and a size of 0 means that there is none. */
struct armed_probe {
    uint32_t number;
    enum tracer_kind kind;
    enum probe_phase phase;
    bool is_chosen; /* for the request at hand */

    struct patch_edit entry;
    struct patch_edit island;
    uintptr_t far_return; /* what its call to a gateway pushes, or 0 */
};

/* The probes of one request. */
struct batch {
    LIST_ENTRY link;
    struct tracer_module module;
    uint32_t in_use;
    uint32_t count;
    struct armed_probe probes[];
};

/*
 * Guards all of these. The loader's callback takes it with the loader's lock held, and never takes
 * a batch out of the list. Control requests do, and they come one at a time.
 */
extern KMUTEX tracer_lock;
extern struct tracer_state tracer_state;
extern LIST_ENTRY tracer_batches;
extern struct armed_probe *tracer_probes[TRACER_MAX_PROBES]; /* by number; NULL if it is free */

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_BATCH(name)                                                                       \
    for (struct batch *name = (struct batch *)tracer_batches.Flink;                                \
         &name->link != &tracer_batches; name = (struct batch *)name->link.Flink)

#define FOR_EACH_PROBE(name, batch)                                                                \
    for (struct armed_probe *name = (batch)->probes; name < (batch)->probes + (batch)->count;      \
         name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Fills in the edit that a probe needs, or returns false if it needs none. */
typedef bool tracer_edit_maker(const struct armed_probe *probe, struct patch_edit *edit);

/* probes.c. These need the lock. */

void tracer_free_probe(struct batch *batch, struct armed_probe *probe);

/* An image has loaded, so the modules with its name or in its place are gone. */
void tracer_forget_replaced(PCUNICODE_STRING path, const uint8_t *base, size_t size);

/*
 * Makes the edits that `make` gives for the chosen probes, all or none. It first frees the probes
 * whose code has been unloaded or discarded, and lets go of the lock for that.
 */
NTSTATUS tracer_edit_batch(struct batch *batch, tracer_edit_maker *make);

/* Gives no edit for a tracepoint that is off, or that a second chance has taken out. */
bool tracer_make_entry_undo(const struct armed_probe *probe, struct patch_edit *edit);

/* images.c, with the lock: for probes whose module has yet to load. */
void tracer_set_waiting_events(const struct tracer_events *change);
void tracer_withdraw_waiting(uint32_t number);
void tracer_withdraw_all_waiting(void);

/* install.c, with the lock. On failure nothing is patched, and tracer_state tells more. */
NTSTATUS tracer_install(const struct tracer_arm *request, const struct tracer_module *module);

static inline bool tracer_is_tracepoint(enum tracer_kind kind)
{
    return kind == TRACER_TP_CALL || kind == TRACER_TP_PLACE;
}

/* These take the lock: in probes.c, events.c and remove.c. */
void tracer_free_empty_batches(void);
NTSTATUS tracer_set_events(const struct tracer_events *changes, size_t count);
NTSTATUS tracer_remove(const uint32_t *numbers, size_t count);
NTSTATUS tracer_remove_all(void);
