/* Putting the tracer's stubs into every CPU's IDT, and taking them out: all or none. */
#include "cores/ports/nt/breakpoint.h"

#include "cores/ports/nt/ddk/modules.h"
#include "cores/ports/nt/tracer.h"

enum {
    SystemKernelVaShadowInformation = 196,
    KVA_SHADOW_ENABLED = 1,
};

struct vote {
    bool is_for_hooking;
    _Atomic uint32_t missing; /* CPUs that have yet to look at their gates */
    _Atomic bool has_objection;
};

struct tp_engine *breakpoint_engine;
uint32_t breakpoint_features;
uintptr_t breakpoint_previous[BREAKPOINT_STUB_COUNT];
uint16_t breakpoint_pcr_selector;

/* What the gate is to lead to, or 0 if it cannot be changed. */
static uintptr_t choose_handler(const struct idt_gate *gate, bool is_for_hooking)
{
    const uintptr_t handler = idt_handler(gate);

    if (!is_for_hooking) {
        const uintptr_t stub = (handler - (uintptr_t)breakpoint_stubs) / BREAKPOINT_STUB_SIZE;
        return stub < BREAKPOINT_STUB_COUNT ? breakpoint_previous[stub] : 0;
    }
    const ULONG cpu = KeGetCurrentProcessorNumber();

    /* Traps nest, and each must have its CPU to itself. */
    if ((gate->stack & GATE_STACK_MASK) || (gate->attributes & GATE_KEEPS_INTERRUPTS)) {
        return 0;
    }
    breakpoint_previous[cpu] = handler;
    return (uintptr_t)breakpoint_stubs[cpu];
}

/* Runs on every CPU at once. So none is in a stub meanwhile, since those have interrupts off. */
static ULONG_PTR NTAPI change_gate(ULONG_PTR context)
{
    struct vote *vote = (struct vote *)context;
    struct idt_gate *gate = idt_plain_gate(VECTOR_BREAKPOINT);
    const uintptr_t handler = gate ? choose_handler(gate, vote->is_for_hooking) : 0;

    if (handler == 0) {
        vote->has_objection = true;
    }
    for (vote->missing--; vote->missing != 0;) {
        YieldProcessor();
    }
    if (handler != 0 && !vote->has_objection) {
        const uintptr_t cr0 = lift_write_protection(); /* Windows maps its IDTs read-only. */

        idt_set_handler(gate, handler);
        WRITE_REGISTER(cr0, cr0);
    }
    return 0;
}

static bool change_gates(bool is_for_hooking)
{
    struct vote vote = {is_for_hooking, KeQueryActiveProcessorCount(NULL), false};

    KeIpiGenericCall(change_gate, (ULONG_PTR)&vote);
    return !vote.has_objection;
}

/* With KVA shadowing, user mode's page tables lack the stubs. */
static bool can_be_hooked(void)
{
    ULONG shadowing = 0;

    return !tracer_is_hosted() && KeQueryActiveProcessorCount(NULL) <= BREAKPOINT_STUB_COUNT &&
           !(NT_SUCCESS(ZwQuerySystemInformation(SystemKernelVaShadowInformation, &shadowing,
                                                 sizeof(shadowing), NULL)) &&
             (shadowing & KVA_SHADOW_ENABLED));
}

NTSTATUS breakpoint_hook(struct tp_engine *engine)
{
    if (!can_be_hooked()) {
        return STATUS_NOT_SUPPORTED;
    }
    breakpoint_engine = engine;
    breakpoint_features = x86_native_features();
    breakpoint_pcr_selector = (uint16_t)READ_REGISTER(fs);
    breakpoint_prepare_guard();
    return change_gates(true) ? STATUS_SUCCESS : STATUS_NOT_SUPPORTED;
}

NTSTATUS breakpoint_unhook(void)
{
    return change_gates(false) ? STATUS_SUCCESS : STATUS_DEVICE_BUSY;
}
