/* Probes on real code: on the host's CPU, and inside the kernel on both machines. */
#include "cores/probe/fbt.h"

#include "cores/log/reader.h"
#include "cores/patch/plan.h"
#include "cores/probe/seh.h"
#include "cores/probe/thunk.h"
#include "cores/tests/test.h"

#ifdef _WIN32
#define EXECUTABLE_DATA __attribute__((section(".arena"))) /* The linker makes it executable. */

int fbt_unwind_handler(void);
int fbt_unwind_handler(void)
{
    return 1; /* ExceptionContinueSearch. No exception passes a probe here. */
}

static void allow_execution(void *memory, size_t size)
{
}
#else
#include <sys/mman.h>

#define EXECUTABLE_DATA

static void allow_execution(void *memory, size_t size)
{
    assert_int_equal(mprotect(memory, size, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
}
#endif

enum {
    CODE_SIZE = 2048,
    MAX_EVENTS = 1024,
    STACKS = 2,
    DEPTH = 400,
    BOTH = FBT_ENTRY | FBT_RETURN,
};

extern const uint8_t subjects_start[], subjects_end[], subject_increment[], subject_sum[],
    subject_loads_constant[], subject_takes_address[], subject_starts_with_call[],
    subject_starts_with_indirect_call[], subject_tail_calls[], subject_loops[],
    subject_sets_flags[], subject_starts_with_branch[], subject_is_jumped_out_of[],
    subject_jumps_out[], subject_does_nothing[], subject_checks_registers[];

#ifdef __i386__
typedef __attribute__((fastcall)) uintptr_t subject_function(uintptr_t, const void *);
#else
typedef __attribute__((ms_abi)) uintptr_t subject_function(uintptr_t, const void *);
#endif

struct fbt_engine fbt_thunk_engine;

static EXECUTABLE_DATA _Alignas(4096) struct {
    uint8_t code[CODE_SIZE];
    struct fbt_stub stubs[32];
} arena;

static _Alignas(LOG_CACHE_LINE) uint8_t log_memory[512 + sizeof(struct log_slot) * 2 * MAX_EVENTS];
static struct {
    _Alignas(8) struct shadow_table table;
    uint8_t stacks[STACKS * (sizeof(struct shadow_stack) + DEPTH * sizeof(struct shadow_frame))];
} shadows[2]; /* for threads and for regions */
static uint8_t marks[CODE_SIZE];
static uint32_t probe_count;
static uintptr_t current_thread;

static char history[MAX_EVENTS * 2 + 1];
static size_t history_length;
static uint64_t last_value;
static struct log_event last_entry;
static uint64_t lost;

static __attribute__((target("general-regs-only"))) void identify(struct fbt_caller *caller)
{
    caller->thread = current_thread;
    caller->time = 1;
    caller->pid = 4;
    caller->tid = 8;
    caller->cpu = 0;
    caller->stack_top = 0; /* With a table for regions, no stack is the thread's own. */
    caller->stack_size = 0;
}

static void reset(void)
{
    allow_execution(&arena, sizeof(arena));
    __builtin_memcpy(arena.code, subjects_start, (size_t)(subjects_end - subjects_start));
    __builtin_memset(marks, 0, sizeof(marks));
    probe_count = 0;
    current_thread = 0x1000;
    fbt_thunk_engine = (struct fbt_engine){
        .identify = identify, .log = (void *)log_memory, .shadow = &shadows[0].table};
    for (size_t i = 0; i < COUNT_OF(shadows); i++) {
        shadows[i].table = (struct shadow_table){.stack_count = STACKS, .frame_count = DEPTH};
        shadow_table_init(&shadows[i].table);
    }
    log_buffer_init(fbt_thunk_engine.log, 1, 2 * MAX_EVENTS);
}

static uint8_t *copy_of(const uint8_t *subject)
{
    return arena.code + (subject - subjects_start);
}

/* Probes are called a, b, c in the history. */
static void probe(const uint8_t *subject, uint32_t events)
{
    const uint32_t offset = (uint32_t)(subject - subjects_start);
    struct fbt_stub *stub = &arena.stubs[probe_count];
    const struct patch_planner planner = {
        x86_mode_for(sizeof(void *)), arena.code, marks, CODE_SIZE, false, false, false};
    struct patch_site site;
    struct patch patch;

    __builtin_memset(marks + offset - 5, PATCH_MARK_PADDING, 5);
    marks[offset + 1] = subject == subject_does_nothing ? PATCH_MARK_PADDING : 0;
    assert_int_equal(patch_plan(&planner, offset, &site), PATCH_OK);
    fbt_probe_init(&stub->probe, probe_count++, events, 1, 0);
    assert_int_equal(fbt_prepare(stub, (uintptr_t)stub, &site, copy_of(subject), &patch), PATCH_OK);
    patch_apply(&patch, copy_of(subject));
}

static void note_event(void *context, const struct log_event *event)
{
    history[history_length++] = "+-!"[event->kind];
    history[history_length++] = (char)('a' + event->probe);
    last_value = event->value;
    if (event->kind == LOG_ENTRY) {
        last_entry = *event;
    }
}

static void read_history(void)
{
    struct log_reader reader;

    assert_true(log_reader_open(&reader, log_memory, sizeof(log_memory)));
    history_length = 0;
    log_reader_finish(&reader, note_event, NULL);
    history[history_length] = '\0';
    lost = log_reader_lost(&reader);
}

static __attribute__((no_sanitize("function"))) uintptr_t call(const uint8_t *subject,
                                                               uintptr_t argument)
{
    const uintptr_t result =
        ((subject_function *)copy_of(subject))(argument, copy_of(subject_increment));

    read_history();
    return result;
}

static void moved_instructions_do_what_they_did(void **state)
{
    static const struct {
        const uint8_t *subject;
        uintptr_t result;
    } cases[] = {
        {subject_increment, 42},
        {subject_loads_constant, (uintptr_t)0x1122334455667788},
        {subject_takes_address, (uintptr_t)0x1122334455667788},
        {subject_starts_with_call, 5},
        {subject_starts_with_indirect_call, 142},
        {subject_tail_calls, 42},
        {subject_loops, 7},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reset();
        assert_int_equal(call(cases[i].subject, 41), cases[i].result);
        probe(cases[i].subject, BOTH);
        assert_int_equal(call(cases[i].subject, 41), cases[i].result);
        assert_string_equal(history, "+a-a");
        assert_int_equal(last_value, cases[i].result);
    }
}

static void a_moved_branch_sees_the_callers_flags(void **state)
{
    reset();
    probe(subject_starts_with_branch, BOTH);
    assert_int_equal(call(subject_sets_flags, 0), 1);
    assert_int_equal(call(subject_sets_flags, 3), 0);
    assert_string_equal(history, "+a-a");
}

static void registers_and_flags_survive(void **state)
{
    reset();
    probe(subject_does_nothing, BOTH);
    assert_int_equal(call(subject_checks_registers, 0), 0);
    assert_string_equal(history, "+a-a");
}

static void a_tail_call_nests_in_its_caller(void **state)
{
    reset();
    probe(subject_tail_calls, BOTH);
    probe(subject_increment, BOTH);
    assert_int_equal(call(subject_tail_calls, 1), 2);
    assert_string_equal(history, "+a+b-b-a");
}

static void a_call_that_is_jumped_out_of_ends_as_unwound(void **state)
{
    reset();
    probe(subject_is_jumped_out_of, BOTH);
    probe(subject_jumps_out, BOTH);
    assert_int_equal(call(subject_is_jumped_out_of, 0), 9);
    assert_string_equal(history, "+a+b!b-a");
}

static void a_probe_logs_only_the_events_that_it_wants(void **state)
{
    reset();
    probe(subject_tail_calls, FBT_ENTRY);
    probe(subject_increment, FBT_RETURN);
    call(subject_tail_calls, 1);
    assert_string_equal(history, "+a-b");
    fbt_probe_set_events(&arena.stubs[0].probe, 0);
    assert_int_equal(call(subject_tail_calls, 1), 2);
    assert_string_equal(history, "-b");
}

static void calls_beyond_the_depth_limit_run_and_are_counted(void **state)
{
    reset();
    probe(subject_sum, BOTH);
    assert_int_equal(call(subject_sum, DEPTH - 1), (DEPTH - 1) * DEPTH / 2);
    assert_int_equal(history_length, 2 * 2 * DEPTH);
    assert_int_equal(lost, 0);
    assert_int_equal(call(subject_sum, DEPTH + 9), (DEPTH + 9) * (DEPTH + 10) / 2);
    assert_int_equal(history_length, 2 * 2 * DEPTH);
    assert_int_equal(lost, 2 * 10);
}

static void stacks_come_back_from_finished_and_from_dead_threads(void **state)
{
    bool claimed;

    reset();
    probe(subject_increment, BOTH);
    for (unsigned i = 0; i < 10 * STACKS; i++, current_thread += 0x100) {
        call(subject_increment, 0);
        assert_string_equal(history, "+a-a");
    }
    for (uintptr_t thread = 1; thread <= STACKS; thread++) {
        assert_non_null(shadow_claim(fbt_thunk_engine.shadow, thread, &claimed));
    }
    assert_int_equal(call(subject_increment, 0), 1);
    assert_true(history_length == 0 && lost == 2);
    shadow_forget_thread(fbt_thunk_engine.shadow, 1);
    call(subject_increment, 0);
    assert_string_equal(history, "+a-a");
}

static void unwinding_leaves_newer_calls_in_place(void **state)
{
    bool claimed;

    reset();
    struct shadow_stack *stack = shadow_claim(fbt_thunk_engine.shadow, current_thread, &claimed);
    const uintptr_t calls[][2] = {
        {0x900, 0xaaa}, {0x900, fbt_return_thunk_for(FBT_RETURNS, 0x900)}, {0x800, 0xbbb}};

    for (uint32_t i = 0; i < COUNT_OF(calls); i++) {
        const uint32_t tag = i << 8 | BOTH | (i == 0 ? SHADOW_CLAIM : 0);

        seh_borrow_record(shadow_push(stack, calls[i][0], calls[i][1], tag));
    }
    assert_int_equal(fbt_real_return_address(&fbt_thunk_engine, 0x900), 0xaaa);
    assert_int_equal(fbt_unwind(&fbt_thunk_engine, 0x900, 5), 0xaaa);
    assert_int_equal(fbt_real_return_address(&fbt_thunk_engine, 0x900), 0);
    assert_int_equal(fbt_unwind(&fbt_thunk_engine, 0x800, 5), 0xbbb);
    assert_int_equal(stack->owner, 0);
    call(subject_increment, 0);
    assert_string_equal(history, "!b!a!c");
}

/* Made-up stacks, on which the tests below make calls by hand. */
static _Alignas(SHADOW_REGION_SIZE) uintptr_t stacks[2][SHADOW_REGION_SIZE / sizeof(uintptr_t)];

static void enter_at(uintptr_t *slot, uint32_t number, uintptr_t return_address)
{
    static const uintptr_t registers[FBT_ARGUMENT_REGISTERS];
    struct fbt_probe entered;

    fbt_probe_init(&entered, number, BOTH, 0, 0);
    *slot = return_address;
    fbt_enter(&fbt_thunk_engine, &entered, slot, registers);
}

static uintptr_t return_from(uintptr_t *slot)
{
    fbt_on_return(0, slot);
    read_history();
    return *slot;
}

static void arguments_come_from_registers_and_then_from_the_stack(void **state)
{
    static const uintptr_t registers[] = {100, 101, 102, 103};
    uintptr_t *slot = stacks[0];
    struct fbt_probe entered;

    for (unsigned in_registers = 0; in_registers <= FBT_ARGUMENT_REGISTERS; in_registers++) {
        for (unsigned count = in_registers; count <= LOG_MAX_ARGUMENTS; count++) {
            reset();
            for (size_t i = in_registers; i < count; i++) {
                slot[1 + FBT_HOME_WORDS + i - in_registers] = 100 + i;
            }
            fbt_probe_init(&entered, 0, BOTH, (uint8_t)in_registers,
                           (uint8_t)(count - in_registers));
            fbt_enter(&fbt_thunk_engine, &entered, slot, registers);
            return_from(slot);
            assert_int_equal(last_entry.argument_count, count);
            for (size_t i = 0; i < count; i++) {
                assert_int_equal(last_entry.arguments[i], 100 + i);
            }
        }
    }
}

static void a_new_call_in_a_slot_ends_the_calls_that_were_left_there(void **state)
{
    reset();
    enter_at(&stacks[0][30], 0, 0xaaa);
    enter_at(&stacks[0][20], 1, 0xbbb);
    enter_at(&stacks[0][10], 2, 0xccc);
    enter_at(&stacks[0][20], 3, 0xddd);
    assert_int_equal(return_from(&stacks[0][20]), 0xddd);
    assert_string_equal(history, "+a+b+c!c!b+d-d");
    assert_int_equal(return_from(&stacks[0][30]), 0xaaa);
}

/* The stack may lie in an older call's frame. */
static void a_call_above_the_newest_leaves_it_alone(void **state)
{
    reset();
    enter_at(&stacks[0][10], 0, 0xaaa);
    enter_at(&stacks[0][20], 1, 0xbbb);
    assert_int_equal(return_from(&stacks[0][20]), 0xbbb);
    assert_int_equal(return_from(&stacks[0][10]), 0xaaa);
    assert_string_equal(history, "-a");
}

static void calls_on_other_stacks_end_in_any_order_and_on_any_thread(void **state)
{
    reset();
    shadows[0].table.regions_distance = sizeof(shadows[0]);
    enter_at(&stacks[1][20], 0, 0xaaa);
    enter_at(&stacks[0][20], 1, 0xbbb);
    shadow_forget_thread(fbt_thunk_engine.shadow, current_thread++);
    assert_int_equal(return_from(&stacks[1][20]), 0xaaa);
    assert_string_equal(history, "+a+b-a");
    assert_int_equal(return_from(&stacks[0][20]), 0xbbb);
    assert_string_equal(history, "-b");
}

static void letting_go_restores_only_a_slot_that_still_has_its_thunk(void **state)
{
    uintptr_t *slot = &stacks[0][20];

    reset();
    enter_at(slot, 0, 0xaaa);
    enter_at(slot, 1, *slot); /* a tail call */

    const struct shadow_frame *frames =
        shadow_find(fbt_thunk_engine.shadow, current_thread)->frames;
    fbt_let_go(&frames[1]);
    fbt_let_go(&frames[0]);
    assert_int_equal(*slot, 0xaaa);
    *slot = 5;
    fbt_let_go(&frames[0]);
    assert_int_equal(*slot, 5);
}

#ifdef __i386__
extern const uint8_t subject_pops_arguments[], subject_pops_the_most[], subject_passes_the_most[],
    subject_halves[], subject_calls_back[];

int _fltused; /* Code with floating point refers to it. */

static void a_callee_may_pop_its_arguments(void **state)
{
    typedef __attribute__((stdcall)) uint64_t joiner(uint32_t low, uint32_t high);

    reset();
    probe(subject_pops_arguments, BOTH);
    probe(subject_passes_the_most, BOTH);
    probe(subject_pops_the_most, BOTH);
    assert_int_equal(((joiner *)copy_of(subject_pops_arguments))(1, 2), 0x200000001);
    assert_int_equal(call(subject_passes_the_most, 0), 77);
    assert_string_equal(history, "+a-a+b+c-c-b");
}

static void an_x87_result_survives(void **state)
{
    reset();
    probe(subject_halves, BOTH);
    assert_true(((double (*)(double))copy_of(subject_halves))(5.0) == 2.5);
    read_history();
    assert_string_equal(history, "+a-a");
}

enum {
    ACCESS_VIOLATION = (int)0xc0000005,
    EXECUTE_HANDLER = 1,
};

static volatile unsigned cleanups;

static __attribute__((noinline)) void fault(void)
{
    __asm__ volatile("movl $1, 0" : : : "memory");
}

static void call_through_probe(void (*function)(void))
{
    ((subject_function *)copy_of(subject_calls_back))((uintptr_t)function, NULL);
}

static __attribute__((noinline)) void fault_under_finally(void)
{
    __try {
        call_through_probe(fault);
    } __finally {
        cleanups++;
    }
}

static __attribute__((noinline)) void catch_fault(void)
{
    __try {
        call_through_probe(fault_under_finally);
    } __except (EXECUTE_HANDLER) {
        cleanups++;
    }
}

static void an_exception_ends_the_calls_that_it_passes(void **state)
{
    reset();
    probe(subject_calls_back, BOTH);
    for (unsigned round = 1; round <= 2 * STACKS; round++, current_thread += 0x100) {
        catch_fault();
        read_history();
        assert_int_equal(cleanups, 2 * round);
        assert_int_equal(last_value, (uint32_t)ACCESS_VIOLATION);
        assert_string_equal(history, "+a+a!a!a");
    }
    call(subject_calls_back, (uintptr_t)catch_fault);
    assert_string_equal(history, "+a+a+a!a!a-a");
}

static void do_nothing(void)
{
}

/* If the call kept the record, the exception would find a proxy with no handler behind it. */
static void a_call_that_returns_gives_its_record_back(void **state)
{
    volatile bool was_caught = false;

    reset();
    probe(subject_calls_back, BOTH);
    __try {
        call_through_probe(do_nothing);
        fault();
    } __except (EXECUTE_HANDLER) {
        was_caught = true;
    }
    read_history();
    assert_true(was_caught);
    assert_string_equal(history, "+a-a");
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moved_instructions_do_what_they_did),
        cmocka_unit_test(a_moved_branch_sees_the_callers_flags),
        cmocka_unit_test(registers_and_flags_survive),
        cmocka_unit_test(a_tail_call_nests_in_its_caller),
        cmocka_unit_test(a_call_that_is_jumped_out_of_ends_as_unwound),
        cmocka_unit_test(a_probe_logs_only_the_events_that_it_wants),
        cmocka_unit_test(calls_beyond_the_depth_limit_run_and_are_counted),
        cmocka_unit_test(stacks_come_back_from_finished_and_from_dead_threads),
        cmocka_unit_test(unwinding_leaves_newer_calls_in_place),
        cmocka_unit_test(arguments_come_from_registers_and_then_from_the_stack),
        cmocka_unit_test(a_new_call_in_a_slot_ends_the_calls_that_were_left_there),
        cmocka_unit_test(a_call_above_the_newest_leaves_it_alone),
        cmocka_unit_test(calls_on_other_stacks_end_in_any_order_and_on_any_thread),
        cmocka_unit_test(letting_go_restores_only_a_slot_that_still_has_its_thunk),

#ifdef __i386__
        cmocka_unit_test(a_callee_may_pop_its_arguments),
        cmocka_unit_test(an_x87_result_survives),
        cmocka_unit_test(an_exception_ends_the_calls_that_it_passes),
        cmocka_unit_test(a_call_that_returns_gives_its_record_back),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
