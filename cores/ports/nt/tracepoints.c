/* Tracepoints that write to the tracer's log. */
#include "cores/ports/nt/tracepoints.h"

#include "cores/ports/nt/breakpoint.h"
#include "cores/probe/tp_site.h"

struct logged_point {
    struct tracepoint point;
    const struct fbt_probe *probe; /* NULL while its number has no tracepoint */
};

/* It exists while the breakpoint vector is hooked. */
static struct tracepoints {
    struct tp_engine engine;
    struct address_slot slots[2 * TRACER_MAX_PROBES];
    struct logged_point points[TRACER_MAX_PROBES];
} *tracepoints;

/* The log finds the thread through gs, which a trap handler may not have swapped yet. */
static inline bool has_users_gs(const struct x86_cpu *cpu)
{
#ifdef _WIN64
    return !(cpu->flags & FLAG_INTERRUPTS) && (int64_t)__readmsr(MSR_GS_BASE) >= 0;
#else
    return false;
#endif
}

static inline void swap_gs_if(bool condition)
{
#ifdef _WIN64
    if (condition) {
        __asm__ volatile("swapgs" : : : "memory");
    }
#endif
}

static const struct fbt_probe *probe_of(const struct tracepoint *point)
{
    return CONTAINING_RECORD(point, struct logged_point, point)->probe;
}

/*
 * fbt_enter knows a retry by itself: the return address is swapped already. A call that it has
 * dropped is counted again.
 */
static bool log_call(struct tracepoint *point, struct tp_trap *trap, bool is_retry)
{
    const uint64_t *registers = trap->cpu->registers;
    const bool swaps = has_users_gs(trap->cpu);
    const uintptr_t arguments[FBT_ARGUMENT_REGISTERS] = {
        (uintptr_t)registers[X86_RCX],
        (uintptr_t)registers[X86_RDX],
#ifdef _WIN64
        registers[X86_R8],
        registers[X86_R9],
#endif
    };

    swap_gs_if(swaps);
    fbt_enter(&fbt_thunk_engine, probe_of(point), (uintptr_t *)(uintptr_t)registers[X86_RSP],
              arguments);
    swap_gs_if(swaps);
    return false;
}

static bool log_hit(struct tracepoint *point, struct tp_trap *trap, bool is_retry)
{
    if (!is_retry) {
        const bool swaps = has_users_gs(trap->cpu);

        swap_gs_if(swaps);
        fbt_hit(&fbt_thunk_engine, probe_of(point));
        swap_gs_if(swaps);
    }
    return false;
}

static void free_tracepoints(void)
{
    tracer_free(tracepoints);
    tracepoints = NULL;
}

static NTSTATUS hook_breakpoints(void)
{
    tracepoints = tracer_allocate_zeros(sizeof(*tracepoints));
    if (!tracepoints) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    struct tp_engine *engine = &tracepoints->engine;

    engine->port = &breakpoint_port;
    engine->table = (struct address_table){tracepoints->slots, COUNT_OF(tracepoints->slots)};
    engine->user_limit = (uintptr_t)MmSystemRangeStart;

    const NTSTATUS status = breakpoint_hook(engine);
    if (!NT_SUCCESS(status)) {
        free_tracepoints();
    }
    return status;
}

static NTSTATUS prepare(const struct tracer_probe *request, const struct pe_image *image,
                        struct tracepoint *point)
{
    const struct patch_site *site = &request->site;
    const struct x86_prepared *instruction = &point->instruction;

    point->address = (uintptr_t)image->data + site->function;
    point->callback = request->kind == TRACER_TP_CALL ? log_call : log_hit;

    if (tracepoints && address_table_find(&tracepoints->engine.table, point->address)) {
        return STATUS_CONFLICTING_ADDRESSES;
    }
    if (tp_prepare(image, site->function, &point->instruction) != NULL) {
        return STATUS_NOT_SUPPORTED;
    }
    return site->displaced == instruction->insn.length &&
                   site->checksum ==
                       patch_checksum(instruction->mode, instruction->code, site->displaced)
               ? STATUS_SUCCESS
               : STATUS_REVISION_MISMATCH;
}

NTSTATUS tracer_add_tracepoint(const struct tracer_probe *request, const struct fbt_probe *probe,
                               const struct pe_image *image)
{
    struct logged_point prepared = {.probe = probe};
    NTSTATUS status = prepare(request, image, &prepared.point);

    if (NT_SUCCESS(status) && !tracepoints) {
        status = hook_breakpoints();
    }
    if (NT_SUCCESS(status)) {
        struct logged_point *logged = &tracepoints->points[request->number];

        *logged = prepared;
        tp_register(&tracepoints->engine, &logged->point); /* The address is free, and a slot is. */
    }
    return status;
}

void tracer_remove_tracepoint(uint32_t number)
{
    struct logged_point *logged =
        tracepoints && number < TRACER_MAX_PROBES ? &tracepoints->points[number] : NULL;

    if (logged && logged->probe) {
        tp_remove(&tracepoints->engine, &logged->point);
        logged->probe = NULL;
    }
}

NTSTATUS tracer_unhook_breakpoints(void)
{
    if (!tracepoints) {
        return STATUS_SUCCESS;
    }
    const NTSTATUS status = breakpoint_unhook();

    if (NT_SUCCESS(status)) {
        free_tracepoints();
    }
    return status;
}
