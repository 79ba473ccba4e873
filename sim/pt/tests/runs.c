/*
 * Scenarios under each way of tracing. What our decoder and libipt make of the trace file must both
 * be what ran.
 *
 *     test_pt_runs first|turns|all SCENARIO...
 *
 * Each scenario takes only the first way, the next one for each architecture, or all.
 */
#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/pt/decoder.h"
#include "sim/pt/input/input.h"
#include "sim/pt/tests/decoders.h"
#include "sim/pt/tests/truth.h"
#include "sim/scenario/read.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

#define ON       (IPT_CONTROL_TRACE | IPT_CONTROL_BRANCHES | IPT_CONTROL_TSC)
#define BOTH     (IPT_CONTROL_USER | IPT_CONTROL_KERNEL)
#define IN_RANGE ((uint64_t)IPT_RANGE_FILTERS << IPT_FIELD_RANGES)

enum {
    LONGEST_STRETCH = 64 /* instructions with no packet */
};

/* The host's unit and the guest's work at once, so each run tries two things. */
static const struct way {
    const char *name;
    uint64_t control; /* for the host's unit, or 0 for that of --pt */
    const char *key;  /* for the guest's */
    bool is_whole;
    bool overflows;
} ways[] = {
    {"--pt", .key = ""},
    {"kernel; lossless", ON | IPT_CONTROL_KERNEL, "{lossless: true}", .is_whole = true},
    {"user; small rings", ON | IPT_CONTROL_USER | IPT_CONTROL_MTC,
     .key = "{code-mode: UserKernel, buffer-size: 4, timing: mtc}"},
    {"CR3; tables", ON | BOTH | IPT_CONTROL_CR3_FILTER,
     .key = "{code-mode: Kernel, buffer-size: 64, timing: cyc}"},
    {"range; events", ON | BOTH | IN_RANGE,
     .key = "{events: [CSwitch, SystemCallExit], buffer-size: 4}"},
    {"all; overflow", ON | BOTH | IPT_CONTROL_CYC,
     "{events: CSwitch, buffer-size: 32, bandwidth: 30}", .overflows = true},
};

struct comparison {
    const struct truth *truth;
    const struct way *way;
    struct pt_decoder *decoder;
    struct pt_visitor inner;
    uint64_t in_buffers; /* instructions */

    /* For the piece at hand. */
    const GArray *expected;
    size_t next; /* in that, or SIZE_MAX until the trace tells */
    GByteArray *packets;
    GArray *decoded; /* of struct truth_step */
    unsigned overflows;
};

static uint64_t instruction_count;
static uint64_t overflow_count;

static const struct truth_step *step_at(const GArray *steps, size_t index)
{
    return &g_array_index(steps, struct truth_step, index);
}

/* ---- Ours ---- */

static void on_event(void *context, enum ipt_event event, uint64_t address)
{
    struct comparison *comparison = context;
    const GArray *expected = comparison->expected;

    if (event == IPT_EVENT_START && comparison->next == SIZE_MAX) {
        size_t low = 0;

        for (size_t step = 1ULL << g_bit_storage(expected->len); step != 0; step /= 2) {
            const bool is_earlier =
                low + step <= expected->len && step_at(expected, low + step - 1)->time <
                                                   ipt_clock_now(&comparison->decoder->flow.clock);
            low += is_earlier ? step : 0;
        }
        comparison->next = low;
    }
}

static void on_block(void *context, const struct ipt_block *block, unsigned count)
{
    struct comparison *comparison = context;
    const struct ipt_flow *flow = &comparison->decoder->flow;

    for (unsigned i = 0; i < count; i++, comparison->next++) {
        assert_true(comparison->next < comparison->expected->len);

        const struct truth_step *step = step_at(comparison->expected, comparison->next);

        if (ipt_block_address(block, i) != step->address) {
            fail_msg("0x%" PRIx64 " for 0x%" PRIx64 ", at offset 0x%" PRIx64 " and time %" PRIu64,
                     ipt_block_address(block, i), step->address, flow->offset, step->time);
        }
        g_array_append_vals(comparison->decoded, step, 1);
    }
    /* With CYC, a TIP has the time at which its branch was done. */
    if (block->exit == IPT_EXIT_INDIRECT_CALL && count == block->count && flow->clock.cycles != 0) {
        assert_int_equal(ipt_clock_now(&flow->clock),
                         step_at(comparison->expected, comparison->next - 1)->time + 1);
    }
}

static void on_gap(void *context, const struct ipt_gap *gap)
{
    struct comparison *comparison = context;

    if (gap->cause != IPT_GAP_OVERFLOW || !comparison->way->overflows) {
        pt_warn_of_gap(&comparison->decoder->piece, gap);
        fail();
    }
    comparison->overflows++;
    comparison->next = SIZE_MAX;
}

