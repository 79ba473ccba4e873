/*
 * Differential fuzzing. A target makes cases and checks them against something that we did not
 * write. This file's functions run it, shrink what it finds, and print the result.
 */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "sim/base/error.h"
#include "sim/base/outcome.h"
#include "sim/fuzz/coverage.h"
#include "sim/inspect/arch.h"

/* A case is `case_size` bytes without pointers. `self` is what `open` returned. */
struct fuzz_target {
    const char *name;
    size_t case_size;
    size_t batch_size; /* the most cases that `check` takes at once */
    uint64_t default_cases;

    /* Declares its forms in `coverage`, and counts in it from then on. NULL if it cannot run. */
    void *(*open)(enum architecture arch, struct coverage *coverage, GError **error);
    void (*close)(void *self);

    /* Fills in `item`, which is zeroed. The same seed and index always give the same case. */
    void (*generate)(void *self, uint64_t seed, uint64_t index, void *item);

    /* Sets `*passed` to the number of cases before the first finding. False if it cannot tell. */
    bool (*check)(void *self, const void *items, size_t count, size_t *passed, GError **error);

    /*
     * Makes `item` simpler in the way numbered `step`, or leaves it alone if that way does not
     * apply. False if there are not that many ways. No series of steps may lead back to its start.
     */
    bool (*simplify)(void *self, void *item, unsigned step);

    /* Prints the case that was checked last, on its own, with what each side made of it. */
    void (*print)(void *self, const void *item, FILE *out);

    /* A case as one word that needs no quotes in a shell. `parse` gets a zeroed `item`. */
    void (*encode)(void *self, const void *item, GString *text);
    bool (*parse)(void *self, const char *text, void *item, GError **error);

    /* Prints the target's own lines of the summary. May be NULL. */
    void (*summarize)(void *self, FILE *out);
};

extern const struct fuzz_target fuzz_decode;
extern const struct fuzz_target fuzz_emulate;
extern const struct fuzz_target fuzz_patch;

struct fuzz_options {
    enum architecture arch;
    uint64_t seed;
    uint64_t cases;
    bool lists_forms;                         /* a line for each form, in the summary */
    FILE *out;                                /* gets the same text for the same options */
    FILE *progress;                           /* gets all that depends on time; may be NULL */
    const volatile sig_atomic_t *interrupted; /* may be NULL */
};

/*
 * Checks cases until the first finding, which it shrinks and prints. Returns OUTCOME_OK,
 * OUTCOME_FAILED for a finding, OUTCOME_INTERRUPTED, or OUTCOME_BAD_INPUT with `error` set.
 */
enum outcome fuzz_run(const struct fuzz_target *target, const struct fuzz_options *options,
                      GError **error);

/* Checks and prints one case: its architecture, a colon, and what `encode` gave. */
enum outcome fuzz_replay(const struct fuzz_target *target, const char *text, FILE *out,
                         GError **error);

/* Reads the architecture at the start of a case. Returns the rest, or NULL if there is none. */
const char *fuzz_case_arch(const char *text, enum architecture *arch);
