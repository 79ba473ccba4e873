/* The client against the fake kernel, over QEMU's serial port. */
#include "cores/pe/linkage.h"
#include "vmtests/tests/prepared.h"

#define CHECK(call)                                                                                \
    do {                                                                                           \
        g_autoptr(GError) error = NULL;                                                            \
        if (!(call)) {                                                                             \
            fail_msg("%s", error->message);                                                        \
        }                                                                                          \
    } while (0)

static void check_memory(const struct run *run, struct kd_client *client,
                         const struct kd_version *version)
{
    const struct pe_image *kernel = &system_module(run_system(run), 0)->pe;
    const uint32_t code = kernel->sections[0].rva;
    uint8_t bytes[3 * PAGE_SIZE];

    CHECK(
        kd_read(client, KD_READ_MEMORY, version->kernel_base + code, bytes, sizeof(bytes), &error));
    assert_memory_equal(bytes, kernel->data + code, sizeof(bytes));
    CHECK(kd_read(client, KD_READ_PHYSICAL, run_system(run)->kernel.plan, bytes, sizeof(uint32_t),
                  &error));
    assert_int_equal(load32(bytes), PLAN_MAGIC);
    CHECK(kd_write(client, version->kernel_base + 2, "ntsim", 5, &error));
    CHECK(kd_read(client, KD_READ_MEMORY, version->kernel_base, bytes, 7, &error));
    assert_memory_equal(bytes, "MZntsim", 7);
    assert_false(kd_read(client, KD_READ_MEMORY, 0, bytes, 1, NULL));
    assert_false(kd_read(client, KD_READ_PHYSICAL, UINT32_MAX, bytes, 1, NULL));
    assert_false(kd_clear_breakpoint(client, 7, NULL));
}

static void await_stop(struct run *run)
{
    while (!run->debugger->client.is_stopped) {
        assert_int_equal(run->machine->operations->run(run->machine, NULL), MACHINE_RUNNING);
        kd_poll(&run->debugger->client, 0);
    }
}

/* At the breakpoint the function is made to return an error, which fails the step. */
static void debug(enum architecture arch)
{
    struct run *run =
        prepare_run("cpus: 2\nsteps: [repeat: {times: 10000, steps: [advance: 10ms]}]", arch);
    const struct module *kernel = system_module(run_system(run), 0);
    const size_t width = arch_pointer_size(arch);
    struct kd_registers registers;
    uint32_t handle;

    CHECK(run_start(run, NULL, NULL, &error));
    while (run->listener.visits->len == 0) {
        CHECK(run_advance(run, &error));
    }
    struct kd_session *session = run->debugger;
    struct kd_client *client = &session->client;
    const uint64_t function =
        session->version.kernel_base + pe_export_by_name(&kernel->pe, "KeDelayExecutionThread");

    assert_int_equal(kd_pointer_size(&session->version), width);
    assert_int_equal(session->version.machine, kernel->pe.file->machine);
    CHECK(kd_session_attach(session, &error));
    CHECK(kd_break_in(client, &error));
    check_memory(run, client, &session->version);
    CHECK(kd_reset(client, &error));
    CHECK(kd_set_breakpoint(client, function, &handle, &error));
    kd_continue(client, KD_HANDLED);
    await_stop(run);
    assert_int_equal(client->stop.change.ip, function);
    CHECK(kd_clear_breakpoint(client, handle, &error));
    CHECK(kd_get_registers(client, &session->version, &registers, &error));
    CHECK(
        kd_read(client, KD_READ_MEMORY, registers.general[X86_RSP], &registers.ip, width, &error));
    registers.general[X86_RSP] += arch == ARCH_X86 ? 4 * width : width;
    registers.general[X86_RAX] = PLAN_STATUS_CANCELLED;
    CHECK(kd_set_registers(client, &session->version, &registers, &error));
    kd_continue(client, KD_HANDLED);
    CHECK(run_to_end(run, &(sig_atomic_t){0}, &error));
    assert_contains(run_result(run)->cause, "STATUS_CANCELLED");
    free_run(run);
}

static void it_debugs_x86(void **state)
{
    debug(ARCH_X86);
}

static void it_debugs_x64(void **state)
{
    debug(ARCH_X64);
}

/* The protocol does not tell the IRQL. */
static void a_bugcheck_has_the_same_post_mortem(void **state)
{
    static const char *const keys[] = {"outcome", "cause", "bugcheck", "stacks"};

    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        const char *const scenario = BUILT("fixtures/scenarios/crash.yaml");

        assert_status(NTSIM("run", scenario, "--arch", arch_name(arch), "--machine=qemu",
                            "--report=plain.json"),
                      0);
        assert_status(NTSIM("run", scenario, "--arch", arch_name(arch), "--machine=qemu",
                            "--report=kd.json", "--kd"),
                      0);

        g_autoptr(json_t) plain = read_report("plain.json");
        g_autoptr(json_t) debugged = read_report("kd.json");

        assert_int_equal(json_object_del(json_object_get(plain, "bugcheck"), "irql"), 0);
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
            assert_true(
                json_equal(json_object_get(plain, keys[i]), json_object_get(debugged, keys[i])));
        }
    }
    assert_refused(NTSIM("run", BUILT("fixtures/demo.sys"), "--kd"), "--kd", "--machine qemu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_debugs_x86),
        cmocka_unit_test(it_debugs_x64),
        cmocka_unit_test(a_bugcheck_has_the_same_post_mortem),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