/* ---- libipt's. It gets the code as it was when the next instruction ran. ---- */

static size_t read_for_libipt(void *context, uint64_t done, uint64_t address, uint8_t *bytes,
                              size_t size)
{
    const struct comparison *comparison = context;
    const GArray *steps = comparison->decoded;
    const uint64_t time = done < steps->len ? step_at(steps, done)->time : UINT64_MAX;

    return pt_code_read(comparison->decoder->code, (struct pt_moment){.time = time}, address, bytes,
                        size);
}

static void compare_with_libipt(struct comparison *comparison)
{
    const struct subject subject = {.trace = comparison->packets->data,
                                    .trace_size = comparison->packets->len,
                                    .read = read_for_libipt,
                                    .context = comparison,
                                    .rates = comparison->decoder->piece.rates};
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const struct decoded theirs = decode_libipt_instructions(&subject, addresses);

    assert_int_equal(theirs.gap_count, comparison->overflows);
    assert_int_equal(theirs.time, ipt_clock_now(&comparison->decoder->flow.clock));

    /* Where an overflow takes the TIP behind a FUP, libipt leaves out what led to the FUP. */
    size_t matched = 0;

    for (size_t i = 0; i < comparison->decoded->len && matched < addresses->len; i++) {
        matched +=
            g_array_index(addresses, uint64_t, matched) == step_at(comparison->decoded, i)->address;
    }
    assert_int_equal(matched, addresses->len);
    assert_true(comparison->decoded->len - matched <=
                (size_t)comparison->overflows * LONGEST_STRETCH);
}

/* ---- Pieces ---- */

static bool begin(void *context, const struct pt_piece *piece)
{
    struct comparison *comparison = context;
    const struct truth *truth = comparison->truth;

    comparison->expected =
        piece->threads
            ? truth->cpus[piece->cpu].by_host
            : truth_of_buffer(truth, piece->cpu, piece->event ? 0 : piece->tid, piece->time);
    comparison->next = piece->threads ? 0 : SIZE_MAX;
    comparison->overflows = 0;
    g_byte_array_set_size(comparison->packets, 0);
    g_array_set_size(comparison->decoded, 0);
    return comparison->inner.begin(comparison->decoder, piece);
}

static bool feed(void *context, const uint8_t *bytes, size_t size)
{
    const struct comparison *comparison = context;

    g_byte_array_append(comparison->packets, bytes, (guint)size);
    return comparison->inner.feed(comparison->decoder, bytes, size);
}

static void end(void *context)
{
    struct comparison *comparison = context;
    const struct pt_piece *piece = &comparison->decoder->piece;

    comparison->inner.end(comparison->decoder);
    if (comparison->next < comparison->expected->len) {
        assert_true(!piece->threads &&
                    step_at(comparison->expected, comparison->next)->time > piece->time);
    }
    compare_with_libipt(comparison);
    comparison->in_buffers += piece->threads ? 0 : comparison->decoded->len;
    instruction_count += comparison->decoded->len;
    overflow_count += comparison->overflows;
}

static void add_length(void *key, void *steps, void *sum)
{
    *(uint64_t *)sum += ((GArray *)steps)->len;
}

static void compare(const struct truth *truth, const struct way *way, bool has_ended_well)
{
    g_autoptr(pt_code_t) code = pt_code_new();
    g_autoptr(pt_input_t) input = pt_input_open("run.trace", code, NULL);
    g_autoptr(pt_decoder_t) decoder = pt_decoder_new(code, NULL);
    g_autoptr(GByteArray) packets = g_byte_array_new();
    g_autoptr(GArray) decoded = g_array_new(FALSE, FALSE, sizeof(struct truth_step));
    struct comparison comparison = {
        truth, way, decoder, pt_decoder_visitor(decoder), .packets = packets, .decoded = decoded};
    uint64_t traced = 0;

    decoder->sink = (struct pt_sink){
        .on_block = on_block, .on_event = on_event, .on_gap = on_gap, .context = &comparison};
    assert_true(
        pt_input_visit(input, &(struct pt_visitor){begin, feed, end, NULL, &comparison}, NULL));
    assert_true(decoder->flow.psb_count != 0);
    if (way->is_whole && has_ended_well) {
        g_hash_table_foreach(truth->by_buffer, add_length, &traced);
        assert_int_equal(comparison.in_buffers, traced);
    }
}

/* ---- Runs ---- */

