#include "sim/inspect/refusal.h"

#include "cores/probe/returns.h"
#include "cores/probe/tp_site.h"
#include "sim/inspect/boundaries.h"

#define NOT_CODE "its bytes do not look like code"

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
    if (flow.popped != 0 && module->arch == ARCH_X64) {
        return "it pops its arguments, which no x64 convention does";
    }
    if (flow.popped > FBT_MAX_POPPED) {
        return "it pops 1 KiB of arguments or more";
    }
    return NULL;
}

const char *refusal_of_return(struct module *module, const struct function *function)
{
    const char *refusal = refusal_by_flow(module, function);

    if (!refusal && function->kind == FUNCTION_FRAGMENT) {
        return "it is a place inside another function";
    }
    if (!refusal && function->kind == FUNCTION_UNDECODABLE) {
        return NOT_CODE;
    }
    return refusal;
}

const char *refusal_of_tracepoint(const struct module *module, uint32_t rva)
{
    struct x86_prepared instruction;

    return tp_prepare(&module->pe, rva, &instruction);
}

const char *refusal_of_offset(struct module *module, const struct function *function,
                              uint32_t offset)
{
    if (function->kind == FUNCTION_UNDECODABLE) {
        return NOT_CODE;
    }
    if (offset == 0) {
        return refusal_of_tracepoint(module, function->rva);
    }
    g_autoptr(GArray) boundaries = function_boundaries(module, function);

    for (size_t i = 0; i < boundaries->len; i++) {
        if (g_array_index(boundaries, uint32_t, i) == offset) {
            return refusal_of_tracepoint(module, function->rva + offset);
        }
    }
    return offset < function->size ? "no instruction that its code reaches starts there"
                                   : "the function ends before that";
}
