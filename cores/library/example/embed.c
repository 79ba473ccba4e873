/*
 * The probe and log cores in a Linux program for x86-64. It patches a function of its own. `embed
 * CALLS [unprobed]` only makes that many calls, for a benchmark.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cores/log/reader.h"
#include "cores/patch/plan.h"
#include "cores/probe/fbt.h"

enum {
    PAGE = 4096,
    SLOT_COUNT = 1 << 16,
    READER_PAUSE = 200, /* microseconds, in which a third of the ring may fill */
    DEPTH = 64,
    KNOWN_SIZE = 32, /* bytes of code from the function's start that the planner may look at */
};

struct fbt_engine fbt_thunk_engine;

static _Alignas(PAGE) struct fbt_stub stubs[PAGE / sizeof(struct fbt_stub)];

/* Probes take arguments where Windows has them. The attribute makes room for a jump. */
static __attribute__((ms_abi, noinline, patchable_function_entry(5))) unsigned long
square(unsigned long number)
{
    return number * number;
}

/* The one thing that the cores ask of their embedder. One thread makes the calls. */
static __attribute__((target("general-regs-only"))) void identify(struct fbt_caller *caller)
{
    caller->thread = caller->pid = caller->tid = 1;
    caller->time = __builtin_ia32_rdtsc();
    caller->cpu = 0;
}

static void start_engine(void)
{
    const struct shadow_table shape = {.stack_count = 1, .frame_count = DEPTH};

    fbt_thunk_engine.identify = identify;
    fbt_thunk_engine.log =
        aligned_alloc(LOG_CACHE_LINE, align_up(log_buffer_size(1, SLOT_COUNT), LOG_CACHE_LINE));
    fbt_thunk_engine.shadow = calloc(1, shadow_table_size(&shape));
    if (!fbt_thunk_engine.log || !fbt_thunk_engine.shadow) {
        abort();
    }
    log_buffer_init(fbt_thunk_engine.log, 1, SLOT_COUNT);
    *fbt_thunk_engine.shadow = shape;
    shadow_table_init(fbt_thunk_engine.shadow);
}

static bool allow_everything(const void *start, size_t size)
{
    const uintptr_t within = (uintptr_t)start % PAGE;

    return mprotect((uint8_t *)start - within, within + size, PROT_READ | PROT_WRITE | PROT_EXEC) ==
           0;
}

static bool arm(const uint8_t *function)
{
    uint8_t marks[KNOWN_SIZE] = {0};
    const struct patch_planner planner = {
        .mode = X86_MODE_64, .image = function, .marks = marks, .size = KNOWN_SIZE};
    struct patch_site site;
    struct patch patch;

    if (!allow_everything(stubs, sizeof(stubs)) || !allow_everything(function, KNOWN_SIZE) ||
        patch_plan(&planner, 0, &site) != PATCH_OK ||
        fbt_prepare(stubs, (uintptr_t)stubs, &site, function, &patch) != PATCH_OK) {
        return false;
    }
    const struct patch_edit edit = patch_entry_edit(&patch, function);

    fbt_probe_init(&stubs->probe, 0, FBT_ENTRY | FBT_RETURN, 1, 0);
    return patch_edit_all(&edit, 1);
}

static void print_event(void *unused, const struct log_event *event)
{
    (void)unused;
    if (event->kind == LOG_ENTRY) {
        printf("square(%lu)", (unsigned long)event->arguments[0]);
    } else {
        printf(" = %lu\n", (unsigned long)event->value);
    }
}

struct counter {
    struct log_reader *reader;
    atomic_bool is_over;
    unsigned long events;
};

static void count_event(void *context, const struct log_event *event)
{
    struct counter *counter = context;

    (void)event;
    counter->events++;
}

static void *keep_counting(void *context)
{
    struct counter *counter = context;

    while (!counter->is_over) {
        log_reader_drain(counter->reader, count_event, counter);
        usleep(READER_PAUSE);
    }
    log_reader_finish(counter->reader, count_event, counter);
    return NULL;
}

static __typeof__(square) *volatile function = square; /* so that each call is made */

/* Returns how many events a second thread has read meanwhile. */
static unsigned long make_calls(struct log_reader *reader, unsigned long calls)
{
    struct counter counter = {.reader = reader};
    pthread_t thread;

    fbt_thunk_engine.log->patience = UINT32_MAX - 1; /* A writer waits rather than drops. */
    if (pthread_create(&thread, NULL, keep_counting, &counter) != 0) {
        abort();
    }
    for (unsigned long i = 0; i < calls; i++) {
        function(i);
    }
    counter.is_over = true;
    pthread_join(thread, NULL);
    return counter.events;
}

int main(int argc, char **argv)
{
    const bool is_probed = argc < 3;
    struct log_reader reader;

    start_engine();
    if ((is_probed && !arm((const uint8_t *)function)) ||
        !log_reader_open(&reader, fbt_thunk_engine.log, log_buffer_size(1, SLOT_COUNT))) {
        fputs("embed: the function cannot be patched\n", stderr);
        return EXIT_FAILURE;
    }
    if (argc > 1) {
        const unsigned long calls = strtoul(argv[1], NULL, 10);

        return make_calls(&reader, calls) == (is_probed ? 2 * calls : 0) ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
    }
    function(function(3));
    log_reader_finish(&reader, print_event, NULL);
    return EXIT_SUCCESS;
}