/* The run finds the host's units on, and leaves them as they are. */
static void program_host(struct truth *truth, const struct way *way)
{
    struct machine *machine = run_machine(truth->run);
    const struct module *kernel = system_module(run_system(truth->run), 0);
    struct cpu_registers registers;

    emulator_get_registers(simulator_cpu(machine, 0), &registers);
    truth->hosts = (struct truth_settings){
        .control = way->control ?: ON | BOTH,
        .cr3_match = registers.cr3,
        .ranges = {kernel->base, kernel->base + kernel->pe.size - 1},
    };
    simulator_write_pt(machine, IPT_MSR_CR3_MATCH, truth->hosts.cr3_match);
    simulator_write_pt(machine, IPT_MSR_RANGES, truth->hosts.ranges[0]);
    simulator_write_pt(machine, IPT_MSR_RANGES + 1, truth->hosts.ranges[1]);
    simulator_write_pt(machine, IPT_MSR_CONTROL, way->control);
}

static struct scenario *read_scenario(const char *path, enum architecture arch,
                                      const struct way *way)
{
    g_autoptr(GBytes) file = scratch_read(path);
    g_autofree char *text = g_strdup_printf("%.*s\n%s%s\n", (int)g_bytes_get_size(file),
                                            (char *)g_bytes_get_data(file, NULL),
                                            *way->key ? "processor-trace: " : "", way->key);
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    struct scenario *scenario = scenario_read_text(path, bytes, &arch, NULL);

    assert_non_null(scenario);
    scenario->traces_cpus = false;
    return scenario;
}

/* With the host's units off, and nobody looking on. */
static json_t *run_plainly(const struct scenario *scenario)
{
    static const volatile sig_atomic_t never;
    struct run *run = run_prepare(scenario, BUILT("guest"), NULL);

    assert_true(run && run_execute(run, NULL, NULL, &never, NULL));

    json_t *report = run_report(run);

    run_free(run);
    return report;
}

static void try_way(const char *path, enum architecture arch, const struct way *way)
{
    struct scenario *scenario = read_scenario(path, arch, way);
    g_autoptr(json_t) plain = run_plainly(scenario);
    struct run *run = run_prepare(scenario, BUILT("guest"), NULL);
    g_autoptr(FILE) console = fopen("/dev/null", "we");
    struct truth truth;

    scenario->traces_cpus = true;
    assert_true(run && run_start(run, "run.trace", console, NULL));
    truth_init(&truth, run);
    while (!run_is_over(run)) {
        if (run_system(run)->kernel.thread_list != 0 && truth.hosts.control == 0) {
            program_host(&truth, way);
        }
        assert_true(run_advance(run, NULL));
    }
    truth_finish(&truth);
    assert_true(run_conclude(run, NULL) && run_close_trace(run, NULL));

    g_autoptr(json_t) report = run_report(run);

    json_object_del(report, "last_branches");
    if (!json_equal(report, plain)) {
        fail_msg("%s\nis, without a trace,\n%s", json_dumps(report, 0), json_dumps(plain, 0));
    }
    compare(&truth, way, run_result(run)->outcome == OUTCOME_OK);
    truth_clear(&truth);
    run_free(run);
    scenario_free(scenario);
}

static const char *choice;

static void decoded_is_what_ran(void **path)
{
    static size_t turn;
    struct scenario_outline outline;

    assert_true(scenario_read_outline(*path, &outline, NULL));
    for (size_t arch = 0; arch < MAX(outline.arch_count, 1); arch++) {
        const size_t own = strcmp(choice, "first") == 0 ? 0 : (turn + arch) % COUNT_OF(ways);

        for (size_t i = 0; i < COUNT_OF(ways); i++) {
            if (i == own || strcmp(choice, "all") == 0) {
                print_message("%s: %s\n", arch_name(outline.archs[arch]), ways[i].name);
                try_way(*path, outline.archs[arch], &ways[i]);
            }
        }
    }
    turn++;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        return 2;
    }
    const size_t count = (size_t)argc - 2;
    g_autofree struct CMUnitTest *tests = g_new(struct CMUnitTest, count);
    g_auto(GStrv) paths = g_new0(char *, count + 1);

    choice = argv[1];
    for (size_t i = 0; i < count; i++) {
        paths[i] = g_canonicalize_filename(argv[i + 2], NULL);
        tests[i] = (struct CMUnitTest){argv[i + 2], decoded_is_what_ran, .initial_state = paths[i]};
    }
    const int failures =
        _cmocka_run_group_tests("runs", tests, count, scratch_enter, scratch_leave);

    printf("%" PRIu64 " instructions compared, over %" PRIu64 " overflows\n", instruction_count,
           overflow_count);
    return failures != 0 || (strcmp(choice, "first") != 0 && overflow_count == 0);
}
