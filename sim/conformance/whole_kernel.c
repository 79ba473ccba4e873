/* With a probe on every function of the kernel, the conformance driver prints the same. */
#include "sim/tests/ntsim.h"
#include "sim/trace/reader.h"

#define DRIVER_x64 BUILT("fixtures/conformance.sys")
#define DRIVER_x86 BUILT("fixtures/x86/conformance.sys")

struct configuration {
    const char *driver;
    const char *machine;
    const char *cpus;
    const char *option; /* or NULL */
};

/* Each of these must be seen to return. */
static const char *const landmarks[] = {
    /* the memory manager */
    "MmAccessFault",
    "MiAllocateFrame",
    "MiPageIn",
    "MiAllocatePool",
    /* exception dispatch */
    "KiDispatchException",
    "RtlDispatchException",
    /* the scheduler */
    "SwapContext",
    "KiSwitchThread",
    "KiReadyThread",
    "KiWait",
    /* trap handlers */
    "KiDispatchTrap",
    "KiPageFault",
    "KiInvalidOpcodeFault",
    /* interrupt routines */
    "KiClockInterrupt",
    "KiDpcInterrupt",
    "KiApcInterrupt",
};

struct tally {
    GHashTable *threads;  /* for each, a GArray of the probes of its open calls */
    GHashTable *entered;  /* names */
    GHashTable *returned; /* names */
    unsigned events;
    unsigned unwinds;
};

static GArray *open_calls_of(const struct tally *tally, const struct log_event *event)
{
    /* Every CPU's idle thread has the id 0. */
    void *key = GINT_TO_POINTER(event->tid ? (int)event->tid : -1 - event->cpu);
    GArray *calls = g_hash_table_lookup(tally->threads, key);

    if (!calls) {
        calls = g_array_new(false, false, sizeof(uint32_t));
        g_hash_table_insert(tally->threads, key, calls);
    }
    return calls;
}

/* A return ends the newest call. An unwind may end an older one, while the unwinder's are open. */
static void follow(struct tally *tally, const struct log_event *event, const char *function)
{
    GArray *calls = open_calls_of(tally, event);
    unsigned depth = calls->len;

    tally->events++;
    if (event->kind == LOG_ENTRY) {
        g_array_append_val(calls, event->probe);
        g_hash_table_add(tally->entered, (void *)function);
        return;
    }
    while (event->kind == LOG_UNWIND && depth > 0 &&
           g_array_index(calls, uint32_t, depth - 1) != event->probe) {
        depth--;
    }
    if (depth == 0 || g_array_index(calls, uint32_t, depth - 1) != event->probe) {
        fail_msg("event %u, the %s of %s on thread %u, is not of its newest open call",
                 tally->events, trace_kind_name(event->kind), function, event->tid);
    }
    g_array_remove_index(calls, depth - 1);
    if (event->kind == LOG_RETURN) {
        g_hash_table_add(tally->returned, (void *)function);
    } else {
        tally->unwinds++;
    }
}

static void check_trace(void)
{
    struct trace_reader *reader = trace_reader_open("trace", NULL);
    g_autoptr(GHashTable) threads =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) entered = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) returned = g_hash_table_new(g_str_hash, g_str_equal);
    struct tally tally = {.threads = threads, .entered = entered, .returned = returned};

    assert_non_null(reader);

    const struct trace_facts *facts = trace_reader_facts(reader);
    for (const struct log_event *event; (event = trace_reader_next(reader)) != NULL;) {
        follow(&tally, event, trace_probe_of(facts, event->probe)->function);
    }
    assert_int_equal(facts->ending, TRACE_COMPLETE);
    assert_int_equal(facts->dropped, 0);
    assert_true(tally.unwinds > 0);
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        if (!g_hash_table_contains(returned, landmarks[i])) {
            fail_msg("the trace has no return of %s", landmarks[i]);
        }
    }
    print_message("%u functions armed, %u fired, %u events\n", facts->probes->len,
                  g_hash_table_size(entered), tally.events);
    trace_reader_close(reader);
}

static void it_prints_the_same(void **state)
{
    const struct configuration *run = *state;
    const struct output *output = NTSIM("run", run->driver);

    assert_status(output, 0);
    assert_contains(output->out, "done: 0 failed");

    g_autofree char *reference = g_strdup(output->out);
    output = NTSIM("run", run->driver, "--machine", run->machine, "--cpus", run->cpus, "--probe",
                   "fbt:nt:*", "-o", "trace", run->option);
    assert_status(output, 0);
    assert_string_equal(output->out, reference);
    check_trace();
}

/* The names of the functions that `fbt:nt:*` has armed. */
static GHashTable *armed_functions(const char *driver)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    assert_status(NTSIM("run", driver, "--probe", "fbt:nt:*", "-o", "trace"), 0);

    struct trace_reader *reader = trace_reader_open("trace", NULL);
    assert_non_null(reader);
    assert_non_null(trace_reader_next(reader));

    const struct trace_facts *facts = trace_reader_facts(reader);
    for (uint32_t i = 0; i < facts->probes->len; i++) {
        g_hash_table_add(names, g_strdup(trace_probe_of(facts, i)->function));
    }
    trace_reader_close(reader);
    return names;
}

static void print_reason(const char *driver, const char *function)
{
    g_autofree char *probe = g_strconcat("fbt:nt:", function, NULL);
    const struct output *output = NTSIM("run", driver, "--probe", probe);

    assert_status(output, 2);
    assert_contains(output->err, "cannot be probed: ");
    print_message("%s", output->err);
}

/* LLVM's own reader says which functions there are. Only those from C have such a record. */
static void check_share(const char *driver, const char *pdb)
{
    g_autoptr(GHashTable) armed = armed_functions(driver);
    g_autoptr(GRegex) procedure = g_regex_new("S_[GL]PROC32 [^`]*`([^`]+)`", 0, 0, NULL);
    g_autofree char *symbols = g_strdup(RUN(NTSIM_PDBUTIL, "dump", "-symbols", pdb)->out);
    g_autoptr(GMatchInfo) match = NULL;
    unsigned count = 0;
    unsigned refused = 0;

    for (g_regex_match(procedure, symbols, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *function = g_match_info_fetch(match, 1);

        count++;
        if (!g_hash_table_contains(armed, function)) {
            print_reason(driver, function);
            refused++;
        }
    }
    print_message("%u of %u C functions are armed\n", count - refused, count);
    assert_true(count > 0 && 100 * refused <= count);
}

static void all_but_a_hundredth_of_the_c_functions_are_armed(void **state)
{
    check_share(DRIVER_x64, BUILT("guest/x64/ntoskrnl.pdb"));
    check_share(DRIVER_x86, BUILT("guest/x86/ntoskrnl.pdb"));
}

#define ON(arch, machine, cpus)                                                                    \
    {                                                                                              \
        #arch "_" #machine "_" #cpus, it_prints_the_same, NULL, NULL, &(struct configuration)      \
        {                                                                                          \
            DRIVER_##arch, #machine, #cpus, NULL                                                   \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(x64, sim, 1),
        ON(x64, sim, 4),
        ON(x64, qemu, 1),
        ON(x64, qemu, 4),
        ON(x86, sim, 1),
        ON(x86, sim, 4),
        ON(x86, qemu, 1),
        ON(x86, qemu, 4),
        {"x64_sim_4_far", it_prints_the_same, NULL, NULL,
         &(struct configuration){DRIVER_x64, "sim", "4", "--far-tracer"}},
        cmocka_unit_test(all_but_a_hundredth_of_the_c_functions_are_armed),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
