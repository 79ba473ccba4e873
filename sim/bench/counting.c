#include "sim/bench/counting.h"

#include <glib/gstdio.h>

#include "sim/base/text.h"

#include "sim/base/text.h"

#define SCENARIO "cost.yaml"
#define REPORT   "report.json"

bool count_scenario(const char *text, const char *arch, struct counts *counts, GError **error)
{
    static const char ntsim[] = NTSIM_BUILD_DIR "/ntsim";
    const char *arguments[] = {ntsim,      "run",  SCENARIO, "--arch",      arch,
                               "--report", REPORT, "-o",     COUNTED_TRACE, NULL};
    int status;

    if (!g_file_set_contents(SCENARIO, text, -1, error) ||
        !g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
                      NULL, &status, error) ||
        !g_spawn_check_wait_status(status, error)) {
        return false;
    }
    g_autoptr(json_t) report = json_load_file(REPORT, 0, NULL);
    const json_t *events = json_object_get(report, "events");

    counts->instructions = json_number_value(json_object_get(report, "instructions"));
    counts->events = json_number_value(json_object_get(events, "written"));
    return (counts->instructions > 0 || refuse(error, "the report counts no instructions")) &&
           (json_integer_value(json_object_get(events, "dropped")) == 0 ||
            refuse(error, "events were dropped"));
}

int count_in_folder(bool (*measure)(GError **error))
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("ntsim-bench-XXXXXX", &error);

    if (folder && (g_chdir(folder) == 0 || refuse_errno(&error, folder, "cannot enter it"))) {
        measure(&error);
        g_remove(SCENARIO);
        g_remove(REPORT);
        g_remove(COUNTED_TRACE);
        g_rmdir(folder);
    }
    if (error) {
        warn("%s", error->message);
    }
    return error != NULL;
}
