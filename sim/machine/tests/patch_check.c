/* The checker's rules. CPU 0 writes, and CPU 1 runs the subject. */
#include "sim/machine/tests/bench.h"

enum {
    SUBJECT = CODE + 0x40,
    HOOK = SUBJECT + 0x20,
    WRITER = CODE + 2 * PAGE_SIZE,
    SERIALIZER = WRITER + 0x40,
    RETURNER = WRITER + 0x80,
    GDT = 0x2000,
    FRAME = 0x3000,
    KERNEL_CODE = 0x10,
    SAFE = -1,
    JUMP = 0xe9,
    INT3 = 0xcc,
    TO_HOOK = HOOK - SUBJECT - 5,
};

#define LONG_START BYTES("\xb8\x2a\x00\x00\x00\xf4") /* mov eax, 42 */
/* xor eax, eax; mov al, 40; add al, 2 */
#define SHORT_START BYTES("\x31\xc0\xb0\x28\x04\x02\xf4")

static struct engine *engine;
static struct emulator_cpu *cpus[2];

static struct engine_exit run_on(unsigned cpu)
{
    struct engine_exit exit;

    do {
        exit = engine_run(engine, cpu, (struct engine_limits){.count = 100});
    } while (exit.stop == CPU_PAUSED && !exit.unsafe_patch);
    return exit;
}

/* The kind of what is found, or SAFE. */
static int resume(unsigned cpu)
{
    const struct engine_exit exit = run_on(cpu);

    return exit.unsafe_patch ? (int)exit.unsafe_patch->kind : SAFE;
}

static int call(unsigned cpu)
{
    go_to(cpus[cpu], SUBJECT);
    return resume(cpu);
}

static uint64_t result_of(unsigned cpu)
{
    assert_int_equal(call(cpu), SAFE);
    return registers_of(cpus[cpu]).general[X86_RAX];
}

static void begin(const uint8_t *code, size_t size)
{
    g_clear_pointer(&engine, engine_destroy);
    engine = create();
    cpus[0] = engine_add_cpu(engine);
    cpus[1] = engine_add_cpu(engine);
    memset(ram.bytes + CODE, INT3, PAGE_SIZE);
    engine_write(engine, SUBJECT, code, size);
    engine_write(engine, HOOK, BYTES("\xb8\x07\x00\x00\x00\xf4"));
    engine_write(engine, SERIALIZER, BYTES("\x0f\xa2\xf4"));
    /* mov [rdi], al, ax, eax or rax; each with two of hlt */
    engine_write(
        engine, WRITER,
        BYTES("\x88\x07\xf4\xf4\0\x66\x89\x07\xf4\xf4\x89\x07\xf4\xf4\0\x48\x89\x07\xf4\xf4"));
    engine_write(engine, RETURNER, BYTES("\x0f\x01\x17\x48\xcf")); /* lgdt [rdi]; iretq */
    assert_int_equal(result_of(1), 42);
}

static void store(uint64_t address, uint64_t value, unsigned size)
{
    struct cpu_registers registers = registers_of(cpus[0]);

    registers.general[X86_RDI] = address;
    registers.general[X86_RAX] = value;
    registers.ip = WRITER + 5 * (uint64_t)__builtin_ctz(size);
    emulator_set_registers(cpus[0], &registers);
    assert_int_equal(resume(0), SAFE);
}

static void serialize(unsigned cpu)
{
    go_to(cpus[cpu], SERIALIZER);
    assert_int_equal(resume(cpu), SAFE);
}

static void store_whole_jump(void)
{
    store(SUBJECT, (load64(ram.bytes + SUBJECT) & UINT64_MAX << 40) | TO_HOOK << 8 | JUMP, 8);
}

static void another_cpu_must_serialize(void **state)
{
    begin(LONG_START);
    store_whole_jump();
    assert_int_equal(result_of(0), 7);
    go_to(cpus[1], SUBJECT);

    const struct unsafe_patch *found = run_on(1).unsafe_patch;

    assert_non_null(found);
    assert_int_equal(found->kind, PATCH_UNSERIALIZED);
    assert_true(found->cpu == 1 && found->ip == SUBJECT);
    assert_true(found->writer_cpu == 0 && found->writer_ip == WRITER + 15);
    assert_memory_equal(found->before, "\xb8\x2a\x00\x00\x00", 5);
    serialize(1);
    assert_int_equal(result_of(1), 7);
}

