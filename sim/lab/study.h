/*
 * A run that is tried again and again with other probes. Each try is a scenario, made from a draft.
 */
#pragma once

#include "sim/base/text.h"
#include "sim/lab/draft.h"
#include "sim/scenario/scenario.h"

/* One probe, under a spec that names it exactly. */
struct candidate {
    char *spec;
    char *module;
    char *function;
    uint32_t rva;
    const char *key; /* of the draft, for the list that takes it */
};

struct study {
    char *path; /* The draft is read as if it were this file. */
    char *guest_folder;
    enum architecture arch;
    json_t *draft;   /* with the options as keys, and its two lists of probes */
    bool hands_over; /* The draft has placeholders for a function. */
    GArray *candidates;
    char **inputs; /* the user's files */
};

struct study_request {
    const char *const *files; /* one scenario, or images */
    const char *guest_folder;
    const enum architecture *arch; /* or NULL for the files' first */
    json_t *keys;                  /* that override the file's */
    const char *const *specs;      /* They give the candidates. May be NULL. */
    bool takes_files_probes;       /* So do the file's, which then leave the draft. */
};

/* Reads and checks every input. Clear the study even if this fails. */
bool study_init(struct study *study, const struct study_request *request, GError **error);
void study_clear(struct study *study);

static inline const struct candidate *study_candidate(const struct study *study, size_t index)
{
    return &g_array_index(study->candidates, struct candidate, index);
}

/*
 * A copy of the draft that probes `count` candidates, by their indexes. One that hands over takes
 * one candidate, or none as it is.
 */
json_t *study_draft_with(const struct study *study, const unsigned *indexes, size_t count);

/* Writes a draft, which it changes so that its paths hold there. NULL is standard output. */
bool study_save(const struct study *study, json_t *draft, const char *description, const char *path,
                GError **error);
