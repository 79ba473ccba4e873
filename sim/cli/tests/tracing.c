/* Tracing drivers from end to end. */
#include "sim/cli/tests/architecture.h"

#define FIB_SOURCE SOURCE("fixtures/drivers/fib.c")
#define DDK        NTSIM_MINGW_INCLUDE "/ddk"
#define GCC        (on_x86 ? "i686-w64-mingw32-gcc" : "x86_64-w64-mingw32-gcc")

/* With mingw-w64's own compiler and import library: no padding, and no symbols but the export. */
static void build_with_gcc(const char *option)
{
    assert_status(RUN(GCC, option, "-s", "-I", DDK, "-shared", "-nostdlib",
                      "-Wl,--subsystem,native", "-e", on_x86 ? "_DriverEntry@8" : "DriverEntry",
                      "-o", "fib.sys", FIB_SOURCE, "-lntoskrnl"),
                  0);
}

/* -ffreestanding also leaves out the unwind data. */
static void build_with_clang(const char *option, const char *layout, const char *padding)
{
    g_autofree char *imports = g_strdup(RUN(GCC, "-print-file-name=libntoskrnl.a")->out);

    assert_status(RUN(NTSIM_CLANG,
                      on_x86 ? "--target=i686-pc-windows-msvc" : "--target=x86_64-pc-windows-msvc",
                      option, "-ffunction-sections", layout, "-w", "-g", "-gcodeview",
                      "-fno-ms-compatibility", "-fgnuc-version=12.2.0", "-U_MSC_VER",
                      "-D__MINGW32__", on_x86 ? "-D_X86_" : "-D__MINGW64__", "-D__MSVCRT__",
                      "-D__declspec=__declspec", "-D__INTRINSIC_DEFINED_InterlockedBitTestAndSet",
                      "-D__INTRINSIC_DEFINED_InterlockedBitTestAndReset", "-ffreestanding",
                      "-nostdlibinc", "-isystem", NTSIM_MINGW_INCLUDE, "-isystem", DDK, "-c",
                      FIB_SOURCE, "-o", "fib.obj"),
                  0);
    assert_status(RUN(NTSIM_LLD_LINK, "/driver", "/subsystem:native", "/entry:DriverEntry",
                      "/nodefaultlib", "/safeseh:no", padding, "/out:fib.sys", "fib.obj",
                      g_strchomp(imports)),
                  0);
}

static void check_fib(void)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output = NTSIM("run", "fib.sys", "--machine", machines[i], "--probe",
                                            "fbt:fib:*", "-o", "trace");

        assert_status(output, 0);
        assert_string_equal(output->out, "110\n");
        assert_string_equal(output->err, "");

        g_autoptr(json_t) events = read_events("trace");
        assert_int_equal(count_events(events, "Fib", "entry"), 177);
        assert_int_equal(count_events(events, "Fib", "return"), 177);
        assert_int_equal(count_events(events, "DriverEntry", "return"), 1);
        assert_int_equal(count_events(events, "sub_*", "return"), 2); /* Twice and Unload */
        assert_string_equal(text_of(json_array_get(events, (size_t)2 * 177), "value"), "0x37");
    }
    scratch_copy("fib.sys", "crash.sys");
    const struct output *crash = NTSIM("run", "crash.sys", "--probe", "fbt:crash:*");
    assert_status(crash, 3);
    assert_contains(crash->err, "+- 10 times");
    assert_contains(crash->err, "crash!DriverEntry+");
    assert_contains(crash->err, "nt!KiThreadStartup+");
}

static void fib_built_with_gcc(void **state)
{
    build_with_gcc("-O0");
    check_fib();
    build_with_gcc("-O2");
    check_fib();
}

static void fib_built_with_clang(void **state)
{
    build_with_clang("-O0", "-w", "/nologo");
    check_fib();
    build_with_clang("-O2", "-fno-function-sections", "/nologo");
    check_fib();
    build_with_clang("-O2", "-fms-hotpatch", "/functionpadmin");
    check_fib();
}

static json_t *trace_case(const char *name, const char *probe, const char *machine,
                          const char *cpus, const char *seed)
{
    g_autofree char *driver = copy_case_for_arch("workloads", name);
    const struct output *output = NTSIM("run", driver, "--probe", probe, "--machine", machine,
                                        "--cpus", cpus, "--seed", seed, "-o", "trace");

    assert_status(output, 0);
    assert_null(strstr(output->err, "could not be recorded"));
    return read_events("trace");
}

static void deep_recursion_is_traced_in_full(void **state)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        g_autoptr(json_t) events = trace_case("deep", "fbt:deep:descend", machines[i], "1", "0");

        assert_int_equal(count_events(events, "descend", "entry"), 401 + 1201);
        assert_int_equal(count_events(events, "descend", "return"), 401 + 1201);
    }
}

