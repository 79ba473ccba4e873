#include "sim/cli/lab.h"

#include "sim/scenario/read.h"

static bool open_study(struct lab *lab, char *const *files, const struct settings *settings,
                       bool takes_files_probes, GError **error)
{
    g_autofree char *guest_folder = cli_guest_folder(error);
    struct scenario *checked = scenario_new(); /* only to check the options' values */
    enum architecture arch = ARCH_COUNT;
    const bool is_sound = guest_folder && cli_check_files(files, error) &&
                          settings_apply(settings, checked, error) &&
                          settings_choose_arch(settings, &arch, error);

    scenario_free(checked);
    if (!is_sound) {
        return false;
    }
    g_autoptr(json_t) keys = settings_as_keys(settings);
    const struct study_request request = {
        .files = (const char *const *)files,
        .guest_folder = guest_folder,
        .arch = arch != ARCH_COUNT ? &arch : NULL,
        .keys = keys,
        .specs = (const char *const *)settings->values[SETTING_PROBE],
        .takes_files_probes = takes_files_probes,
    };

    if (settings->values[SETTING_IMAGE] || settings->flags[FLAG_KD]) {
        return refuse(error, "--image and --kd are for `ntsim run` and `ntsim test`");
    }
    return study_init(&lab->study, &request, error);
}

/* Nothing is created yet, since there may be nothing to write. */
static bool check_output(const struct lab *lab, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(lab->output ?: "");

    if (lab->output &&
        (!scenario_is_file(lab->output) || g_file_test(lab->output, G_FILE_TEST_IS_DIR))) {
        return refuse(error, "%s: a scenario is a file whose name ends in .yaml", lab->output);
    }
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR)) {
        return refuse(error, "%s: there is no folder %s", lab->output, folder);
    }
    return cli_check_output(lab->output, (const char *const *)lab->study.inputs, error);
}

bool lab_init(struct lab *lab, const struct command *command, const struct lab_command *own,
              int argc, const char **argv, GError **error)
{
    g_auto(GStrv) jobs = NULL;
    g_auto(GStrv) output = NULL;
    struct settings settings;
    struct poptOption options[] = {
        {"output", 'o', POPT_ARG_ARGV, &output, 0, own->output_help, "FILE"},
        {"jobs", 'j', POPT_ARG_ARGV, &jobs, 0, "runs at once (default: the host's cores)", "N"},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, own->options, 0, NULL, NULL},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, settings.options, 0, NULL, NULL},
        POPT_TABLEEND,
    };

    settings_init(&settings);

    g_auto(GStrv) files = cli_parse(command, argc, argv, options, error);

    *lab = (struct lab){.output = g_strdup(cli_last(output))};
    const bool is_sound = files && cli_jobs(jobs, &lab->jobs, error) &&
                          open_study(lab, files, &settings, own->takes_files_probes, error) &&
                          check_output(lab, error);

    settings_clear(&settings);
    lab->interrupted = cli_catch_interrupts();
    return is_sound;
}

void lab_clear(struct lab *lab)
{
    study_clear(&lab->study);
    g_free(lab->output);
}

struct single {
    const json_t *draft;
    json_t *report;
};

static json_t *give_draft(void *single, size_t index)
{
    return json_deep_copy(((struct single *)single)->draft);
}

static void keep_report(void *single, size_t index, const json_t *report)
{
    ((struct single *)single)->report = json_deep_copy(report);
}

json_t *lab_try(const struct lab *lab, const json_t *draft, GError **error)
{
    struct single single = {draft, NULL};
    const struct trials trials = {&lab->study, 1,           lab->interrupted, 1,
                                  give_draft,  keep_report, &single};

    if (trials_run(&trials, error) && single.report && !report_is_of_a_run(single.report)) {
        refuse(error, "%s", report_text(single.report, "cause"));
        g_clear_pointer(&single.report, json_decref);
    }
    return single.report;
}
