#include "sim/inspect/site.h"

#include "cores/patch/plan.h"
#include "cores/probe/returns.h"

/* A probe swaps the return address, so the function must come by it and leave by it as usual. */
static const char *refusal_by_flow(struct module *module, const struct function *function)
{
    const struct flow flow = function_flow(function, &module->pe, 0);

    if (function->kind == FUNCTION_TRAP_HANDLER || flow.has_iret) {
        return "the CPU enters it, so it has no return address";
    }
    if (module->role == MODULE_KERNEL &&
        is_trap_section(pe_image_section(&module->pe, function->rva))) {
        return "it is not entered by a call, or depends on its return address";
    }
    if (module_functions(module)->reads_idt && flow.jumps_through_pointer && !flow.has_ret) {
        return "it only passes control on, in a driver that reads the IDT, so it may be an "
               "interrupt hook";
    }
    if (flow.habits & FLOW_SETS_CALLERS_FRAME) {
        return "it sets its caller's frame pointer, as __SEH_prolog and longjmp do";
    }
    if (flow.habits & FLOW_MOVES_CALLERS_STACK) {
        return "it moves its caller's stack pointer, as _chkstk does";
    }
    if (flow.habits & FLOW_READS_RETURN_ADDRESS) {
        return "it depends on its return address, as setjmp does";
    }
    if (flow.habits & FLOW_LOOKS_AT_HANDLERS) {
        return "it looks at its caller's exception handler, which a probe replaces";
    }
    if (flow.popped > FBT_MAX_POPPED) {
        return "it pops 1 KiB of arguments or more";
    }
    return NULL;
}

const char *site_plan(struct module *module, const struct function *function,
                      struct patch_site *site)
{
    const struct pe_section *section = pe_image_section(&module->pe, function->rva);
    const char *refusal = module_is_user(module)
                              ? "it runs in user mode, and fbt probes only the kernel and drivers"
                              : refusal_by_flow(module, function);

    if (refusal) {
        return refusal;
    }
    if (function->kind == FUNCTION_FRAGMENT) {
        return "it is a place inside another function";
    }
    if (function->kind == FUNCTION_UNDECODABLE) {
        return "its bytes do not look like code";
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
