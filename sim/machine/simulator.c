#include <sys/mman.h>

#include "sim/machine/multiboot.h"
#include "sim/machine/pt/tracing.h"
#include "sim/machine/simulator_state.h"

void simulator_seed(struct machine *machine, uint64_t seed, unsigned disturbances)
{
    schedule_seed(&((struct simulator *)machine)->board.schedule, seed, disturbances,
                  machine->instructions);
}

void simulator_write_pt(struct machine *machine, uint32_t msr, uint64_t value)
{
    tracing_write_hosts(&((struct simulator *)machine)->board, msr, value);
}

const struct code_history *simulator_code(const struct machine *machine)
{
    return &((const struct simulator *)machine)->code;
}

uint64_t simulator_time(const struct machine *machine)
{
    return board_time(&((const struct simulator *)machine)->board);
}

uint64_t simulator_idle_time(const struct machine *machine)
{
    return ((const struct simulator *)machine)->board.idle_time;
}

/* ---- The machine ---- */

static bool stop(struct machine *machine, struct machine_state *state, GError **error)
{
    const struct board *board = &((struct simulator *)machine)->board;

    for (unsigned i = 0; i < machine->cpu_count; i++) {
        emulator_get_registers(board->processors[i].cpu, &state->cpus[i]);
        state->is_halted[i] = board->processors[i].activity != PROCESSOR_RUNNING;
    }
    state->memory = ram_as_memory(&machine->ram);
    return ata_write_back(board->ata, error);
}

static void destroy(struct machine *machine)
{
    struct simulator *simulator = (struct simulator *)machine;

    g_clear_pointer(&simulator->board.engine, engine_destroy);
    if (machine->ram.bytes != MAP_FAILED) {
        ram_end_log(&machine->ram);
        munmap(machine->ram.bytes, machine->ram.size);
    }
    code_history_clear(&simulator->code);
    ata_clear(&simulator->ata);
    g_free(machine->histories);
    g_free(simulator);
}

static void start_processors(struct simulator *simulator, const struct multiboot_start *start)
{
    struct machine *machine = &simulator->machine;
    struct board *board = &simulator->board;
    struct cpu_registers registers;

    for (unsigned i = 0; i < machine->cpu_count; i++) {
        struct processor *processor = &board->processors[i];

        *processor = (struct processor){
            .id = i,
            .cpu = engine_add_cpu(board->engine),
            .ram = &machine->ram,
            .history = &machine->histories[i],
        };
        apic_reset(&processor->apic, i);
        emulator_start_protected(processor->cpu, start->entry);
    }
    board->current = &board->processors[0];
    board->current->activity = PROCESSOR_RUNNING;
    emulator_get_registers(board->current->cpu, &registers);
    registers.general[X86_RAX] = start->eax;
    registers.general[X86_RBX] = start->ebx;
    emulator_set_registers(board->current->cpu, &registers);
}

static bool power_on(struct simulator *simulator, GError **error)
{
    struct ram *ram = &simulator->machine.ram;
    struct board *board = &simulator->board;
    const struct engine_config config = {
        .devices = board_devices(board),
        .background = board->config.background,
        .background_count = COUNT_OF(board->config.background),
        .checks_patches = board->config.checks_patches,
    };
    struct multiboot_start start;

    if (ram->bytes == MAP_FAILED) {
        return refuse_errno(error, "the guest's memory", "cannot allocate");
    }
    /* With small pages, their faults would be a twentieth of a short run. */
    madvise(ram->bytes, ram->size, MADV_HUGEPAGE);
    ram_start_log(ram);
    board->engine = engine_create(ram, &config, error);
    if (!board->engine || !multiboot_load(ram, &board->config, &start, error)) {
        return false;
    }
    start_processors(simulator, &start);
    tracing_init(board);
    schedule_init(&board->schedule, board->config.cpu_count);
    return true;
}

struct machine *simulator_create(const struct machine_config *config, GError **error)
{
    static const struct machine_operations operations = {
        .run = simulator_run, .stop = stop, .destroy = destroy};
    struct simulator *simulator = g_new0(struct simulator, 1);

