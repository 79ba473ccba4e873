/* Every way to die ends the same in the simulator and in QEMU, and is explained. */
#include "sim/base/outcome.h"
#include "sim/cli/tests/architecture.h"

#define CPU "cpu_faults"
#define NT  "nt_faults"

static const struct fault_case {
    const char *fixture;
    const char *name;
    enum outcome outcome;
    const char *bugcheck;
    const char *vectors; /* with a + after one that recurs */
    const char *cause;   /* a part of it */
} cases[] = {
    /* clang-format off */
    {CPU, "empty_idt", OUTCOME_TRIPLE_FAULT, "", "3 13 8", "beyond the IDT's limit"},
    {CPU, "unmapped_idt", OUTCOME_TRIPLE_FAULT, "", "3 14 8", "the IDT is not mapped"},
    {CPU, "overflow_without_spare_stack", OUTCOME_TRIPLE_FAULT, "", "14 8", "the stack overflowed"},
    {CPU, "lost_pcr", OUTCOME_TRIPLE_FAULT, "", "3 14+ 8 14+ 8", "in the double-fault handler"},
    {CPU, "stack_overflow", OUTCOME_BUGCHECK, "0x7f", "14 8", "rounds of stack_overflow!recurse"},
    {CPU, "huge_frame", OUTCOME_BUGCHECK, "0x50", "14", "the stack overflowed"},
    {CPU, "absent_gate", OUTCOME_BUGCHECK, "0x7e", "3 11", "its gate is not present"},
    {CPU, "gate_of_wrong_type", OUTCOME_BUGCHECK, "0x7e", "6 13", "not an interrupt or trap gate"},
    {CPU, "gate_to_data_segment", OUTCOME_BUGCHECK, "0x7f", "14 8", "not privileged code"},
    {CPU, "fault_in_handler", OUTCOME_BUGCHECK, "0xd1", "3 14", "faulting_handler"},
    {CPU, "fault_in_page_fault_handler", OUTCOME_BUGCHECK, "0x7f", "14+ 8", "page-fault path"},
    {CPU, "fault_in_double_fault_handler", OUTCOME_BUGCHECK, "0xd1", "14 8 14", "read 0x10"},
    {CPU, "wild_stack_pointer", OUTCOME_BUGCHECK, "0x7f", "3 14 8", "there is no stack left"},
    {CPU, "divide_by_zero", OUTCOME_BUGCHECK, "0x7e", "0", "STATUS_INTEGER_DIVIDE_BY_ZERO"},
    {CPU, "invalid_opcode", OUTCOME_BUGCHECK, "0x7e", "6", "STATUS_ILLEGAL_INSTRUCTION"},
    {CPU, "general_protection", OUTCOME_BUGCHECK, "0x7e", "13", "STATUS_ACCESS_VIOLATION"},
    {CPU, "misaligned_stack", OUTCOME_BUGCHECK, "0x7e", "13", "save_vector_register"},
    {CPU, "single_step", OUTCOME_BUGCHECK, "0x7e", "1", "STATUS_SINGLE_STEP"},
    {CPU, "fast_fail", OUTCOME_BUGCHECK, "0x139", "41", "with code 3"},
    {CPU, "unexpected_nmi", OUTCOME_BUGCHECK, "0x80", "2", "NMI_HARDWARE_FAILURE"},
    {CPU, "ring_3_on_a_system_thread", OUTCOME_BUGCHECK, "0x12", "14", "a system thread to ring 3"},
    {CPU, "avx_instruction", OUTCOME_UNSUPPORTED, "", "6", "`vpxor xmm0, xmm1, xmm2`"},
    {CPU, "endless_loop", OUTCOME_HANG, "", "", "CPU 1 in endless_loop!endless_loop"},
    {CPU, "halt", OUTCOME_HANG, "", "", "CPU 1 halted with nothing to wake it"},
    {NT, "write_to_code", OUTCOME_BUGCHECK, "0xbe", "14", "which is read-only"},
    {NT, "execute_data", OUTCOME_BUGCHECK, "0xfc", "14", "a call from execute_data!execute_data"},
    {NT, "null_pointer", OUTCOME_BUGCHECK, "0x7e", "14", "the address was 0x18"},
    {NT, "null_call", OUTCOME_BUGCHECK, "0x7e", "14", "a call from null_call!null_call"},
    {NT, "bad_pointer_to_kernel", OUTCOME_BUGCHECK, "0xa", "14", "called from bad_pointer_to"},
    {NT, "paged_pool_at_dispatch_level", OUTCOME_BUGCHECK, "0xd1", "14", "not resident, at IRQL 2"},
    {NT, "paged_code_at_dispatch_level", OUTCOME_BUGCHECK, "0xd1", "14", "!pageable ran into"},
    {NT, "stop_over_old_fault", OUTCOME_BUGCHECK, "0xe2", "", "!stop_under_large_frame+"},
    {NT, "pool_leak", OUTCOME_BUGCHECK, "0xc4", "", "tagged 'Case'"},
    {NT, "pool_overrun", OUTCOME_BUGCHECK, "0xd6", "14", "beyond the end of a pool block"},
    {NT, "small_pool_overrun", OUTCOME_BUGCHECK, "0xc1", "", "the 10-byte pool block"},
    {NT, "use_after_free", OUTCOME_BUGCHECK, "0xd5", "14", "that has been freed"},
    {NT, "double_free", OUTCOME_BUGCHECK, "0xc2", "", "a second time"},
    {NT, "complete_twice", OUTCOME_BUGCHECK, "0x44", "", "completed the IRP"},
    {NT, "wait_at_dispatch_level", OUTCOME_BUGCHECK, "0xc4", "", "waited at IRQL 2"},
    {NT, "fault_in_dpc", OUTCOME_BUGCHECK, "0x1e", "0", "in a DPC"},
    {NT, "timer_after_unload", OUTCOME_BUGCHECK, "0xc7", "", "is timer_after_unload!on_timer"},
    {NT, "timer_in_freed_pool", OUTCOME_BUGCHECK, "0xc7", "", "a timer that is still set"},
    {NT, "thread_after_unload", OUTCOME_BUGCHECK, "0xce", "", "!sleep_through_unload"},
    {NT, "call_after_unload", OUTCOME_BUGCHECK, "0xce", "14", "(unloaded)"},
    {NT, "thread_ends_with_lock", OUTCOME_BUGCHECK, "0x20", "", "!end_with_lock at IRQL 2"},
    {NT, "own_bugcheck", OUTCOME_BUGCHECK, "0xe2", "", "called KeBugCheckEx"},
    {NT, "deadlock", OUTCOME_HANG, "", "", "thread 8 is in deadlock!deadlock"},
    {NT, "spin_lock_twice", OUTCOME_HANG, "", "", "which its own CPU holds"},
    {NT, "missing_import", OUTCOME_UNSUPPORTED, "", "14", "NDIS.SYS!NdisMSleep"},
    /* clang-format on */
};

