/* What --filter selects. Filters of one kind are alternatives, and every kind must hold. */
#pragma once

#include "sim/base/error.h"
#include "sim/trace/facts.h"

enum filter_kind {
    FILTER_PID,
    FILTER_TID,
    FILTER_TIME,
    FILTER_RESULT,  /* a number */
    FILTER_STATUS,  /* a name, which stands for 32 bits */
    FILTER_OUTCOME, /* 0 for success and 1 for an error */
    FILTER_KIND_COUNT,
};

struct filter {
    GPtrArray *probes;                 /* of struct probe_spec */
    GPtrArray *processes;              /* patterns */
    GArray *ranges[FILTER_KIND_COUNT]; /* of the values that pass */
};

/* `texts` may be NULL. */
struct filter *filter_parse(const char *const *texts, GError **error);
void filter_free(struct filter *filter);

/* By its ids and its time. */
bool filter_keeps_event(const struct filter *filter, const struct log_event *event);

/* `name` is that of its program's file, or NULL. */
bool filter_keeps_process(const struct filter *filter, const char *name);

bool filter_has_results(const struct filter *filter);

/* `end` is a return or an unwind. */
bool filter_keeps_result(const struct filter *filter, const struct trace_probe *probe,
                         const struct log_event *end);
