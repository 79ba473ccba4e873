#include "sim/scenario/failure.h"

#include <inttypes.h>

#include "sim/inspect/names.h"

#define STATUS_ACCESS_VIOLATION 0xc0000005U

/* That exception's first parameter. */
enum {
    EXCEPTION_WRITE_FAULT = 1,
    EXCEPTION_EXECUTE_FAULT = 8,
};

static char *describe_own_step(const struct plan_step *step, const struct module *module)
{
    const char *name = module ? module->file_name : "";

    switch (step->operation) {
    case PLAN_LOAD:
    case PLAN_LOAD_PLUGIN:
        return g_strconcat("the loading of ", name, NULL);
    case PLAN_UNLOAD:
    case PLAN_UNLOAD_PLUGIN:
        return g_strconcat("the unloading of ", name, NULL);
    case PLAN_ADD_DEVICE:
        return g_strconcat("the adding of a device for ", name, NULL);
    case PLAN_RUN:
        return g_strconcat("the run of ", name, NULL);
    case PLAN_BEGIN_REQUESTS:
        return g_strdup("the start of the process that makes the requests");
    case PLAN_END_REQUESTS:
        return g_strdup("the closing of handles after the last step");
    case PLAN_PLUG:
        return g_strdup(step->operands.plug.device == PLAN_KEYBOARD ? "the start of the keyboard"
                                                                    : "the start of a disk");
    case PLAN_SETTLE:
        return g_strdup("the wait for pending work after the last step");
    default:
        return g_strconcat("the set-up", module ? " of " : "", name, NULL);
    }
}

/* A step runs once in each round, so the times that it has run tell the rounds of its loops. */
static void append_rounds(GString *text, const struct step *loop, size_t earlier_runs)
{
    if (loop) {
        const uint32_t times = loop->head.operands.times;

        g_string_append_printf(text, " round %zu of %u%s", earlier_runs % times + 1, times,
                               loop->loop ? " in" : "");
        append_rounds(text, loop->loop, earlier_runs / times);
    }
}

char *failure_name_step(const struct listener *listener, const struct step *step, size_t visits)
{
    GString *text = g_string_new(step->title);
    size_t runs = 0;

    for (size_t visit = 0; visit < visits; visit = listener_end_of_step(listener, visit)) {
        runs += listener_source(listener, visit) == step;
    }
    g_string_append(text, step->loop ? "," : "");
    append_rounds(text, step->loop, runs - 1);
    return g_string_free(text, FALSE);
}

char *failure_locate(const struct listener *listener, size_t step)
{
    const struct compilation *compilation = listener->compilation;
    const struct compiled_step *compiled = compilation_step(compilation, step);
    g_autofree char *path = text_printable(compilation->scenario->path);

    if (compiled->source) {
        g_autofree char *name =
            failure_name_step(listener, compiled->source, listener->visits->len);

        return g_strdup_printf("%s:%u: %s", path, compiled->source->line, name);
    }
    g_autofree char *what =
        describe_own_step(compilation_plan_step(compilation, step), compiled->module);
    return g_strdup_printf("%s: %s", path, what);
}

static char *explain_arming(const struct system *system, const struct module *module,
                            const struct tracer_state *tracer)
{
    g_autofree char *status = status_text(tracer->status);

    if (tracer->patch_status == PATCH_OK || tracer->patch_status >= PATCH_STATUS_COUNT ||
        tracer->failed_probe >= system->probes->len) {
        return g_strdup_printf("The tracer failed for %s with %s.", module->file_name, status);
    }
    g_autofree char *probe = probe_name(system_probe(system, tracer->failed_probe));
    return g_strdup_printf("No probe was armed in %s, because of %s: %s.", module->file_name, probe,
                           patch_status_text((enum patch_status)tracer->patch_status));
}

/* Small numbers are a program's own, and have nothing to do with STATUS_WAIT_1 and the like. */
static char *exit_status_text(uint64_t status)
{
    return status <= UINT16_MAX ? g_strdup_printf("%" PRIu64, status)
                                : status_text((uint32_t)status);
}

static const char *name_access(uint64_t fault)
{
    if (fault == EXCEPTION_EXECUTE_FAULT) {
        return "fetching";
    }
    return fault == EXCEPTION_WRITE_FAULT ? "writing" : "reading";
}