static char *list_vectors(const json_t *report)
{
    const json_t *faults = json_object_get(report, "faults");
    GString *text = g_string_new(NULL);
    json_int_t previous = -1;

    for (size_t i = 0; i < json_array_size(faults); i++) {
        const json_int_t vector =
            json_integer_value(json_object_get(json_array_get(faults, i), "vector"));

        if (vector != previous) {
            g_string_append_printf(text, "%s%lld", i ? " " : "", vector);
        } else if (!g_str_has_suffix(text->str, "+")) {
            g_string_append_c(text, '+');
        }
        previous = vector;
    }
    return g_string_free(text, FALSE);
}

static bool is_in_pool(const char *symbol)
{
    return g_str_has_prefix(symbol, "0xffffa") || g_str_has_prefix(symbol, "0xb0");
}

/* An NMI arrives when it arrives. Every other fault has its instruction. */
static void assert_same_faults(const json_t *simulated, const json_t *real)
{
    const json_t *ours = json_object_get(simulated, "faults");
    const json_t *theirs = json_object_get(real, "faults");

    assert_int_equal(json_array_size(ours), json_array_size(theirs));
    for (size_t i = 0; i < json_array_size(ours); i++) {
        const json_t *left = json_array_get(ours, i);
        const json_t *right = json_array_get(theirs, i);

        /* Only the simulator has Intel PT, whose driver moves every later block of pool. */
        if (json_integer_value(json_object_get(left, "vector")) != 2 &&
            !is_in_pool(text_of(left, "symbol"))) {
            assert_string_equal(text_of(left, "symbol"), text_of(right, "symbol"));
        }
        assert_string_equal(text_of(left, "obstacle"), text_of(right, "obstacle"));
        if (*text_of(left, "address")) {
            assert_string_equal(text_of(left, "error_code"), text_of(right, "error_code"));
        }
    }
}

