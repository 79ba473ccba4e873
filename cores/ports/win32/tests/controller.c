/* ntsimctl under Wine, with the tracer.sys that the simulator runs. */
#include "cores/ports/win32/tests/script.h"

static int run_all(void **state)
{
    return run_script(
        state,
        "ctl early start -p proc:: -o early.trace\n"
        "ctl install install\n"
        "ctl idle mark early\n"
        "echo old >one.trace; ctl start start -p proc:: -o one.trace\n"
        "ctl twice start -p proc:: -o two.trace\n"
        "ctl mark mark 'h\xc3\xa9llo \"there\"'\n"
        "ctl flush flush; cp one.trace flushed.trace\n"
        "ctl stop stop\n"
        "cp one.trace before.trace; ctl filter start -p fs:: -o one.trace\n"
        "ctl spec start -p fs::nothing -o none.trace\n"
        "ctl key start -p proc:: -o none.trace --name-key 12\n"

        "truncate -s 4M v.img; mkntfs -qFQ v.img >/dev/null 2>&1\n"
        "ctl snapshot snapshot v.img -o v.jsonl\n"
        "ctl not_ntfs snapshot tracer.sys -o none.jsonl\n"

        "ctl service install-service -p proc:: -o kept --rotate-seconds 1 --volume v.img \\\n"
        "    --idle-seconds 1 --idle-percent 0\n"
        "has_enough() { [ $(ls kept/*.trace kept/*.zst | wc -l) -ge 4 ]; }\n"
        "await has_enough\n"
        "ctl uninstall uninstall\n"
        "ctl late flush\n");
}

static void assert_logs(const char *trace, const char *event)
{
    const struct output *shown = NTSIM("show", trace);

    assert_status(shown, 0);
    assert_contains(shown->out, event);
}

static void the_simulators_tracer_loads_and_logs(void **state)
{
    static const char *const steps[] = {"install", "start", "mark", "flush", "stop"};

    assert_status(RUN("cmp", "tracer.sys", BUILT("guest/x64/tracer.sys")), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        assert_quiet(steps[i]);
    }
    assert_logs("one.trace", "Name=\"services.exe\"");
    assert_logs("one.trace", "Text=\"h\xc3\xa9llo \\x22there\\x22\"");
    assert_string_equal(NTSIM("show", "one.trace")->err, "");
    assert_contains(NTSIM("show", "flushed.trace")->out, "mark:event");
}

static void a_snapshot_is_as_ntsims(void **state)
{
    assert_quiet("snapshot");
    assert_status(RUN("sh", "-c", "\"$0\" ntfs v.img --format jsonl | cmp - v.jsonl", NTSIM_PATH),
                  0);
}

/* Each trace tells by itself which processes there are. */
static void the_service_rotates_compresses_and_takes_snapshots(void **state)
{
    g_autoptr(GDir) folder = g_dir_open("kept", 0, NULL);
    size_t traces = 0;
    size_t snapshots = 0;

    assert_quiet("service");
    assert_quiet("uninstall");
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename("kept", name, NULL);
        g_autoptr(GBytes) bytes = scratch_read(path);

        if (g_str_has_suffix(name, ".trace")) {
            assert_logs(path, "Name=\"services.exe\"");
            assert_null(g_strstr_len(RUN("strings", path)->out, -1, "process-rundown"));
            traces++;
        } else if (g_str_has_suffix(name, ".zst")) {
            assert_status(RUN("sh", "-c", "zstd -dc \"$0\" | cmp - v.jsonl", path), 0);
            snapshots++;
        } else {
            assert_string_equal(name, "service.log");
            assert_int_equal(g_bytes_get_size(bytes), 0);
        }
    }
    assert_in_range(traces, 3, 100);
    assert_int_equal(snapshots, 1);
    assert_contains(RUN("strings", "one.trace")->out, "process-rundown");
}

static void bad_input_is_refused(void **state)
{
    assert_refusal("early", "run ntsimctl install");
    assert_refusal("idle", "see ntsimctl start");
    assert_refusal("twice", "a trace is running");
    assert_refusal("filter", "under Wine there are only proc and mark");
    assert_status(RUN("sh", "-c", "cmp one.trace before.trace && ! ls one.trace.*"), 0);
    assert_refusal("spec", "probe 'fs::nothing' matches nothing");
    assert_refusal("key", "--name-key takes 16 pairs");
    assert_refusal("not_ntfs", "tracer.sys");
    assert_refusal("late", "cannot open the tracer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_simulators_tracer_loads_and_logs),
        cmocka_unit_test(a_snapshot_is_as_ntsims),
        cmocka_unit_test(the_service_rotates_compresses_and_takes_snapshots),
        cmocka_unit_test(bad_input_is_refused),
    };

    return cmocka_run_group_tests(tests, run_all, scratch_leave);
}