static void no_event_is_lost_when_the_rings_fill(void **state)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        g_autoptr(json_t) events =
            trace_case("flood", "fbt:flood:fib:return", machines[i], "2", "0");
        assert_int_equal(json_array_size(events), 150049);
    }
}

static void each_thread_makes_the_same_calls_on_both_machines(void **state)
{
    g_autoptr(json_t) simulated = trace_case("threads", "fbt:threads:", "sim", "4", "3");
    g_autoptr(json_t) real = trace_case("threads", "fbt:threads:", "qemu", "4", "0");
    g_autoptr(json_t) simulated_calls = calls_by_thread(simulated);
    g_autoptr(json_t) real_calls = calls_by_thread(real);

    assert_int_equal(json_object_size(simulated_calls), 4);
    assert_int_equal(count_events(simulated, "fib", "entry"), 5 * (177 + 287 + 465));
    assert_true(json_equal(simulated_calls, real_calls));
}

static void the_end_of_a_run_cuts_no_event_short(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "left_running");

    for (unsigned seed = 0; seed < 20; seed++) {
        g_autofree char *option = g_strdup_printf("--seed=%u", seed);
        const struct output *output =
            NTSIM("run", driver, "--probe=fbt:left_running:fib", "--cpus=4", "--settle=1", option,
                  "--machine", machines[seed % COUNT_OF(machines)]);

        assert_status(output, 0);
        assert_contains(output->err, "events traced");
        assert_null(strstr(output->err, "could not be recorded"));
    }
}

static void a_run_ends_while_a_cpu_ignores_interrupts(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "left_deaf");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        assert_status(NTSIM("run", driver, "--cpus=2", "--settle=1", "--machine", machines[i]), 0);
    }
}

static GBytes *trace_with_seed(const char *seed, json_t **events)
{
    *events = trace_case("threads", "fbt::", "sim", "4", seed);
    return scratch_read("trace");
}

static void one_seed_gives_one_trace_and_another_gives_another(void **state)
{
    g_autoptr(json_t) first = NULL;
    g_autoptr(json_t) second = NULL;
    g_autoptr(json_t) other = NULL;
    g_autoptr(GBytes) first_file = trace_with_seed("7", &first);
    g_autoptr(GBytes) second_file = trace_with_seed("7", &second);

    g_bytes_unref(trace_with_seed("8", &other));
    assert_true(g_bytes_equal(first_file, second_file));
    assert_false(json_equal(first, other));
}

static void cpus_switch_inside_a_block(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "race");
    const struct output *output = NTSIM("run", driver, "--cpus", "2");

    assert_status(output, 0);
    assert_in_range(g_ascii_strtoull(output->out, NULL, 10), 300000, 900000 - 1);
}

/* The kernel's dispatcher and handlers are probed too, and some of them never return. */
static void an_exception_ends_each_call_that_it_passes(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "catch_faults");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output =
            NTSIM("run", driver, "--machine", machines[i],
                  "--probe=fbt:catch*:", "--probe=fbt:nt:*Exception*", "--probe=fbt:nt:*Unwind*",
                  "--probe=fbt:nt:*handler*", "-o", "trace");
        assert_status(output, 0);
        assert_string_equal(output->out, "9\n");

        g_autoptr(json_t) events = read_events("trace");
        assert_int_equal(count_events(events, "fault", "unwind"), 3);
        assert_int_equal(count_events(events, "fault_under_finally", "unwind"), 3);
        assert_int_equal(count_events(events, "catch_fault", "return"), 3);
        assert_int_equal(count_events(events, "*", "entry"),
                         count_events(events, "*", "return") + count_events(events, "*", "unwind"));
        assert_contains(NTSIM("show", "trace")->out, "!fault unwound by exception 0xc0000005");
    }
}

static void a_glob_leaves_interrupt_handlers_alone(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "hook_interrupts");
    const struct output *output = NTSIM("run", driver, "--probe", "fbt:hook*:");

    assert_status(output, 0);
    assert_string_equal(output->out, "2\n");
    assert_contains(output->err, "skipped 2 of");
}

static void a_work_item_keeps_its_driver_loaded(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "work_after_unload");
    const struct output *output = NTSIM("run", driver, "--probe", "fbt:work*:");

    assert_status(output, 0);
    assert_string_equal(output->out, "done\n");
}

static void idle_time_is_skipped(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "sleep_for_a_day");
    assert_string_equal(NTSIM("run", driver, "--max-instructions=100000000")->out, "86400\n");
}

static void prints_arrive_unchanged(void **state)
{
    static const char expected[] = "a\r\n\x1b[1m\xff\u00e9\U0001f600\0|";
    g_autofree char *driver = copy_case_for_arch("workloads", "print_odd_text");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        assert_memory_equal(NTSIM("run", driver, "--machine", machines[i])->out, expected,
                            sizeof(expected));
    }
}

