#include "sim/inspect/postmortem.h"

enum {
    MAX_STACKS = 32
};

static void clear_stack(void *data)
{
    const struct folded_stack *stack = data;

    g_free(stack->owner);
    g_array_unref(stack->frames);
    g_array_unref(stack->folds);
}

/* Takes `frames`. They fold by function, since recursion may have several call sites. */
static void add_stack(struct postmortem *postmortem, struct party owner, GArray *frames)
{
    g_autofree uint64_t *keys = g_new(uint64_t, frames->len);

    for (size_t i = 0; i < frames->len; i++) {
        const struct frame *frame = stack_at(frames, i);

        keys[i] = frame_locate(postmortem->evidence.system, frame).function_address +
                  (frame->fault != NULL);
    }
    const bool is_waiting = owner.kind == PARTY_THREAD;
    const struct folded_stack stack = {
        .owner = g_strdup_printf("%s %" G_GUINT64_FORMAT, is_waiting ? "waiting thread" : "CPU",
                                 owner.number),
        .is_waiting = is_waiting,
        .frames = frames,
        .folds = fold_cycles(keys, frames->len),
    };

    g_array_append_val(postmortem->stacks, stack);
}

/* How much a stack tells. The kernel's own threads always wait for work, which tells nothing. */
enum interest {
    ONLY_KERNEL,
    AT_LOCK, /* A thread that is only in the kernel or the tracer waits for one. */
    FROM_USER_MODE,
    IN_DRIVER,
};

static enum interest interest_of(const struct system *system, const GArray *frames)
{
    if (stack_driver_frame(system, frames, 0)) {
        return IN_DRIVER;
    }
    return stack_foreign_frame(system, frames) ? FROM_USER_MODE : ONLY_KERNEL;
}

/* Returns false unless it waits, with a stack of that interest. */
static bool add_thread_if(struct postmortem *postmortem, enum interest wanted,
                          const struct thread *thread)
{
    struct guest guest = postmortem_guest(postmortem, postmortem->cpu);
    struct cpu_registers start;

    if (!thread->is_waiting || postmortem->stacks->len >= MAX_STACKS ||
        !thread_read_registers(&guest, thread, &start)) {
        return false;
    }
    guest.cpu = &start;

    g_autoptr(GArray) frames = stack_walk(&guest, &start, NULL);
    const enum interest least = thread->waits_for_lock ? AT_LOCK : ONLY_KERNEL;

    if (MAX(interest_of(guest.system, frames), least) != wanted) {
        return false;
    }
    add_stack(postmortem, (struct party){PARTY_THREAD, thread->id}, g_steal_pointer(&frames));
    return true;
}

static void add_waiting_threads(struct postmortem *postmortem)
{
    const struct guest guest = postmortem_guest(postmortem, postmortem->cpu);
    g_autoptr(GArray) threads = threads_list(&guest);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (enum interest wanted = IN_DRIVER; wanted != ONLY_KERNEL; wanted--) {
        for (size_t i = 0; i < threads->len; i++) {
            if (add_thread_if(postmortem, wanted, threads_at(threads, i))) {
                g_array_append_val(ids, threads_at(threads, i)->id);
            }
        }
    }
    g_clear_pointer(&postmortem->waits, g_array_unref);
    /* When all threads wait, the CPUs are idle, whatever lock they were frozen at. */
    postmortem->waits =
        waits_find(&guest, threads, ids, !evidence_shows_deadlock(&postmortem->evidence));
}

/*
 * When time runs out, any CPU may be the current one. One that is in a driver or a program tells
 * more.
 */
static unsigned choose_cpu(const struct postmortem *postmortem)
{
    const struct evidence *evidence = &postmortem->evidence;
    const unsigned count = evidence->machine->cpu_count;
    unsigned chosen = evidence->machine->last_cpu;
    enum interest best = ONLY_KERNEL;

    if (evidence->notice) {
        return evidence->notice->cpu % count;
    }
    for (unsigned cpu = 0; cpu < count && postmortem->outcome == OUTCOME_HANG; cpu++) {
        const struct guest guest = postmortem_guest(postmortem, cpu);
        g_autoptr(GArray) frames = stack_walk(&guest, guest.cpu, NULL);

        if (interest_of(guest.system, frames) > best) {
            best = interest_of(guest.system, frames);
            chosen = cpu;
        }
    }
    return chosen;
}