    simulator->board.config = *config;
    simulator->board.code = &simulator->code;
    code_history_init(&simulator->code);
    simulator->board.ata = &simulator->ata;
    ata_init(&simulator->ata, simulator->board.config.disks);
    simulator->machine = (struct machine){
        .operations = &operations,
        .cpu_count = config->cpu_count,
        .ram.bytes = mmap(NULL, config->memory_size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        .ram.size = config->memory_size,
        .histories = g_new0(struct history, config->cpu_count),
    };
    if (!power_on(simulator, error)) {
        destroy(&simulator->machine);
        return NULL;
    }
    return &simulator->machine;
}

/* ---- Snapshots ---- */

struct simulator_snapshot {
    struct engine_snapshot *engine;
    struct machine machine;
    struct board board;
    struct spinning spinning;
    GPtrArray *histories; /* each only as long as it is in use */
    size_t code_versions;
    struct ata ata;
};

struct simulator_snapshot *simulator_save(struct machine *machine)
{
    const struct simulator *simulator = (struct simulator *)machine;
    struct simulator_snapshot snapshot = {
        engine_save(simulator->board.engine),
        *machine,
        simulator->board,
        simulator->spinning,
        g_ptr_array_new_with_free_func(g_free),
        simulator->code.versions->len,
        ata_copy(&simulator->ata),
    };

    if (!snapshot.engine) {
        ata_clear(&snapshot.ata);
        g_ptr_array_unref(snapshot.histories);
        return NULL;
    }
    for (unsigned i = 0; i < machine->cpu_count; i++) {
        const struct history *history = &machine->histories[i];

        g_ptr_array_add(snapshot.histories, g_memdup2(history, history_size(history->count)));
    }
    return g_memdup2(&snapshot, sizeof(snapshot));
}

void simulator_restore(struct machine *machine, const struct simulator_snapshot *snapshot)
{
    struct simulator *simulator = (struct simulator *)machine;

    *machine = snapshot->machine;
    simulator->board = snapshot->board;
    simulator->spinning = snapshot->spinning;
    code_history_truncate(&simulator->code, snapshot->code_versions);
    ata_clear(&simulator->ata);
    simulator->ata = ata_copy(&snapshot->ata);
    engine_restore(simulator->board.engine, snapshot->engine);
    for (unsigned i = 0; i < machine->cpu_count; i++) {
        const void *history = snapshot->histories->pdata[i];

        memcpy(&machine->histories[i], history, history_size(load64(history)));
    }
}

void simulator_snapshot_free(struct simulator_snapshot *snapshot)
{
    ata_clear(&snapshot->ata);
    g_ptr_array_unref(snapshot->histories);
    engine_snapshot_free(snapshot->engine);
    g_free(snapshot);
}

/* ---- For a debugger ---- */

static bool relay_block(void *context, const struct block *block, uint64_t count)
{
    const struct simulator *simulator = context;

    return simulator->observer->wants_block(simulator->observer->context, block,
                                            count + simulator->board.charged);
}

static bool relay_page(void *context, uint64_t page)
{
    const struct simulator_observer *observer = ((struct simulator *)context)->observer;

    return observer->wants_page(observer->context, page);
}

static bool relay_instruction(void *context, uint64_t count)
{
    const struct simulator *simulator = context;

    return simulator->observer->before(simulator->observer->context,
                                       count + simulator->board.charged, NULL);
}

void simulator_observe(struct machine *machine, const struct simulator_observer *observer)
{
    struct simulator *simulator = (struct simulator *)machine;

    simulator->observer = observer;
    simulator->relay =
        (struct engine_observer){relay_block, relay_page, relay_instruction, simulator};
    engine_observe(simulator->board.engine, observer ? &simulator->relay : NULL);
}

struct emulator_cpu *simulator_cpu(const struct machine *machine, unsigned number)
{
    return ((const struct simulator *)machine)->board.processors[number].cpu;
}

void simulator_write(struct machine *machine, uint64_t physical, const void *bytes, size_t size)
{
    engine_write(((struct simulator *)machine)->board.engine, physical, bytes, size);
}