static void ends_the_same_on_both_machines(void **state)
{
    const struct fault_case *expected = *state;
    g_autofree char *driver = copy_case_for_arch(expected->fixture, expected->name);
    const bool runs_out = expected->outcome == OUTCOME_HANG && strcmp(expected->fixture, CPU) == 0;
    g_autoptr(json_t) reports = json_array();

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output =
            NTSIM("run", driver, "--machine", machines[i], "--cpus", "2", "--report", "report.json",
                  "--timeout", runs_out ? "4" : "60");
        assert_status(output, expected->outcome);

        json_t *report = read_report("report.json");
        g_autofree char *vectors = list_vectors(report);
        json_array_append_new(reports, report);
        assert_string_equal(text_of(report, "outcome"), outcome_name(expected->outcome));
        assert_string_equal(text_of(json_object_get(report, "bugcheck"), "code"),
                            expected->bugcheck);
        assert_string_equal(vectors, expected->vectors);
        assert_contains(text_of(report, "cause"), expected->cause);
        assert_contains(output->err, text_of(report, "cause"));
    }
    assert_same_faults(json_array_get(reports, 0), json_array_get(reports, 1));
}

static void an_unsafe_probe_triple_faults_and_a_safe_one_does_not(void **state)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const char *arguments[] = {NTSIM_PATH,
                                   "run",
                                   BUILT_FOR_ARCH("fixtures", "demo.sys"),
                                   "--machine",
                                   machines[i],
                                   "--probe=fbt:nt:MmAccessFault",
                                   "--probe=fbt:nt:KiDoubleFault",
                                   "-o",
                                   "trace",
                                   "--report=report.json",
                                   "--unsafe-thunk",
                                   NULL};
        const struct output *output = run_program(arguments);
        assert_status(output, OUTCOME_TRIPLE_FAULT);
        assert_true(
            g_str_has_prefix(output->err, "Triple fault on CPU 0: the probe fbt:nt:MmAccessFault"));
        assert_contains(output->err, "double-fault handler, the probe fbt:nt:KiDoubleFault");
        assert_contains(output->err, "demo!DriverEntry");

        g_autoptr(json_t) report = read_report("report.json");
        g_autofree char *vectors = list_vectors(report);
        assert_string_equal(vectors, "14+ 8 14+ 8");

        arguments[COUNT_OF(arguments) - 2] = NULL;
        assert_status(run_program(arguments), OUTCOME_OK);
        g_autoptr(json_t) events = read_events("trace");
        assert_true(count_events(events, "MmAccessFault", "return") >= 1);
    }
}

static void events_and_the_stack_survive_a_triple_fault(void **state)
{
    g_autofree char *driver = copy_case_for_arch(CPU, "overflow_without_spare_stack");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output =
            NTSIM("run", driver, "--machine", machines[i], "--probe", "fbt:over*:", "-o", "trace");

        assert_status(output, OUTCOME_TRIPLE_FAULT);
        assert_contains(output->err, "entry  overflow_without_spare_stack!recurse");
        assert_contains(output->err,
                        "overflow_without_spare_stack!DriverEntry+"); /* through the thunks */
        assert_true(strlen(output->err) < 5000);

        g_autoptr(json_t) events = read_events("trace");
        assert_true(count_events(events, "recurse", "entry") > 400);
        assert_int_equal(count_events(events, "recurse", "return"), 0);
    }
}

