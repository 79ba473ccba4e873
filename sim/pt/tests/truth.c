#include "sim/pt/tests/truth.h"

#include "sim/inspect/guest.h"

enum {
    WRMSR = 0x300f
};

struct owner {
    uint64_t time;
    uint32_t tid;
    uint64_t buffer;
};

static GArray *buffer_at(const struct truth *truth, uint64_t base)
{
    if (!g_hash_table_contains(truth->by_buffer, GSIZE_TO_POINTER(base))) {
        g_hash_table_insert(truth->by_buffer, GSIZE_TO_POINTER(base),
                            g_array_new(FALSE, FALSE, sizeof(struct truth_step)));
    }
    return g_hash_table_lookup(truth->by_buffer, GSIZE_TO_POINTER(base));
}

/* The tests' ranges are entered and left by branches. */
static bool is_traced(struct truth_settings *settings, const struct cpu_registers *registers)
{
    bool has_filter = false;
    bool is_in_filter = false;

    if (!(settings->control &
          (registers->privilege == 0 ? IPT_CONTROL_KERNEL : IPT_CONTROL_USER)) ||
        ((settings->control & IPT_CONTROL_CR3_FILTER) && registers->cr3 != settings->cr3_match)) {
        return false;
    }
    for (size_t i = 0; i < IPT_RANGE_COUNT; i++) {
        const unsigned use = settings->control >> (IPT_FIELD_RANGES + 4 * i) & 0xf;
        const bool is_inside = registers->ip >= settings->ranges[2 * i] &&
                               registers->ip <= settings->ranges[2 * i + 1];

        has_filter |= use == IPT_RANGE_FILTERS;
        is_in_filter |= use == IPT_RANGE_FILTERS && is_inside;
        settings->control = use == IPT_RANGE_STOPS && is_inside ? 0 : settings->control;
    }
    return (settings->control & IPT_CONTROL_TRACE) && has_filter == is_in_filter;
}

/* An instruction counts once it is done: not if it faults, and not for each round of a repeat. */
static void take_back_unless_done(struct truth_cpu *cpu, uint64_t ip)
{
    for (size_t i = 0; i < COUNT_OF(cpu->holders); i++) {
        if (cpu->holders[i] && ip == cpu->ip) {
            g_array_set_size(cpu->holders[i], cpu->holders[i]->len - 1);
        }
        cpu->holders[i] = NULL;
    }
}

static void follow_write(struct truth_settings *settings, const struct cpu_registers *registers)
{
    const uint32_t msr = (uint32_t)registers->general[X86_RCX];
    const uint64_t value =
        registers->general[X86_RDX] << 32 | (uint32_t)registers->general[X86_RAX];

    if (msr == IPT_MSR_CONTROL) {
        settings->control = value;
    } else if (msr == IPT_MSR_OUTPUT_BASE) {
        settings->output_base = value;
    } else if (msr - IPT_MSR_RANGES < COUNT_OF(settings->ranges)) {
        settings->ranges[msr - IPT_MSR_RANGES] = value;
    }
}

/* In user mode, the thread that runs is the one whose buffer is in use. */
static void note_owner(struct truth *truth, const struct guest *guest, unsigned cpu, uint64_t time)
{
    const struct notice_booted *kernel = &guest->system->kernel;
    struct owner owner = {.time = time, .buffer = truth->cpus[cpu].guests.output_base};
    uint64_t thread = 0;

    guest_read_pointer(guest, kernel->processors[cpu] + kernel->thread.current, &thread);
    guest_read(guest, thread + kernel->thread.id, &owner.tid, sizeof(owner.tid));
    g_array_append_val(truth->owners, owner);
}

static bool before(void *context, uint64_t moment, const struct cpu_event *event)
{
    struct truth *truth = context;
    const struct machine *machine = run_machine(truth->run);
    const struct physical_memory memory = ram_as_memory(&machine->ram);
    struct truth_cpu *cpu = &truth->cpus[machine->last_cpu];
    struct cpu_registers registers;
    const struct guest guest = {run_system(truth->run), &memory, &registers};
    uint16_t opcode = 0;

    emulator_get_registers(simulator_cpu(machine, machine->last_cpu), &registers);
    take_back_unless_done(cpu, registers.ip);
    if (event) {
        return true;
    }
    const struct truth_step step = {moment + simulator_idle_time(machine), registers.ip};

    if (registers.privilege != 0 && cpu->guests.control != 0 &&
        !system_is_user_address(guest.system, cpu->ip)) {
        note_owner(truth, &guest, machine->last_cpu, step.time);
    }
    const bool was_traced = is_traced(&cpu->guests, &registers);

    if (guest_read(&guest, registers.ip, &opcode, sizeof(opcode)) && opcode == WRMSR) {
        follow_write(&cpu->guests, &registers);
    }
    cpu->ip = registers.ip;
    if (was_traced && (cpu->guests.control & IPT_CONTROL_TRACE)) {
        cpu->holders[0] = g_array_append_val(buffer_at(truth, cpu->guests.output_base), step);
    }
    if (is_traced(&truth->hosts, &registers)) {
        cpu->holders[1] = g_array_append_val(cpu->by_host, step);
    }
    return true;
}

static bool wants_block(void *context, const struct block *block, uint64_t moment)
{
    const struct truth *truth = context;

    return truth->hosts.control != 0 || (block->ending & BLOCK_WRITES_MSR) ||
           truth->cpus[run_machine(truth->run)->last_cpu].guests.control != 0;
}

static bool wants_page(void *context, uint64_t page)
{
    return false;
}

void truth_init(struct truth *truth, struct run *run)
{
    *truth = (struct truth){
        .run = run,
        .observer = {wants_block, wants_page, before, truth},
        .by_buffer = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .owners = g_array_new(FALSE, FALSE, sizeof(struct owner)),
    };
    for (size_t i = 0; i < MACHINE_MAX_CPUS; i++) {
        truth->cpus[i].by_host = g_array_new(FALSE, FALSE, sizeof(struct truth_step));
    }
    simulator_observe(run_machine(run), &truth->observer);
}

void truth_clear(struct truth *truth)
{
    for (size_t i = 0; i < MACHINE_MAX_CPUS; i++) {
        g_array_unref(truth->cpus[i].by_host);
    }
    g_hash_table_unref(truth->by_buffer);
    g_array_unref(truth->owners);
}

void truth_finish(struct truth *truth)
{
    const struct machine *machine = run_machine(truth->run);
    struct cpu_registers registers;

    for (unsigned i = 0; i < machine->cpu_count; i++) {
        emulator_get_registers(simulator_cpu(machine, i), &registers);
        take_back_unless_done(&truth->cpus[i], registers.ip);
    }
}

const GArray *truth_of_buffer(const struct truth *truth, unsigned cpu, uint32_t tid, uint64_t time)
{
    uint64_t buffer = tid == 0 ? truth->cpus[cpu].guests.output_base : 0;

    for (size_t i = 0; tid != 0 && i < truth->owners->len; i++) {
        const struct owner *owner = &g_array_index(truth->owners, struct owner, i);

        buffer = owner->tid == tid && owner->time <= time ? owner->buffer : buffer;
    }
    return buffer_at(truth, buffer);
}
