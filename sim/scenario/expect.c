#include "sim/scenario/expect.h"

#include <inttypes.h>

#include "cores/probe/fbt.h"
#include "sim/inspect/names.h"

enum {
    MAX_QUOTED = 200
};

/* A sentence that starts with the file and the line. */
G_GNUC_PRINTF(3, 4)
static char *complain(const struct scenario *scenario, unsigned line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *sentence = g_strdup_printf("%s:%u: %s", scenario->path, line, what);
    return text_printable(sentence);
}

static char *bugcheck_text(uint32_t code)
{
    const char *name = bugcheck_name(code);

    return name ? g_strdup_printf("0x%x (%s)", code, name) : g_strdup_printf("0x%x", code);
}

static char *check_bugcheck(const struct scenario *scenario, const struct notice_stopped *notice)
{
    const struct expectations *expect = &scenario->expect;

    if (notice->code != expect->bugcheck) {
        g_autofree char *expected = bugcheck_text(expect->bugcheck);
        g_autofree char *actual = bugcheck_text(notice->code);

        return complain(scenario, expect->line, "Expected the bugcheck %s, but got %s.", expected,
                        actual);
    }
    for (size_t i = 0; i < COUNT_OF(expect->parameters); i++) {
        if (expect->has_parameter[i] && notice->parameters[i] != expect->parameters[i]) {
            return complain(scenario, expect->line,
                            "Expected 0x%" PRIx64 " as parameter %zu of the bugcheck, but got "
                            "0x%" PRIx64 ".",
                            expect->parameters[i], i + 1, notice->parameters[i]);
        }
    }
    return NULL;
}

static char *check_outcome(const struct listener *listener, const struct run_result *result)
{
    const struct scenario *scenario = listener->compilation->scenario;
    const struct expectations *expect = &scenario->expect;

    if (result->outcome != expect->outcome) {
        return complain(scenario, expect->line, "Expected the outcome %s, but got %s.%s%s",
                        outcome_name(expect->outcome), outcome_name(result->outcome),
                        result->cause ? " " : "", result->cause ?: "");
    }
    char *wrong =
        expect->has_bugcheck ? check_bugcheck(scenario, &listener->last_notice.stopped) : NULL;

    if (!wrong && expect->cause && !strstr(result->cause, expect->cause)) {
        return complain(scenario, expect->line, "Expected a cause with \"%s\", but got: %s",
                        expect->cause, result->cause);
    }
    return wrong;
}

/* The end of the text, in quotes and with C's escapes. */
static char *quote(const char *text, size_t size)
{
    const size_t skipped = size - MIN(size, MAX_QUOTED);
    g_autofree char *valid = g_utf8_make_valid(text + skipped, (gssize)(size - skipped));
    GString *quoted = g_string_new(valid);

    g_string_replace(quoted, "\n", "\\n", 0);
    g_string_replace(quoted, "\r", "\\r", 0);
    g_string_prepend(quoted, skipped ? "\"..." : "\"");
    return g_string_free(g_string_append_c(quoted, '"'), FALSE);
}

/* `subject` is the step's title and a colon, or nothing. */
static char *check_prints(const struct scenario *scenario, const GArray *prints,
                          const char *subject, const char *text, size_t size)
{
    size_t done = 0;

    for (size_t i = 0; i < prints->len; i++) {
        const struct expected_print *print = &g_array_index(prints, struct expected_print, i);
        const size_t length = strlen(print->text);
        const size_t from = print->is_forbidden ? 0 : done;
        const char *found = memmem(text + from, size - from, print->text, length);
        g_autofree char *wanted = quote(print->text, length);

        if (print->is_forbidden && found) {
            return complain(scenario, print->line, "%sExpected no print of %s, but there was one.",
                            subject, wanted);
        }
        if (!print->is_forbidden && !found) {
            g_autofree char *actual = size > done ? quote(text + done, size - done) : NULL;

            return complain(scenario, print->line, "%sExpected a print of %s%s, but got %s.",
                            subject, wanted, done ? " after the one before" : "",
                            actual ?: "nothing");
        }
        done = found ? (size_t)(found - text) + length : done;
    }
    return NULL;
}

static size_t printed_before(const struct listener *listener, size_t step)
{
    const GArray *starts = listener->step_starts;

    return MIN(step < starts->len ? g_array_index(starts, uint64_t, step) : SIZE_MAX,
               listener->printed->len);
}

/* One step of the file may have become several of the plan. */
static char *check_step_prints(const struct listener *listener)
{
    const struct compilation *compilation = listener->compilation;
    char *wrong = NULL;

    for (size_t first = 0, end = 1; !wrong && first < listener->step_starts->len; first = end++) {
        const struct step *source = compilation_step(compilation, first)->source;

        while (end < compilation->steps->len &&
               compilation_step(compilation, end)->source == source) {
            end++;
        }
        if (source) {
            g_autofree char *subject = g_strconcat(source->title, ": ", NULL);
            const size_t from = printed_before(listener, first);

            wrong = check_prints(compilation->scenario, source->prints, subject,
                                 listener->printed->str + from,
                                 MAX(printed_before(listener, end), from) - from);
        }
        if (wrong && source->advice) {
            g_autofree char *complaint = wrong;

            return g_strconcat(complaint, " ", source->advice, NULL);
        }
    }
    return wrong;
}

static uint64_t count_events(const struct listener *listener, const struct probe_match *match)
{
    uint64_t count = 0;

    for (size_t i = 0; i < match->numbers->len; i++) {
        const uint32_t number = g_array_index(match->numbers, uint32_t, i);
        const uint32_t events = match->events & listener->compilation->file_events[number];
        const uint64_t *counts = listener->recorder->counts[number];

        count += (events & FBT_ENTRY ? counts[LOG_ENTRY] : 0) +
                 (events & FBT_RETURN ? counts[LOG_RETURN] + counts[LOG_UNWIND] : 0);
    }
    return count;
}

static char *check_count(const struct listener *listener, size_t index)
{
    const struct scenario *scenario = listener->compilation->scenario;
    const struct probe_use *use = scenario_probe(scenario, index);

    if (use->purpose != PROBE_COUNTED) {
        return NULL;
    }
    const uint64_t count = count_events(listener, compilation_match(listener->compilation, index));
    const uint64_t bound = CLAMP(count, use->fewest, use->most);
    const char *side = count < bound ? "at least " : "at most ";

    return count == bound ? NULL
                          : complain(scenario, use->line,
                                     "Expected %s%" PRIu64 " event%s of %s, but got %" PRIu64 ".",
                                     use->fewest == use->most ? "" : side, bound, plural(bound),
                                     use->spec, count);
}

char *expect_check(const struct listener *listener, const struct run_result *result)
{
    const struct scenario *scenario = listener->compilation->scenario;

    if (result->outcome == OUTCOME_INTERRUPTED ||
        (scenario->expect.outcome == OUTCOME_OK && result->outcome != OUTCOME_OK)) {
        return NULL;
    }
    char *wrong = check_outcome(listener, result);

    wrong = wrong ?: check_step_prints(listener);
    wrong = wrong
                ?: check_prints(scenario, scenario->expect.prints, "", listener->printed->str,
                                listener->printed->len);
    for (size_t i = 0; !wrong && i < scenario->probe_uses->len; i++) {
        wrong = check_count(listener, i);
    }
    return wrong;
}
