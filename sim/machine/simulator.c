#include "sim/machine/simulator.h"

#include <sys/mman.h>

#include "sim/machine/board.h"
#include "sim/machine/multiboot.h"
#include "sim/machine/pt/tracing.h"

enum {
    INSTRUCTIONS_PER_RUN = 1 << 17,

    /*
     * Things that are slow to simulate count as more than one instruction, as they take longer on
     * hardware too. That also keeps the budget a bound on the host's time.
     */
    DELIVERY_COST = 200,
    CODE_CHANGE_COST = 200,
    PAUSE_COST = 150,
    SPIN_COST = 20000, /* of a pause, once every CPU has done nothing else for a while */
    LONG_SPIN = 4096,  /* pauses in a row */
    SPIN_LOOP_LENGTH = 64,
    WORTH_OF_WORK = 256, /* in pauses, of anything longer between two */
};

struct spinning {
    uint64_t last_pause; /* the engine's count then */
    unsigned score; /* It rises with each pause in a row. A clock tick does not take it all away. */
};

struct simulator {
    struct machine machine;
    struct board board;
    struct spinning spinning;
    struct code_history code;
    struct ata ata;
    uint64_t run_end; /* in instructions */
    const struct simulator_observer *observer;
    struct engine_observer relay;
};

/* ---- Choosing a processor ---- */

/* Returns false if no timer is set. */
static bool skip_idle_time(struct board *board)
{
    uint64_t next = APIC_NEVER;

    for (unsigned i = 0; i < board->config.cpu_count; i++) {
        next = MIN(next, apic_next_request(&board->processors[i].apic));
    }
    if (next == APIC_NEVER) {
        return false;
    }
    board->idle_time += next - board_time(board);
    return true;
}

/* Returns false if none will ever run again. */
static bool choose_processor(struct simulator *simulator)
{
    struct board *board = &simulator->board;

    do {
        for (unsigned i = 0; i < board->config.cpu_count; i++) {
            struct processor *processor = &board->processors[board->schedule.order[i]];

            apic_advance(&processor->apic, board_time(board));
            if (processor_can_run(processor)) {
                board->current = processor;
                simulator->machine.last_cpu = processor->id;
                return true;
            }
        }
    } while (skip_idle_time(board));
    return false;
}

/* ---- Running it ---- */

static enum machine_status deliver(struct simulator *simulator, struct cpu_event event)
{
    const struct simulator_observer *observer = simulator->observer;
    struct board *board = &simulator->board;
    const uint64_t moment = board_instructions(board);

    if (observer && !observer->before(observer->context, moment, &event)) {
        return MACHINE_ABANDONED;
    }
    const struct history_time when = {moment, board_time(board)};
    struct cpu_registers before;

    emulator_get_registers(board->current->cpu, &before);
    board->charged += DELIVERY_COST;
    engine_note_event(board->engine, board->current->id);

    const enum machine_status status = processor_deliver(board->current, event, when);

    if (status == MACHINE_RUNNING && tracing_follower(board)) {
        tracing_note_event(board, cpu_linear_ip(&before));
    }
    return status;
}

static void charge_for_pause(struct board *board, struct spinning *spinning)
{
    const uint64_t count = engine_instructions(board->engine);

    if (count - spinning->last_pause <= SPIN_LOOP_LENGTH) {
        spinning->score = MIN(spinning->score + 1, 2 * LONG_SPIN);
    } else {
        spinning->score -= MIN(spinning->score, WORTH_OF_WORK);
    }
    spinning->last_pause = count;
    board->charged += spinning->score < LONG_SPIN ? PAUSE_COST : SPIN_COST;
}

/* A CPU that sleeps will take an interrupt before it runs anything. */
static void note_code_change(struct board *board)
{
    board->charged += CODE_CHANGE_COST;
    for (unsigned i = 0; i < board->config.cpu_count; i++) {
        if (board->processors[i].activity != PROCESSOR_RUNNING) {
            engine_serialize(board->engine, i);
        }
    }
}

static enum machine_status handle_exit(struct simulator *simulator, const struct engine_exit *exit)
{
    struct processor *processor = simulator->board.current;

