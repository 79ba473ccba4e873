#include "sim/inspect/site.h"

#include "cores/patch/plan.h"
#include "sim/inspect/refusal.h"

const char *site_plan(struct module *module, const struct function *function,
                      struct patch_site *site)
{
    const struct pe_section *section = pe_image_section(&module->pe, function->rva);
    const char *refusal = refusal_of_return(module, function);

    if (refusal) {
        return refusal;
    }
    /* A driver is patched before its first instruction runs. The kernel is running already. */
    const struct patch_planner planner = {
        .mode = pe_image_mode(&module->pe),
        .image = module->pe.data + section->rva,
        .marks = module_functions(module)->marks + section->rva,
        .size = pe_section_size(section),
        .may_be_running = module->role == MODULE_KERNEL,
    };
    const enum patch_status status = patch_plan(&planner, function->rva - section->rva, site);

    site->function = function->rva;
    return status == PATCH_OK ? NULL : patch_status_text(status);
}
