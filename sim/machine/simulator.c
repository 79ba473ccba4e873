/*
 * The simulator: several processors on one engine, in virtual time.
 *
 * One instruction takes a nanosecond, whichever CPU runs it, and time in which all CPUs sleep is
 * skipped. A seeded generator picks who runs and for how long. Nothing of the host gets in.
 */
#include <sys/mman.h>

#include "sim/machine/multiboot.h"
#include "sim/machine/processor.h"

enum {
    INSTRUCTIONS_PER_RUN = 1 << 17,
    SHORTEST_SLICE_BITS = 7,
    LONGEST_SLICE_BITS = 16,
    MID_BLOCK_ODDS = 16, /* Stopping inside a block costs as much as a long slice. */
    MID_BLOCK_LENGTH = 4,

    /*
     * Things that are slow to simulate count as more than one instruction, as they take longer on
     * hardware too. That also keeps the budget a bound on the host's time.
     */
    DELIVERY_COST = 200,
    PAUSE_COST = 150,
    SPIN_COST = 20000, /* of a pause, once every CPU has done nothing else for a while */
    LONG_SPIN = 4096,  /* pauses in a row */
    SPIN_LOOP_LENGTH = 64,
};

struct simulator {
    struct machine machine;
    struct machine_config config;
    struct engine *engine;
    struct processor processors[MACHINE_MAX_CPUS];
    struct processor *current;
    uint64_t slice_end; /* in instructions */
    uint64_t charged;   /* instructions that were counted and not run */
    uint64_t idle_time;
    uint64_t random_state;
    uint64_t last_pause; /* the engine's count at the last pause */
    unsigned pauses_in_a_row;
};

static uint64_t instructions(const struct simulator *simulator)
{
    return engine_instructions(simulator->engine) + simulator->charged;
}

static uint64_t now(const struct simulator *simulator)
{
    return instructions(simulator) + simulator->idle_time;
}

/* SplitMix64. Its own, since a seed must mean the same on every host. */
static uint64_t random_below(struct simulator *simulator, uint64_t limit)
{
    uint64_t value = simulator->random_state += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return (value ^ value >> 31) % limit;
}

/* ---- Devices ---- */

static void follow_cr8(struct processor *processor)
{
    if (engine_has_cr8(processor->cpu)) {
        apic_set_cr8(&processor->apic, engine_get_cr8(processor->cpu));
    }
}

static uint32_t read_apic(void *context, uint32_t offset)
{
    const struct simulator *simulator = context;
    struct processor *processor = simulator->current;

    follow_cr8(processor);
    return apic_read(&processor->apic, offset, now(simulator));
}

static void write_apic(void *context, uint32_t offset, uint32_t value)
{
    struct simulator *simulator = context;
    struct processor *sender = simulator->current;
    struct apic_message message;
    bool addressed[MACHINE_MAX_CPUS] = {false};

    if (apic_write(&sender->apic, offset, value, now(simulator), &message)) {
        /* In two passes, since an INIT to the sender clears its command register. */
        for (unsigned i = 0; i < simulator->machine.cpu_count; i++) {
            addressed[i] = apic_is_addressed(&simulator->processors[i].apic, &message);
        }
        for (unsigned i = 0; i < simulator->machine.cpu_count; i++) {
            if (addressed[i]) {
                processor_receive(&simulator->processors[i], &message);
            }
        }
    }
    if (offset == APIC_TASK_PRIORITY && engine_has_cr8(sender->cpu)) {
        engine_set_cr8(sender->cpu, apic_cr8(&sender->apic));
    }
    /* A 32-bit kernel writes the task priority all the time, and seldom unmasks anything. */
    if (offset == APIC_TASK_PRIORITY ? apic_deliverable(&sender->apic) >= 0
                                     : offset != APIC_DESTINATION) {
        engine_pause(simulator->engine); /* to look at interrupts and the timer anew */
    }
}

static void write_port(void *context, uint16_t port, uint8_t value)
{
    const struct machine_config *config = &((struct simulator *)context)->config;

    for (size_t i = 0; i < MACHINE_CONSOLE_COUNT; i++) {
        if (port == config->consoles[i]) {
            config->on_console(config->context, port, &value, 1);
        }
    }
}

static uint64_t read_tsc(void *context)
{
    return now(context);
}

static struct cpuid_result cpuid(void *context, uint32_t leaf)
{
    const struct simulator *simulator = context;
    return cpuid_answer(leaf, simulator->current->id, simulator->machine.cpu_count);
}