    processor_follow_cr8(processor);
    if (exit->is_abandoned) {
        return MACHINE_ABANDONED;
    }
    if (exit->unsafe_patch) {
        simulator->machine.unsafe_patch = *exit->unsafe_patch;
        return MACHINE_UNSAFE_PATCH;
    }
    simulator->machine.unwatched_code = simulator->machine.unwatched_code ?: exit->unwatched_code;
    if (exit->changed_code) {
        note_code_change(&simulator->board);
    }
    if (exit->ending & BLOCK_PAUSE) {
        charge_for_pause(&simulator->board, &simulator->spinning);
    }
    if (exit->ending & BLOCK_IRET) {
        processor->nmi_blocked = false;
    }
    if (exit->stop == CPU_HALTED && processor->activity == PROCESSOR_RUNNING) {
        processor->activity = PROCESSOR_HALTED;
    }
    if ((exit->ending & BLOCK_USES_MSR) &&
        (exit->stop == CPU_PAUSED || cpu_event_is(&exit->event, VECTOR_DB)) &&
        !tracing_finish_msr(&simulator->board, exit)) {
        return deliver(simulator, (struct cpu_event){.vector = VECTOR_GP});
    }
    if (exit->stop == CPU_EVENT) {
        return deliver(simulator, exit->event);
    }
    return exit->stop == CPU_INCAPABLE ? MACHINE_INCAPABLE : MACHINE_RUNNING;
}

static struct engine_limits find_limits(struct simulator *simulator)
{
    const struct board *board = &simulator->board;
    const struct processor *processor = board->current;
    const uint64_t now = board_instructions(board);
    const uint64_t count = processor_is_about_to_be_interrupted(processor)
                               ? 1
                               : MIN(simulator->run_end - now,
                                     apic_next_request(&processor->apic) - board_time(board));
    struct engine_limits limits = schedule_limits(&simulator->board.schedule, now, count);

    limits.watch = processor_watched_endings(processor) | BLOCK_PAUSE | BLOCK_ENDLESS;
    limits.follower = tracing_follower(board);
    return limits;
}

/* Its write undoes those that have come since its read. If it faults, it has done nothing. */
static enum machine_status finish_update(struct simulator *simulator)
{
    struct processor *processor = simulator->board.current;

    update_swap(&processor->update, processor->ram);

    const struct engine_limits one = {.count = 0, .follower = tracing_follower(&simulator->board)};
    const struct engine_exit exit = engine_run(simulator->board.engine, processor->id, one);

    if (exit.stop != CPU_PAUSED || exit.unsafe_patch || exit.is_abandoned) {
        update_swap(&processor->update, processor->ram);
    }
    processor->update.size = 0;
    return handle_exit(simulator, &exit);
}

static void carry_out(const struct board *board, unsigned action)
{
    struct processor *processor = board->current;
    struct cpu_registers registers;

    if (action != SCHEDULE_DEMOTION) {
        processor_disturb(processor, action, &board->config.wiring);
    } else if (processor->activity == PROCESSOR_RUNNING) {
        emulator_get_registers(processor->cpu, &registers);
        update_begin(&processor->update, processor->ram, &registers);
    }
}

/* Runs the current processor up to its next interrupt, exception or limit. */
static enum machine_status run_current(struct simulator *simulator)
{
    struct board *board = &simulator->board;
    struct processor *processor = board->current;
    struct cpu_event interrupt;

    if (processor->update.size != 0) {
        return finish_update(simulator);
    }
    if (processor_accept_interrupt(processor, &interrupt)) {
        return deliver(simulator, interrupt);
    }
    const struct engine_limits limits = find_limits(simulator);
    const uint64_t end = board_instructions(board) + limits.count;
    const struct engine_exit exit = engine_run(board->engine, processor->id, limits);

    if ((exit.ending & BLOCK_ENDLESS) && exit.stop == CPU_PAUSED &&
        end > board_instructions(board)) {
        board->charged += end - board_instructions(board);
    }
    const enum machine_status status = handle_exit(simulator, &exit);
    const unsigned action =
        schedule_advance(&board->schedule, processor->id, board_instructions(board), &exit);

    if (action != 0) {
        carry_out(board, action);
    }
    return status;
}

static enum machine_status run(struct machine *machine, GError **error)
{
    struct simulator *simulator = (struct simulator *)machine;
    const struct board *board = &simulator->board;
    enum machine_status status = MACHINE_RUNNING;

    engine_flush_tlb(board->engine); /* which is no part of a snapshot */
    simulator->run_end =
        MIN(board_instructions(board) + INSTRUCTIONS_PER_RUN, board->config.max_instructions);
    while (status == MACHINE_RUNNING && board_instructions(board) < simulator->run_end) {
        status = choose_processor(simulator) ? run_current(simulator) : MACHINE_HALTED;
    }
    machine->instructions = board_instructions(board);
    if (status == MACHINE_RUNNING && machine->instructions >= board->config.max_instructions) {
        return MACHINE_OUT_OF_TIME;
    }
    return status;
}

void simulator_pause(struct machine *machine)
{
    struct simulator *simulator = (struct simulator *)machine;

    simulator->run_end = 0;
    engine_pause(simulator->board.engine);
}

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
        .run = run, .stop = stop, .destroy = destroy};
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
