#include "sim/inspect/postmortem.h"

enum {
    MAX_THREADS = 4096,
    MAX_STACKS = 32,
};

static void clear_stack(void *data)
{
    const struct folded_stack *stack = data;

    g_free(stack->owner);
    g_array_unref(stack->frames);
    g_array_unref(stack->folds);
}

/* Takes `owner` and `frames`. Frames fold by function, since recursion may have several call sites.
 */
static void add_stack(struct postmortem *postmortem, char *owner, GArray *frames)
{
    g_autofree uint64_t *keys = g_new(uint64_t, frames->len);

    for (size_t i = 0; i < frames->len; i++) {
        const struct frame *frame = stack_at(frames, i);

        keys[i] = frame_locate(postmortem->evidence.system, frame).function_address +
                  (frame->fault != NULL);
    }
    const struct folded_stack stack = {owner, frames, fold_cycles(keys, frames->len)};
    g_array_append_val(postmortem->stacks, stack);
}

/* How much a stack tells. The kernel's own threads always wait, and tell nothing. */
enum interest {
    ONLY_KERNEL,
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

static void add_thread_if(struct postmortem *postmortem, enum interest wanted,
                          const struct cpu_registers *start, uint64_t id)
{
    struct guest guest = postmortem_guest(postmortem, postmortem->cpu);

    guest.cpu = start;

    g_autoptr(GArray) frames = stack_walk(&guest, start, NULL);

    if (postmortem->stacks->len < MAX_STACKS && interest_of(guest.system, frames) == wanted) {
        add_stack(postmortem, g_strdup_printf("waiting thread %" G_GUINT64_FORMAT, id),
                  g_steal_pointer(&frames));
    }
}

/* Of the CPU's own registers, the thread's keep only the paging mode. */
static bool read_saved_registers(const struct guest *guest, uint64_t thread,
                                 struct cpu_registers *registers)
{
    const struct notice_booted *kernel = &guest->system->kernel;
    const struct cpu_registers *cpu = guest->cpu;
    uint64_t *general = registers->general;
    uint64_t process;

    *registers = (struct cpu_registers){
        .ip = kernel->resume_ip, .cr0 = cpu->cr0, .cr4 = cpu->cr4, .efer = cpu->efer};
    if (!guest_read_pointer(guest, thread + kernel->thread.process, &process) ||
        !guest_read(guest, process + kernel->thread.root_table, &registers->cr3,
                    sizeof(registers->cr3)) ||
        !guest_read_pointer(guest, thread + kernel->thread.saved_sp, &general[X86_RSP])) {
        return false;
    }
    /* On x86, SwapContext leaves its frame pointer on top of the stack. */
    return system_arch(guest->system) != ARCH_X86 ||
           guest_read_pointer(guest, general[X86_RSP], &general[X86_RBP]);
}

static void add_threads_that_wait(struct postmortem *postmortem, enum interest wanted)
{
    const struct guest guest = postmortem_guest(postmortem, postmortem->cpu);
    const struct notice_booted *kernel = &guest.system->kernel;
    uint64_t link = kernel->thread_list;

    for (unsigned count = 0; count < MAX_THREADS && guest_read_pointer(&guest, link, &link) &&
                             link != kernel->thread_list;
         count++) {
        const uint64_t thread = link - kernel->thread.link;
        struct cpu_registers start;
        uint8_t is_waiting;
        uint64_t id;

        if (guest_read(&guest, thread + kernel->thread.waiting, &is_waiting, 1) && is_waiting &&
            guest_read_pointer(&guest, thread + kernel->thread.id, &id) &&
            read_saved_registers(&guest, thread, &start)) {
            add_thread_if(postmortem, wanted, &start, id);
        }
    }
}

static void add_waiting_threads(struct postmortem *postmortem)
{
    add_threads_that_wait(postmortem, IN_DRIVER);
    add_threads_that_wait(postmortem, FROM_USER_MODE);
}

/* When time runs out, any CPU may be the current one. One that is in a driver or a program tells
 * more. */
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
    case MACHINE_INCAPABLE:
    case MACHINE_RESET:
        return OUTCOME_UNSUPPORTED;
    default:
        return OUTCOME_HANG;
    }
}

static void fold_chain(struct postmortem *postmortem)
{
    const GArray *chain = postmortem->chain;
    g_autofree uint64_t *keys = g_new(uint64_t, chain->len);

    for (size_t i = 0; i < chain->len; i++) {
        const struct fault *fault = chain_at(chain, i);
        keys[i] =
            fault->registers.ip << 9 | (uint64_t)fault->event.vector << 1 | (fault->frame != 0);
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
    add_stack(postmortem, g_strdup_printf("CPU %u", postmortem->cpu), g_array_ref(own_frames));
    if (postmortem->outcome != OUTCOME_HANG) {
        return;
    }
    for (unsigned cpu = 0; cpu < evidence->machine->cpu_count; cpu++) {
        const struct guest other = postmortem_guest(postmortem, cpu);
        g_autoptr(GArray) frames = stack_walk(&other, other.cpu, NULL);

        if (cpu != postmortem->cpu &&
            (!evidence->state->is_halted[cpu] || stack_driver_frame(other.system, frames, 0))) {
            add_stack(postmortem, g_strdup_printf("CPU %u", cpu), g_steal_pointer(&frames));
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
    postmortem->key_fault = evidence->status == MACHINE_INCAPABLE && !evidence->notice
                                ? NULL
                                : find_key_fault(postmortem, frames);
    postmortem->registers = postmortem->key_fault ? postmortem->key_fault->registers : end;
    postmortem_disassemble(postmortem, &guest);
    if (postmortem->outcome == OUTCOME_BUGCHECK && postmortem->key_fault &&
        cpu_event_is(&postmortem->key_fault->event, VECTOR_UD) &&
        postmortem->instruction_is_valid) {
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
    g_free(postmortem->cause);
    g_free(postmortem->instruction);
    g_free(postmortem->instruction_bytes);
    g_array_unref(postmortem->last_events);
    g_array_unref(postmortem->stacks);
    g_array_unref(postmortem->chain_folds);
    g_array_unref(postmortem->chain);
    g_free(postmortem);
}
