/* Logging the events of cores/control/activities.h. It is safe wherever a probe is. */
#pragma once

#include "cores/control/activities.h"
#include "cores/log/data.h"
#include "cores/ports/nt/logging.h"

/* An fbt_tag for each activity. */
extern _Atomic uint32_t tracer_activity_tags[ACTIVITY_COUNT];

static inline uint32_t tracer_tag_of(enum activity activity)
{
    return atomic_load_explicit(&tracer_activity_tags[activity], memory_order_relaxed);
}

static inline bool tracer_is_logging(enum activity activity)
{
    return tracer_tag_of(activity) & FBT_ENTRY;
}

/* An event's fields and their count, as two arguments. */
#define FIELDS(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))

#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

void tracer_write_fields(uint32_t tag, enum log_kind kind, const uint64_t *fields, uint32_t count);

#define tracer_note(activity, ...)                                                                 \
    do {                                                                                           \
        const uint32_t own_tag = tracer_tag_of(activity);                                          \
        if (own_tag & FBT_ENTRY) {                                                                 \
            tracer_write_fields(own_tag, LOG_NOTE, FIELDS(__VA_ARGS__));                           \
        }                                                                                          \
    } while (0)

/* `tag` is as it was at the request. */
static inline void tracer_note_completion(uint32_t tag, const void *id, NTSTATUS status,
                                          ULONG_PTR information)
{
    if (tag & FBT_RETURN) {
        tracer_write_fields(tag, LOG_COMPLETION,
                            FIELDS(ADDRESS(id), (uint32_t)status, information));
    }
}

/* The name is one more field, and may be hashed. It may also be pageable. */
void tracer_note_named(enum activity activity, const uint64_t *fields, uint32_t count,
                       PCUNICODE_STRING name);

void tracer_add_mark(const struct tracer_mark *mark, const uint16_t *text, size_t length);

/* ---- names.c ---- */

/* TRACER_HIDE_NAMES */
NTSTATUS tracer_hide_names(const uint8_t *key, size_t size);

/* Adds the name that is in place as the next item, or its hash. */
void tracer_add_name(struct log_items *items, unsigned argument, size_t size, bool is_cut);

/* ---- providers.c. These are for control requests. ---- */

NTSTATUS tracer_arm_activity(const struct tracer_source *source);
void tracer_set_activity_events(uint32_t number, uint32_t events); /* or TRACER_ALL_SOURCES */
/* After either of those: starts the providers, and the rundowns, that have just been asked for. */
NTSTATUS tracer_start_providers(void);
/* It may be called again, if it gives up waiting for requests to complete. */
NTSTATUS tracer_stop_providers(void);

/* ---- watches.c ---- */

extern uint32_t tracer_next_thread_argument; /* as a struct tracer_source has it */
void tracer_on_watch(uint32_t watches, const uintptr_t *slot, const uintptr_t *registers);

/* ---- processes.c ---- */

NTSTATUS tracer_watch_processes(void);
void tracer_unwatch_processes(void);
NTSTATUS tracer_run_down(enum activity activity);
