/*
 * Wine takes ten seconds to make a prefix. So one script runs everything, and the tests read its
 * files.
 */
#pragma once

#include "sim/tests/ntsim.h"
#include "sim/tests/wine.h"

/* The script has `ctl NAME ARGUMENT...`, which leaves NAME.out with the status on its last line. */
static inline int run_script(void **state, const char *script)
{
    /* clang-format off */
    static const char start[] =
        "cp '" BUILT("windows/x64") "'/* '" BUILT("tests/win32") "'/* . || exit\n"
        "cp '" SOURCE(".deps/zstd/libzstd.dll") "' . || { echo 'Run ci/setup.sh --dev.' >&2; exit 1; }\n"
        "export LC_ALL=C.UTF-8 PATH=$PATH:/usr/sbin\n"
        "wine reg add 'HKCU\\Software\\Wine\\Drivers' /v Graphics /d null /f >boot.out 2>&1\n"
        "wineserver -k; wineserver -w; wineserver -p; wine wineboot >>boot.out 2>&1\n"
        "ctl() { name=$1; shift; wine ntsimctl.exe \"$@\" >$name.out 2>&1; echo status $? >>$name.out; }\n"
        "await() { for i in $(seq 600); do \"$@\" >/dev/null 2>&1 && return; sleep 0.1; done; }\n";
    /* clang-format on */
    g_autofree char *whole = g_strconcat(start, script, NULL);

    scratch_enter(state);

    const struct output *output = run_with_wine(whole);

    print_message("%s", output->err);
    return output->status;
}

/* It lasts until the next call. */
static inline const char *output_of(const char *name)
{
    static char *text;
    g_autofree char *path = g_strconcat(name, ".out", NULL);

    g_free(text);
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

#define assert_quiet(name) assert_string_equal(output_of(name), "status 0\n")

static inline void assert_refusal(const char *name, const char *cause)
{
    assert_contains(output_of(name), cause);
    assert_contains(output_of(name), "status 2\n");
}
