/* ntsim pt decode */
#include <unistd.h>

#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/pt/output/print.h"
#include "sim/views/view.h"

enum option {
    OPTION_RAW,
    OPTION_IMAGE,
    OPTION_DUMP,
    OPTION_RANGE,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_CPU,
    OPTION_THREAD,
    OPTION_JOBS,
    OPTION_MTC_PERIOD,
    OPTION_TSC_RATIO,
    OPTION_NOMINAL_RATIO,
    OPTION_COUNT,
};

typedef struct {
    char **values[OPTION_COUNT];
    int keeps_imports;
    int shows_progress;
} arguments_t;

static void clear_arguments(arguments_t *arguments)
{
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        g_strfreev(arguments->values[i]);
    }
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(arguments_t, clear_arguments)

static char **parse(const struct command *command, int argc, const char **argv,
                    arguments_t *arguments, GError **error)
{
    char ***values = arguments->values;
    struct poptOption options[] = {
        {"raw", 0, POPT_ARG_ARGV, &values[OPTION_RAW], 0, "code, as it was in memory; repeatable",
         "FILE@ADDR"},
        {"image", 0, POPT_ARG_ARGV, &values[OPTION_IMAGE], 0,
         "code, as a PE file or a folder of them; repeatable", "PE[@ADDR]"},
        {"dump", 0, POPT_ARG_ARGV, &values[OPTION_DUMP], 0,
         "code, in a kernel dump or a minidump; repeatable", "FILE"},
        {"no-import-optimization", 0, POPT_ARG_NONE, &arguments->keeps_imports, 0,
         "the loader left the drivers' calls of imports as they are", NULL},
        {"range", 0, POPT_ARG_ARGV, &values[OPTION_RANGE], 0,
         "an address filter that the CPU had; repeatable", "FIRST-LAST"},
        {"format", 'f', POPT_ARG_ARGV, &values[OPTION_FORMAT], 0,
         "ips (default), count, packets, disassembly, jsonl or calls", "NAME"},
        {"output", 'o', POPT_ARG_ARGV, &values[OPTION_OUTPUT], 0,
         "write to a file; for calls, a trace for `ntsim show`", "FILE"},
        {"cpu", 0, POPT_ARG_ARGV, &values[OPTION_CPU], 0, "decode only this CPU's packets", "N"},
        {"thread", 0, POPT_ARG_ARGV, &values[OPTION_THREAD], 0, "decode only this thread's buffers",
         "ID"},
        {"jobs", 'j', POPT_ARG_ARGV, &values[OPTION_JOBS], 0,
         "threads for a large raw file (default: one for each core)", "N"},
        {"progress", 0, POPT_ARG_NONE, &arguments->shows_progress, 0,
         "show it also where standard error is no terminal", NULL},
        {"mtc-period", 0, POPT_ARG_ARGV, &values[OPTION_MTC_PERIOD], 0,
         "for MTC: the CPU's MTCFreq", "N"},
        {"tsc-ratio", 0, POPT_ARG_ARGV, &values[OPTION_TSC_RATIO], 0,
         "for MTC: EBX / EAX of CPUID leaf 0x15", "N"},
        {"nominal-ratio", 0, POPT_ARG_ARGV, &values[OPTION_NOMINAL_RATIO], 0,
         "for CYC: the TSC's rate in units of 100 MHz", "N"},
        POPT_TABLEEND,
    };

    return cli_parse(command, argc, argv, options, error);
}

static bool read_filters(char *const *values, GArray *filters, GError **error)
{
    for (; values && *values; values++) {
        if (filters->len == IPT_MAX_FILTERS) {
            return refuse(error, "--range: a CPU has no more than %d", IPT_MAX_FILTERS);
        }
        g_auto(GStrv) ends = g_strsplit(*values, "-", 2);
        struct ipt_range range;

        if (g_strv_length(ends) != 2 || !text_to_number(ends[0], 0, UINT64_MAX, &range.first) ||
            !text_to_number(ends[1], range.first, UINT64_MAX, &range.last)) {
            return refuse(error,
                          "--range: '%s' is not a first and a last address, as in 0x1000-0x1fff",
                          *values);
        }
        g_array_append_val(filters, range);
    }
    return true;
}

static bool read_settings(char **const *values, struct pt_request *request, GError **error)
{
    static const char *const formats[] = {[PT_IPS] = "ips",
                                          [PT_COUNT] = "count",
                                          [PT_PACKETS] = "packets",
                                          [PT_DISASSEMBLY] = "disassembly",
                                          [PT_JSONL] = "jsonl",
                                          [PT_CALLS] = "calls",
                                          NULL};
    unsigned format = PT_IPS;
    uint64_t period = 0;
    uint64_t crystal = 0;
    uint64_t bus = 0;
    const bool is_sound =
        cli_choice("format", values[OPTION_FORMAT], formats, &format, error) &&
        cli_number("cpu", values[OPTION_CPU], 0, UINT16_MAX, &request->cpu, error) &&
        cli_number("thread", values[OPTION_THREAD], 0, UINT32_MAX, &request->thread, error) &&
        cli_jobs(values[OPTION_JOBS], &request->jobs, error) &&
        cli_number("mtc-period", values[OPTION_MTC_PERIOD], 0, 15, &period, error) &&
        cli_number("tsc-ratio", values[OPTION_TSC_RATIO], 1, UINT32_MAX, &crystal, error) &&
        cli_number("nominal-ratio", values[OPTION_NOMINAL_RATIO], 1, UINT8_MAX, &bus, error);

    request->format = format;
    request->rates = (struct ipt_clock_rates){(uint8_t)period, (uint32_t)crystal, (uint8_t)bus};
    return is_sound && (!values[OPTION_MTC_PERIOD] == !values[OPTION_TSC_RATIO] ||
                        refuse(error, "--mtc-period and --tsc-ratio go together"));
}

