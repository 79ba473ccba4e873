/* The tracepoint core, over a few bytes of code and data that only the emulator runs. */
#include "cores/probe/tp.h"

#include "cores/tests/test.h"

enum {
    CODE = 0x1001, /* where the instruction is, with one byte before it */
    DATA = 0x2000,
    DATA_SIZE = 256,
    USER_LIMIT = 0x10000,
    SYSTEM_ADDRESS = 0x20000,
    TRAP_FLAG = 0x100,
};

#define LOAD_EAX_FROM_RCX "\x8b\x01"
#define REP_STOSB         "\xf3\xaa"

static struct tp_engine engine;
static struct tracepoint point;
static struct x86_cpu cpu;
static struct tp_trap trap;

static struct {
    struct address_slot slots[2];
    uint8_t code[1 + X86_MAX_LENGTH];
    uint8_t data[DATA_SIZE];
    size_t resident; /* bytes of `data` */
    bool is_code_gone;
    bool has_no_sse;
    bool passes_on;
    struct tracepoint *newcomer; /* registers itself while code is next compared */
    unsigned hits;
    unsigned retries;
    unsigned active_in_callback;
    unsigned pauses;
} world;

static enum tp_match compare_code(uintptr_t address, const uint8_t *bytes, size_t size)
{
    if (world.newcomer) {
        assert_int_equal(tp_register(&engine, world.newcomer), TP_OK);
        assert_true(tp_enable(&engine, world.newcomer));
        world.newcomer = NULL;
    }
    if (world.is_code_gone) {
        return TP_UNREADABLE;
    }
    return __builtin_memcmp(&world.code[address - CODE + 1], bytes, size) == 0 ? TP_SAME
                                                                               : TP_DIFFERENT;
}

static bool write_code(uintptr_t address, uint8_t byte)
{
    world.code[address - CODE + 1] = byte;
    return true;
}

static bool fetch_vectors(struct tp_trap *asking)
{
    asking->cpu->xmm[1][0] = 0x5a;
    asking->fault.vector = X86_VECTOR_UD;
    return !world.has_no_sse;
}

/* Ends one of the other CPUs' traps: one that removal waits for, and no newer one. */
static void let_a_trap_end(void)
{
    world.pauses++;
    engine.active_traps[(engine.turn + 1) % 2]--;
}

static bool read_data(void *context, const struct x86_access *access, void *to,
                      struct x86_fault *fault)
{
    if (!range_fits(access->address - DATA, access->size, world.resident)) {
        return false;
    }
    __builtin_memcpy(to, &world.data[access->address - DATA], access->size);
    return true;
}

static bool write_data(void *context, const struct x86_access *access, const void *from,
                       struct x86_fault *fault)
{
    if (!range_fits(access->address - DATA, access->size, world.resident)) {
        return false;
    }
    __builtin_memcpy(&world.data[access->address - DATA], from, access->size);
    return true;
}

static bool count_hit(struct tracepoint *hit, struct tp_trap *at, bool is_retry)
{
    assert_int_equal(at->cpu->ip, hit->address);
    world.hits += !is_retry;
    world.retries += is_retry;
    world.active_in_callback = engine.active_traps[0] + engine.active_traps[1];
    return world.passes_on;
}

/* Starts afresh, with an enabled tracepoint on the instruction. */
static void place(const uint8_t *code, size_t size)
{
    static const struct tp_port port = {compare_code, write_code, fetch_vectors, let_a_trap_end};

    __builtin_memset(&world, 0, sizeof(world));
    __builtin_memset(&engine, 0, sizeof(engine));
    __builtin_memcpy(world.code + 1, code, size);
    engine.port = &port;
    engine.table = (struct address_table){world.slots, COUNT_OF(world.slots)};
    engine.user_limit = USER_LIMIT;
    cpu = (struct x86_cpu){.registers = {[X86_RCX] = DATA}};
    point = (struct tracepoint){.address = CODE, .callback = count_hit};

    assert_int_equal(x86_prepare(code, size, x86_mode_for(sizeof(void *)), &point.instruction),
                     X86_ACCEPTED);
    assert_int_equal(tp_register(&engine, &point), TP_OK);
    assert_int_equal(world.code[1], code[0]);
    assert_true(tp_enable(&engine, &point));
}

static enum tp_verdict take_trap(enum tp_chance chance)
{
    cpu.ip = CODE;
    trap = (struct tp_trap){.cpu = &cpu, .memory = {.read = read_data, .write = write_data}};

