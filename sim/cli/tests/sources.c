/* The syscall and etw providers, stacks, and who is the trace extension. */
#include "sim/base/outcome.h"
#include "sim/cli/tests/architecture.h"

#define FILES     BUILT_FOR_ARCH("fixtures", "files.exe")
#define DEMO      BUILT_FOR_ARCH("fixtures", "demo.sys")
#define PROVIDER  BUILT_FOR_ARCH("fixtures/etw", "provider.sys")
#define EXTENSION BUILT_FOR_ARCH("fixtures/extension", "extension.sys")
#define SYMBOLS   BUILT_FOR_ARCH("fixtures", "")

/* Runs a scenario that has its images from the build. */
static const struct output *run_scenario(const char *body)
{
    g_autofree char *text = g_strdup_printf("arch: %s\nfolder: %s\n%s", on_x86 ? "x86" : "x64",
                                            BUILT("fixtures"), body);

    scratch_write("s.yaml", text, strlen(text));
    return NTSIM("run", "s.yaml", "-o", "t.trace");
}

static json_t *read_named_events(const char *filter)
{
    return parse_lines(
        NTSIM("show", "t.trace", "--format=jsonl", "--symbols", SYMBOLS, "--filter", filter)->out);
}

/* The frames' functions, innermost first, each with a space after it. */
static char *functions_of(const json_t *event)
{
    GString *text = g_string_new(NULL);
    const json_t *frame;
    size_t index;

    json_array_foreach (json_object_get(event, "stack"), index, frame) {
        const char *symbol = text_of(frame, "symbol");

        g_string_append_printf(text, "%.*s ", (int)strcspn(symbol, "+"), symbol);
    }
    return g_string_free(text, FALSE);
}

static void assert_stack(const char *filter, const char *pattern)
{
    g_autoptr(json_t) events = read_named_events(filter);
    g_autofree char *functions = functions_of(json_array_get(events, 0));

    assert_matches(functions, pattern);
}

static void a_call_shows_its_path_status_and_stack(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        assert_status(NTSIM("run", FILES, "--probe=syscall::*", "--stacks", "-o", "t.trace",
                            "--machine", machines[i]),
                      OUTCOME_OK);

        const char *text = NTSIM("show", "t.trace", "--filter=process=files.exe")->out;

        assert_matches(
            text, "*nt!NtCreateFile(FileHandle=[0x4], "
                  "DesiredAccess=GENERIC_READ|GENERIC_WRITE|DELETE|SYNCHRONIZE, "
                  "ObjectAttributes={ObjectName=\"\\??\\C:\\first.txt\", "
                  "Attributes=OBJ_CASE_INSENSITIVE}, "
                  "IoStatusBlock={Status=STATUS_SUCCESS, Information=2}, AllocationSize=[512], "
                  "FileAttributes=FILE_ATTRIBUTE_ARCHIVE, ShareAccess=FILE_SHARE_DELETE, "
                  "CreateDisposition=FILE_CREATE, CreateOptions=FILE_SYNCHRONOUS_IO_NONALERT, "
                  "EaBuffer=NULL, EaLength=0) = STATUS_SUCCESS\n*");
        assert_matches(text, "*absent.txt*) = STATUS_OBJECT_NAME_NOT_FOUND\n*");
        assert_contains(text, "nt!NtClose(Handle=0x1234) = STATUS_INVALID_HANDLE\n");
        assert_contains(text, "NtDeleteFile(ObjectAttributes=0x10 <bad pointer>)");
        assert_contains(text, "NtDeleteFile(ObjectAttributes={ObjectName=<bad pointer>");
        assert_stack("::NtCreateFile:entry",
                     "nt!KiCallServiceCallback nt!KiTrackSystemCall nt!KiDispatchService "
                     "nt!KiSystemService nt!KiDispatchTrap "
                     "nt!KiTrapEntry ntdll!NtCreateFile files!OpenByName files!WriteNote "
                     "files!DeleteNotes files!NtProcessStartup ntdll!RtlUserThreadStart ");
    }
}

/* The other probes have swapped return addresses on the way. */
static void every_kind_of_probe_has_its_stack(void **state)
{
    static const char *const specs[] = {"fbt:nt:NtWriteFile", "fbt:nt:NtWriteFile:return",
                                        "tp:nt:NtWriteFile", "tp:nt:NtWriteFile+*"};

    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
        assert_status(NTSIM("run", FILES, "--stacks", "-o", "t.trace", "--probe", specs[i],
                            "--probe=fbt:nt:Ki*Service"),
                      OUTCOME_OK);
        assert_stack(
            "::NtWriteFile*",
            "*nt!KiDispatchService nt!KiSystemService nt!KiDispatchTrap nt!KiTrapEntry "
            "ntdll!NtWriteFile files!WriteNote files!DeleteNotes files!NtProcessStartup *");
    }
    assert_status(NTSIM("run", DEMO, "--stacks", "-o", "t.trace", "--probe=fbt:demo:*"),
                  OUTCOME_OK);
    assert_stack("::DriverEntry", "nt!IopStartDriver *nt!KiThreadStartup ");
}

static void zw_calls_fire_and_steps_switch_them(void **state)
{
    assert_status(run_scenario("probes: ['syscall::NtDeleteFile', 'syscall::NtCreateKey']\n"
                               "drivers: [demo.sys]\n"
                               "steps:\n"
                               "  - run: files.exe\n"
                               "  - stop-probes: ::NtDeleteFile:return\n"
                               "  - run: files.exe\n"
                               "  - remove-probes: ::NtDeleteFile\n"
                               "  - run: files.exe\n"
                               "  - unload: tracer\n"
                               "  - start-probes: syscall::NtDeleteFile:entry\n"
                               "  - run: files.exe\n"
                               "expect:\n"
                               "  dropped: 0\n"
                               "  events:\n"
                               "    - {probe: 'syscall::NtDeleteFile:entry', count: 9}\n"
                               "    - {probe: 'syscall::NtDeleteFile:return', count: 3}\n"
                               "    - {probe: 'syscall::NtCreateKey', paired: true}\n"),
                  OUTCOME_OK);
    assert_matches(NTSIM("show", "t.trace", "--filter=process=System")->out,
                   "*NtCreateKey(*Services\\demo\"*");
}

