/* ntsim sweep */
#include <inttypes.h>

#include "sim/cli/lab.h"

#define PROGRESS_SECONDS 10.0

enum {
    /* A run that one probe makes this much longer counts as a hang. */
    BUDGET_FACTOR = 100
};

struct sweep {
    struct lab lab;
    enum listing_format format;
    GTimer *timer;
    double next_progress;
    size_t finished;
    size_t failures;
    unsigned first_failure;
    char *first_cause;
};

static json_t *make_draft(void *context, size_t index)
{
    const struct sweep *sweep = context;

    return study_draft_with(&sweep->lab.study, &(unsigned){(unsigned)index}, 1);
}

static void print_result(const struct sweep *sweep, const struct candidate *candidate,
                         const json_t *report)
{
    if (sweep->format == LISTING_JSONL) {
        g_autoptr(json_t) line = json_pack(
            "{ss ss ss ss sb sO* sO*}", "probe", candidate->spec, "module", candidate->module,
            "function", candidate->function, "outcome", report_text(report, "outcome"), "passed",
            report_has_passed(report), "cause", json_object_get(report, "cause"), "bugcheck",
            json_object_get(report, "bugcheck"));

        cli_print_json_line(line);
    } else if (!report_has_passed(report)) {
        g_autofree char *cause = text_printable(report_text(report, "cause"));

        printf("%-12s  %s\n    %s\n", report_text(report, "outcome"), candidate->spec, cause);
    }
    fflush(stdout);
}

static void finish(void *context, size_t index, const json_t *report)
{
    struct sweep *sweep = context;
    const size_t count = sweep->lab.study.candidates->len;
    const double elapsed = g_timer_elapsed(sweep->timer, NULL);

    sweep->finished++;
    if (!report_has_passed(report) && sweep->failures++ == 0) {
        sweep->first_failure = (unsigned)index;
        sweep->first_cause = g_strdup(report_text(report, "cause"));
    }
    print_result(sweep, study_candidate(&sweep->lab.study, index), report);
    if (elapsed >= sweep->next_progress) {
        warn("%zu of %zu runs, about %.0f s to go", sweep->finished, count,
             elapsed * (double)(count - sweep->finished) / (double)sweep->finished);
        sweep->next_progress = elapsed + PROGRESS_SECONDS;
    }
}

/* The run must pass by itself, and its length gives the others their budget. */
static bool try_without_probe(const struct lab *lab, GError **error)
{
    json_t *draft = lab->study.draft;
    g_autoptr(json_t) report = lab_try(lab, draft, error);

    if (!report) {
        return false;
    }
    if (!report_has_passed(report)) {
        return refuse(error, "the run fails without any of these probes: %s",
                      report_text(report, "cause"));
    }
    const json_int_t instructions = json_integer_value(json_object_get(report, "instructions"));

    if (instructions != 0 && !json_object_get(draft, "max-instructions")) {
        json_object_set_new(draft, "max-instructions",
                            json_sprintf("%" JSON_INTEGER_FORMAT, BUDGET_FACTOR * instructions));
    }
    return true;
}

static enum outcome run_sweep(struct sweep *sweep, GError **error)
{
    const struct lab *lab = &sweep->lab;
    const size_t count = lab->study.candidates->len;
    const struct trials trials = {&lab->study, lab->jobs, lab->interrupted, count, make_draft,
                                  finish,      sweep};

    if (count == 0) {
        refuse(error, "there is nothing to sweep; name the functions, as in --probe 'fbt:nt:Mm*'");
        return OUTCOME_BAD_INPUT;
    }
    if (!(lab->study.hands_over || try_without_probe(lab, error)) || !trials_run(&trials, error)) {
        return *error ? OUTCOME_BAD_INPUT : OUTCOME_INTERRUPTED;
    }
    warn("%zu of %zu run%s failed%s", sweep->failures, sweep->finished, plural(sweep->finished),
         sweep->finished < count ? " before the interruption" : "");
    if (sweep->failures != 0 && lab->output) {
        g_autoptr(json_t) draft = make_draft(sweep, sweep->first_failure);

        if (!study_save(&lab->study, draft, sweep->first_cause, lab->output, error)) {
            return OUTCOME_BAD_INPUT;
        }
    }
    if (sweep->finished < count) {
        return OUTCOME_INTERRUPTED;
    }
    return sweep->failures != 0 ? OUTCOME_FAILED : OUTCOME_OK;
}

enum outcome command_sweep(const struct command *command, int argc, const char **argv,
                           GError **error)
{
    g_auto(GStrv) format = NULL;
    g_autoptr(GTimer) timer = g_timer_new();
    struct poptOption options[] = {
        {"format", 0, POPT_ARG_ARGV, &format, 0, "table (default) or jsonl", "NAME"},
        POPT_TABLEEND,
    };
    const struct lab_command own = {"write the first failing run as a scenario", options, false};
    struct sweep sweep = {.timer = timer, .next_progress = PROGRESS_SECONDS};
    enum outcome outcome = OUTCOME_BAD_INPUT;

    if (lab_init(&sweep.lab, command, &own, argc, argv, error) &&
        cli_table_or_jsonl(format, &sweep.format, error)) {
        outcome = run_sweep(&sweep, error);
    }
    g_free(sweep.first_cause);
    lab_clear(&sweep.lab);
    return outcome;
}
