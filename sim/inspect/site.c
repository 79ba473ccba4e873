#include "sim/inspect/site.h"

#include "cores/patch/gateway.h"
#include "cores/patch/plan.h"
#include "sim/inspect/refusal.h"

const char *site_plan(struct module *module, const struct function *function, bool may_be_running,
                      struct patch_site *site)
{
    const struct pe_section *section = pe_image_section(&module->pe, function->rva);
    const char *refusal = refusal_of_return(module, function);

    if (refusal) {
        return refusal;
    }

    const struct patch_planner planner = {
        .mode = pe_image_mode(&module->pe),
        .image = module->pe.data + section->rva,
        .marks = module_functions(module)->marks + section->rva,
        .size = pe_section_size(section),
        .may_be_running = may_be_running || module->role == MODULE_KERNEL,
    };
    const enum patch_status status = patch_plan(&planner, function->rva - section->rva, site);

    site->function = function->rva;
    return status == PATCH_OK ? NULL : patch_status_text(status);
}

bool site_plan_gateway(struct module *module, struct patch_site *site)
{
    *site = (struct patch_site){.displaced = PATCH_GATEWAY_SIZE};
    return pe_image_mode(&module->pe) == X86_MODE_64 &&
           patch_gateway_plan(&module->pe, module_functions(module)->marks, &site->function);
}