    const enum tp_verdict verdict = tp_handle_trap(&engine, &trap, chance);
    assert_int_equal(engine.active_traps[0] | engine.active_traps[1], 0);
    return verdict;
}

static void expect_trap(enum tp_verdict verdict, uintptr_t ip, unsigned hits)
{
    assert_int_equal(take_trap(TP_FIRST_CHANCE), verdict);
    assert_int_equal(cpu.ip, ip);
    assert_int_equal(world.hits, hits);
}

static void take_out(void)
{
    assert_true(tp_disable(&engine, &point));
    tp_remove(&engine, &point);
}

static void a_hit_calls_back_and_runs_the_instruction(void **state)
{
    place(BYTES(LOAD_EAX_FROM_RCX));
    world.resident = DATA_SIZE;
    world.data[0] = 42;
    assert_int_equal(world.code[1], TP_INT3);
    expect_trap(TP_RESUME, CODE + 2, 1);
    assert_int_equal(cpu.registers[X86_RAX], 42);
    assert_int_equal(world.active_in_callback, 1);

    assert_true(tp_disable(&engine, &point));
    assert_memory_equal(world.code + 1, LOAD_EAX_FROM_RCX, 2);
}

static void an_address_takes_one_tracepoint(void **state)
{
    struct tracepoint others[] = {{.address = CODE}, {.address = CODE + 2}, {.address = CODE + 4}};

    place(BYTES("\x90"));
    assert_int_equal(tp_register(&engine, &others[0]), TP_ADDRESS_TAKEN);
    assert_int_equal(tp_register(&engine, &others[1]), TP_OK);
    assert_int_equal(tp_register(&engine, &others[2]), TP_TABLE_FULL);
    take_out();
    assert_int_equal(tp_register(&engine, &others[0]), TP_OK);
}

static void removal_waits_for_active_traps(void **state)
{
    place(BYTES("\x90"));
    engine.active_traps[0] = 2;
    engine.active_traps[1] = 3;
    take_out();
    assert_int_equal(world.pauses, 5);
    assert_int_equal(engine.active_traps[0] | engine.active_traps[1], 0);
}

static void foreign_breakpoints_are_passed_on(void **state)
{
    place(BYTES("\x90"));
    take_out();
    world.code[1] = TP_INT3;
    expect_trap(TP_PASS_ON, CODE, 0);

    __builtin_memcpy(world.code, "\xcd\x03", 2);
    expect_trap(TP_PASS_ON, CODE, 0);

    world.code[1] = 0x90;
    world.is_code_gone = true;
    expect_trap(TP_PASS_ON, CODE, 0);
}

static void a_trap_that_comes_late_is_not_foreign(void **state)
{
    place(BYTES("\x03\xc1")); /* add eax, ecx */
    assert_true(tp_disable(&engine, &point));
    expect_trap(TP_RESUME, CODE + 2, 1);

    tp_remove(&engine, &point);
    expect_trap(TP_RESUME, CODE, 1);

    world.newcomer = &point;
    expect_trap(TP_RESUME, CODE, 1);
    expect_trap(TP_RESUME, CODE + 2, 2);
}

static void a_second_chance_restores_the_byte(void **state)
{
    place(BYTES("\x90"));
    world.passes_on = true;
    expect_trap(TP_PASS_ON, CODE, 1);
    assert_int_equal(world.code[1], TP_INT3);

    assert_int_equal(take_trap(TP_SECOND_CHANCE), TP_RESUME);
    assert_int_equal(cpu.ip, CODE);
    assert_int_equal(world.code[1], 0x90);
    assert_int_equal(world.hits, 1);
}

static void an_instruction_that_has_changed_goes_back_to_the_cpu(void **state)
{
    place(BYTES("\xb0\x01")); /* mov al, 1 */
    world.code[2] = 2;
    expect_trap(TP_RESUME, CODE, 0);
    assert_memory_equal(world.code + 1, "\xb0\x02", 2);
}

static void the_retry_after_a_page_fault_is_no_new_hit(void **state)
{
    place(BYTES(LOAD_EAX_FROM_RCX));
    expect_trap(TP_FAULTED, CODE, 1);
    assert_int_equal(trap.fault.vector, X86_VECTOR_PF);
    assert_int_equal(trap.fault.address, DATA);

    cpu.registers[X86_RSP] = 0x8000; /* Meanwhile, another thread. */
    expect_trap(TP_FAULTED, CODE, 2);

    world.resident = DATA_SIZE;
    expect_trap(TP_RESUME, CODE + 2, 2);
    cpu.registers[X86_RSP] = 0;
    expect_trap(TP_RESUME, CODE + 2, 2);
    assert_int_equal(world.retries, 2);
    expect_trap(TP_RESUME, CODE + 2, 3);
}

