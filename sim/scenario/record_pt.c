#include "sim/scenario/record_pt.h"

#include "sim/inspect/functions.h"
#include "sim/machine/pt/encoder.h"
#include "sim/machine/simulator.h"
#include "sim/pt/recent.h"
#include "sim/trace/pt_format.h"

/*
 * Returns are not compressed. So each has its own time, and a switch of threads shows at the return
 * that makes it.
 */
#define HOST_CONTROL                                                                               \
    (IPT_CONTROL_TRACE | IPT_CONTROL_BRANCHES | IPT_CONTROL_KERNEL | IPT_CONTROL_USER |            \
     IPT_CONTROL_TSC | IPT_CONTROL_CYC | IPT_CONTROL_WHOLE_RETURNS)

enum {
    CHUNK_SIZE = 256 << 10,
    LARGEST_CHUNK = TRACE_MAX_CHUNK / 2,
    TAIL_SIZE = 1 << 20, /* It reaches back over the handling of a fault. */
    PAGES_PER_CHUNK = 64,
};

struct load {
    struct module *module;
    struct trace_pt_module place;
};

void pt_recorder_init(struct pt_recorder *recorder, const struct system *system)
{
    *recorder = (struct pt_recorder){.system = system,
                                     .switches = g_byte_array_new(),
                                     .loads = g_array_new(FALSE, FALSE, sizeof(struct load))};
    for (size_t i = 0; i < MACHINE_MAX_CPUS; i++) {
        recorder->tails[i] = g_byte_array_new();
    }
}

void pt_recorder_clear(struct pt_recorder *recorder)
{
    for (size_t i = 0; i < MACHINE_MAX_CPUS; i++) {
        g_byte_array_unref(recorder->tails[i]);
    }
    g_byte_array_unref(recorder->switches);
    g_array_unref(recorder->loads);
}

/* ---- Hearing ---- */

void pt_recorder_start(struct pt_recorder *recorder, struct machine *machine,
                       struct trace_writer *writer)
{
    recorder->machine = machine;
    recorder->writer = writer;
    pt_recorder_note_load(recorder, system_module(recorder->system, 0));
}

void pt_recorder_trace_cpus(struct pt_recorder *recorder)
{
    if (!recorder->so_far.is_tracing_cpus) {
        recorder->so_far.is_tracing_cpus = true;
        emulator_get_registers(simulator_cpu(recorder->machine, 0), &recorder->paging);
        simulator_write_pt(recorder->machine, IPT_MSR_CONTROL, HOST_CONTROL);
    }
}

static void note_thread(struct pt_recorder *recorder, unsigned cpu)
{
    const struct notice_booted *kernel = &recorder->system->kernel;
    const struct physical_memory memory = ram_as_memory(&recorder->machine->ram);
    const struct guest guest = {recorder->system, &memory, &recorder->paging};
    uint64_t *known = &recorder->so_far.threads[cpu];
    uint64_t thread;

    if (!guest_read_pointer(&guest, kernel->processors[cpu] + kernel->thread.current, &thread) ||
        thread == *known) {
        return;
    }
    uint32_t pid = 0;
    uint32_t tid = 0;

    *known = thread;
    guest_read(&guest, thread + kernel->thread.process_id, &pid, sizeof(pid));
    guest_read(&guest, thread + kernel->thread.id, &tid, sizeof(tid));

    const struct trace_pt_thread record = {simulator_time(recorder->machine), pid, tid, cpu};

    if (record.time >= recorder->last_switch_time) {
        recorder->last_switch_time = record.time;
        g_byte_array_append(recorder->switches, (const void *)&record, sizeof(record));
    }
}

void pt_recorder_hear(void *context, unsigned cpu, const uint8_t *bytes, size_t size)
{
    struct pt_recorder *recorder = context;

    g_byte_array_append(recorder->tails[cpu], bytes, (guint)size);
    recorder->so_far.sizes[cpu] += size;
    if (recorder->writer) {
        note_thread(recorder, cpu);
    }
}

void pt_recorder_note_load(struct pt_recorder *recorder, struct module *module)
{
    if (recorder->writer) {
        const struct load load = {
            module,
            {simulator_time(recorder->machine), module->base, module->pe.optional->image_size}};

        g_array_append_val(recorder->loads, load);
    }
}

/* ---- Writing ---- */

static void write_packets(const struct pt_recorder *recorder, struct trace_pt_packets header,
                          const uint8_t *older, size_t older_size, const uint8_t *newer,
                          size_t newer_size)
{
    g_autoptr(GByteArray) chunk = g_byte_array_new();

    header.tsc_per_crystal = CPUID_TSC_PER_CRYSTAL_TICK;
    header.tsc_per_bus_cycle = PT_CORE_RATIO;
    g_byte_array_append(chunk, (const void *)&header, sizeof(header));
    g_byte_array_append(chunk, older, (guint)older_size);
    g_byte_array_append(chunk, newer, (guint)newer_size);
    trace_writer_add_chunk(recorder->writer, TRACE_CHUNK_PT_PACKETS, chunk->data, chunk->len);
}

