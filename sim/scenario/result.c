/* What came of a run, and the ways to tell it. */
#include "sim/inspect/dump.h"
#include "sim/scenario/expect.h"
#include "sim/scenario/failure.h"
#include "sim/scenario/run_state.h"
#include "vmtests/qemu/hardware.h"

static void find_outcome(struct run *run)
{
    const struct listener *listener = &run->listener;
    const bool has_finished =
        listener->so_far.has_ended && listener->so_far.last_type == NOTICE_FINISHED;
    struct run_result *result = &run->result;

    run->evidence = (struct evidence){
        .system = &run->compilation.system,
        .machine = run->machine,
        .state = &run->state,
        .status = run->status,
        .notice = listener->so_far.has_ended && !has_finished
                      ? &listener->so_far.last_notice.stopped
                      : NULL,
        .limit = run->limit,
        .recent = run->recorder.so_far.recent,
    };
    if (has_finished) {
        if (listener->so_far.last_notice.finished.outcome != PLAN_DONE) {
            result->outcome = OUTCOME_FAILED;
            result->cause = failure_explain(listener, &listener->so_far.last_notice.finished);
        }
    } else if (!listener->so_far.has_ended &&
               (run->status == MACHINE_RUNNING || run->status == MACHINE_ABANDONED)) {
        result->outcome = OUTCOME_INTERRUPTED;
        result->cause = g_strdup("The run was interrupted.");
    } else if (run->scenario->machine == MACHINE_WINE) {
        result->outcome = OUTCOME_HANG;
        result->cause = g_strdup_printf("Hang: the run did not end within %s.", run->limit);
    } else {
        result->postmortem = postmortem_create(&run->evidence);
        pt_recorder_add_branches(&run->pt_recorder, result->postmortem);
        result->outcome = result->postmortem->outcome;
        result->cause = g_strdup(result->postmortem->cause);
    }
}

void run_find_result(struct run *run)
{
    struct run_result *result = &run->result;
    const size_t visits = run->listener.visits->len;

    result->written = run->recorder.so_far.written;
    result->dropped = MIN(run->recorder.so_far.dropped, INT64_MAX);
    result->failed_allocations = run->listener.so_far.failed_allocations;
    if (run->machine->unwatched_code != 0) {
        g_autofree char *place =
            system_symbol(&run->compilation.system, run->machine->unwatched_code, false);

        result->warning = g_strdup_printf(
            "the code at %s shares its page with busy data, so not all patches to it were checked",
            place);
    }
    find_outcome(run);
    if (result->outcome != OUTCOME_OK && run->scenario->path && visits != 0) {
        result->last_step =
            failure_locate(&run->listener, listener_visit(&run->listener, visits - 1)->step);
    }
    char *unexpected = expect_check(&run->listener, result);
    if (unexpected) {
        g_free(result->cause);
        result->cause = unexpected;
        result->outcome = OUTCOME_FAILED;
    }
    result->has_passed = !unexpected && result->outcome == run->scenario->expect.outcome;
}

void run_clear_result(struct run *run)
{
    g_clear_pointer(&run->result.postmortem, postmortem_free);
    g_free(run->result.last_step);
    g_free(run->result.cause);
    g_free(run->result.warning);
    run->result = (struct run_result){0};
}

json_t *run_describe_machine(const struct run *run)
{
    static const char *const names[] = {[MACHINE_SIMULATOR] = "sim",
                                        [MACHINE_QEMU] = "qemu",
                                        [MACHINE_WINE] = "wine",
                                        [MACHINE_VM] = "vm"};
    const struct scenario *scenario = run->scenario;

    return json_pack("{ss ss ss* si sI}", "arch", arch_name(run_arch(run)), "machine",
                     names[scenario->machine], "accelerator",
                     scenario->machine == MACHINE_VM ? qemu_accelerator() : NULL, "cpus",
                     (int)scenario->cpu_count, "seed", (json_int_t)run->seed);
}

json_t *run_describe_outcome(const struct run *run)
{
    const struct run_result *result = &run->result;

    return json_pack("{ss ss* sI s{sI sI}}", "outcome", outcome_name(result->outcome), "cause",
                     result->cause, "instructions", (json_int_t)run->machine->instructions,
                     "events", "written", (json_int_t)result->written, "dropped",
                     (json_int_t)result->dropped);
}

json_t *run_report(const struct run *run)
{
    json_t *report = run_describe_outcome(run);

    json_object_update_new(report, run_describe_machine(run));
    json_object_update_new(report, json_pack("{sb ss* s[]}", "passed", run->result.has_passed,
                                             "step", run->result.last_step, "faults"));
    if (scenario_fails_allocations(run->scenario)) {
        json_object_set_new(report, "failed_allocations",
                            json_integer((json_int_t)run->result.failed_allocations));
    }
    if (run->result.postmortem) {
        postmortem_add_to_report(run->result.postmortem, report);
    }
    return report;
}

char *run_postmortem_text(const struct postmortem *postmortem)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    postmortem_print(postmortem, out);
    fclose(out);
    return text;
}

bool run_write_dump(const struct run *run, const char *path, GError **error)
{
    return dump_write(path, &run->evidence, run->result.postmortem, error);
}

const struct run_result *run_result(const struct run *run)
{
    return &run->result;
}