static void hangs_do_not_need_the_whole_budget_to_be_explained(void **state)
{
    g_autofree char *driver = copy_case_for_arch(NT, "deadlock_beside_a_timer");
    const struct output *output = NTSIM("run", driver, "--max-instructions=100000000");

    assert_status(output, OUTCOME_HANG);
    assert_contains(output->err, "10 minutes, while timers fired; waiting thread 8");

    output = NTSIM("run", driver, "--max-instructions=1000");
    assert_contains(output->err, "before the kernel had booted");
    assert_true(strlen(output->err) < 2000);
}

static void random_code_in_ring_0_always_ends_with_an_outcome(void **state)
{
    for (unsigned seed = 1; seed <= 25; seed++) {
        g_autofree char *name = g_strdup_printf("%u", seed);
        g_autofree char *driver = copy_case_for_arch("noise", name);
        const struct output *output =
            NTSIM("run", driver, "--cpus=2", "--max-instructions=20000000", "--report=report.json");
        g_autoptr(json_t) report = read_report("report.json");

        assert_string_equal(text_of(report, "outcome"), outcome_name((enum outcome)output->status));
    }
}

static void a_kmdf_driver_is_told_what_is_missing(void **state)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output =
            NTSIM("run", BUILT_FOR_ARCH("fixtures", "kmdf.sys"), "--machine", machines[i]);

        assert_status(output, OUTCOME_UNSUPPORTED);
        assert_string_equal(output->out, "binding\n");
        assert_contains(output->err, "WdfVersionUnbind"); /* listed, though never called */
        assert_contains(output->err, "Unsupported: kmdf!DriverEntry+");
        assert_contains(output->err, "used WDFLDR.SYS!WdfVersionBind,");
    }
}

static void registers_have_the_architectures_names_and_width(void **state)
{
    g_autofree char *driver = copy_case_for_arch(CPU, "fast_fail");
    const struct output *output = NTSIM("run", driver, "--report=report.json");

    assert_contains(output->err, on_x86 ? " ecx=00000003 " : " rcx=0000000000000003 ");

    g_autoptr(json_t) report = read_report("report.json");
    const json_t *registers = json_object_get(report, "registers");
    const json_t *fault = json_array_get(json_object_get(report, "faults"), 0);
    assert_int_equal(json_object_size(registers), on_x86 ? 8 + 4 : 16 + 4);
    assert_string_equal(text_of(registers, on_x86 ? "ecx" : "rcx"), "0x3");
    assert_string_equal(text_of(registers, on_x86 ? "eip" : "rip"), text_of(fault, "ip"));
}

static void an_instruction_that_is_paged_out_comes_from_its_file(void **state)
{
    g_autofree char *driver = copy_case_for_arch(NT, "paged_code_at_dispatch_level");

    assert_contains(NTSIM("run", driver)->err,
                    on_x86 ? "8b ff    mov edi, edi" : " 00 00 00 00    mov qword ptr [0xFFFFF8");
}

static void stacks_go_on_into_user_mode(void **state)
{
    const char *program = BUILT_FOR_ARCH("fixtures", "visitor.exe");
    g_autofree char *crasher = copy_case_for_arch(NT, "fault_in_system_call");
    g_autofree char *waiter = copy_case_for_arch(NT, "deadlock_in_system_call");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output =
            NTSIM("run", crasher, program, "--machine", machines[i], "--probe=fbt:nt:NtOpenFile");

        assert_status(output, OUTCOME_BUGCHECK);
        assert_null(strstr(output->err, "software interrupt"));
        assert_matches(output->err,
                       "*!null_pointer+* in a system call*!open_device+*nt!NtOpenFile+*"
                       "ntdll!NtOpenFile+*visitor!visit+*ntdll!RtlUserThreadStart+*");

        output = NTSIM("run", waiter, program, "--machine", machines[i]);
        assert_status(output, OUTCOME_HANG);
        assert_matches(output->err, "*is in deadlock_in_system_call!deadlock+*visitor!visit+*");
    }
    assert_matches(NTSIM("run", program, "--cpus=2", "--max-instructions=20000000")->err,
                   "Hang: * in visitor!spin*visitor!NtProcessStartup+*");
}

