/* ntsim show */
#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/views/results.h"
#include "sim/views/view.h"

static const char *const format_names[] = {"tree",   "summary", "jsonl", "perfetto",
                                           "folded", "html",    NULL};
static void (*const views[])(struct view_source *, FILE *) = {
    view_tree, view_summary, view_jsonl, view_perfetto, view_folded, view_html};

struct request {
    const char *path;
    const char *output; /* or NULL */
    unsigned format;
    struct filter *filter;
    bool has_filter;
    const char *const *symbol_folders;
};

static bool tell_ending(const struct request *request, struct view_source *source, GError **error)
{
    const struct trace_facts *facts = source->facts;
    const char *path = request->path;

    if (source->is_too_large) {
        return refuse(error,
                      "%s: it has too many threads or open calls to follow, or events for one "
                      "page; narrow it with "
                      "--filter, or use --format jsonl",
                      path);
    }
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
        warn("%s: it has no events, since its run had no --probe that matched%s", path,
             facts->has_pt ? "; `ntsim pt decode` reads its Intel PT" : "");
    } else if (facts->ending == TRACE_COMPLETE && !view_source_has_match(source)) {
        warn("%s: none of its probes matches --filter", path);
    } else if (request->has_filter && source->shown == 0) {
        warn("%s: none of its events matches --filter", path);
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

static bool write_view(const struct request *request, struct view_source *source, GError **error)
{
    const char *output = request->output;
    FILE *out = output ? file_create(output, error) : stdout;

    if (!out) {
        return false;
    }
    views[request->format](source, out);
    return (output ? file_close(out, output, error) : cli_flush_stdout(error)) &&
           tell_ending(request, source, error);
}

static bool show_from(const struct request *request, struct trace_reader *reader, GError **error)
{
    g_autofree char *guest_folder = cli_guest_folder(NULL);
    g_autoptr(GArray) results = NULL;
    struct view_source source;

    if (filter_has_results(request->filter)) {
        results = results_find(request->path, request->filter, error);
        if (!results) {
            return false;
        }
    }
    view_source_init(&source, reader, request->filter->probes);
    source.filter = request->has_filter ? request->filter : NULL;
    source.results = results;
    source.symbols =
        symbols_create(source.facts, request->symbol_folders, guest_folder, request->path);

    const bool shown = write_view(request, &source, error);
    symbols_free(source.symbols);
    view_source_clear(&source);
    return shown;
}

static bool show(const struct request *request, GError **error)
{
    struct trace_reader *reader = trace_reader_open(request->path, error);

    if (!reader) {
        return false;
    }
    const bool shown = show_from(request, reader, error);
    trace_reader_close(reader);
    return shown;
}

static bool check_folders(char *const *folders, GError **error)
{
    for (; folders && *folders; folders++) {
        g_autoptr(GDir) listing = g_dir_open(*folders, 0, NULL);

        if (!listing) {
            return refuse(error,
                          "--symbols %s: it is not a folder that can be read; name one that holds "
                          "PDBs or images, or a symbol store",
                          *folders);
        }
    }
    return true;
}

enum outcome command_show(const struct command *command, int argc, const char **argv,
                          GError **error)
{
    g_auto(GStrv) formats = NULL;
    g_auto(GStrv) specs = NULL;
    g_auto(GStrv) folders = NULL;
    g_auto(GStrv) outputs = NULL;
    struct poptOption options[] = {
        {"format", 'f', POPT_ARG_ARGV, &formats, 0,
         "tree (default), summary, jsonl, perfetto, folded or html", "NAME"},
        {"filter", 0, POPT_ARG_ARGV, &specs, 0,
         "show only a probe, pid=, tid=, process=, time=FROM..TO or result=; repeatable", "SPEC"},
        {"symbols", 0, POPT_ARG_ARGV, &folders, 0,
         "a folder or symbol store that names stacks; repeatable", "PATH"},
        {"output", 'o', POPT_ARG_ARGV, &outputs, 0, "write to a file", "FILE"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) paths = cli_parse(command, argc, argv, options, error);
    unsigned format = 0;

    if (!paths || !cli_choice("format", formats, format_names, &format, error) ||
        !check_folders(folders, error) ||
        !cli_check_output(cli_last(outputs), (const char *const *)paths, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (paths[1]) {
        refuse(error, "%s: show takes one trace at a time", paths[1]);
        return OUTCOME_BAD_INPUT;
    }
    const struct request request = {
        .path = paths[0],
        .output = cli_last(outputs),
        .format = format,
        .filter = filter_parse((const char *const *)specs, error),
        .has_filter = specs != NULL,
        .symbol_folders = (const char *const *)folders,
    };
    if (!request.filter) {
        return OUTCOME_BAD_INPUT;
    }
    const bool shown = show(&request, error);
    filter_free(request.filter);
    return shown ? OUTCOME_OK : OUTCOME_BAD_INPUT;
}