static void the_same_fault_again_is_a_new_hit_only_in_user_memory(void **state)
{
    place(BYTES(LOAD_EAX_FROM_RCX));
    expect_trap(TP_FAULTED, CODE, 1);
    expect_trap(TP_FAULTED, CODE, 2);

    cpu.registers[X86_RCX] = SYSTEM_ADDRESS;
    expect_trap(TP_FAULTED, CODE, 3);
    expect_trap(TP_FAULTED, CODE, 3);
}

static void faults_that_are_never_retried_make_room(void **state)
{
    const unsigned many = 8 * TP_RETRY_SETS * TP_RETRY_WAYS;
    const unsigned waiting = TP_RETRY_WAYS;

    place(BYTES(LOAD_EAX_FROM_RCX));
    for (unsigned i = 1; i <= many; i++) {
        cpu.registers[X86_RSP] = i;
        expect_trap(TP_FAULTED, CODE, i);
    }
    world.resident = DATA_SIZE;
    for (unsigned i = 0; i < waiting; i++) {
        cpu.registers[X86_RSP] = many - i;
        expect_trap(TP_RESUME, CODE + 2, many);
    }
}

static void a_divide_error_is_a_hit_each_time(void **state)
{
    place(BYTES("\xf7\xf3")); /* div ebx */
    expect_trap(TP_FAULTED, CODE, 1);
    expect_trap(TP_FAULTED, CODE, 2);
    assert_int_equal(trap.fault.vector, X86_VECTOR_DE);
}

static void a_long_string_instruction_is_one_hit(void **state)
{
    place(BYTES(REP_STOSB));
    cpu = (struct x86_cpu){.registers = {[X86_RAX] = 7, [X86_RCX] = 100, [X86_RDI] = DATA}};
    world.resident = 90;
    expect_trap(TP_RESUME, CODE, 1);
    assert_int_equal(cpu.registers[X86_RCX], 100 - TP_MAX_ITERATIONS);

    expect_trap(TP_FAULTED, CODE, 1);
    assert_int_equal(cpu.registers[X86_RCX], 10);

    world.resident = DATA_SIZE;
    expect_trap(TP_RESUME, CODE + 2, 1);
    assert_memory_equal(world.data + 98, "\7\7\0", 3);
}

static void each_iteration_is_a_single_step(void **state)
{
    place(BYTES(REP_STOSB));
    cpu = (struct x86_cpu){.registers = {[X86_RCX] = 2, [X86_RDI] = DATA}, .flags = TRAP_FLAG};
    world.resident = DATA_SIZE;
    expect_trap(TP_STEPPED, CODE, 1);
    expect_trap(TP_STEPPED, CODE + 2, 1);
}

static void vector_registers_are_fetched_for_those_that_use_them(void **state)
{
    place(BYTES("\x90"));
    expect_trap(TP_RESUME, CODE + 1, 1);
    assert_int_equal(cpu.xmm[1][0], 0);

    place(BYTES("\x0f\x28\xc1")); /* movaps xmm0, xmm1 */
    expect_trap(TP_RESUME, CODE + 3, 1);
    assert_int_equal(cpu.xmm[0][0], 0x5a);

    world.has_no_sse = true;
    expect_trap(TP_FAULTED, CODE, 1);
    assert_int_equal(trap.fault.vector, X86_VECTOR_UD);
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hit_calls_back_and_runs_the_instruction),
        cmocka_unit_test(an_address_takes_one_tracepoint),
        cmocka_unit_test(removal_waits_for_active_traps),
        cmocka_unit_test(foreign_breakpoints_are_passed_on),
        cmocka_unit_test(a_trap_that_comes_late_is_not_foreign),
        cmocka_unit_test(a_second_chance_restores_the_byte),
        cmocka_unit_test(an_instruction_that_has_changed_goes_back_to_the_cpu),
        cmocka_unit_test(the_retry_after_a_page_fault_is_no_new_hit),
        cmocka_unit_test(the_same_fault_again_is_a_new_hit_only_in_user_memory),
        cmocka_unit_test(faults_that_are_never_retried_make_room),
        cmocka_unit_test(a_divide_error_is_a_hit_each_time),
        cmocka_unit_test(a_long_string_instruction_is_one_hit),
        cmocka_unit_test(each_iteration_is_a_single_step),
        cmocka_unit_test(vector_registers_are_fetched_for_those_that_use_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