/* With a probe on everything, most of the instructions are the thunks' own. */
static void walk_from_random_instructions(const char *probe, unsigned count)
{
    g_autofree char *driver = copy_case_for_arch("workloads", "threads");
    uint64_t random = 5;

    assert_status(NTSIM("run", driver, probe, "--report=report.json"), OUTCOME_OK);

    g_autoptr(json_t) whole = read_report("report.json");
    const uint64_t total = (uint64_t)json_integer_value(json_object_get(whole, "instructions"));

    for (unsigned i = 0; i < count; i++) {
        g_autofree char *budget =
            g_strdup_printf("--max-instructions=%" G_GUINT64_FORMAT,
                            total * 9 / 10 - test_random(&random) % (total / 4));

        assert_status(NTSIM("run", driver, probe, "--report=report.json", budget), OUTCOME_HANG);

        g_autoptr(json_t) report = read_report("report.json");
        const json_t *frames =
            json_object_get(json_array_get(json_object_get(report, "stacks"), 0), "frames");
        const char *last = text_of(json_array_get(frames, json_array_size(frames) - 1), "symbol");

        if (!g_str_has_prefix(last, "nt!KiInitializeKernel+")) {
            assert_matches(last, "nt!KiThreadStartup*");
        }
    }
}

static void a_walk_from_any_instruction_reaches_the_threads_start(void **state)
{
    walk_from_random_instructions("--probe=fbt::", 12);
    walk_from_random_instructions("--probe=tp:threads:*+*", 8);
}

static void a_fault_under_a_tracepoint_is_told_as_without_it(void **state)
{
    g_autofree char *driver = copy_case_for_arch(CPU, "divide_by_zero");

    assert_status(NTSIM("run", driver, "--report=plain.json"), OUTCOME_BUGCHECK);
    assert_contains(NTSIM("run", driver, "--report=probed.json", "--probe=tp:div*:div*+*")->err,
                    "hit    divide_by_zero!divide_by_zero+0x");

    g_autoptr(json_t) plain = read_report("plain.json");
    g_autoptr(json_t) probed = read_report("probed.json");
    const json_t *last = json_object_get(probed, "last_calls");

    assert_matches(text_of(json_object_get(probed, "instruction"), "text"), "div *");
    assert_true(
        g_str_has_suffix(text_of(json_array_get(json_object_get(plain, "faults"), 0), "symbol"),
                         text_of(json_array_get(last, json_array_size(last) - 1), "offset")));
}

int main(int count, char **arguments)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(hangs_do_not_need_the_whole_budget_to_be_explained),
        cmocka_unit_test(an_unsafe_probe_triple_faults_and_a_safe_one_does_not),
        cmocka_unit_test(events_and_the_stack_survive_a_triple_fault),
        cmocka_unit_test(random_code_in_ring_0_always_ends_with_an_outcome),
        cmocka_unit_test(a_kmdf_driver_is_told_what_is_missing),
        cmocka_unit_test(registers_have_the_architectures_names_and_width),
        cmocka_unit_test(an_instruction_that_is_paged_out_comes_from_its_file),
        cmocka_unit_test(stacks_go_on_into_user_mode),
        cmocka_unit_test(a_fault_under_a_tracepoint_is_told_as_without_it),
        cmocka_unit_test(a_walk_from_any_instruction_reaches_the_threads_start),
    };
    struct CMUnitTest tests[COUNT_OF(others) + COUNT_OF(cases)];

    take_test_arguments(count, arguments);
    memcpy(tests, others, sizeof(others));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tests[COUNT_OF(others) + i] = (struct CMUnitTest){
            .name = cases[i].name,
            .test_func = ends_the_same_on_both_machines,
            .initial_state = (void *)&cases[i],
        };
    }
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