static char *explain_exit(const struct listener *listener, const struct plan_step *step,
                          const char *name, uint64_t exit_status)
{
    const struct notice_user_exception *exception = &listener->so_far.exception;
    g_autofree char *status = exit_status_text(exit_status);
    GString *text = g_string_new(name);

    if (!listener->so_far.has_exception || exception->code != exit_status) {
        g_string_append_printf(text, " exited with status %s", status);
    } else {
        g_string_append_printf(text, " died of the exception %s at %s", status,
                               listener->so_far.exception_place);
        if (exception->code == STATUS_ACCESS_VIOLATION) {
            g_string_append_printf(text, ", %s 0x%" PRIx64, name_access(exception->parameters[0]),
                                   exception->parameters[1]);
        }
    }
    if (step->information != 0) {
        g_autofree char *expected = exit_status_text(step->information);
        g_string_append_printf(text, ", but the status %s was expected", expected);
    }
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static char *explain_load(const struct listener *listener, const struct module *module,
                          uint32_t actual)
{
    const char *name = module->file_name;
    g_autofree char *status = status_text(actual);

    if (module->load_order > listener->so_far.loads_before_step) {
        return g_strdup_printf("DriverEntry of %s returned %s.", name, status);
    }
    return g_strdup_printf("%s could not be loaded: %s.%s", name, status,
                           actual == PLAN_STATUS_ALREADY_LOADED
                               ? " A driver unloads only after its last handle is closed."
                               : "");
}

static char *explain_unload(const char *name, uint32_t actual)
{
    switch (actual) {
    case PLAN_STATUS_NOT_LOADED:
        return g_strdup_printf("%s is not loaded.", name);
    case PLAN_STATUS_NO_UNLOAD_ROUTINE:
        return g_strdup_printf("%s has no unload routine.", name);
    default:
        return g_strdup_printf("A driver refused the removal of a device of %s.", name);
    }
}

static char *explain_module_status(const struct listener *listener, const struct plan_step *step,
                                   const struct module *module, uint32_t actual)
{
    const char *name = module->file_name;
    g_autofree char *status = status_text(actual);

    switch (step->operation) {
    case PLAN_LOAD:
        return explain_load(listener, module, actual);
    case PLAN_LOAD_PLUGIN:
        return actual == PLAN_STATUS_TOO_MANY
                   ? g_strdup_printf(
                         "%s could not be loaded: the tracer holds %d plugins at a time.", name,
                         TRACER_MAX_PLUGINS)
                   : g_strdup_printf("%s could not be loaded: %s.", name, status);
    case PLAN_UNLOAD:
    case PLAN_UNLOAD_PLUGIN:
        return explain_unload(name, actual);
    case PLAN_ADD_DEVICE:
        return g_strdup_printf("Adding and starting a device for %s failed with %s.", name, status);
    case PLAN_ADD_FILE:
        return g_strdup_printf("%s could not be put on the guest's disk: %s.", name, status);
    case PLAN_RUN:
    case PLAN_BEGIN_REQUESTS:
        return g_strdup_printf("%s could not be started: %s.", name, status);
    default:
        return actual == PLAN_STATUS_STAYS_OFF
                   ? g_strdup("The tracer stays off, since this boot is with the last known good "
                              "configuration.")
                   : g_strdup_printf("The tracer failed for %s with %s.", name, status);
    }
}

static char *explain_status(const struct plan_step *step, uint32_t actual)
{
    const uint32_t *statuses = plan_part(step, PLAN_STATUSES);
    const size_t count = step->parts[PLAN_STATUSES].size / sizeof(*statuses);
    g_autofree char *status = status_text(actual);
    g_autoptr(GString) expected = g_string_new(count == 0 ? "a success" : NULL);
    const char *advice = "";

    for (size_t i = 0; i < count; i++) {
        g_autofree char *one = status_text(statuses[i]);
        g_string_append_printf(expected, "%s%s", i ? " or " : "", one);
    }
    if (plan_wait_timed_out(step, actual)) {
        advice = " The request did not complete in time.";
    } else if (step->operation == PLAN_RUN && !plan_is_failure(actual)) {
        advice = " That is how the program started; for how it ended, expect 'exit'.";
    }
    return g_strdup_printf("Expected %s, but got %s.%s", expected->str, status, advice);
}

/* Some of `total` bytes, from `start`. They are shown as text too, if they are all text. */
static char *quote_bytes(const uint8_t *bytes, const uint8_t *mask, size_t start, size_t total)
{
    const size_t count = MIN(total - start, PLAN_EXCERPT_SIZE);
    GString *text = g_string_new(start != 0 ? "\"... " : "\"");
    bool is_text = count > 1;

    for (size_t i = 0; i < count; i++) {
        const bool matters = !mask || mask[i] != 0;

        g_string_append_printf(text, matters ? "%s%02x" : "%s??", i ? " " : "", bytes[i]);
        is_text &= matters && g_ascii_isprint(bytes[i]);
    }
    g_string_append(text, start + count < total ? " ...\"" : "\"");
    if (is_text) {
        g_string_append_printf(text, " ('%.*s')", (int)count, (const char *)bytes);
    }
    return g_string_free(text, FALSE);
}

static char *explain_output(const struct plan_step *step, const struct plan_answer *answer)
{
    const uint32_t size = step->parts[PLAN_EXPECTED].size;
    const uint32_t start = MIN(answer->excerpt_start, MIN(size, answer->output_size));
    g_autofree char *expected =
        quote_bytes((const uint8_t *)plan_part(step, PLAN_EXPECTED) + start,
                    (const uint8_t *)plan_part(step, PLAN_MASK) + start, start, size);
    g_autofree char *actual = quote_bytes(answer->excerpt, NULL, start, answer->output_size);
    g_autofree char *how =
        size != answer->output_size
            ? g_strdup_printf("%u byte%s instead of %u", answer->output_size,
                              plural(answer->output_size), size)
            : g_strdup_printf("byte %u is the first that differs", answer->difference);

    return g_strdup_printf("Expected the output %s, but got %s: %s.", expected, actual, how);
}

static char *explain_answer(const struct listener *listener, const struct plan_result *result)
{
    const struct compilation *compilation = listener->compilation;
    const struct plan_step *step = compilation_plan_step(compilation, result->step);
    const struct module *module = compilation_step(compilation, result->step)->module;
    const struct plan_answer *answer = &result->answer;

    if (result->outcome == PLAN_ARMING_FAILED && module) {
        return explain_arming(&compilation->system, module, &result->tracer);
    }
    if (plan_tracer_gave_up(step, answer->status)) {
        return g_strdup_printf(
            "The tracer gave up waiting for thread %u, and cannot be sure that it "
            "has left the probes' code (STATUS_DEVICE_BUSY).",
            result->tracer.busy_thread);
    }
    switch (plan_judge(step, answer)) {
    case PLAN_WRONG_STATUS:
        return module && step->parts[PLAN_STATUSES].size == 0
                   ? explain_module_status(listener, step, module, answer->status)
                   : explain_status(step, answer->status);
    case PLAN_WRONG_INFORMATION:
        if (module && step->operation == PLAN_RUN) {
            return explain_exit(listener, step, module->file_name, answer->information);
        }
        return g_strdup_printf("Expected the information %" PRIu64 ", but got %" PRIu64 ".",
                               step->information, answer->information);
    default:
        if ((step->checks & PLAN_CHECK_OUTPUT) && answer->information > answer->output_size) {
            return g_strdup_printf("The information says that %" PRIu64
                                   " bytes came back, but the buffer has only %u.",
                                   answer->information, answer->output_size);
        }
        return explain_output(step, answer);
    }
}

char *failure_explain(const struct listener *listener, const struct plan_result *result)
{
    const struct compilation *compilation = listener->compilation;

    if (result->outcome == PLAN_MALFORMED || result->step >= compilation->steps->len) {
        return g_strdup("The guest could not read its plan.");
    }
    g_autofree char *sentence = explain_answer(listener, result);

    if (!compilation->scenario->path) {
        return g_steal_pointer(&sentence);
    }
    g_autofree char *place = failure_locate(listener, result->step);
    return g_strdup_printf("%s: %s", place, sentence);
}