static enum outcome classify(const struct evidence *evidence)
{
    if (evidence->notice) {
        static const enum outcome by_reason[NOTICE_STOP_REASON_COUNT] = {
            [NOTICE_BUGCHECK] = OUTCOME_BUGCHECK,
            [NOTICE_USED_MISSING_IMPORT] = OUTCOME_UNSUPPORTED,
            [NOTICE_ALL_THREADS_WAIT] = OUTCOME_HANG,
            [NOTICE_ONLY_TIMERS_RUN] = OUTCOME_HANG,
            [NOTICE_SPIN_LOCK_REENTERED] = OUTCOME_HANG,
        };
        return by_reason[evidence->notice->reason];
    }
    switch (evidence->status) {
    case MACHINE_TRIPLE_FAULT:
        return OUTCOME_TRIPLE_FAULT;
    case MACHINE_UNSAFE_PATCH:
        return OUTCOME_FAILED;
    case MACHINE_INCAPABLE:
    case MACHINE_RESET:
        return OUTCOME_UNSUPPORTED;
    default:
        return OUTCOME_HANG;
    }
}

/* Two faults are alike if they have one place and vector, and both or neither were delivered. */
static void fold_chain(struct postmortem *postmortem)
{
    const GArray *chain = postmortem->chain;
    g_autofree uint64_t *keys = g_new(uint64_t, chain->len);

    for (size_t i = 0; i < chain->len; i++) {
        const struct fault *fault = chain_at(chain, i);
        const uint64_t place_and_vector = fault->registers.ip << CHAR_BIT | fault->event.vector;

        keys[i] = place_and_vector << 1 | (fault->frame != 0);
    }
    postmortem->chain_folds = fold_cycles(keys, chain->len);
}

/* True if a driver that ran on the way from `fault` is to blame for the stop, and not the fault. */
static bool is_mere_occasion(const struct postmortem *postmortem, const struct fault *fault,
                             const GArray *frames)
{
    const struct frame *driver = stack_driver_frame(postmortem->evidence.system, frames, 0);

    if (!postmortem->evidence.notice || !driver) {
        return false;
    }
    for (const struct frame *frame = stack_at(frames, 0); frame <= driver; frame++) {
        if (frame->fault) {
            return false;
        }
    }
    return fault->frame != 0;
}

/* The fault that recurs, or else the last that an instruction caused rather than a delivery. */
static const struct fault *find_key_fault(const struct postmortem *postmortem, const GArray *frames)
{
    const GArray *chain = postmortem->chain;
    const struct fold *cycle = fold_largest(postmortem->chain_folds);

    if (cycle || chain->len == 0) {
        return cycle ? chain_at(chain, cycle->first) : NULL;
    }
    const struct fault *last = chain_at(chain, chain_origin(chain, 0, chain->len - 1));
    return is_mere_occasion(postmortem, last, frames) ? NULL : last;
}

/* The stopped CPU's, unless it has none: then those of the CPU that logged last. */
static GArray *find_last_events(const struct postmortem *postmortem)
{
    const struct evidence *evidence = &postmortem->evidence;
    const struct recent_events *chosen = &evidence->recent[postmortem->cpu];
    GArray *events = g_array_new(FALSE, FALSE, sizeof(struct log_event));
    uint64_t latest = 0;

    for (unsigned cpu = 0;
         cpu < evidence->machine->cpu_count && evidence->recent[postmortem->cpu].count == 0;
         cpu++) {
        const struct recent_events *recent = &evidence->recent[cpu];
        const uint64_t time = recent->events[(recent->count - 1) % RECENT_EVENT_COUNT].time;

        if (recent->count != 0 && time >= latest) {
            chosen = recent;
            latest = time;
        }
    }
    for (uint64_t i = chosen->count - MIN(chosen->count, RECENT_EVENT_COUNT); i < chosen->count;
         i++) {
        g_array_append_val(events, chosen->events[i % RECENT_EVENT_COUNT]);
    }
    return events;
}

