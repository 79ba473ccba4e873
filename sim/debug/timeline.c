#include "sim/debug/timeline.h"

#include "sim/inspect/postmortem.h"

enum {
    MAX_SNAPSHOTS = 64,
    MAX_TRAPS = 4096,
    FIRST_STRETCH_OF_STEP = 64,
    STRETCH_GROWTH = 8,
    EVERY_CPU = (1 << MACHINE_MAX_CPUS) - 1,
};

/* ---- Snapshots ---- */

struct landmark {
    uint64_t moment; /* Nothing from here on has run. */
    struct run_snapshot *snapshot;
};

static void clear_landmark(void *landmark)
{
    run_snapshot_free(((struct landmark *)landmark)->snapshot);
}

static uint64_t moment_of(const struct timeline *timeline, size_t index)
{
    return g_array_index(timeline->snapshots, struct landmark, index).moment;
}

static uint64_t machine_moment(const struct timeline *timeline)
{
    return run_machine(timeline->run)->instructions;
}

/* Gaps come to grow with age, so a move costs in proportion to how far it goes. */
static void drop_a_snapshot(const struct timeline *timeline)
{
    const uint64_t now = machine_moment(timeline);
    double smallest = G_MAXDOUBLE;
    guint chosen = 1;

    for (guint i = 1; i + 1 < timeline->snapshots->len; i++) {
        const double gap = (double)(moment_of(timeline, i + 1) - moment_of(timeline, i - 1)) /
                           (double)(now - moment_of(timeline, i - 1));

        if (gap < smallest) {
            smallest = gap;
            chosen = i;
        }
    }
    g_array_remove_index(timeline->snapshots, chosen);
}

static void take_snapshot(const struct timeline *timeline)
{
    const struct landmark landmark = {machine_moment(timeline), run_save(timeline->run)};

    if (landmark.snapshot) {
        g_array_append_val(timeline->snapshots, landmark);
    }
    if (timeline->snapshots->len > MAX_SNAPSHOTS) {
        drop_a_snapshot(timeline);
    }
}

static guint latest_snapshot_by(const struct timeline *timeline, uint64_t moment)
{
    guint index = timeline->snapshots->len - 1;

    while (index > 0 && moment_of(timeline, index) > moment) {
        index--;
    }
    return index;
}

/* Later snapshots are taken again on the way. */
static void rewind_to(const struct timeline *timeline, uint64_t moment)
{
    const guint index = latest_snapshot_by(timeline, moment);

    g_array_set_size(timeline->snapshots, index + 1);
    run_restore(timeline->run, g_array_index(timeline->snapshots, struct landmark, index).snapshot);
}

/* ---- Hunts ---- */

static bool is_abandoned(const struct timeline *timeline)
{
    return run_status(timeline->run) == MACHINE_ABANDONED;
}

static bool advance(struct timeline *timeline)
{
    if (!run_advance(timeline->run, &timeline->error) || run_is_over(timeline->run)) {
        return false;
    }
    take_snapshot(timeline);
    return true;
}

/* The run ends up abandoned, or over. With `heeds_user`, an interruption gives STOP_INTERRUPT. */
static struct stop go_hunting(struct timeline *timeline, struct quarry quarry, bool heeds_user)
{
    struct hunt hunt = {
        quarry, run_machine(timeline->run), run_system(timeline->run), timeline->edits, {0}};
    const struct simulator_observer observer = hunt_observer(&hunt);
    bool is_interrupted = false;

    if (timeline->error) {
        return hunt.found;
    }
    rewind_to(timeline, MIN(quarry.from, quarry.until));
    simulator_observe(hunt.machine, &observer);
    while (advance(timeline)) {
        if (heeds_user && !is_interrupted && timeline->is_interrupted(timeline->context)) {
            is_interrupted = true;
            hunt.quarry =
                (struct quarry){.from = quarry.from, .until = NO_MOMENT, .cpus = EVERY_CPU};
        }
    }
    simulator_observe(hunt.machine, NULL);
    if (is_interrupted && hunt.found.reason != STOP_NONE) {
        hunt.found.reason = STOP_INTERRUPT;
    }
    return hunt.found;
}

static struct stop find_next(struct timeline *timeline, uint64_t from)
{
    return go_hunting(timeline,
                      (struct quarry){.from = from, .until = NO_MOMENT, .cpus = EVERY_CPU}, false);
}

static void go_to(struct timeline *timeline, struct stop stop)
{
    go_hunting(timeline, (struct quarry){.from = stop.moment, .until = stop.moment}, false);
    timeline->here = stop;
}

/* ---- The end ---- */

