#include "vmtests/vm/tool.h"

#include "sim/base/text.h"

char *tool_run(const char *const *arguments, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *output = NULL;
    g_autofree char *complaint = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                      &complaint, &status, &cause)) {
        set_error(error, "%s; `ntsim doctor` says how to get it", cause->message);
        return NULL;
    }
    if (!g_spawn_check_wait_status(status, NULL)) {
        g_autofree char *said = text_printable(g_strstrip(*complaint ? complaint : output));

        set_error(error, "%s failed: %s", arguments[0], said);
        return NULL;
    }
    return g_steal_pointer(&output);
}

void tool_remove_folder(char *folder)
{
    if (folder) {
        g_free(TOOL(NULL, "rm", "-rf", "--", folder));
    }
    g_free(folder);
}