static void add_stacks(struct postmortem *postmortem, GArray *own_frames)
{
    const struct evidence *evidence = &postmortem->evidence;

    /* In a deadlock the CPU is idle, which is of interest only if there is nothing else to show. */
    if (evidence_shows_deadlock(evidence)) {
        add_waiting_threads(postmortem);
        if (postmortem->stacks->len != 0) {
            return;
        }
    }
    add_stack(postmortem, (struct party){PARTY_CPU, postmortem->cpu}, g_array_ref(own_frames));
    if (postmortem->patch && postmortem->patch->patch.writer_cpu != postmortem->cpu) {
        const unsigned cpu = postmortem->patch->patch.writer_cpu;
        const struct guest writer = postmortem_guest(postmortem, cpu);

        add_stack(postmortem, (struct party){PARTY_CPU, cpu},
                  stack_walk(&writer, writer.cpu, NULL));
    }
    if (postmortem->outcome != OUTCOME_HANG) {
        return;
    }
    for (unsigned cpu = 0; cpu < evidence->machine->cpu_count; cpu++) {
        const struct guest other = postmortem_guest(postmortem, cpu);
        g_autoptr(GArray) frames = stack_walk(&other, other.cpu, NULL);

        if (cpu != postmortem->cpu &&
            (!evidence->state->is_halted[cpu] || stack_driver_frame(other.system, frames, 0))) {
            add_stack(postmortem, (struct party){PARTY_CPU, cpu}, g_steal_pointer(&frames));
        }
    }
    add_waiting_threads(postmortem);
}

struct postmortem *postmortem_create(const struct evidence *evidence)
{
    struct postmortem *postmortem = g_new0(struct postmortem, 1);

    postmortem->evidence = *evidence;
    postmortem->outcome = classify(evidence);
    postmortem->cpu = choose_cpu(postmortem);

    const struct guest guest = postmortem_guest(postmortem, postmortem->cpu);
    struct cpu_registers end = *guest.cpu;
    if (evidence->notice) { /* The CPU has gone on to send the notice, and to halt. */
        memcpy(end.general, evidence->notice->general, sizeof(end.general));
        end.ip = evidence->notice->ip;
        end.flags = evidence->notice->flags;
    }
    postmortem->chain = chain_find(&guest, &evidence->machine->histories[postmortem->cpu], &end,
                                   postmortem->outcome == OUTCOME_TRIPLE_FAULT);

    g_autoptr(GArray) frames = stack_walk(&guest, &end, postmortem->chain);
    fold_chain(postmortem);
    postmortem->key_fault = (evidence->status == MACHINE_INCAPABLE && !evidence->notice) ||
                                    postmortem->outcome == OUTCOME_FAILED
                                ? NULL
                                : find_key_fault(postmortem, frames);
    postmortem->registers = postmortem->key_fault ? postmortem->key_fault->registers : end;
    postmortem->instruction =
        instruction_read(&(struct guest){guest.system, guest.memory, &postmortem->registers},
                         postmortem->registers.ip);
    if (postmortem->outcome == OUTCOME_FAILED) {
        postmortem->patch = patch_finding_create(&guest, &evidence->machine->unsafe_patch);
    }
    if (postmortem->outcome == OUTCOME_BUGCHECK && postmortem->key_fault &&
        cpu_event_is(&postmortem->key_fault->event, VECTOR_UD) &&
        postmortem->instruction.is_valid) {
        postmortem->outcome = OUTCOME_UNSUPPORTED;
    }

    postmortem->stacks = g_array_new(FALSE, FALSE, sizeof(struct folded_stack));
    g_array_set_clear_func(postmortem->stacks, clear_stack);
    add_stacks(postmortem, frames);
    postmortem->last_events = find_last_events(postmortem);
    postmortem->cause = postmortem_find_cause(postmortem);
    return postmortem;
}

void postmortem_free(struct postmortem *postmortem)
{
    g_clear_pointer(&postmortem->branches, g_array_unref);
    g_clear_pointer(&postmortem->branch_folds, g_array_unref);
    g_free(postmortem->cause);
    instruction_clear(&postmortem->instruction);
    g_clear_pointer(&postmortem->patch, patch_finding_free);
    g_clear_pointer(&postmortem->waits, g_array_unref);
    g_array_unref(postmortem->last_events);
    g_array_unref(postmortem->stacks);
    g_array_unref(postmortem->chain_folds);
    g_array_unref(postmortem->chain);
    g_free(postmortem);
}
