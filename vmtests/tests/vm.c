/* `ntsim vm`, with the fake kernel on a disk in the place of Windows. ISOLINUX boots it. */
#include <unistd.h>

#include "sim/scenario/windows.h"
#include "vmtests/qemu/hardware.h"
#include "vmtests/tests/prepared.h"
#include "vmtests/vm/payload.h"
#include "vmtests/vm/tool.h"

#define IMAGE "my disk, 1.qcow2"

static void write_bytes(const char *name, GBytes *bytes)
{
    scratch_write(name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* It makes boot.iso, and IMAGE from that. Each runs the scenario. */
static void make_images(const char *scenario, enum architecture arch)
{
    struct run *run = prepare_run(scenario, arch);
    g_autoptr(GString) menu = g_string_new("DEFAULT mboot.c32 loader kd cpus=1");

    assert_status(SHELL("rm -rf root; mkdir root; cp /usr/lib/ISOLINUX/isolinux.bin root\n"
                        "cd /usr/lib/syslinux/modules/bios; cp ldlinux.c32 libcom32.c32 mboot.c32 "
                        "\"$OLDPWD/root\""),
                  0);
    write_bytes("root/loader", run->loader);
    for (size_t i = 0; i < run->boot_modules->len; i++) {
        g_autofree char *path = g_strdup_printf("root/file%zu", i);

        write_bytes(path, run->boot_modules->pdata[i]);
        g_string_append_printf(menu, " --- file%zu", i);
    }
    g_string_append_c(menu, '\n');
    scratch_write("root/isolinux.cfg", menu->str, menu->len);
    assert_status(SHELL("xorriso -as mkisofs -o boot.iso -b isolinux.bin -no-emul-boot "
                        "-boot-load-size 4 -boot-info-table \\\n"
                        "    -isohybrid-mbr /usr/lib/ISOLINUX/isohdpfx.bin root\n"
                        "qemu-img convert -O qcow2 boot.iso \"$1\"",
                        IMAGE),
                  0);
    free_run(run);
}

#define BOOT(image, ...) NTSIM("vm", "boot", image, "--memory=512", __VA_ARGS__)

static void a_boot_ends_at_a_pattern_or_a_time_out(void **state)
{
    make_images("drivers: scenarios/echo.sys", ARCH_X86);

    const struct output *output =
        BOOT("boot.iso", "--until=^echo: unl.*d$", "--report=report.json");
    g_autoptr(json_t) report = read_report("report.json");

    assert_status(output, OUTCOME_OK);
    assert_contains(output->out, "echo: unloaded\n");
    assert_contains(output->err, ", for x86\n");
    assert_contains(output->err, "loaded ntoskrnl.exe at 0x80000000");
    assert_contains(output->err, "loaded echo.sys at 0x");
    assert_string_equal(text_of(report, "accelerator"), qemu_accelerator());

    assert_status(SHELL("truncate -s 1M empty.img"), 0);
    output = BOOT("empty.img", "--timeout=1");
    assert_status(output, OUTCOME_HANG);
    assert_contains(output->err, "the first serial port is silent");
}

/* The driver's functions are found in the guest's memory, since the host has no file of it. */
static void a_bugcheck_has_its_post_mortem(void **state)
{
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        make_images("drivers: scenarios/echo.sys\nsteps: [open: \\Device\\Echo, ioctl: 0x222010]",
                    arch);

        const struct output *output = BOOT(IMAGE, "--timeout=100");

        assert_status(output, OUTCOME_BUGCHECK);
        assert_contains(output->err, "Bugcheck 0xd1 DRIVER_IRQL_NOT_LESS_OR_EQUAL");
        assert_contains(output->err, "Parameters: 0x0, 0x2, ");
        assert_contains(output->err, "nt!KeBugCheckEx+");
    }
}

static void a_triple_fault_is_reported_and_not_rebooted(void **state)
{
    make_images("drivers: demo.sys\nunsafe-thunk: true\nprobes: [fbt:nt:MmAccessFault, "
                "fbt:nt:KiDoubleFault]",
                ARCH_X64);

    const struct output *output = BOOT(IMAGE, "--timeout=100");

    assert_status(output, OUTCOME_TRIPLE_FAULT);
    assert_contains(output->err, "Triple fault on CPU 0 at ");
    assert_null(strstr(strstr(output->err, "loaded ntoskrnl.exe") + 1, "loaded ntoskrnl.exe"));
}

#define REQUEST                                                                                    \
    "open: \\Device\\Echo, ioctl: {code: 0x222000, in: 29000000, expect: {out: 2a000000}}"

/*
 * This guest does not read the payload. Once it has a disc, it goes on with a plan of its own,
 * which has the same steps as the scenario's. They start the tracer anew, so that the host hears of
 * it.
 */
static void scenarios_run_from_a_snapshot(void **state)
{
    static const char scenario[] =
        "drivers: [awaiting.sys, scenarios/echo.sys]\ntimeout: 30s\n"
        "steps: [unload: tracer, start-probes: 'fbt:echo:EchoControl', " REQUEST "]\n";

    make_images(scenario, ARCH_X64);
    assert_status(
        SHELL("mkdir suite; cp \"$1\" before.qcow2\n"
              "for n in 0 1; do { grep -v ^machine prepared.yaml; echo \"expect: {events: [{probe: "
              "'fbt:echo:*:entry', count: $n}]}\"; } >suite/$n.yaml; done\n"
              "{ head -n 1 prepared.yaml; echo 'probes: syscall::NtClose'; echo 'programs: "
              "files.exe'; } >suite/skipped.yaml",
              IMAGE),
        0);

    const struct output *output = NTSIM("vm", "test", IMAGE, "suite", "--memory=512",
                                        "--junit=results.xml", "--jobs=2", "--verbose");

    assert_status(output, OUTCOME_FAILED);
    assert_contains(output->out, "Expected 0 events of fbt:echo:*:entry, but got 1.");
    assert_contains(output->out, "ok    suite/1.yaml [x64]");
    assert_contains(output->out, "1 passed, 1 failed, 1 skipped");
    assert_contains(output->err, "booting it once");
    assert_null(strstr(output->out, "booting it once"));
    assert_contains(RUN("xmllint", "--xpath", "//skipped/@message", "results.xml")->out,
                    "needs TraceInitSystem");
    assert_refused(NTSIM("run", "suite/1.yaml", "--image", IMAGE, "--memory=512", "--arch=x86"),
                   IMAGE, "not for x86");
    assert_status(RUN("cmp", IMAGE, "before.qcow2"), 0);
}

static void the_payload_is_signed_and_on_the_disc(void **state)
{
    struct run *run = prepare_run(
        "drivers: scenarios/echo.sys\nprobes: 'fbt:echo:'\nsteps: [" REQUEST "]", ARCH_X64);
    char *folder = windows_write_payload(&run->compilation, NULL);

    assert_int_equal(close(payload_make_disc(folder, NULL)), 0);
    assert_status(
        SHELL("xorriso -indev $1/payload.iso -osirrox on -extract /ntsim disc\n"
              "[ \"$(echo $(ls disc))\" = '0 1 ntsim-vm.exe plan' ]\n"
              "for n in 0 1; do osslsigncode verify -CAfile $1/certificate.pem -in disc/$n; done",
              folder),
        0);
    tool_remove_folder(folder);
    free_run(run);
}

/* QEMU has the image's name on its command line. */
static void an_interrupt_leaves_nothing_behind(void **state)
{
    assert_status(
        SHELL("truncate -s 1M silent.img; mkdir tmp; rm -rf cache; export TMPDIR=$PWD/tmp\n"
              "for signal in TERM KILL; do\n"
              "    $0 run $1 --image silent.img --memory 64 & pid=$!\n"
              "    until qemu=$(pgrep -P $pid -f 'qemu-system.*-drive'); do sleep 0.1; done\n"
              "    kill -$signal $pid; wait $pid || true\n"
              "    [ $signal = KILL ] || [ -z \"$(find tmp cache -type f ! -name '*.lock')\" ]\n"
              "    timeout 10 sh -c \"while grep -qs 'State:.[^Z]' /proc/$qemu/status; do sleep "
              "0.1; done\"\n"
              "done",
              BUILT("fixtures/demo.sys")),
        0);
}

static void bad_input_is_refused(void **state)
{
    assert_refused(BOOT("absent.img", "--timeout=1"), "absent.img", "No such file");
    assert_refused(BOOT("boot.iso", "--until=("), "--until", "regular expression");
    assert_refused(BOOT("boot.iso", "--report=boot.iso"), "boot.iso", "");
    assert_refused(NTSIM("run", BUILT("fixtures/demo.sys"), "--image=boot.iso"), "boot.iso",
                   "need a disk's image");
    assert_refused(NTSIM("run", BUILT("fixtures/demo.sys"), "--image", IMAGE, "-o", IMAGE), IMAGE,
                   "");
    assert_status(RUN("qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", IMAGE, "top.qcow2"), 0);
    assert_refused(BOOT("top.qcow2", "--report", IMAGE), IMAGE, "");
    assert_refused(
        NTSIM("vm", "test", "top.qcow2", "suite", "--firmware=boot.iso", "--junit=boot.iso"),
        "boot.iso", "");
    assert_status(RUN("cmp", IMAGE, "before.qcow2"), 0);
    assert_refused(NTSIM("vm", "start"), "ntsim vm boot IMAGE", "");
}

static void the_doctor_names_what_is_missing(void **state)
{
    assert_status(NTSIM("doctor"), 0);

    const struct output *output = RUN("env", "PATH=/absent", NTSIM_PATH, "doctor");

    assert_status(output, OUTCOME_FAILED);
    assert_contains(output->out, "apt install qemu-utils");
}

static int set_up(void **state)
{
    const int status = scratch_enter(state);
    g_autofree char *cache = g_canonicalize_filename("cache", NULL);

    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    g_unsetenv("NTSIM_WINDOWS_IMAGE");
    return status;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_boot_ends_at_a_pattern_or_a_time_out),
        cmocka_unit_test(a_bugcheck_has_its_post_mortem),
        cmocka_unit_test(a_triple_fault_is_reported_and_not_rebooted),
        cmocka_unit_test(scenarios_run_from_a_snapshot),
        cmocka_unit_test(the_payload_is_signed_and_on_the_disc),
        cmocka_unit_test(an_interrupt_leaves_nothing_behind),
        cmocka_unit_test(bad_input_is_refused),
        cmocka_unit_test(the_doctor_names_what_is_missing),
    };

    return cmocka_run_group_tests(tests, set_up, scratch_leave);
}