static void etw_events_go_by_name_or_guid(void **state)
{
    static const struct {
        const char *spec;
        const char *events;
    } cases[] = {
        {"etw:ntsim.sample:*", "Hello Goodbye "},
        {"etw:Ntsim.*:Good*", "Goodbye "},
        {"etw:{5A3B1E02-7473-4D69-8000-000000000001}:", "7 "},
        {"etw:5a3b1e03-7473-4d69-8000-000000000001:10", "10 "},
        {"etw::", "ImageLoad Hello Goodbye 7 10 ImageUnload "},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) names = g_string_new(NULL);
        const json_t *event;
        size_t index;

        assert_status(NTSIM("run", PROVIDER, "--probe", cases[i].spec, "-o", "t.trace"),
                      OUTCOME_OK);

        g_autoptr(json_t) events = read_events("t.trace");

        json_array_foreach (events, index, event) {
            g_string_append_printf(names, "%s ", text_of(event, "function"));
        }
        assert_string_equal(names->str, cases[i].events);
    }
    assert_contains(NTSIM("show", "t.trace")->out,
                    "Ntsim.Sample!Hello(Greeting=\"world\", Answer=42)");
    assert_refused(NTSIM("run", PROVIDER, "--probe=etw:::return"), "etw:::return", "no return");
    assert_refused(NTSIM("run", PROVIDER, "--probe=etw:{5a3b1e02-7473}:*"), "5a3b1e02",
                   "a GUID has");
}

static void etw_events_are_counted_switched_and_have_stacks(void **state)
{
    assert_status(run_scenario("stacks: true\n"
                               "probes: ['etw:Ntsim.Sample:', 'etw::Hello']\n"
                               "steps:\n"
                               "  - load: etw/provider.sys\n"
                               "  - unload: provider\n"
                               "  - stop-probes: etw:ntsim*:*\n"
                               "  - load: provider\n"
                               "expect:\n"
                               "  events:\n"
                               "    - {probe: 'etw::Hello', count: 2}\n"
                               "    - {probe: 'etw::Goodbye', count: 1}\n"
                               "    - {probe: '::', count: 3}\n"),
                  OUTCOME_OK);
    assert_stack("::Hello", "nt!Etw* provider *nt!IopStartDriver *");
}

static void without_the_interface_it_says_why(void **state)
{
    static const struct {
        const char *key;
        const char *reason;
    } cases[] = {
        {"debug: false", "the kernel boots without debugging"},
        {"extension: none", "the run has no trace extension"},
        {"extension: extension/extension.sys", "extension.sys is the trace extension"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *base = g_strdup_printf("%s\nprograms: [files.exe]\n", cases[i].key);
        g_autofree char *etw = g_strconcat(base, "probes: 'etw::'", NULL);
        g_autofree char *plugin = g_strconcat(base, "plugins: plugins/log_calls.dll", NULL);
        g_autofree char *patched =
            g_strconcat(base, "probes: 'syscall::NtDeleteFile'\n",
                        "expect: {events: [{probe: 'syscall::*:entry', count: 3}]}", NULL);

        assert_refused(run_scenario(etw), "s.yaml:5: probe 'etw::'", cases[i].reason);
        assert_refused(run_scenario(plugin), "no plugin can run", cases[i].reason);

        const struct output *output = run_scenario(patched);

        assert_status(output, OUTCOME_OK);
        assert_int_equal(strstr(output->err, cases[i].reason) == NULL,
                         on_x86); /* the service table */
    }
}

static void an_extension_that_is_not_connected_hears_why(void **state)
{
    const struct output *output = run_scenario("debug: false\ndrivers: [extension/extension.sys]");

    assert_string_equal(output->out, "tracing is off\n");
    assert_contains(output->err, "extension.sys: dynamic tracing stays off: the kernel has booted "
                                 "without debugging");
    output = NTSIM("run", EXTENSION, "--extension=none");
    assert_string_equal(output->out, "tracing is off\n");
    assert_contains(output->err, "its TraceInitSystem is not called, since the run has no trace");
    assert_contains(NTSIM("run", FILES, "--extension", DEMO)->err,
                    "demo.sys: dynamic tracing stays off: it does not export TraceInitSystem");
    assert_contains(run_scenario("drivers: [etw/witness.sys]\n"
                                 "steps: [unload: witness, load: witness]")
                        ->err,
                    "only when an extension first loads");
    assert_refused(NTSIM("run", FILES, "--extension", FILES), "files.exe", "it is no driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_shows_its_path_status_and_stack),
        cmocka_unit_test(every_kind_of_probe_has_its_stack),
        cmocka_unit_test(zw_calls_fire_and_steps_switch_them),
        cmocka_unit_test(etw_events_go_by_name_or_guid),
        cmocka_unit_test(etw_events_are_counted_switched_and_have_stacks),
        cmocka_unit_test(without_the_interface_it_says_why),
        cmocka_unit_test(an_extension_that_is_not_connected_hears_why),
    };
    const int failures = cmocka_run_group_tests_name("x64", tests, scratch_enter, scratch_leave);

    on_x86 = true;
    return failures + cmocka_run_group_tests_name("x86", tests, scratch_enter, scratch_leave);
}
