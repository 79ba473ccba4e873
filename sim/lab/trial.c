#include "sim/lab/trial.h"

#include "sim/base/pool.h"
#include "sim/scenario/read.h"
#include "sim/scenario/run.h"

struct progress {
    const struct trials *trials;
    GString **outputs; /* by index, while they come in */
    json_t **reports;  /* by index, until their turn has come */
    size_t finished;
};

static json_t *try_draft(const struct trials *trials, size_t index)
{
    const struct study *study = trials->study;
    GBytes *text = draft_write(trials->make_draft(trials->context, index));
    GError *error = NULL;
    const struct scenario *scenario = scenario_read_text(study->path, text, NULL, &error);
    struct run *run = scenario ? run_prepare(scenario, study->guest_folder, &error) : NULL;
    json_t *report = run && run_execute(run, NULL, NULL, trials->interrupted, &error)
                         ? run_report(run)
                         : json_pack("{ss so}", "outcome", "bad-input", "cause",
                                     json_string(text_printable(error->message)));

    g_clear_pointer(&run, run_free); /* It ends QEMU. The rest goes with the process. */
    return report;
}

/* A post-mortem's stacks are long, and nobody reads them. */
static bool send_report(json_t *report, int pipe)
{
    json_object_del(report, "stacks");
    json_object_del(report, "faults");
    return json_dumpfd(report, pipe, JSON_COMPACT) == 0;
}

static int work(void *context, size_t index, int output)
{
    return !freopen("/dev/null", "w", stderr) ||
           !send_report(try_draft(((struct progress *)context)->trials, index), output);
}

static bool prepare(void *context, size_t index)
{
    const struct progress *progress = context;

    progress->outputs[index] = g_string_new(NULL);
    return true;
}

static void receive(void *context, size_t index, const char *bytes, size_t size)
{
    g_string_append_len(((struct progress *)context)->outputs[index], bytes, (gssize)size);
}

static void finish(void *context, size_t index, int wait_status)
{
    struct progress *progress = context;
    const struct trials *trials = progress->trials;
    g_autofree char *output = g_string_free(g_steal_pointer(&progress->outputs[index]), FALSE);
    g_autofree char *end = pool_describe_end(wait_status);

    progress->reports[index] =
        json_loads(output, 0, NULL) ?: json_pack("{ss ss}", "outcome", "aborted", "cause", end);
    for (; !*trials->interrupted && progress->finished < trials->count &&
           progress->reports[progress->finished];
         progress->finished++) {
        trials->finish(trials->context, progress->finished, progress->reports[progress->finished]);
        g_clear_pointer(&progress->reports[progress->finished], json_decref);
    }
}

bool trials_run(const struct trials *trials, GError **error)
{
    g_autofree GString **outputs = g_new0(GString *, trials->count);
    g_autofree json_t **reports = g_new0(json_t *, trials->count);
    struct progress progress = {.trials = trials, .outputs = outputs, .reports = reports};
    const struct pool pool = {
        .count = trials->count,
        .jobs = trials->jobs,
        .interrupted = trials->interrupted,
        .prepare = prepare,
        .work = work,
        .receive = receive,
        .finish = finish,
        .context = &progress,
    };
    const bool is_sound = pool_run(&pool, error);

    for (size_t i = progress.finished; i < trials->count; i++) {
        json_decref(reports[i]);
    }
    return is_sound;
}
