/* What the guest says while it runs: its prints, and the kernel's notices. */
#pragma once

#include <stdio.h>

#include "sim/scenario/compile.h"
#include "sim/scenario/notices.h"
#include "sim/scenario/recorder.h"

enum {
    LISTENER_MAX_PRINTED = 64 << 20
};

struct listener {
    struct compilation *compilation;
    struct recorder *recorder;
    struct machine *machine;
    FILE *console;
    struct notice_decoder decoder;
    GPtrArray *missing_imports; /* names, for each file, of those not yet told to the user */

    GString *printed;           /* the first bytes, if the run is of a scenario file */
    GArray *step_starts;        /* for each step that has begun, a uint64_t offset in that text */
    unsigned loads_before_step; /* the system's count, when the current step began */
    bool has_exception;         /* A process has died during the current step, of this: */
    struct notice_user_exception exception;
    char *exception_place;
    uint64_t failed_allocations;

    bool has_ended; /* with this notice: */
    enum notice_type last_type;
    union notice_body last_notice;
};

void listener_init(struct listener *listener, struct compilation *compilation,
                   struct recorder *recorder);
void listener_clear(struct listener *listener);

/* A machine's on_console. Set `machine` and `console` first. */
void listener_hear(void *context, uint16_t port, const uint8_t *bytes, size_t size);
