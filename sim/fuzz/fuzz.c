#include "sim/fuzz/fuzz.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "sim/base/text.h"

#define PROGRESS_SECONDS 10.0

struct session {
    const struct fuzz_target *target;
    enum architecture arch;
    struct coverage *coverage;
    void *self;
    uint8_t *items; /* one batch */
};

static bool session_open(struct session *session, const struct fuzz_target *target,
                         enum architecture arch, GError **error)
{
    *session = (struct session){
        .target = target,
        .arch = arch,
        .coverage = coverage_new(),
        .items = g_malloc0_n(target->batch_size, target->case_size),
    };
    session->self = target->open(arch, session->coverage, error);
    return session->self != NULL;
}

static void session_close(struct session *session)
{
    if (session->self) {
        session->target->close(session->self);
    }
    coverage_free(session->coverage);
    g_free(session->items);
}

static enum outcome check_one(const struct session *session, const void *item, GError **error)
{
    size_t passed = 0;

    if (!session->target->check(session->self, item, 1, &passed, error)) {
        return OUTCOME_BAD_INPUT;
    }
    return passed ? OUTCOME_OK : OUTCOME_FAILED;
}

/* ---- Findings ---- */

/* Keeps each simplification after which the case still fails, until none is left. */
static bool shrink(const struct session *session, void *item, GError **error)
{
    const struct fuzz_target *target = session->target;
    g_autofree void *trial = g_memdup2(item, target->case_size);

    for (bool has_shrunk = true; has_shrunk;) {
        has_shrunk = false;
        for (unsigned step = 0; target->simplify(session->self, trial, step); step++) {
            if (memcmp(trial, item, target->case_size) == 0) {
                continue;
            }
            const enum outcome outcome = check_one(session, trial, error);

            if (outcome == OUTCOME_BAD_INPUT) {
                return false;
            }
            if (outcome == OUTCOME_FAILED) {
                memcpy(item, trial, target->case_size);
                has_shrunk = true;
            } else {
                memcpy(trial, item, target->case_size);
            }
        }
    }
    return true;
}

static enum outcome report(const struct session *session, void *item, FILE *out, GError **error)
{
    const struct fuzz_target *target = session->target;
    const enum outcome outcome =
        shrink(session, item, error) ? check_one(session, item, error) : OUTCOME_BAD_INPUT;
    g_autoptr(GString) text = g_string_new(NULL);

    if (outcome == OUTCOME_BAD_INPUT) {
        return outcome;
    }
    fputs(outcome == OUTCOME_FAILED
              ? "\nThe finding, shrunk:\n"
              : "\nThe finding passes on its own, so it depends on the cases before it:\n",
          out);
    target->print(session->self, item, out);
    target->encode(session->self, item, text);
    fprintf(out, "\nTo run it again:\n  ntsim fuzz %s --replay %s:%s\n", target->name,
            arch_name(session->arch), text->str);
    return OUTCOME_FAILED;
}

/* ---- Runs ---- */

