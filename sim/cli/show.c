/* ntsim show */
#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/base/probe_spec.h"
#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/views/view.h"

static const char *const format_names[] = {"tree", "summary", "jsonl", NULL};
static void (*const views[])(struct view_source *, FILE *) = {view_tree, view_summary, view_jsonl};

static bool tell_ending(const char *path, struct view_source *source, GError **error)
{
    const struct trace_facts *facts = source->facts;

    if (facts->ending == TRACE_DAMAGED) {
        return refuse(error,
                      "%s: the chunk at byte %" PRIu64 " is damaged; all before it was shown", path,
                      facts->ending_offset);
    }
    if (facts->ending == TRACE_TRUNCATED) {
        warn("%s: it is truncated; all was shown up to its last whole chunk, which ends at byte "
             "%" PRIu64,
             path, facts->ending_offset);
    } else if (facts->ending == TRACE_COMPLETE && facts->probes->len == 0) {
        warn("%s: it has no events, since its run had no --probe", path);
    } else if (facts->ending == TRACE_COMPLETE && !view_source_has_match(source)) {
        warn("%s: none of its probes matches --filter", path);
    }
    if (facts->dropped != 0) {
        warn("%s: %" PRIu64 " event%s could not be recorded", path, facts->dropped,
             plural(facts->dropped));
    }
    if (facts->cause) {
        warn("how the run ended: %s", facts->cause);
    }
    return true;
}

static bool show(const char *path, unsigned format, const GPtrArray *filters, const char *output,
                 GError **error)
{
    struct trace_reader *reader = trace_reader_open(path, error);
    struct view_source source;

    if (!reader) {
        return false;
    }
    FILE *out = output ? file_create(output, error) : stdout;
    bool shown = false;

    if (out) {
        view_source_init(&source, reader, filters);
        views[format](&source, out);
        shown = (output ? file_close(out, output, error) : cli_flush_stdout(error)) &&
                tell_ending(path, &source, error);
        view_source_clear(&source);
    }
    trace_reader_close(reader);
    return shown;
}

enum outcome command_show(const struct command *command, int argc, const char **argv,
                          GError **error)
{
    g_auto(GStrv) formats = NULL;
    g_auto(GStrv) specs = NULL;
    g_auto(GStrv) outputs = NULL;
    struct poptOption options[] = {
        {"format", 'f', POPT_ARG_ARGV, &formats, 0, "tree (default), summary or jsonl", "NAME"},
        {"filter", 0, POPT_ARG_ARGV, &specs, 0, "show only these probes; repeatable", "SPEC"},
        {"output", 'o', POPT_ARG_ARGV, &outputs, 0, "write to a file", "FILE"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) paths = cli_parse(command, argc, argv, options, error);
    unsigned format = 0;

    if (!paths || !cli_choice("format", formats, format_names, &format, error) ||
        !cli_check_output(cli_last(outputs), (const char *const *)paths, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (paths[1]) {
        refuse(error, "%s: show takes one trace at a time", paths[1]);
        return OUTCOME_BAD_INPUT;
    }
    g_autoptr(GPtrArray) filters = probe_spec_parse_all((const char *const *)specs, error);
    return filters && show(paths[0], format, filters, cli_last(outputs), error) ? OUTCOME_OK
                                                                                : OUTCOME_BAD_INPUT;
}