static void serializing_too_early_does_not_count(void **state)
{
    begin(LONG_START);
    serialize(1);
    store(SUBJECT + 1, 43, 4);
    assert_int_equal(call(1), PATCH_UNSERIALIZED);
}

static void the_instructions_before_a_patch_still_run(void **state)
{
    begin(SHORT_START);
    store(SUBJECT + 5, 3, 1);
    assert_int_equal(call(1), PATCH_UNSERIALIZED);
    assert_int_equal(registers_of(cpus[1]).ip, SUBJECT + 4);
    assert_int_equal(registers_of(cpus[1]).general[X86_RAX], 40);
}

static void half_a_jump_is_found_on_any_cpu(void **state)
{
    begin(LONG_START);
    store(SUBJECT, JUMP, 1);
    serialize(1);
    assert_int_equal(call(1), PATCH_HALF_WRITTEN);
    engine_note_event(engine, 0);
    assert_int_equal(call(0), PATCH_HALF_WRITTEN);
    store(SUBJECT + 1, TO_HOOK, 4);
    assert_int_equal(result_of(0), 7);
}

static void a_jump_that_is_written_from_its_end_is_half_written_too(void **state)
{
    begin(SHORT_START);
    store(SUBJECT + 1, TO_HOOK, 4);
    serialize(1);
    assert_int_equal(call(1), PATCH_HALF_WRITTEN);
}

static void a_thread_must_not_stand_in_a_patch(void **state)
{
    begin(SHORT_START);
    go_to(cpus[1], SUBJECT);
    engine_run(engine, 1, (struct engine_limits){.count = 0});
    store_whole_jump();
    engine_serialize(engine, 1);
    assert_int_equal(resume(1), PATCH_ENTERED_INSIDE);
    assert_int_equal(result_of(1), 7);
}

static void int3_first_is_safe(void **state)
{
    begin(LONG_START);
    store(SUBJECT, INT3, 1);
    assert_int_equal(call(1), SAFE);
    serialize(1);
    store(SUBJECT + 1, TO_HOOK, 4);
    assert_int_equal(call(1), SAFE);
    serialize(1);
    store(SUBJECT, JUMP, 1);
    assert_int_equal(result_of(1), 7);
}

static void int3_first_needs_its_serializing(void **state)
{
    begin(LONG_START);
    store(SUBJECT, INT3, 1);
    store(SUBJECT + 1, TO_HOOK, 4);
    store(SUBJECT, JUMP, 1);
    assert_int_equal(call(1), PATCH_UNSERIALIZED);
}

static void a_hotpatch_is_safe_each_time(void **state)
{
    begin(SHORT_START);
    for (int round = 0; round < 3; round++) {
        store(SUBJECT - 5, JUMP, 1);
        store(SUBJECT - 4, TO_HOOK + 5, 4);
        store(SUBJECT, 0xf9eb, 2);
        assert_int_equal(result_of(1), 7);
        store(SUBJECT, 0xc031, 2);
        assert_int_equal(result_of(1), 42);
        store(SUBJECT - 5, 0xcccccccc, 4);
    }
}

static void a_hotpatch_in_two_stores_is_not(void **state)
{
    begin(SHORT_START);
    store(SUBJECT, 0xeb, 1);
    engine_note_event(engine, 0);
    assert_int_equal(call(0), PATCH_HALF_WRITTEN);
    store(SUBJECT + 1, HOOK - SUBJECT - 2, 1);
    assert_int_equal(call(1), PATCH_UNSERIALIZED);
}

/* Each is whole after one store, and looks as if it were not. Then its writer is interrupted. */
static void whole_patches_are_not_taken_for_halves(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
        unsigned offset, length;
        uint64_t value, result;
    } cases[] = {
        {BYTES("\x31\xc0\x0f\x85\x18\0\0\0\xb0\x2a\xf4"), 2, 2, 0xe990, 7}, /* jnz to nop; jmp */
        {BYTES("\xb8\x28\0\0\0\x04\x02\xf4"), 0, 8, 0xccccf400000009b8, 9},
        {BYTES("\x31\xc0\xb0\x28\x04\x02\xf4"), 3, 4, 0xf4909009, 9},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(cases[i].code, cases[i].size);
        store(SUBJECT + cases[i].offset, cases[i].value, cases[i].length);
        engine_note_event(engine, 0);
        assert_int_equal(result_of(0), cases[i].result);
    }
}

