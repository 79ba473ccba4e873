#include "sim/scenario/windows.h"

#include "cores/control/socket.h"
#include "sim/base/text.h"
#include "vmtests/guest/layout.h"
#include "vmtests/vm/payload.h"

#define NO_EXTENSION                                                                               \
    "dynamic tracing needs TraceInitSystem, which Windows calls only in a driver that Microsoft "  \
    "has signed"

static const char *const step_reasons[PLAN_OPERATION_COUNT] = {
    [PLAN_DISABLE_DEBUGGING] = "it boots without debugging",
    [PLAN_FAIL_ALLOCATIONS] = "only the fake kernel fails allocations",
    [PLAN_ADD_DEVICE] = "only the fake kernel adds devices",
    [PLAN_CHANGE_DEVICES] = "only the fake kernel stops and removes devices",
    [PLAN_SET_POWER] = "only the fake kernel changes the power state",
    [PLAN_SET_EXTENSION] = NO_EXTENSION,
    [PLAN_LOAD_PLUGIN] = NO_EXTENSION,
    [PLAN_LIVE_DUMP] = "only the fake kernel takes live dumps",
    [PLAN_START_PT] = "only the simulator records Intel PT",
    [PLAN_PLUG] = "its disks or its keyboard are the fake kernel's",
};

static const char *why_no_step(const struct plan_step *step)
{
    g_autofree char *path =
        step->operation == PLAN_OPEN
            ? text_from_utf16(plan_part(step, PLAN_NAME), step->parts[PLAN_NAME].size)
            : NULL;

    if (path && g_str_has_prefix(path, SOCKET_DEVICE_NAME)) {
        return "its sockets are the fake kernel's";
    }
    return step->checks & PLAN_OPTIONAL ? NULL : step_reasons[step->operation];
}

static const char *why_no_scenario(const struct compilation *compilation)
{
    const struct scenario *scenario = compilation->scenario;
    const enum outcome expected = scenario->expect.outcome;

    if (scenario->machine == MACHINE_WINE && system_arch(&compilation->system) != ARCH_X64) {
        return "under Wine only x64 drivers load";
    }
    if (scenario->machine == MACHINE_WINE &&
        (scenario_needs_tracer(scenario) || expected > OUTCOME_FAILED)) {
        return "Wine has no kernel to trace, or to crash";
    }
    if (expected == OUTCOME_HANG || expected == OUTCOME_UNSUPPORTED) {
        return "only the fake kernel ends with the outcome that it expects";
    }
    return scenario->traces_cpus ? step_reasons[PLAN_START_PT] : NULL;
}

char *windows_why_skipped(const struct compilation *compilation)
{
    const char *reason = why_no_scenario(compilation);

    for (size_t i = 0; !reason && i < compilation->steps->len; i++) {
        reason = why_no_step(compilation_plan_step(compilation, i));
    }
    for (size_t i = 0; !reason && i < compilation->system.probes->len; i++) {
        const struct probe *probe = system_probe(&compilation->system, i);

        if (probe->module->role == MODULE_KERNEL && !probe_is_source(probe)) {
            g_autofree char *name = probe_name(probe);

            return g_strdup_printf("%s patches the fake kernel's code", name);
        }
    }
    return g_strdup(reason);
}

char *windows_write_payload(const struct compilation *compilation, GError **error)
{
    const struct system *system = &compilation->system;
    g_autofree char *folder = g_path_get_dirname(system_module(system, 0)->path);
    g_autofree char *controller = g_build_filename(folder, PAYLOAD_CONTROLLER, NULL);
    g_autoptr(GBytes) plan = g_bytes_new_static(compilation->plan->data, compilation->plan->len);
    struct payload_file files[BOOT_MAX_FILES] = {0};

    for (uint32_t file = 0; file < compilation_file_count(compilation); file++) {
        const struct module *module = compilation_module(compilation, file);

        if (file < compilation->scenario->images->len || module->role == MODULE_TRACER) {
            files[file] = (struct payload_file){module->file, !module_is_user(module)};
        }
    }
    return payload_write(controller, plan, files, compilation_file_count(compilation), error);
}