/* ---- Scheduling ---- */

/* Lists the processors that can run, other than `except`. */
static unsigned list_runnable(struct simulator *simulator, const struct processor *except,
                              struct processor *list[MACHINE_MAX_CPUS])
{
    unsigned count = 0;

    for (unsigned i = 0; i < simulator->machine.cpu_count; i++) {
        struct processor *processor = &simulator->processors[i];

        apic_advance(&processor->apic, now(simulator));
        if (processor != except && processor_can_run(processor)) {
            list[count++] = processor;
        }
    }
    return count;
}

/* Returns false if no timer is set. */
static bool skip_idle_time(struct simulator *simulator)
{
    uint64_t next = APIC_NEVER;

    for (unsigned i = 0; i < simulator->machine.cpu_count; i++) {
        next = MIN(next, apic_next_request(&simulator->processors[i].apic));
    }
    if (next == APIC_NEVER) {
        return false;
    }
    simulator->idle_time += next - now(simulator);
    return true;
}

static enum machine_status handle_exit(struct simulator *simulator, const struct engine_exit *exit)
{
    struct processor *processor = simulator->current;

    follow_cr8(processor);
    if (exit->ending & BLOCK_IRET) {
        processor->nmi_blocked = false;
    }
    switch (exit->stop) {
    case ENGINE_EVENT:
        simulator->charged += DELIVERY_COST;
        return processor_deliver(processor, exit->event);
    case ENGINE_HALTED:
        if (processor->activity == PROCESSOR_RUNNING) {
            processor->activity = PROCESSOR_HALTED;
        }
        return MACHINE_RUNNING;
    case ENGINE_INCAPABLE:
        return MACHINE_INCAPABLE;
    default:
        return MACHINE_RUNNING;
    }
}

/* Gives the next slice to another processor if one can run. Short and long slices are as likely. */
static enum machine_status start_slice(struct simulator *simulator, bool was_preempted)
{
    struct processor *others[MACHINE_MAX_CPUS];
    unsigned count;

    while ((count = list_runnable(simulator, simulator->current, others)) == 0 &&
           !processor_can_run(simulator->current)) {
        if (!skip_idle_time(simulator)) {
            return MACHINE_HALTED;
        }
    }
    if (count != 0 && was_preempted && random_below(simulator, MID_BLOCK_ODDS) == 0) {
        const struct engine_exit exit = engine_step(
            simulator->current->cpu, 1 + (unsigned)random_below(simulator, MID_BLOCK_LENGTH));
        const enum machine_status status = handle_exit(simulator, &exit);

        if (status != MACHINE_RUNNING) {
            return status;
        }
    }
    if (count != 0) {
        simulator->current = others[random_below(simulator, count)];
    }

    const uint64_t bits =
        SHORTEST_SLICE_BITS + random_below(simulator, LONGEST_SLICE_BITS - SHORTEST_SLICE_BITS + 1);
    simulator->slice_end = instructions(simulator) + 1 + random_below(simulator, 1ULL << bits);
    return MACHINE_RUNNING;
}

/* A spinning CPU yields. */
static void note_pause(struct simulator *simulator)
{
    const uint64_t count = engine_instructions(simulator->engine);

    simulator->pauses_in_a_row =
        count - simulator->last_pause <= SPIN_LOOP_LENGTH ? simulator->pauses_in_a_row + 1 : 0;
    simulator->last_pause = count;
    simulator->charged += simulator->pauses_in_a_row < LONG_SPIN ? PAUSE_COST : SPIN_COST;
    simulator->slice_end = 0;
}

/* Runs the current processor up to its next interrupt, exception or limit. */
static enum machine_status run_current(struct simulator *simulator, uint64_t limit)
{
    struct processor *processor = simulator->current;
    struct engine_exit exit = {.stop = ENGINE_EVENT};

    apic_advance(&processor->apic, now(simulator));
    if (processor_accept_interrupt(processor, &exit.event)) {
        return handle_exit(simulator, &exit);
    }
    uint64_t count = MIN(limit, simulator->slice_end) - instructions(simulator);
    count = MIN(count, apic_next_request(&processor->apic) - now(simulator));
    if (processor_is_about_to_be_interrupted(processor)) {
        count = 1;
    }