static void a_writer_that_runs_its_own_patch_has_finished_it(void **state)
{
    begin(BYTES("\xb8\x1b\0\0\0\x04\x0f\xf4")); /* Its operand happens to be the hook's distance. */
    store(SUBJECT, JUMP, 1);
    assert_int_equal(result_of(0), 7);
}

/* CPU 0 takes an event where it stands, and returns from it to a `hlt`. */
static void interrupt_and_return(void)
{
    struct cpu_registers registers = registers_of(cpus[0]);
    const uint64_t frame[] = {registers.ip, KERNEL_CODE, RFLAGS_FIXED, registers.general[X86_RSP],
                              0};

    engine_note_event(engine, 0);
    store64(ram.bytes + GDT + KERNEL_CODE, 0x00209b0000000000);
    memcpy(ram.bytes + FRAME, frame, sizeof(frame));
    store64(ram.bytes + GDT, (uint64_t)GDT << 16 | (KERNEL_CODE + 7));
    registers.general[X86_RDI] = GDT;
    registers.general[X86_RSP] = FRAME;
    registers.ip = RETURNER;
    emulator_set_registers(cpus[0], &registers);
    assert_int_equal(resume(0), SAFE);
}

static void a_writer_that_is_back_from_an_interrupt_is_no_longer_stopped(void **state)
{
    begin(BYTES("\xb8\x1b\0\0\0\x04\x0f\xf4"));
    store(SUBJECT, JUMP, 1);
    interrupt_and_return();
    assert_int_equal(result_of(0), 7);
}

static void a_freed_slot_may_be_used_from_its_middle(void **state)
{
    begin(SHORT_START);
    store(SUBJECT, 0xcccccccccccccccc, 8);
    store(SUBJECT + 4, 0xf409b0, 4);
    go_to(cpus[0], SUBJECT + 4);
    assert_int_equal(resume(0), SAFE);
}

static void only_the_unseen_change_is_rolled_back(void **state)
{
    begin(LONG_START);
    store_whole_jump();
    serialize(1);
    store(SUBJECT + 1, TO_HOOK + 1, 4);
    go_to(cpus[1], SUBJECT);
    assert_memory_equal(run_on(1).unsafe_patch->before, "\xe9\x1b\0\0\0", 5);
}

static void data_beside_code_is_no_patch(void **state)
{
    begin(LONG_START);
    for (uint64_t i = 0; i < 1100; i++) {
        store(SUBJECT + 8, i, 8);
        store(SUBJECT, load64(ram.bytes + SUBJECT), 8);
        assert_int_equal(result_of(1), 42);
    }
    store(SUBJECT + 1, 43, 4); /* Its page is no longer watched, and must still run as it is. */
    assert_int_equal(result_of(1), 43);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_cpu_must_serialize),
        cmocka_unit_test(serializing_too_early_does_not_count),
        cmocka_unit_test(the_instructions_before_a_patch_still_run),
        cmocka_unit_test(half_a_jump_is_found_on_any_cpu),
        cmocka_unit_test(a_jump_that_is_written_from_its_end_is_half_written_too),
        cmocka_unit_test(a_thread_must_not_stand_in_a_patch),
        cmocka_unit_test(int3_first_is_safe),
        cmocka_unit_test(int3_first_needs_its_serializing),
        cmocka_unit_test(a_hotpatch_is_safe_each_time),
        cmocka_unit_test(a_hotpatch_in_two_stores_is_not),
        cmocka_unit_test(whole_patches_are_not_taken_for_halves),
        cmocka_unit_test(a_writer_that_runs_its_own_patch_has_finished_it),
        cmocka_unit_test(a_writer_that_is_back_from_an_interrupt_is_no_longer_stopped),
        cmocka_unit_test(a_freed_slot_may_be_used_from_its_middle),
        cmocka_unit_test(only_the_unseen_change_is_rolled_back),
        cmocka_unit_test(data_beside_code_is_no_patch),
    };

    ram = (struct ram){.bytes = g_aligned_alloc0(1, RAM_SIZE, PAGE_SIZE), .size = RAM_SIZE};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
