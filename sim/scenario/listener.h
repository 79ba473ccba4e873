/* What the guest says while it runs: its prints, and the kernel's notices. */
#pragma once

#include <stdio.h>

#include "sim/scenario/compile.h"
#include "sim/scenario/notices.h"
#include "sim/scenario/recorder.h"
#include "vmtests/kd/session.h"

enum {
    LISTENER_MAX_PRINTED = 64 << 20
};

/* A step of the plan has begun. One in a loop does so in each round. */
struct visit {
    uint32_t step;
    uint64_t printed; /* bytes before it */
};

/* What has been heard. It is plain data. */
struct hearing {
    uint64_t bytes; /* on both ports */
    uint64_t printed;
    struct notice_decoder decoder;
    bool has_reached_seed; /* The plan has come to the step from which the seed counts. */

    unsigned loads_before_step; /* the system's count, when the current step began */
    bool has_exception;         /* A process has died during the current step, of this: */
    struct notice_user_exception exception;
    const char *exception_place;
    uint64_t failed_allocations;
    unsigned live_dumps;

    bool has_ended; /* with this notice: */
    enum notice_type last_type;
    union notice_body last_notice;
};

struct listener {
    struct compilation *compilation;
    struct recorder *recorder;
    struct pt_recorder *pt_recorder;
    struct machine *machine;
    FILE *console; /* NULL to say nothing at all */
    uint64_t told; /* bytes. A run that has gone back to a snapshot does not tell them again. */
    GPtrArray *missing_imports; /* names, for each file, of those not yet told to the user */
    GStringChunk *places;
    const char *live_dump_path; /* or NULL */

    struct hearing so_far;
    GString *printed; /* the first bytes, if the run is of a scenario file */
    GArray *visits;   /* of struct visit */
};

void listener_init(struct listener *listener, struct compilation *compilation,
                   struct recorder *recorder, struct pt_recorder *pt_recorder);
void listener_clear(struct listener *listener);

static inline const struct visit *listener_visit(const struct listener *listener, size_t index)
{
    return &g_array_index(listener->visits, struct visit, index);
}

/* The file's step that a visit is for, or NULL. */
const struct step *listener_source(const struct listener *listener, size_t visit);

/* One step of the file may have become several of the plan. Returns the visit after them all. */
size_t listener_end_of_step(const struct listener *listener, size_t visit);

/* A machine's on_console. Set `machine` and `console` first. */
void listener_hear(void *context, uint16_t port, const uint8_t *bytes, size_t size);

/* The same from a kernel debugger. One print may be a notice. */
void listener_hear_print(void *context, const char *text, size_t size);
void listener_hear_module(void *context, const struct kd_module *module, bool is_loaded);
void listener_hear_notice(struct listener *listener, enum notice_type type,
                          const union notice_body *body);