    const uint64_t end = instructions(simulator) + count;
    exit = engine_run(processor->cpu, count,
                      processor_watched_endings(processor) | BLOCK_PAUSE | BLOCK_ENDLESS);
    if (exit.ending & BLOCK_PAUSE) {
        note_pause(simulator);
    }
    if ((exit.ending & BLOCK_ENDLESS) && exit.stop == ENGINE_PAUSED &&
        end > instructions(simulator)) {
        simulator->charged += end - instructions(simulator);
    }
    return handle_exit(simulator, &exit);
}

static enum machine_status run(struct machine *machine, GError **error)
{
    struct simulator *simulator = (struct simulator *)machine;
    const uint64_t limit =
        MIN(instructions(simulator) + INSTRUCTIONS_PER_RUN, simulator->config.max_instructions);
    enum machine_status status = MACHINE_RUNNING;

    while (status == MACHINE_RUNNING && instructions(simulator) < limit) {
        const bool is_running = simulator->current->activity == PROCESSOR_RUNNING;

        if (!processor_can_run(simulator->current) ||
            instructions(simulator) >= simulator->slice_end) {
            status = start_slice(simulator, is_running && simulator->slice_end != 0);
        } else {
            status = run_current(simulator, limit);
        }
    }
    machine->instructions = instructions(simulator);
    machine->last_cpu = simulator->current->id;
    if (status == MACHINE_RUNNING && machine->instructions >= simulator->config.max_instructions) {
        return MACHINE_OUT_OF_TIME;
    }
    return status;
}

/* ---- The machine ---- */

static void seed(struct machine *machine, uint64_t value)
{
    ((struct simulator *)machine)->random_state = value;
}

static bool stop(struct machine *machine, struct machine_state *state, GError **error)
{
    const struct simulator *simulator = (struct simulator *)machine;

    for (unsigned i = 0; i < machine->cpu_count; i++) {
        engine_get_registers(simulator->processors[i].cpu, &state->cpus[i]);
        state->is_halted[i] = simulator->processors[i].activity != PROCESSOR_RUNNING;
    }
    state->memory = ram_as_memory(&machine->ram);
    return true;
}

static void destroy(struct machine *machine)
{
    struct simulator *simulator = (struct simulator *)machine;

    if (simulator->engine) {
        engine_destroy(simulator->engine);
    }
    if (machine->ram.bytes != MAP_FAILED) {
        munmap(machine->ram.bytes, machine->ram.size);
    }
    g_free(machine->histories);
    g_free(simulator);
}

static bool power_on(struct simulator *simulator, GError **error)
{
    const struct engine_devices devices = {read_apic, write_apic, write_port,
                                           read_tsc,  cpuid,      simulator};
    struct machine *machine = &simulator->machine;
    struct multiboot_start start;
    struct cpu_registers registers;

    if (machine->ram.bytes == MAP_FAILED) {
        return refuse_errno(error, "the guest's memory", "cannot allocate");
    }
    simulator->engine = engine_create(&machine->ram, &devices, error);
    if (!simulator->engine || !multiboot_load(&machine->ram, &simulator->config, &start, error)) {
        return false;
    }
    for (unsigned i = 0; i < machine->cpu_count; i++) {
        struct processor *processor = &simulator->processors[i];

        *processor = (struct processor){
            .id = i,
            .cpu = engine_add_cpu(simulator->engine),
            .ram = &machine->ram,
            .history = &machine->histories[i],
        };
        apic_reset(&processor->apic, i);
        engine_start_protected(processor->cpu, start.entry);
    }

    simulator->current = &simulator->processors[0];
    simulator->current->activity = PROCESSOR_RUNNING;
    engine_get_registers(simulator->current->cpu, &registers);
    registers.general[X86_RAX] = start.eax;
    registers.general[X86_RBX] = start.ebx;
    engine_set_registers(simulator->current->cpu, &registers);
    return true;
}

struct machine *simulator_create(const struct machine_config *config, GError **error)
{
    static const struct machine_operations operations = {run, seed, stop, destroy};
    struct simulator *simulator = g_new0(struct simulator, 1);

    simulator->config = *config;
    simulator->machine = (struct machine){
        .operations = &operations,
        .cpu_count = config->cpu_count,
        .ram = {mmap(NULL, config->memory_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                config->memory_size},
        .histories = g_new0(struct history, config->cpu_count),
    };
    if (!power_on(simulator, error)) {
        destroy(&simulator->machine);
        return NULL;
    }
    return &simulator->machine;
}
