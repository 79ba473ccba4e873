#include "sim/inspect/stack.h"

#include "cores/pe/unwind.h"
#include "cores/probe/fbt.h"
#include "sim/inspect/functions.h"

enum {
    MAX_FRAMES = 8192
};

struct walker {
    const struct guest *guest;
    const GArray *chain;
    size_t faults_left;       /* The walk has passed the later ones. */
    GHashTable *real_returns; /* from the shadow stacks, by slot */
    uint64_t general[X86_REGISTER_COUNT];
    struct frame frame;
};

static void read_shadow_stack(const struct guest *guest, uint64_t address, uint32_t capacity,
                              GHashTable *real_returns)
{
    struct shadow_stack stack;
    struct shadow_frame frame;

    if (!guest_read(guest, address, &stack, sizeof(stack)) || stack.owner == 0) {
        return;
    }
    for (uint32_t i = 0;
         i < MIN(stack.depth, capacity) &&
         guest_read(guest, address + sizeof(stack) + i * sizeof(frame), &frame, sizeof(frame));
         i++) {
        if (frame.return_address != guest->system->tracer.return_address) { /* not a tail call */
            g_hash_table_insert(real_returns, GSIZE_TO_POINTER(frame.slot),
                                GSIZE_TO_POINTER(frame.return_address));
        }
    }
}

static GHashTable *read_shadow_stacks(const struct guest *guest)
{
    const uint64_t address = guest->system->tracer.shadow_table;
    GHashTable *real_returns = g_hash_table_new(NULL, NULL);
    struct shadow_table table;

    if (guest_read(guest, address, &table, sizeof(table))) {
        for (uint32_t i = 0; i < MIN(table.stack_count, TRACER_MAX_THREADS); i++) {
            read_shadow_stack(guest, address + shadow_stack_offset(&table, i),
                              MIN(table.frame_count, MAX_FRAMES), real_returns);
        }
    }
    return real_returns;
}

static void skip_return_thunk(struct walker *walker)
{
    const uint64_t thunk = walker->guest->system->tracer.return_address;
    const uint64_t slot = walker->general[X86_RSP] - sizeof(uint64_t);

    if (thunk == 0 || !fbt_is_return_thunk(walker->frame.ip, thunk)) {
        return;
    }
    if (!walker->real_returns) {
        walker->real_returns = read_shadow_stacks(walker->guest);
    }
    walker->frame.ip =
        GPOINTER_TO_SIZE(g_hash_table_lookup(walker->real_returns, GSIZE_TO_POINTER(slot)));
    walker->frame.is_return_address = true;
}

static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    return guest_read(context, address, buffer, size);
}

static bool is_code(const struct guest *guest, uint64_t address)
{
    struct page_mapping mapping;

    return system_module_at(guest->system, address) ||
           (guest->system->kernel.thread_list != 0 && /* The loader's memory is all executable. */
            memory_translate(guest->memory, guest->cpu, address, &mapping) && mapping.executable);
}

/* Without unwind data, moves the stack pointer to where the function's code says its caller's
 * address is. */
static void skip_undescribed_frame(struct walker *walker, struct module *module, uint32_t rva)
{
    const bool follows_call =
        walker->frame.is_return_address && walker->frame.ip == module->base + rva;
    const struct function *function =
        function_table_find(module_functions(module), &module->pe, rva - follows_call);
    uint64_t *general = walker->general;

    if (!function) {
        return;
    }
    const struct flow_state state = function_flow(function, &module->pe, rva).at_query;
    if (state.above_rbp != FLOW_UNKNOWN) {
        general[X86_RSP] = general[X86_RBP] + (uint64_t)state.above_rbp;
    } else if (state.above_rsp != FLOW_UNKNOWN) {
        general[X86_RSP] += (uint64_t)state.above_rsp;
    }
    if (state.above_saved_rbp != FLOW_UNKNOWN) {
        guest_read(walker->guest, general[X86_RSP] - (uint64_t)state.above_saved_rbp,
                   &general[X86_RBP], sizeof(uint64_t));
    }
}

static bool unwind(struct walker *walker)
{
    const struct system *system = walker->guest->system;
    const struct pe_unwind_port port = {read_stack, (void *)walker->guest};
    /* A stub's call to the thunk returns to its displaced instructions, none of which has run. */
    uint64_t ip = system_original_address(system, walker->frame.ip);
    struct module *module = system_module_at(system, ip);
    const struct pe_function *function =
        module ? pe_function_at(&module->pe, ip - module->base) : NULL;
    struct pe_frame left;

    if (module && !function) {
        skip_undescribed_frame(walker, module, (uint32_t)(ip - module->base));
    }
    if (pe_unwind(module ? &module->pe : NULL, module ? module->base : 0, function,
                  (struct pe_unwind_registers){&ip, walker->general, NULL}, &port,
                  &left) != PE_OK) {
        return false;
    }
    walker->frame = (struct frame){.ip = ip, .is_return_address = !left.interrupted};
    skip_return_thunk(walker);
    return left.interrupted || is_code(walker->guest, walker->frame.ip);
}

static const struct fault *next_fault(const struct walker *walker)
{
    return walker->faults_left ? chain_at(walker->chain, walker->faults_left - 1) : NULL;
}

/* Moves to the place of the next fault, and past those that failed to be delivered there. */
static void enter_fault(struct walker *walker)
{
    walker->faults_left = chain_origin(walker->chain, 0, walker->faults_left - 1);

    const struct fault *fault = chain_at(walker->chain, walker->faults_left);
    memcpy(walker->general, fault->registers.general, sizeof(walker->general));
    walker->frame = (struct frame){.ip = fault->registers.ip, .fault = fault};
}

/* A fault's own registers take over wherever the walk meets it, so a handler needs no unwind data.
 */
static bool step(struct walker *walker)
{
    const struct fault *fault = next_fault(walker);
    const uint64_t sp = walker->general[X86_RSP];
    const bool unwound = unwind(walker);
    const uint64_t new_sp = walker->general[X86_RSP];

    if (fault &&
        (!unwound || (sp <= fault->frame && fault->frame < new_sp) ||
         (!walker->frame.is_return_address && new_sp == fault->registers.general[X86_RSP]))) {
        enter_fault(walker);
        return true;
    }
    return unwound && new_sp != sp;
}

GArray *stack_walk(const struct guest *guest, const struct cpu_registers *start,
                   const GArray *chain)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
    struct walker walker = {
        .guest = guest,
        .chain = chain,
        .faults_left = chain ? chain->len : 0,
        .frame = {.ip = start->ip},
    };

    memcpy(walker.general, start->general, sizeof(walker.general));
    if (next_fault(&walker) && next_fault(&walker)->frame == 0) {
        enter_fault(&walker);
    }
    skip_return_thunk(&walker);
    do {
        walker.frame.sp = walker.general[X86_RSP];
        g_array_append_val(frames, walker.frame);
    } while (frames->len < MAX_FRAMES && step(&walker));

    g_clear_pointer(&walker.real_returns, g_hash_table_unref);
    return frames;
}

const struct frame *stack_driver_frame(const struct system *system, const GArray *frames,
                                       size_t index)
{
    for (size_t i = index; i < frames->len; i++) {
        const struct module *module =
            system_module_at(system, system_original_address(system, stack_at(frames, i)->ip));

        if (module && module->role == MODULE_DRIVER) {
            return stack_at(frames, i);
        }
    }
    return NULL;
}