static struct stop find_first_fault(const struct postmortem *postmortem)
{
    for (size_t i = 0; postmortem && postmortem->key_fault && postmortem->outcome != OUTCOME_HANG &&
                       i < postmortem->chain->len;
         i++) {
        const struct fault *fault = chain_at(postmortem->chain, i);

        if (fault->event.source != EVENT_EXTERNAL || fault->frame == 0) {
            return (struct stop){.reason = STOP_FAULT,
                                 .moment = fault->when.moment,
                                 .cpu = postmortem->cpu,
                                 .vector = fault->event.vector};
        }
    }
    return (struct stop){0};
}

static void conclude(struct timeline *timeline)
{
    if (!timeline->error) {
        run_conclude(timeline->run, NULL); /* The simulator cannot fail to stop. */
    }
    const struct postmortem *postmortem = run_result(timeline->run)->postmortem;

    timeline->first_fault = find_first_fault(postmortem);
    timeline->present = NO_MOMENT;
    timeline->here = (struct stop){
        .reason = STOP_END,
        .moment = machine_moment(timeline),
        .cpu = postmortem ? postmortem->cpu : run_machine(timeline->run)->last_cpu,
    };
}

/* The machine stands at `stop`, unless the hunt has run into the end. */
static void settle(struct timeline *timeline, struct stop stop)
{
    if (timeline->error || !is_abandoned(timeline)) {
        conclude(timeline);
        return;
    }
    timeline->here = stop;
    timeline->present = MAX(timeline->present, stop.moment);
}

/* ---- Forward ---- */

/* Goes on to the next instruction, whichever CPU's it is, and reports `stop` there. */
static struct stop finish_instruction(struct timeline *timeline, struct stop stop)
{
    stop.moment = find_next(timeline, stop.moment + 1).moment;
    return stop;
}

static bool is_watchpoint(const struct stop *stop)
{
    return stop->reason == STOP_TRAP && stop->trap.kind != TRAP_EXECUTE;
}

static bool is_fault_ahead(const struct timeline *timeline, uint64_t moment)
{
    return timeline->first_fault.reason == STOP_FAULT && timeline->first_fault.moment > moment;
}

/*
 * Only the end tells which fault was the first of a fatal chain. So this may overshoot, and go
 * back.
 */
void timeline_continue_forward(struct timeline *timeline)
{
    const uint64_t from = timeline->here.moment;
    const struct quarry quarry = {
        .from = from,
        .until = is_fault_ahead(timeline, from) ? timeline->first_fault.moment : NO_MOMENT,
        .traps = timeline->traps,
        .traps_any_cpu = true,
        .has_loads = true,
        .loads = run_system(timeline->run)->load_count,
    };
    const struct stop stop = go_hunting(timeline, quarry, true);

    if (stop.reason == STOP_NONE && is_abandoned(timeline)) {
        timeline->here = timeline->first_fault;
        return;
    }
    settle(timeline, is_watchpoint(&stop) ? finish_instruction(timeline, stop) : stop);
    if (timeline->here.reason == STOP_END && is_fault_ahead(timeline, from)) {
        go_to(timeline, timeline->first_fault);
    }
}

void timeline_step_forward(struct timeline *timeline, unsigned cpu, bool others_may_stop)
{
    const bool was_at_fault = timeline->here.reason == STOP_FAULT && timeline->here.cpu == cpu;
    const struct quarry quarry = {.from = timeline->here.moment,
                                  .until = NO_MOMENT,
                                  .traps = timeline->traps,
                                  .cpus = 1U << cpu,
                                  .traps_any_cpu = others_may_stop};
    struct stop stop = go_hunting(timeline, quarry, true);

    /* From a fault, the step is its delivery. */
    if (is_watchpoint(&stop) || (stop.reason == STOP_ARRIVED && !was_at_fault)) {
        stop = finish_instruction(timeline, stop);
    }
    settle(timeline, stop);
}

/* ---- Backward ---- */

static uint64_t start_of_history(const struct timeline *timeline)
{
    return moment_of(timeline, 0);
}

static void go_to_start(struct timeline *timeline)
{
    struct stop stop = find_next(timeline, start_of_history(timeline));

    stop.reason = STOP_START;
    settle(timeline, stop);
}

/*
 * Searches ever earlier and longer stretches of the run, down to `limit`. The first has `stretch`
 * instructions. With 0, each reaches back to a snapshot.
 */
static struct stop find_last(struct timeline *timeline, struct quarry quarry, uint64_t limit,
                             uint64_t stretch)
{
    struct stop stop = {0};

    quarry.takes_last = true;
    for (; stop.reason == STOP_NONE && quarry.until > limit && !timeline->error;
         quarry.until = quarry.from, stretch *= STRETCH_GROWTH) {
        const uint64_t landmark =
            moment_of(timeline, latest_snapshot_by(timeline, quarry.until - 1));

        quarry.from =
            MAX(limit, stretch != 0 && stretch < quarry.until - landmark ? quarry.until - stretch
                                                                         : landmark);
        stop = go_hunting(timeline, quarry, false);
        if (stop.reason == STOP_NONE && timeline->is_interrupted(timeline->context)) {
            stop = find_next(timeline, quarry.from);
            stop.reason = STOP_INTERRUPT;
        }
    }
    return stop;
}