/* A child's time counts once it has ended. */
static double cpu_seconds(void)
{
    static const int whose[] = {RUSAGE_SELF, RUSAGE_CHILDREN};
    double seconds = 0;

    for (size_t i = 0; i < COUNT_OF(whose); i++) {
        struct rusage usage;

        getrusage(whose[i], &usage);
        seconds += (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                   (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / G_USEC_PER_SEC;
    }
    return seconds;
}

/* After a finding, `*done` is its index, and it is the first of the session's items. */
static enum outcome search(const struct session *session, const struct fuzz_options *options,
                           uint64_t *done, GError **error)
{
    const struct fuzz_target *target = session->target;
    g_autoptr(GTimer) timer = g_timer_new();
    double next_progress = PROGRESS_SECONDS;

    while (*done < options->cases) {
        const size_t count = MIN(target->batch_size, options->cases - *done);
        size_t passed = 0;

        if (options->interrupted && *options->interrupted) {
            return OUTCOME_INTERRUPTED;
        }
        memset(session->items, 0, count * target->case_size);
        for (size_t i = 0; i < count; i++) {
            target->generate(session->self, options->seed, *done + i,
                             session->items + i * target->case_size);
        }
        if (!target->check(session->self, session->items, count, &passed, error)) {
            return OUTCOME_BAD_INPUT;
        }
        *done += passed;
        if (passed < count) {
            memmove(session->items, session->items + passed * target->case_size, target->case_size);
            return OUTCOME_FAILED;
        }
        const double elapsed = g_timer_elapsed(timer, NULL);
        if (options->progress && elapsed >= next_progress) {
            fprintf(options->progress,
                    "ntsim: %s %s: %" PRIu64 " of %" PRIu64 " cases, about %.0f s to go\n",
                    target->name, arch_name(session->arch), *done, options->cases,
                    elapsed * (double)(options->cases - *done) / (double)*done);
            next_progress = elapsed + PROGRESS_SECONDS;
        }
    }
    return OUTCOME_OK;
}

static void summarize(const struct session *session, const struct fuzz_options *options,
                      enum outcome outcome, uint64_t done)
{
    static const char *const endings[] = {
        [OUTCOME_OK] = ", no finding",
        [OUTCOME_FAILED] = " passed, and then came a finding",
        [OUTCOME_INTERRUPTED] = " before the interruption, no finding",
    };
    const struct fuzz_target *target = session->target;

    fprintf(options->out, "%s %s, seed %" PRIu64 ": %" PRIu64 " case%s%s\n", target->name,
            arch_name(session->arch), options->seed, done, plural(done), endings[outcome]);
    if (outcome != OUTCOME_FAILED) {
        if (target->summarize) {
            target->summarize(session->self, options->out);
        }
        coverage_print(session->coverage, options->lists_forms, options->out);
    }
}

enum outcome fuzz_run(const struct fuzz_target *target, const struct fuzz_options *options,
                      GError **error)
{
    const double start = cpu_seconds();
    enum outcome outcome = OUTCOME_BAD_INPUT;
    struct session session;
    uint64_t done = 0;

    if (session_open(&session, target, options->arch, error)) {
        outcome = search(&session, options, &done, error);
    }
    if (outcome != OUTCOME_BAD_INPUT) {
        summarize(&session, options, outcome, done);
    }
    if (outcome == OUTCOME_FAILED) {
        outcome = report(&session, session.items, options->out, error);
    }
    session_close(&session);
    fflush(options->out);
    if (options->progress && outcome != OUTCOME_BAD_INPUT) {
        const double seconds = MAX(cpu_seconds() - start, 1.0 / G_USEC_PER_SEC);

        fprintf(options->progress, "ntsim: %s %s: %.2f s of CPU time, %.0f cases a second\n",
                target->name, arch_name(options->arch), seconds, (double)done / seconds);
    }
    return outcome;
}

/* ---- Replays ---- */

const char *fuzz_case_arch(const char *text, enum architecture *arch)
{
    for (enum architecture each = 0; each < ARCH_COUNT; each++) {
        const size_t length = strlen(arch_name(each));

        if (strncmp(text, arch_name(each), length) == 0 && text[length] == ':') {
            *arch = each;
            return text + length + 1;
        }
    }
    return NULL;
}

enum outcome fuzz_replay(const struct fuzz_target *target, const char *text, FILE *out,
                         GError **error)
{
    enum outcome outcome = OUTCOME_BAD_INPUT;
    enum architecture arch = ARCH_X64;
    const char *rest = fuzz_case_arch(text, &arch);
    struct session session;

    if (!rest) {
        refuse(error, "--replay: '%s' is no case: a case starts with x86: or x64:", text);
        return outcome;
    }
    if (session_open(&session, target, arch, error)) {
        if (target->parse(session.self, rest, session.items, error)) {
            outcome = check_one(&session, session.items, error);
        } else {
            g_prefix_error(error, "--replay: ");
        }
    }
    if (outcome != OUTCOME_BAD_INPUT) {
        fprintf(out, "%s %s: %s\n", target->name, arch_name(arch),
                outcome == OUTCOME_OK ? "no finding" : "a finding");
        target->print(session.self, session.items, out);
    }
    session_close(&session);
    return outcome;
}