static bool read_code(char **const *values, const struct pt_request *request, GError **error)
{
    static const struct {
        enum option option;
        bool (*add)(struct pt_code *code, const char *spec, GError **error);
    } sources[] = {{OPTION_RAW, pt_code_add_raw},
                   {OPTION_DUMP, pt_code_add_dump},
                   {OPTION_IMAGE, pt_code_add_image}};
    bool has_code = request->format == PT_PACKETS || request->code->history;

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        for (char *const *spec = values[sources[i].option]; spec && *spec; spec++) {
            if (!sources[i].add(request->code, *spec, error)) {
                return false;
            }
            has_code = true;
        }
    }
    return has_code || refuse(error,
                              "%s: to follow it takes the code that ran; give --raw or --image or "
                              "--dump, or use --format packets",
                              request->input->path);
}

/* The code's files are read as the trace needs them. */
static bool check_output(char **const *values, const char *trace, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add(builder, trace);
    for (enum option option = OPTION_RAW; option <= OPTION_DUMP; option++) {
        for (char *const *spec = values[option]; spec && *spec; spec++) {
            g_autofree char *path =
                g_strndup(*spec, (size_t)((strrchr(*spec, '@') ?: *spec) - *spec));

            g_strv_builder_add_many(builder, *spec, path, NULL);
        }
    }
    g_auto(GStrv) inputs = g_strv_builder_end(builder);

    return cli_check_output(cli_last(values[OPTION_OUTPUT]), (const char *const *)inputs, error);
}

static bool show_tree(const char *path, GError **error)
{
    g_autoptr(GPtrArray) no_filters = g_ptr_array_new();
    struct trace_reader *reader = trace_reader_open(path, error);
    struct view_source source;

    if (!reader) {
        return false;
    }
    view_source_init(&source, reader, no_filters);
    view_tree(&source, stdout);

    const bool is_whole = !source.is_too_large;

    view_source_clear(&source);
    trace_reader_close(reader);
    return is_whole || refuse(error, "there are too many threads or open calls for a tree; add -o "
                                     "FILE, and narrow that with `ntsim show --filter`");
}

/* The trace goes by way of a file that has no name. */
static bool print_tree(struct pt_request *request, GError **error)
{
    g_autoptr(FILE) file = tmpfile();

    if (!file) {
        return refuse_errno(error, "a temporary file", "cannot create");
    }
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fileno(file));

    request->trace_path = path;
    return pt_print(request, error) && show_tree(path, error);
}

static bool print(struct pt_request *request, const char *output, GError **error)
{
    if (request->format == PT_CALLS) {
        request->trace_path = output;
        return output ? cli_reserve_output(output, error) && pt_print(request, error)
                      : print_tree(request, error);
    }
    if (!output) {
        return pt_print(request, error);
    }
    request->out = file_create(output, error);
    if (!request->out) {
        return false;
    }
    const bool is_printed = pt_print(request, error);

    return file_close(request->out, output, is_printed ? error : NULL) && is_printed;
}

static bool decode(const char *path, const arguments_t *arguments, GError **error)
{
    char **const *values = arguments->values;
    g_autoptr(GArray) filters = g_array_new(FALSE, FALSE, sizeof(struct ipt_range));
    g_autoptr(pt_code_t) code = pt_code_new();
    g_autoptr(pt_input_t) input = NULL;
    struct pt_progress progress = pt_progress_start(arguments->shows_progress);
    struct pt_request request = {.code = code,
                                 .filters = filters,
                                 .cpu = PT_ANY,
                                 .thread = PT_ANY,
                                 .progress = &progress,
                                 .out = stdout};

    if (!read_settings(values, &request, error) ||
        !read_filters(values[OPTION_RANGE], filters, error) || !check_output(values, path, error)) {
        return false;
    }
    /* Lines on the terminal show enough progress. */
    progress.is_wanted &= values[OPTION_OUTPUT] || request.format == PT_COUNT ||
                          request.format == PT_CALLS || !isatty(STDOUT_FILENO);
    code->optimizes_imports = !arguments->keeps_imports;
    request.input = input = pt_input_open(path, code, error);
    return input && read_code(values, &request, error) &&
           print(&request, cli_last(values[OPTION_OUTPUT]), error);
}

enum outcome command_pt(const struct command *command, int argc, const char **argv, GError **error)
{
    if (argc > 1 && strcmp(argv[1], "images") == 0) {
        return command_pt_images(command, argc, argv, error);
    }
    g_auto(arguments_t) arguments = {0};
    g_auto(GStrv) operands = parse(command, argc, argv, &arguments, error);

    if (!operands) {
        return OUTCOME_BAD_INPUT;
    }
    if (strcmp(operands[0], "images") == 0) { /* behind an option */
        return command_pt_images(command, argc, argv, error);
    }
    if (strcmp(operands[0], "decode") != 0) {
        refuse(error, "there is no command 'pt %s'; see `ntsim pt --help`", operands[0]);
    } else if (!operands[1] || operands[2]) {
        refuse(error, "pt decode takes one trace");
    } else if (decode(operands[1], &arguments, error)) {
        return OUTCOME_OK;
    }
    return OUTCOME_BAD_INPUT;
}
