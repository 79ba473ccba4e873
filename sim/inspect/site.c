#include "sim/inspect/site.h"

#include "cores/patch/plan.h"

const char *site_plan(struct module *module, const struct function *function,
                      struct patch_site *site)
{
    const struct pe_section *section = pe_image_section(&module->pe, function->rva);
    const struct flow flow = function_flow(function, &module->pe, 0);

    if (module_is_user(module)) {
        return "it runs in user mode, and fbt probes only the kernel and drivers";
    }
    if (function->kind == FUNCTION_TRAP_HANDLER || flow.has_iret) {
        return "the CPU enters it, so it has no return address";
    }
    if (module->role == MODULE_KERNEL && pe_section_name_starts(section, ".trap")) {
        return "it is not entered by a call, or depends on its return address";
    }
    if (module_functions(module)->reads_idt && flow.jumps_through_pointer && !flow.has_ret) {
        return "it only passes control on, in a driver that reads the IDT, so it may be an "
               "interrupt hook";
    }
    if (function->kind == FUNCTION_FRAGMENT) {
        return "it is a place inside another function";
    }
    if (function->kind == FUNCTION_UNDECODABLE) {
        return "its bytes do not look like code";
    }
    /* A driver is patched before its first instruction runs. The kernel is running already. */
    const struct patch_planner planner = {
        .image = module->pe.data + section->rva,
        .marks = module_functions(module)->marks + section->rva,
        .size = pe_section_size(section),
        .may_be_running = module->role == MODULE_KERNEL,
    };
    const enum patch_status status = patch_plan(&planner, function->rva - section->rva, site);

    site->function = function->rva;
    return status == PATCH_OK ? NULL : patch_status_text(status);
}
