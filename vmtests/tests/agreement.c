/* Each scenario, with a probe on every function of its drivers, in the simulator and in QEMU. */
#include <fnmatch.h>
#include <stdio.h>

#include "sim/tests/ntsim.h"

static const char *const folders[] = {"etw",    "plugins",     "probes",  "scenarios",
                                      "system", "tracepoints", "verifier"};

/*
 * Their threads race on purpose, so the schedule decides which makes a call, or how many there are.
 * So do the gallery's. Their own suites check their outcomes on both machines.
 */
static const char *const racing[] = {
    "plugins/reload-*",    "probes/ntrace-[12356]-*", "probes/stress-*",  "probes/unload-[hk]*",
    "tracepoints/calls.*", "tracepoints/load.*",      "tracepoints/nmi.*"};

static const char *arch = "x64";

/* Threads that the machines start in another order have other ids. Waits depend on timing. */
static char *describe_run(const char *path, const char *machine, bool has_drivers)
{
    NTSIM("run", path, "--arch", arch, "--machine", machine, "--report=report.json", "-o",
          "run.trace", has_drivers ? "--probe=fbt:???*:*" : NULL);

    g_autoptr(json_t) report = read_report("report.json");
    g_autoptr(json_t) events =
        parse_lines(NTSIM("show", "run.trace", "--format=jsonl",
                          "--filter=fbt::", "--filter=tp::", "--filter=syscall::")
                        ->out);
    g_autoptr(json_t) threads = calls_by_thread(events);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    const char *id;
    json_t *calls;

    json_object_foreach (threads, id, calls) {
        g_ptr_array_add(lines, json_dumps(calls, JSON_INDENT(1)));
    }
    g_ptr_array_sort(lines, text_compare_items);
    g_ptr_array_add(lines, g_strdup(text_of(report, "outcome")));
    assert_int_equal(remove("report.json"), 0);
    return g_strjoinv("\n", (char **)lines->pdata);
}

static void the_machines_agree(void **state)
{
    g_autofree char *path = g_build_filename(BUILT("fixtures"), *state, NULL);
    const bool has_drivers = RUN("grep", "-q", "^drivers:", path)->status == 0;

    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        g_autofree char *text = describe_run(path, machines[i], has_drivers);

        scratch_write(machines[i], text, strlen(text));
    }
    assert_status(RUN("diff", machines[0], machines[1]), 0);
}

static bool is_comparable(const char *name)
{
    g_autofree char *path = g_build_filename(BUILT("fixtures"), name, NULL);
    g_autofree char *other = g_strconcat("^(machine:|arch: (?!.*", arch, "))", NULL);
    g_autofree char *text = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(racing); i++) {
        if (fnmatch(racing[i], name, 0) == 0) {
            return false;
        }
    }
    return g_str_has_suffix(name, ".yaml") && g_file_get_contents(path, &text, NULL, NULL) &&
           !g_regex_match_simple(other, text, G_REGEX_MULTILINE, 0);
}

int main(int argc, char **argv)
{
    g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(struct CMUnitTest));
    g_autoptr(GStringChunk) names = g_string_chunk_new(1);

    arch = argc > 1 ? argv[1] : arch;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(BUILT("fixtures"), folders[i], NULL);
        g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

        for (const char *file; (file = g_dir_read_name(folder)) != NULL;) {
            g_autofree char *name = g_build_filename(folders[i], file, NULL);
            char *kept = g_string_chunk_insert(names, name);

            if (is_comparable(name)) {
                g_array_append_vals(
                    tests, &(struct CMUnitTest){kept, the_machines_agree, .initial_state = kept},
                    1);
            }
        }
    }
    return tests->len == 0 || _cmocka_run_group_tests("agreement", (void *)tests->data, tests->len,
                                                      scratch_enter, scratch_leave) != 0;
}