static void write_functions(const struct pt_recorder *recorder, const struct load *load)
{
    const GPtrArray *functions = module_functions(load->module)->functions;
    const char *name = load->module->file_name;
    g_autoptr(GByteArray) chunk = g_byte_array_new();

    g_byte_array_append(chunk, (const void *)&load->place, sizeof(load->place));
    g_byte_array_append(chunk, (const void *)name, (guint)strlen(name) + 1);
    for (size_t i = 0; i < functions->len && chunk->len < LARGEST_CHUNK; i++) {
        const struct function *function = functions->pdata[i];
        const struct trace_pt_function record = {function->rva, function->size};

        name = function_name(function);
        g_byte_array_append(chunk, (const void *)&record, sizeof(record));
        g_byte_array_append(chunk, (const void *)name, (guint)strlen(name) + 1);
    }
    trace_writer_add_chunk(recorder->writer, TRACE_CHUNK_PT_FUNCTIONS, chunk->data, chunk->len);
}

static void write_code(struct pt_recorder *recorder)
{
    const struct code_history *history = simulator_code(recorder->machine);

    while (recorder->written_versions < history->versions->len) {
        const size_t count =
            MIN(history->versions->len - recorder->written_versions, PAGES_PER_CHUNK);
        g_autofree struct trace_pt_page *pages = g_new(struct trace_pt_page, count);

        for (size_t i = 0; i < count; i++) {
            const struct code_version *version =
                code_history_at(history, recorder->written_versions++);

            pages[i].time = version->time;
            pages[i].address = version->address;
            memcpy(pages[i].bytes, g_bytes_get_data(version->page, NULL), sizeof(pages[i].bytes));
        }
        trace_writer_add_chunk(recorder->writer, TRACE_CHUNK_PT_CODE, pages,
                               count * sizeof(*pages));
    }
}

/* It goes before the packets, so that a file that is cut short has all that they need. */
static void write_facts(struct pt_recorder *recorder)
{
    GByteArray *switches = recorder->switches;

    for (size_t i = 0; i < recorder->loads->len; i++) {
        write_functions(recorder, &g_array_index(recorder->loads, struct load, i));
    }
    write_code(recorder);
    if (switches->len != 0) {
        trace_writer_add_chunk(recorder->writer, TRACE_CHUNK_PT_THREADS, switches->data,
                               switches->len);
    }
    g_array_set_size(recorder->loads, 0);
    g_byte_array_set_size(switches, 0);
}

/* Of a ring that does not fit a chunk, it takes the newest part. */
void pt_recorder_take_buffer(struct pt_recorder *recorder, const struct notice_pt *notice)
{
    if (!recorder->writer ||
        !range_fits(notice->buffer, notice->size, recorder->machine->ram.size) ||
        notice->position > notice->size) {
        return;
    }
    const uint8_t *ring = recorder->machine->ram.bytes + notice->buffer;
    const size_t newer = MIN(notice->position, LARGEST_CHUNK);
    const size_t older = MIN(notice->size - notice->position, LARGEST_CHUNK - newer);

    write_facts(recorder);
    write_packets(recorder,
                  (struct trace_pt_packets){.time = notice->time,
                                            .pid = notice->pid,
                                            .tid = notice->tid,
                                            .mtc_period = (uint8_t)notice->mtc_period,
                                            .cpu = (uint8_t)notice->cpu,
                                            .occasion = (uint8_t)notice->occasion},
                  ring + notice->size - older, older, ring + notice->position - newer, newer);
}

static void drain_stream(struct pt_recorder *recorder, unsigned cpu, bool is_end)
{
    GByteArray *tail = recorder->tails[cpu];
    const uint64_t size = recorder->so_far.sizes[cpu];
    const size_t news = size - MIN(size, recorder->written[cpu]);

    if (recorder->writer && news != 0 && (is_end || news >= CHUNK_SIZE)) {
        write_facts(recorder);
        write_packets(recorder,
                      (struct trace_pt_packets){.cpu = (uint8_t)cpu, .occasion = PT_OF_CPU}, NULL,
                      0, tail->data + tail->len - news, news);
        recorder->written[cpu] = size;
    }
    if (tail->len > 2 * TAIL_SIZE) {
        g_byte_array_remove_range(tail, 0, tail->len - TAIL_SIZE);
    }
}

void pt_recorder_drain(struct pt_recorder *recorder, bool is_end)
{
    if (!recorder->so_far.is_tracing_cpus) {
        return;
    }
    if (is_end) {
        simulator_write_pt(recorder->machine, IPT_MSR_CONTROL, 0);
    }
    for (unsigned cpu = 0; cpu < recorder->machine->cpu_count; cpu++) {
        drain_stream(recorder, cpu, is_end);
    }
}

void pt_recorder_restore(struct pt_recorder *recorder, const struct pt_recording *earlier)
{
    for (size_t cpu = 0; cpu < MACHINE_MAX_CPUS; cpu++) {
        GByteArray *tail = recorder->tails[cpu];

        g_byte_array_set_size(tail, tail->len - (guint)MIN(tail->len, recorder->so_far.sizes[cpu] -
                                                                          earlier->sizes[cpu]));
    }
    recorder->so_far = *earlier;
}

void pt_recorder_add_branches(const struct pt_recorder *recorder, struct postmortem *postmortem)
{
    if (recorder->so_far.is_tracing_cpus) {
        pt_find_last_branches(postmortem, recorder->tails[postmortem->cpu],
                              (struct ipt_clock_rates){.tsc_per_bus_cycle = PT_CORE_RATIO},
                              simulator_code(recorder->machine));
    }
}
