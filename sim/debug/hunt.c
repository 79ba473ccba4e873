#include "sim/debug/hunt.h"

#include "sim/machine/access.h"

void edit_apply(const struct edit *edit, struct machine *machine)
{
    if (edit->bytes) {
        simulator_write(machine, edit->physical, g_bytes_get_data(edit->bytes, NULL),
                        g_bytes_get_size(edit->bytes));
    } else {
        emulator_set_registers(simulator_cpu(machine, edit->cpu), &edit->registers);
        emulator_set_vectors(simulator_cpu(machine, edit->cpu), &edit->vectors);
    }
}

static const struct trap *find_trap(const struct quarry *quarry, const struct access *access,
                                    bool is_fetch)
{
    for (size_t i = 0; quarry->traps && i < quarry->traps->len; i++) {
        const struct trap *trap = &g_array_index(quarry->traps, struct trap, i);
        const bool suits[] = {
            [TRAP_EXECUTE] = is_fetch,
            [TRAP_WRITE] = access->writes,
            [TRAP_READ] = access->reads,
            [TRAP_ACCESS] = access->reads || access->writes,
        };

        if (suits[trap->kind] && access_overlaps(access, trap->range.start, trap->range.size)) {
            return trap;
        }
    }
    return NULL;
}

static bool has_new_module(const struct hunt *hunt)
{
    return hunt->quarry.has_loads && hunt->system->load_count > hunt->quarry.loads;
}

static bool takes_any_instruction(const struct hunt *hunt)
{
    return hunt->quarry.cpus >> hunt->machine->last_cpu & 1;
}

static bool wants_block(void *context, const struct block *block, uint64_t moment)
{
    const struct hunt *hunt = context;
    const struct quarry *quarry = &hunt->quarry;
    const struct access code = {.address = block->address, .size = block->size};

    for (size_t i = 0; i < hunt->edits->len; i++) {
        if (g_array_index(hunt->edits, struct edit, i).moment - moment < block->count) {
            return true;
        }
    }
    return moment + block->count > quarry->until ||
           (moment + block->count > quarry->from &&
            (takes_any_instruction(hunt) || has_new_module(hunt) ||
             find_trap(quarry, &code, true)));
}

static bool wants_page(void *context, uint64_t page)
{
    const struct access whole = {page, PAGE_SIZE, true, true};

    return find_trap(&((struct hunt *)context)->quarry, &whole, false) != NULL;
}

static const struct trap *trap_for_instruction(const struct hunt *hunt)
{
    const struct physical_memory memory = ram_as_memory(&hunt->machine->ram);
    struct cpu_registers registers;

    emulator_get_registers(simulator_cpu(hunt->machine, hunt->machine->last_cpu), &registers);

    const struct access fetch = {.address = cpu_linear_ip(&registers), .size = 1};
    const struct accesses list = access_list(&memory, &registers);
    const struct trap *watch = NULL;
    /* A step has come from its breakpoint, and must not stop there again. */
    const struct trap *breakpoint =
        takes_any_instruction(hunt) ? NULL : find_trap(&hunt->quarry, &fetch, true);

    for (size_t i = 0; i < list.count && !watch; i++) {
        watch = find_trap(&hunt->quarry, &list.all[i], false);
    }
    return hunt->quarry.takes_last ? watch ?: breakpoint : breakpoint ?: watch;
}

static struct stop judge_instruction(const struct hunt *hunt, uint64_t moment)
{
    struct stop stop = {.moment = moment, .cpu = hunt->machine->last_cpu};

    if (!hunt->quarry.traps_any_cpu && !takes_any_instruction(hunt)) {
        return stop;
    }
    const struct trap *trap = hunt->quarry.traps ? trap_for_instruction(hunt) : NULL;

    if (has_new_module(hunt)) {
        stop.reason = STOP_LOAD;
    } else if (trap) {
        stop.reason = STOP_TRAP;
        stop.trap = *trap;
    } else if (takes_any_instruction(hunt)) {
        stop.reason = STOP_ARRIVED;
    }
    return stop;
}

static bool before(void *context, uint64_t moment, const struct cpu_event *event)
{
    struct hunt *hunt = context;

    for (size_t i = 0; i < hunt->edits->len; i++) {
        if (g_array_index(hunt->edits, struct edit, i).moment == moment) {
            edit_apply(&g_array_index(hunt->edits, struct edit, i), hunt->machine);
        }
    }
    if (moment >= hunt->quarry.until) {
        return false;
    }
    const struct stop stop =
        moment >= hunt->quarry.from && !event ? judge_instruction(hunt, moment) : (struct stop){0};

    if (stop.reason != STOP_NONE) {
        hunt->found = stop;
    }
    return stop.reason == STOP_NONE || hunt->quarry.takes_last;
}

struct simulator_observer hunt_observer(struct hunt *hunt)
{
    return (struct simulator_observer){wants_block, wants_page, before, hunt};
}
