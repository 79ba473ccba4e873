/* What the readers of the kinds of step share. */
#pragma once

#include "sim/scenario/read/reader.h"

/* A step as it was written. */
struct draft {
    const struct step_kind *kind;
    const struct node *item;   /* in the list of steps */
    const struct node *body;   /* under the step's name; NULL if there is none */
    const struct node *expect; /* or NULL */
    const char *number;        /* "2", or "2.1" for the first in the loop that is step 2 */
};

struct step_kind {
    const char *name;
    enum plan_operation operation;
    const char *keys; /* The body may be just the value of the first. */
    const char *expectations;
    void (*read)(struct reader *reader, const struct draft *draft);
};

static inline struct named_handle *reader_handle(const struct reader *reader, size_t number)
{
    return &g_array_index(reader->handles, struct named_handle, number);
}

static inline struct named_request *reader_request(const struct reader *reader, size_t number)
{
    return &g_array_index(reader->requests, struct named_request, number);
}

/* NULL if the step has no such key. */
const struct node *draft_get(const struct draft *draft, const char *key);
const struct node *draft_require(struct reader *reader, const struct draft *draft, const char *key);

/* Reads the step's expectations, and gives the step to the scenario. */
void draft_finish(struct reader *reader, const struct draft *draft, struct step *step);

enum plan_device_change read_removal(struct reader *reader, const struct node *node);

/* devices.c */
void read_plug(struct reader *reader, const struct draft *draft);
void read_press_keys(struct reader *reader, const struct draft *draft);

/* repeat.c */
void read_repeat(struct reader *reader, const struct draft *draft);

/* tracer.c */
void read_start_probes(struct reader *reader, const struct draft *draft);
void read_stop_probes(struct reader *reader, const struct draft *draft);
void read_remove_probes(struct reader *reader, const struct draft *draft);
void read_plugin_step(struct reader *reader, const struct draft *draft);
void read_live_dump(struct reader *reader, const struct draft *draft);

/* requests.c */
bool reader_has_open_handle(const struct reader *reader);
void read_open(struct reader *reader, const struct draft *draft);
void read_close(struct reader *reader, const struct draft *draft);
void read_transfer(struct reader *reader, const struct draft *draft);
void read_wait(struct reader *reader, const struct draft *draft);
void read_copy(struct reader *reader, const struct draft *draft);
void read_bind(struct reader *reader, const struct draft *draft);
void read_send(struct reader *reader, const struct draft *draft);
