/* The simulator's main loop: it picks a processor, runs it, and deals with why it stopped. */
#include "sim/machine/pt/tracing.h"
#include "sim/machine/simulator_state.h"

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

enum machine_status simulator_run(struct machine *machine, GError **error)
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
