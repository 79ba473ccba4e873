#include "sim/inspect/site.h"

#include "cores/patch/gateway.h"
#include "cores/patch/plan.h"
#include "cores/pe/unwind_info.h"
#include "sim/inspect/refusal.h"

const char *site_plan(struct module *module, const struct function *function,
                      struct site_conditions conditions, struct patch_site *site)
{
    const struct pe_image *image = &module->pe;
    const struct pe_section *section = pe_image_section(image, function->rva);
    const bool is_far = conditions.is_far && module->arch == ARCH_X64;
    const char *refusal = refusal_of_return(module, function);

    if (refusal) {
        return refusal;
    }
    if (is_far && !(conditions.gateway &&
                    patch_gateway_serves(patch_gateway_section(image, conditions.gateway->function),
                                         section))) {
        return patch_status_text(PATCH_NO_GATEWAY);
    }
    const struct patch_planner planner = {
        .mode = pe_image_mode(image),
        .image = image->data + section->rva,
        .marks = module_functions(module)->marks + section->rva,
        .size = pe_section_size(section),
        .may_be_running = conditions.may_be_running || module->role == MODULE_KERNEL,
        .has_handler = pe_has_handler_at(image, function->rva),
        .is_far = is_far,
    };
    const enum patch_status status = patch_plan(&planner, function->rva - section->rva, site);

    site->function = function->rva;
    return status == PATCH_OK ? NULL : patch_status_text(status);
}

bool site_plan_gateway(struct module *module, struct patch_site *site)
{
    uint8_t *marks = module_functions(module)->marks;

    *site = (struct patch_site){.displaced = PATCH_GATEWAY_SIZE};
    if (module->arch != ARCH_X64 || !patch_gateway_plan(&module->pe, marks, &site->function)) {
        return false;
    }
    memset(marks + site->function, PATCH_MARK_TAKEN, PATCH_GATEWAY_SIZE);
    return true;
}
