/* Starting a run's machine. */
#include <inttypes.h>
#include <unistd.h>

#include "sim/machine/simulator.h"
#include "sim/scenario/run_state.h"
#include "sim/scenario/windows.h"
#include "vmtests/qemu/qemu.h"
#include "vmtests/vm/payload.h"
#include "vmtests/vm/tool.h"
#include "vmtests/vm/wine.h"

enum {
    GUEST_MEMORY = 512 << 20,
    /* The default time limit is what QEMU takes, slowly, for the instruction budget. */
    QEMU_START_SECONDS = 10,
    QEMU_INSTRUCTIONS_PER_SECOND = 200000000,
    WINDOWS_START_SECONDS = 240,
};

/* The kernel is never under test, and nor is user mode unless the user has a program there. */
static void find_background(const struct system *system, struct address_range *background)
{
    const struct module *kernel = system_module(system, 0);
    bool has_program = false;

    for (size_t i = 0; i < system->modules->len; i++) {
        const struct module *module = system_module(system, i);

        has_program |=
            module->role == MODULE_PROGRAM && strcmp(module->file_name, CONTROLLER_FILE_NAME) != 0;
    }
    background[0] = (struct address_range){kernel->base, kernel->pe.optional->image_size};
    background[1].size = has_program ? 0 : 1ULL << (system_pointer_size(system) * CHAR_BIT - 1);
}

static void watch_kernel(struct run *run)
{
    run->debugger =
        kd_session_new(run->machine, (struct kd_watcher){listener_hear_print, listener_hear_module,
                                                         &run->listener});
}

static bool start_image(struct run *run, const struct machine_config *config, GError **error)
{
    char *payload = windows_write_payload(&run->compilation, error);
    const int disc = payload ? payload_make_disc(payload, error) : -1;

    tool_remove_folder(payload);
    run->machine = disc >= 0 ? vm_snapshot_resume(run->vm_snapshot, *config, disc, error) : NULL;
    close(disc);
    if (!run->machine) {
        return false;
    }
    run->listener.machine = run->machine;
    watch_kernel(run);
    return kd_session_attach(run->debugger, error) &&
           (kd_pointer_size(&run->debugger->version) == arch_pointer_size(run_arch(run)) ||
            refuse(error, "%s: its Windows is not for %s; choose with --arch",
                   run->scenario->vm.image, arch_name(run_arch(run)))) &&
           qemu_insert_disc(run->machine, error);
}

static bool start_wine(struct run *run, const struct machine_config *config, GError **error)
{
    char *payload = windows_write_payload(&run->compilation, error);

    run->machine = payload ? wine_create(config, payload, error) : NULL;
    return run->machine != NULL;
}

bool run_start_machine(struct run *run, GError **error)
{
    const struct scenario *scenario = run->scenario;
    g_autofree char *command_line =
        g_strdup_printf("%scpus=%u", scenario->uses_kd ? "kd " : "", scenario->cpu_count);
    const uint64_t seconds =
        scenario->max_seconds
            ?: (scenario_is_for_windows(scenario) ? WINDOWS_START_SECONDS : QEMU_START_SECONDS) +
                   scenario->max_instructions / QEMU_INSTRUCTIONS_PER_SECOND;
    struct machine_config config = {
        .cpu_count = scenario->cpu_count,
        .memory_size = GUEST_MEMORY,
        .image = run->loader,
        .modules = run->boot_modules,
        .command_line = command_line,
        .max_instructions = scenario->max_instructions,
        .max_seconds = seconds,
        .consoles = {CONSOLE_PORT, NOTICE_PORT},
        .on_console = listener_hear,
        .context = &run->listener,
        .has_serial_port = scenario->uses_kd,
        .on_print = listener_hear_print,
        .checks_patches = !scenario->unchecked_patches,
        .wiring = {DISTURBANCE_THREADS_VECTOR, DISTURBANCE_PAGING_VECTOR, DISTURBANCE_NMI_PORT,
                   DISTURBANCE_HASTE_PORT},
        .on_pt = pt_recorder_hear,
        .pt_context = &run->pt_recorder,
        .pt_bandwidth = scenario->pt_bandwidth,
    };

    memcpy(config.disks, run->disks, sizeof(config.disks));
    find_background(&run->compilation.system, config.background);
    if (scenario->machine == MACHINE_SIMULATOR) {
        run->limit =
            g_strdup_printf("the budget of %" PRIu64 " instructions", scenario->max_instructions);
        run->machine = simulator_create(&config, error);
        return run->machine != NULL;
    }
    run->limit = g_strdup_printf("the limit of %" PRIu64 " second%s", seconds, plural(seconds));
    if (scenario_is_for_windows(scenario)) {
        system_module(&run->compilation.system, 0)->base = 0; /* The fake kernel is not there. */
        return (scenario->machine == MACHINE_WINE ? start_wine : start_image)(run, &config, error);
    }
    run->machine = qemu_create(&config, error);
    if (run->machine && scenario->uses_kd) {
        watch_kernel(run);
    }
    return run->machine != NULL;
}
