/* What the tracer does to a stack: its breakpoint hook, and the return addresses that it swaps. */
#include "cores/probe/shadow.h"
#include "sim/inspect/walk.h"

/* The trap of a tracepoint returns behind its INT3, but the instruction has yet to run. */
static void back_up_to_tracepoint(struct walk *walk)
{
    walk->frame.ip -= system_tracepoint_at(walk->guest->system, walk->frame.ip - 1) != NULL;
}

bool walk_leave_hook(struct walk *walk, const struct walk_code *code)
{
    if (!walk_is_in_tracer_assembly(code)) {
        return false;
    }
    const struct flow flow = function_flow(code->function, &code->module->pe, code->query);
    const size_t word = system_pointer_size(walk->guest->system);
    const int32_t above = flow.has_iret ? flow.at_query.above[X86_RSP] : 0;
    const uint64_t start = walk->general[X86_RSP] + (uint64_t)above;

    if ((flow.has_ret && !flow.has_iret) || above == FLOW_UNKNOWN) {
        return false;
    }
    /* The hook's first instruction pushes the previous handler's address. */
    if (!walk_through_cpu_frame(walk, start) && !walk_through_cpu_frame(walk, start + word)) {
        return false;
    }
    back_up_to_tracepoint(walk);
    return true;
}

static void read_shadow_stack(const struct guest *guest, uint64_t address, uint32_t capacity,
                              GHashTable *real_returns)
{
    uint64_t owner;
    uint32_t depth;

    if (!guest_read_pointer(guest, address + offsetof(struct shadow_stack, owner), &owner) ||
        owner == 0 ||
        !guest_read(guest, address + offsetof(struct shadow_stack, depth), &depth, sizeof(depth))) {
        return;
    }
    for (uint32_t i = 0; i < MIN(depth, capacity); i++) {
        const uint64_t frame =
            address + sizeof(struct shadow_stack) + i * sizeof(struct shadow_frame);
        uint64_t slot;
        uint64_t real;

        if (guest_read_pointer(guest, frame, &slot) &&
            guest_read_pointer(guest, frame + system_pointer_size(guest->system), &real) &&
            !system_is_return_thunk(guest->system, real)) { /* not a tail call */
            g_hash_table_insert(real_returns, GSIZE_TO_POINTER(slot), GSIZE_TO_POINTER(real));
        }
    }
}

/* Returns the distance to the table for regions, or 0. */
static uint32_t read_shadow_table(const struct guest *guest, uint64_t address,
                                  GHashTable *real_returns)
{
    struct shadow_table table;

    if (!guest_read(guest, address, &table, sizeof(table))) {
        return 0;
    }
    for (uint32_t i = 0; i < MIN(table.stack_count, TRACER_MAX_THREADS); i++) {
        read_shadow_stack(guest, address + shadow_stack_offset(&table, i),
                          MIN(table.frame_count, WALK_MAX_FRAMES), real_returns);
    }
    return table.regions_distance;
}

GHashTable *walk_read_shadow_stacks(const struct guest *guest)
{
    const uint64_t address = guest->system->tracer.shadow_table;
    GHashTable *real_returns = g_hash_table_new(NULL, NULL);
    const uint32_t distance = read_shadow_table(guest, address, real_returns);

    if (distance != 0) {
        read_shadow_table(guest, address + distance, real_returns);
    }
    return real_returns;
}