static void any_file_name_works_on_both_machines(void **state)
{
    assert_int_equal(g_mkdir_with_parents("a folder, too", 0700), 0);
    scratch_copy(BUILT_FOR_ARCH("fixtures", "demo.sys"), "a folder, too/M\u00dd Driver, v1.0.SYS");
    scratch_copy(BUILT_FOR_ARCH("fixtures", "demo.pdb"), "a folder, too/DEMO.PDB");
    scratch_copy(BUILT_FOR_ARCH("fixtures", "demo.sys"), "tracer.sys");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        assert_status(NTSIM("run", "a folder, too/M\u00dd Driver, v1.0.SYS", "tracer.sys",
                            "--machine", machines[i], "--probe", "fbt:m\u00fd driver, v1.?:fib",
                            "--probe", "fbt:tracer:DriverEntry", "-o",
                            "a folder, too/\u00e9, 1.trace"),
                      0);
        g_autoptr(json_t) events = read_events("a folder, too/\u00e9, 1.trace");
        assert_string_equal(text_of(json_array_get(events, 0), "module"), "M\u00dd Driver, v1.0");
        assert_int_equal(count_events(events, "Fib", "entry"), 8);
        assert_int_equal(count_events(events, "DriverEntry", "entry"), 1);
    }
}

static void a_probe_in_pageable_code_fires_after_its_page_has_been_out(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "page_code_out");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output = NTSIM("run", driver, "--machine", machines[i], "--probe",
                                            "fbt:page*:pageable", "-o", "trace");

        assert_status(output, 0);
        assert_string_equal(output->out, "0 0 0 3\n");

        g_autoptr(json_t) events = read_events("trace");
        assert_int_equal(count_events(events, "pageable", "return"), 3);
    }
}

static void every_calling_convention_keeps_its_arguments_and_result(void **state)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "conventions");
    const struct output *output = NTSIM("run", driver, "--probe", "fbt:conv*:by_*", "-o", "trace");

    assert_status(output, 0);
    assert_string_equal(output->out, "f00000003\n");

    g_autoptr(json_t) events = read_events("trace");
    assert_int_equal(count_events(events, "by_*call", "return"), 2);
    assert_string_equal(text_of(json_array_get(events, 3), "value"), "0x5");
}

static void x86_helpers_are_refused_and_walked_through(void **state)
{
    static const char *const refusals[][2] = {
        {"fbt:helpers:enter_frame", "frame pointer"},
        {"fbt:helpers:leave_frame", "frame pointer"},
        {"fbt:helpers:check_and_leave_frame", "frame pointer"},
        {"fbt:helpers:grow_frame", "stack pointer"},
        {"fbt:helpers:grow_frame_evenly", "stack pointer"},
        {"fbt:helpers:where_from", "its return address"},
        {"fbt:helpers:top_handler", "exception handler"},
    };
    if (!on_x86) {
        skip();
    }
    g_autofree char *driver = copy_case("x86/helpers", "helpers");

    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const struct output *output = NTSIM("run", driver, "--probe", refusals[i][0]);

        assert_status(output, 2);
        assert_contains(output->err, refusals[i][1]);
    }
    scratch_copy(driver, "crash.sys");
    assert_matches(
        NTSIM("run", "crash.sys")->err,
        "*Stack of*crash!choose+*crash!frameless+*crash!DriverEntry+*nt!KiThreadStartup+*");

    assert_int_equal(remove("helpers.pdb"), 0);
    const struct output *output = NTSIM("run", driver, "--probe=fbt:helpers:", "-o", "trace");
    assert_string_equal(output->out, "42\n");
    assert_contains(output->err, "skipped 5 of 12"); /* Two are only jumped to. */
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fib_built_with_gcc),
        cmocka_unit_test(fib_built_with_clang),
        cmocka_unit_test(deep_recursion_is_traced_in_full),
        cmocka_unit_test(no_event_is_lost_when_the_rings_fill),
        cmocka_unit_test(each_thread_makes_the_same_calls_on_both_machines),
        cmocka_unit_test(the_end_of_a_run_cuts_no_event_short),
        cmocka_unit_test(a_run_ends_while_a_cpu_ignores_interrupts),
        cmocka_unit_test(one_seed_gives_one_trace_and_another_gives_another),
        cmocka_unit_test(cpus_switch_inside_a_block),
        cmocka_unit_test(an_exception_ends_each_call_that_it_passes),
        cmocka_unit_test(a_glob_leaves_interrupt_handlers_alone),
        cmocka_unit_test(a_work_item_keeps_its_driver_loaded),
        cmocka_unit_test(idle_time_is_skipped),
        cmocka_unit_test(prints_arrive_unchanged),
        cmocka_unit_test(any_file_name_works_on_both_machines),
        cmocka_unit_test(a_probe_in_pageable_code_fires_after_its_page_has_been_out),
        cmocka_unit_test(every_calling_convention_keeps_its_arguments_and_result),
        cmocka_unit_test(x86_helpers_are_refused_and_walked_through),
    };

    take_test_arguments(count, arguments);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
