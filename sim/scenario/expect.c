#include "sim/scenario/expect.h"

#include <inttypes.h>

#include "cores/probe/fbt.h"
#include "sim/inspect/names.h"
#include "sim/scenario/failure.h"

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
    char *wrong = expect->has_bugcheck
                      ? check_bugcheck(scenario, &listener->so_far.last_notice.stopped)
                      : NULL;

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

/* A sentence about the first of `prints` that is not as expected, and its line; or NULL. */
static char *judge_prints(const GArray *prints, const char *text, size_t size, unsigned *line)
{
    size_t done = 0;

    for (size_t i = 0; i < prints->len; i++) {
        const struct expected_print *print = &g_array_index(prints, struct expected_print, i);
        const size_t length = strlen(print->text);
        const size_t from = print->is_forbidden ? 0 : done;
        const char *found = memmem(text + from, size - from, print->text, length);
        g_autofree char *wanted = quote(print->text, length);

        *line = print->line;
        if (print->is_forbidden && found) {
            return g_strdup_printf("Expected no print of %s, but there was one.", wanted);
        }
        if (!print->is_forbidden && !found) {
            g_autofree char *actual = size > done ? quote(text + done, size - done) : NULL;

            return g_strdup_printf("Expected a print of %s%s, but got %s.", wanted,
                                   done ? " after the one before" : "", actual ?: "nothing");
        }
        done = found ? (size_t)(found - text) + length : done;
    }
    return NULL;
}

static size_t printed_before(const struct listener *listener, size_t visit)
{
    return MIN(visit < listener->visits->len ? listener_visit(listener, visit)->printed : SIZE_MAX,
               listener->printed->len);
}

/* The visits from `first` to before `end` are one run of `step`. */
static char *check_step_prints(const struct listener *listener, const struct step *step,
                               size_t first, size_t end)
{
    const size_t from = printed_before(listener, first);
    unsigned line;
    g_autofree char *wrong = judge_prints(step->prints, listener->printed->str + from,
                                          MAX(printed_before(listener, end), from) - from, &line);

    if (!wrong) {
        return NULL;
    }
    g_autofree char *name = failure_name_step(listener, step, end);
    return complain(listener->compilation->scenario, line, "%s: %s%s%s", name, wrong,
                    step->advice ? " " : "", step->advice ?: "");
}

static char *check_prints(const struct listener *listener)
{
    const struct scenario *scenario = listener->compilation->scenario;

    for (size_t first = 0, end; first < listener->visits->len; first = end) {
        const struct step *source = listener_source(listener, first);

        end = listener_end_of_step(listener, first);

        char *wrong = source ? check_step_prints(listener, source, first, end) : NULL;
        if (wrong) {
            return wrong;
        }
    }
    unsigned line;
    g_autofree char *wrong = judge_prints(scenario->expect.prints, listener->printed->str,
                                          listener->printed->len, &line);

    return wrong ? complain(scenario, line, "%s", wrong) : NULL;
}

static uint64_t count_starts(const uint64_t *counts)
{
    return counts[LOG_ENTRY] + counts[LOG_HIT] + counts[LOG_MESSAGE] + counts[LOG_NOTE];
}

static uint64_t count_ends(const uint64_t *counts)
{
    return counts[LOG_RETURN] + counts[LOG_UNWIND] + counts[LOG_COMPLETION];
}

static uint64_t count_events(const struct listener *listener, const struct probe_match *match,
                             uint32_t wanted)
{
    uint64_t count = 0;

    for (size_t i = 0; i < match->numbers->len; i++) {
        const uint32_t number = g_array_index(match->numbers, uint32_t, i);
        const uint32_t events = wanted & listener->compilation->file_events[number];
        const uint64_t *counts = listener->recorder->counts[number];

        count += (events & FBT_ENTRY ? count_starts(counts) : 0) +
                 (events & FBT_RETURN ? count_ends(counts) : 0);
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
    const struct probe_match *match = compilation_match(listener->compilation, index);
    const uint64_t count = count_events(listener, match, match->events);
    const uint64_t bound = CLAMP(count, use->fewest, use->most);

    if (count == bound) {
        return NULL;
    }
    const char *side = count < bound ? "at least " : "at most ";
    const uint64_t starts = count_events(listener, match, match->events & FBT_ENTRY);
    const bool may_mean_calls = starts != 0 && starts == CLAMP(starts, use->fewest, use->most);

    return complain(scenario, use->line,
                    "Expected %s%" PRIu64 " event%s of %s, but got %" PRIu64 ".%s",
                    use->fewest == use->most ? "" : side, bound, plural(bound), use->spec, count,
                    may_mean_calls ? " That includes returns; to count calls, add :entry." : "");
}

static char *check_pairs(const struct listener *listener, size_t index)
{
    const struct compilation *compilation = listener->compilation;
    const struct probe_use *use = scenario_probe(compilation->scenario, index);
    const GArray *numbers = compilation_match(compilation, index)->numbers;

    for (size_t i = 0; use->must_pair && i < numbers->len; i++) {
        const uint32_t number = g_array_index(numbers, uint32_t, i);
        const uint64_t *counts = listener->recorder->counts[number];

        if (compilation_can_pair(compilation, number) &&
            count_starts(counts) != count_ends(counts)) {
            g_autofree char *name = probe_name(system_probe(&compilation->system, number));

            return complain(compilation->scenario, use->line,
                            "Expected a return or an unwind for each entry of %s, but got: "
                            "entry %" PRIu64 ", return %" PRIu64 ", unwind %" PRIu64 ".",
                            name, count_starts(counts), counts[LOG_RETURN] + counts[LOG_COMPLETION],
                            counts[LOG_UNWIND]);
        }
    }
    return NULL;
}

static char *check_dropped(const struct scenario *scenario, uint64_t dropped)
{
    const struct expectations *expect = &scenario->expect;

    return expect->dropped_line == 0 || dropped == expect->dropped
               ? NULL
               : complain(scenario, expect->dropped_line,
                          "Expected %" PRIu64 " dropped event%s, but got %" PRIu64 ".",
                          expect->dropped, plural(expect->dropped), dropped);
}

char *expect_check(const struct listener *listener, const struct run_result *result)
{
    const struct scenario *scenario = listener->compilation->scenario;

    if (result->outcome == OUTCOME_INTERRUPTED ||
        (scenario->expect.outcome == OUTCOME_OK && result->outcome != OUTCOME_OK)) {
        return NULL;
    }
    char *wrong = check_outcome(listener, result);

    wrong = wrong ?: check_prints(listener);
    wrong = wrong ?: check_dropped(scenario, result->dropped);
    for (size_t i = 0; !wrong && i < scenario->probe_uses->len; i++) {
        wrong = check_count(listener, i) ?: check_pairs(listener, i);
    }
    return wrong;
}
