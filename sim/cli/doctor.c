/* ntsim doctor */
#include "sim/base/terminal.h"
#include "sim/cli/cli.h"
#include "vmtests/qemu/hardware.h"
#include "vmtests/qemu/qemu.h"
#include "vmtests/vm/tool.h"

static const struct program {
    const char *name;
    const char *package; /* Debian's */
    const char *purpose;
    bool is_needed;
} programs[] = {
    {QEMU_PROGRAM, "qemu-system-x86", "--machine qemu, ntsim vm", true},
    {"qemu-img", "qemu-utils", "ntsim vm", true},
    {"xorriso", "xorriso", "the payload's CD", true},
    {"osslsigncode", "osslsigncode", "test signing", true},
    {"openssl", "openssl", "test signing", true},
    {"wine", "wine wine64", "--machine wine", false},
    {"gdb", "gdb", "--gdb", false},
};

/* `lack` is NULL if all is well. Returns whether it is well enough. */
static bool tell(const char *name, const char *purpose, const char *lack, bool is_needed)
{
    const struct palette *palette = terminal_palette(stdout);
    const char *verdict = "ok";
    const char *colour = palette->good;

    if (lack) {
        verdict = is_needed ? "MISSING" : "absent";
        colour = is_needed ? palette->bad : palette->notable;
    }
    printf("%s%-8s%s %-20s for %s%s%s\n", colour, verdict, palette->end, name, purpose,
           lack ? ": " : "", lack ?: "");
    return !lack || !is_needed;
}

static bool check_program(const struct program *program)
{
    g_autofree char *path = g_find_program_in_path(program->name);
    g_autofree char *advice = path ? NULL : g_strconcat("apt install ", program->package, NULL);

    return tell(program->name, program->purpose, advice, program->is_needed);
}

static bool check_guest_files(void)
{
    static const char *const names[] = {"loader.bin", "ntoskrnl.exe",         "ntdll.dll",
                                        "tracer.sys", "ntsim-controller.exe", "ntsim-vm.exe"};
    g_autofree char *folder = cli_guest_folder(NULL);
    g_autofree char *lack = NULL;

    for (size_t i = 0; !lack && i < ARCH_COUNT * G_N_ELEMENTS(names); i++) {
        g_autofree char *path =
            g_build_filename(folder ?: ".", arch_name((enum architecture)(i % ARCH_COUNT)),
                             names[i / ARCH_COUNT], NULL);

        lack = g_file_test(path, G_FILE_TEST_EXISTS)
                   ? NULL
                   : g_strconcat("there is no ", path, "; build or install ntsim again", NULL);
    }
    return tell("guest images", "every run", lack, true);
}

static bool check_image(void)
{
    const char *image = g_getenv("NTSIM_WINDOWS_IMAGE");
    g_autofree char *path = image ? g_canonicalize_filename(image, NULL) : NULL;
    g_autoptr(GError) error = NULL;

    if (path) {
        g_free(TOOL(&error, "qemu-img", "info", path));
    }
    const char *lack = error ? error->message : NULL;

    return tell("NTSIM_WINDOWS_IMAGE", "the Windows tests",
                image ? lack : "the manual's vm.md says how to prepare one", image != NULL);
}

enum outcome command_doctor(const struct command *command, int argc, const char **argv,
                            GError **error)
{
    g_auto(GStrv) operands =
        cli_parse(command, argc, argv, (struct poptOption[]){POPT_TABLEEND}, error);

    if (!operands || (operands[0] && !refuse(error, "doctor takes no operands"))) {
        return OUTCOME_BAD_INPUT;
    }
    bool is_well = check_guest_files();

    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        is_well &= check_program(&programs[i]);
    }
    tell("KVM", "fast virtual machines", qemu_why_no_kvm(), false);
    tell("Intel PT", "guests that record it", qemu_why_no_pt(), false);
    is_well &= check_image();
    return is_well ? OUTCOME_OK : OUTCOME_FAILED;
}
