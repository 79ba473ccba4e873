/* ntsim minimize */
#include "sim/cli/lab.h"
#include "sim/lab/shrink.h"

struct minimizer {
    struct lab lab;
    json_t *failure; /* the report with the fewest probes so far */
    unsigned fewest;
    unsigned runs;
    GError **error;

    /* The round at hand. */
    const GPtrArray *sets;
    bool *fails;
};

/* The place may move with the probes, as that of a stack overflow does. */
static bool is_same_failure(const json_t *report, const json_t *failure)
{
    const char *outcome = report_text(failure, "outcome");

    return strcmp(report_text(report, "outcome"), outcome) == 0 &&
           strcmp(report_text(json_object_get(report, "bugcheck"), "code"),
                  report_text(json_object_get(failure, "bugcheck"), "code")) == 0 &&
           (strcmp(outcome, outcome_name(OUTCOME_FAILED)) != 0 ||
            strcmp(report_text(report, "step"), report_text(failure, "step")) == 0);
}

static json_t *draft_for(const struct minimizer *minimizer, const GArray *set)
{
    return study_draft_with(&minimizer->lab.study, (const unsigned *)(void *)set->data, set->len);
}

static json_t *make_draft(void *context, size_t index)
{
    const struct minimizer *minimizer = context;

    return draft_for(minimizer, minimizer->sets->pdata[index]);
}

static void finish(void *context, size_t index, const json_t *report)
{
    struct minimizer *minimizer = context;
    const GArray *set = minimizer->sets->pdata[index];

    minimizer->runs++;
    minimizer->fails[index] = is_same_failure(report, minimizer->failure);
    if (minimizer->fails[index] && set->len < minimizer->fewest) {
        json_decref(minimizer->failure);
        minimizer->failure = json_deep_copy(report);
        minimizer->fewest = set->len;
    }
}

static bool try_sets(void *context, const GPtrArray *sets, bool *fails)
{
    struct minimizer *minimizer = context;
    const struct lab *lab = &minimizer->lab;
    const struct trials trials = {&lab->study, lab->jobs, lab->interrupted, sets->len,
                                  make_draft,  finish,    minimizer};
    const unsigned before = minimizer->fewest;

    minimizer->sets = sets;
    minimizer->fails = fails;
    if (!trials_run(&trials, minimizer->error) || *lab->interrupted) {
        return false;
    }
    if (minimizer->fewest <= before / 2) {
        warn("it still fails with %u probe%s", minimizer->fewest, plural(minimizer->fewest));
    }
    return true;
}

/* Counts of events speak of probes that are about to go, so they are left out. */
static bool try_all(struct minimizer *minimizer, GError **error)
{
    const struct study *study = &minimizer->lab.study;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(unsigned));

    if (study->hands_over) {
        return refuse(error, "%s has placeholders for a function, which only sweep fills in",
                      study->path);
    }
    if (study->candidates->len == 0) {
        return refuse(error, "there are no probes to leave out; give --probe, or 'probes'");
    }
    json_object_del(json_object_get(study->draft, "expect"), "events");
    for (unsigned i = 0; i < study->candidates->len; i++) {
        g_array_append_val(all, i);
    }
    g_autoptr(json_t) draft = draft_for(minimizer, all);

    minimizer->failure = lab_try(&minimizer->lab, draft, error);
    minimizer->fewest = all->len;
    minimizer->runs++;
    return minimizer->failure != NULL;
}

static enum outcome minimize(struct minimizer *minimizer, GError **error)
{
    const struct lab *lab = &minimizer->lab;
    const unsigned count = lab->study.candidates->len;

    if (!try_all(minimizer, error)) {
        return *error ? OUTCOME_BAD_INPUT : OUTCOME_INTERRUPTED;
    }
    if (strcmp(report_text(minimizer->failure, "outcome"), outcome_name(OUTCOME_OK)) == 0) {
        warn("the run does not fail with its %u probe%s, leaving any counts of events aside", count,
             plural(count));
        return OUTCOME_FAILED;
    }
    warn("with %u probe%s: %s", count, plural(count), report_text(minimizer->failure, "cause"));

    g_autoptr(GArray) set = shrink(&(struct shrinker){lab->jobs, try_sets, minimizer}, count);
    g_autoptr(json_t) draft = draft_for(minimizer, set);

    if (*error || !study_save(&lab->study, draft, report_text(minimizer->failure, "cause"),
                              lab->output, error)) {
        return OUTCOME_BAD_INPUT;
    }
    warn("%u of %u probe%s left after %u runs%s", set->len, count, plural(count), minimizer->runs,
         *lab->interrupted ? ", and an interruption" : "");
    for (size_t i = 0; lab->output && !*lab->interrupted && i < set->len; i++) {
        puts(study_candidate(&lab->study, g_array_index(set, unsigned, i))->spec);
    }
    return *lab->interrupted ? OUTCOME_INTERRUPTED : OUTCOME_OK;
}

enum outcome command_minimize(const struct command *command, int argc, const char **argv,
                              GError **error)
{
    const struct lab_command own = {"write the scenario here (default: standard output)",
                                    (struct poptOption[]){POPT_TABLEEND}, true};
    struct minimizer minimizer = {.error = error};
    const enum outcome outcome = lab_init(&minimizer.lab, command, &own, argc, argv, error)
                                     ? minimize(&minimizer, error)
                                     : OUTCOME_BAD_INPUT;

    json_decref(minimizer.failure);
    lab_clear(&minimizer.lab);
    return outcome;
}