void timeline_continue_backward(struct timeline *timeline)
{
    const struct stop fault = timeline->first_fault;
    const bool is_after_fault = fault.reason == STOP_FAULT && fault.moment < timeline->here.moment;
    const uint64_t limit = is_after_fault ? fault.moment : start_of_history(timeline);
    const struct quarry quarry = {
        .until = timeline->here.moment, .traps = timeline->traps, .traps_any_cpu = true};
    const struct stop stop =
        timeline->traps->len != 0 ? find_last(timeline, quarry, limit, 0) : (struct stop){0};

    if (stop.reason != STOP_NONE || is_after_fault) {
        go_to(timeline, stop.reason != STOP_NONE ? stop : fault);
    } else {
        go_to_start(timeline);
    }
}

static struct cpu_registers registers_of(const struct timeline *timeline, unsigned cpu)
{
    struct cpu_registers registers;

    emulator_get_registers(simulator_cpu(run_machine(timeline->run), cpu), &registers);
    return registers;
}

void timeline_step_backward(struct timeline *timeline, unsigned cpu)
{
    const struct quarry quarry = {
        .until = timeline->here.moment, .traps = timeline->traps, .cpus = 1U << cpu};
    const bool was_at_fault = timeline->here.reason == STOP_FAULT;
    const struct cpu_registers before = registers_of(timeline, cpu);
    const struct stop stop =
        find_last(timeline, quarry, start_of_history(timeline), FIRST_STRETCH_OF_STEP);

    if (stop.reason == STOP_NONE) {
        go_to_start(timeline);
        return;
    }
    go_to(timeline, stop);

    const struct cpu_registers after = registers_of(timeline, cpu);

    if (was_at_fault && history_same_place(&before, &after)) { /* the attempt that faulted */
        timeline_step_backward(timeline, cpu);
    }
}

/* ---- From outside ---- */

bool timeline_add_trap(struct timeline *timeline, struct trap trap)
{
    if (timeline->traps->len >= MAX_TRAPS) {
        return false;
    }
    g_array_append_val(timeline->traps, trap);
    return true;
}

void timeline_remove_trap(struct timeline *timeline, struct trap trap)
{
    for (guint i = 0; i < timeline->traps->len; i++) {
        const struct trap *own = &g_array_index(timeline->traps, struct trap, i);

        if (own->kind == trap.kind && own->range.start == trap.range.start &&
            own->range.size == trap.range.size) {
            g_array_remove_index(timeline->traps, i);
            return;
        }
    }
}

bool timeline_edit(struct timeline *timeline, struct edit edit)
{
    if (timeline->here.moment != timeline->present) {
        g_bytes_unref(edit.bytes);
        return false;
    }
    edit.moment = timeline->here.moment;
    edit_apply(&edit, run_machine(timeline->run));
    g_array_append_val(timeline->edits, edit);
    return true;
}

void timeline_finish(struct timeline *timeline, bool runs_on)
{
    if (timeline->here.reason == STOP_END) {
        return;
    }
    go_hunting(timeline,
               (struct quarry){.from = timeline->here.moment,
                               .until = runs_on ? NO_MOMENT : timeline->present},
               true);
    conclude(timeline);
}

static void clear_edit(void *edit)
{
    g_bytes_unref(((struct edit *)edit)->bytes);
}

void timeline_init(struct timeline *timeline, struct run *run,
                   bool (*is_interrupted)(void *context), void *context)
{
    *timeline = (struct timeline){
        .run = run,
        .traps = g_array_new(FALSE, FALSE, sizeof(struct trap)),
        .is_interrupted = is_interrupted,
        .context = context,
        .snapshots = g_array_new(FALSE, FALSE, sizeof(struct landmark)),
        .edits = g_array_new(FALSE, FALSE, sizeof(struct edit)),
    };
    g_array_set_clear_func(timeline->snapshots, clear_landmark);
    g_array_set_clear_func(timeline->edits, clear_edit);
    take_snapshot(timeline);
    while (run_system(run)->kernel.thread_list == 0 && advance(timeline)) {
    }
    g_array_remove_range(timeline->snapshots, 0, timeline->snapshots->len - 1);
    go_to_start(timeline);
}

void timeline_clear(struct timeline *timeline)
{
    g_array_unref(timeline->edits);
    g_array_unref(timeline->snapshots);
    g_array_unref(timeline->traps);
    g_clear_error(&timeline->error);
}
