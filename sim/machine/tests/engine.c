/* Unicorn behind its workarounds. */
#include "cores/x86/emulate.h"
#include "sim/machine/tests/bench.h"

static struct engine_exit run(struct engine *engine, uint64_t count)
{
    return engine_run(engine, 0, (struct engine_limits){.count = count});
}

static struct emulator_cpu *load(struct engine *engine, const uint8_t *code, size_t size)
{
    struct emulator_cpu *cpu = engine_add_cpu(engine);

    memcpy(ram.bytes + CODE, code, size);
    go_to(cpu, CODE);
    return cpu;
}

static void counts_and_flags_are_exact_however_a_run_is_cut_up(void **state)
{
    struct engine *engine = create();
    struct emulator_cpu *cpu = load(engine, BYTES("\xb9\xe8\x03\0\0" /* mov ecx, 1000 */
                                                  "\xf9"             /* stc */
                                                  "\x48\x11\xc8"     /* adc rax, rcx */
                                                  "\xff\xc9"         /* dec ecx */
                                                  "\x75\xf8"         /* jnz to the stc */
                                                  "\xf4"));
    uint64_t random = 3;

    while (run(engine, 1 + test_random(&random) % 40).stop == CPU_PAUSED) {
        if (run(engine, 0).stop != CPU_PAUSED) {
            break;
        }
    }
    assert_int_equal(registers_of(cpu).general[X86_RAX], 500500 + 1000);
    assert_int_equal(engine_instructions(engine), 1 + 4 * 1000 + 1);
    engine_destroy(engine);
}

static void cmpxchg8b_leaves_the_control_flags_alone(void **state)
{
    struct engine *engine = create();
    struct emulator_cpu *cpu = load(engine, BYTES("\xbf\0\0\x20\0"         /* mov edi, 0x200000 */
                                                  "\x81\xc6\x28\xf7\x3f\0" /* add esi, 0x3ff728 */
                                                  "\x0f\xc7\x0f"           /* cmpxchg8b [rdi] */
                                                  "\xeb\x00"               /* jmp to the hlt */
                                                  "\xf4"));

    assert_int_equal(run(engine, 1).stop, CPU_PAUSED);
    assert_int_equal(registers_of(cpu).flags & ~(uint64_t)X86_STATUS_FLAGS, RFLAGS_FIXED);
    engine_destroy(engine);
}

static void events_come_with_their_source_and_address(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
        struct cpu_event event;
    } cases[] = {
        {BYTES("\x90\xcc"), {EVENT_INSTRUCTION, 3, 1, 0, 0}},
        {BYTES("\x90\xcd\x03"), {EVENT_INSTRUCTION, 3, 2, 0, 0}},
        {BYTES("\x90\xcd\x06"), {EVENT_INSTRUCTION, 6, 2, 0, 0}},
        {BYTES("\x90\xcd\x0e"), {EVENT_INSTRUCTION, 14, 2, 0, 0}},
        {BYTES("\x90\x0f\x0b"), {EVENT_EXCEPTION, 6, 0, 0, 0}},
        {BYTES("\x90\xc5\xf1\xef\xc2"), {EVENT_EXCEPTION, 6, 0, 0, 0}}, /* vpxor xmm */
        {BYTES("\x90\xf7\xf1"), {EVENT_EXCEPTION, 0, 0, 0, 0}},
        {BYTES("\x90\xf1"), {EVENT_EXCEPTION, 1, 1, 0, 0}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct engine *engine = create();
        struct emulator_cpu *cpu = load(engine, cases[i].code, cases[i].size);

        /* Unicorn by itself would turn a repeated fault into a double fault. */
        for (int round = 0; round < 3; round++) {
            struct engine_exit exit;

            while ((exit = run(engine, 100)).stop == CPU_PAUSED) {
            }
            assert_int_equal(exit.stop, CPU_EVENT);
            assert_int_equal(exit.event.source, cases[i].event.source);
            assert_int_equal(exit.event.vector, cases[i].event.vector);
            assert_int_equal(exit.event.length, cases[i].event.length);
            assert_int_equal(registers_of(cpu).ip, CODE + 1);
        }
        engine_destroy(engine);
    }
}

static void the_time_stamp_is_the_machines(void **state)
{
    struct engine *engine = create();
    struct emulator_cpu *cpu =
        load(engine, BYTES("\x0f\x31\x89\xc3\x0f\x01\xf9\xf4")); /* rdtsc, rdtscp */

    assert_int_equal(run(engine, 100).stop, CPU_HALTED);
    assert_int_equal(registers_of(cpu).general[X86_RBX], 0x22334455);
    assert_int_equal(registers_of(cpu).general[X86_RDX], 0x11);
    engine_destroy(engine);
}

static void sysenter_stops_the_machine_at_the_instruction(void **state)
{
    struct engine *engine = create();
    struct emulator_cpu *cpu = load(engine, BYTES("\x90\x0f\x34\xf4"));

    assert_int_equal(run(engine, 100).stop, CPU_PAUSED);
    assert_int_equal(run(engine, 100).stop, CPU_INCAPABLE);
    assert_int_equal(registers_of(cpu).ip, CODE + 1);
    engine_destroy(engine);
}

/* `lock bts esp, ecx` makes Unicorn's translator abort. */
static void an_abort_in_the_emulator_only_stops_the_machine(void **state)
{
    struct engine *engine = create();

    load(engine, BYTES("\xf0\x0f\xab\xcc\xf4"));

    const struct engine_exit exit = run(engine, 10);

    assert_true(exit.stop == CPU_INCAPABLE || cpu_event_is(&exit.event, VECTOR_UD));
    engine_destroy(engine);
}

/* `idiv ecx` of the most negative edx:eax by -1, which Unicorn hands to the host's CPU. */
static void a_division_that_traps_on_the_host_only_stops_the_machine(void **state)
{
    struct engine *engine = create();

    load(engine, BYTES("\xba\0\0\0\x80\x31\xc0\x83\xc9\xff\xf7\xf9\xf4"));

    const struct engine_exit exit = run(engine, 10);

    assert_int_equal(exit.stop, CPU_INCAPABLE);
    engine_destroy(engine);
}

static void the_focus_count_stops_before_its_instruction(void **state)
{
    struct engine *engine = create();
    struct emulator_cpu *cpu = load(engine, BYTES("\xff\xc0\xeb\xfc")); /* inc eax, for ever */
    struct focus_count focus = {.left = 21};
    const struct engine_limits limits = {.count = 1000, .focus = &focus};

    assert_int_equal(engine_run(engine, 0, limits).ending, BLOCK_IN_FOCUS);
    assert_int_equal(registers_of(cpu).general[X86_RAX], 10);
    assert_int_equal(focus.left, 1);

    focus = (struct focus_count){.left = 21, .most_visits = 4};
    assert_int_equal(engine_run(engine, 0, limits).ending, 0);
    assert_int_equal(focus.left, 21 - 4 * 2);
    engine_destroy(engine);
}

/* A failure here is a crash or a hang of the test itself. */
static void no_bytes_take_the_host_down(void **state)
{
    enum {
        CASES = 20000,
        SPACING = 32,
    };
    static const uint8_t leads[] = {0x0f, 0x0f, 0xf0, 0xff, 0x66, 0xf3,
                                    0xf2, 0xc4, 0xc5, 0x48, 0x01, 0x38};
    uint64_t random = 1;
    struct engine *engine = NULL;
    struct emulator_cpu *cpu = NULL;
    struct cpu_registers fresh;
    unsigned counts[CPU_INCAPABLE + 1] = {0};

    memset(ram.bytes, HLT, ram.size);
    for (size_t i = 0; i < CASES; i++) {
        uint8_t code[SPACING];

        memset(code, HLT, SPACING);
        for (size_t j = 0; j < 8; j++) {
            const uint64_t bits = test_random(&random);
            code[j] = j < 3 && (bits & 0x100) ? leads[(bits >> 9) % sizeof(leads)] : (uint8_t)bits;
        }
        if (!engine) {
            engine = create();
            cpu = engine_add_cpu(engine);
            emulator_get_registers(cpu, &fresh);
        }
        engine_write(engine, CODE + i * SPACING, code, sizeof(code));
        emulator_set_registers(cpu, &fresh);
        go_to(cpu, CODE + i * SPACING);
        const enum cpu_stop stop = run(engine, 20).stop;
        counts[stop]++;
        if (stop == CPU_INCAPABLE) {
            g_clear_pointer(&engine, engine_destroy);
        }
    }
    g_clear_pointer(&engine, engine_destroy);
    assert_true(counts[CPU_HALTED] > CASES / 10 && counts[CPU_EVENT] > CASES / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_and_flags_are_exact_however_a_run_is_cut_up),
        cmocka_unit_test(cmpxchg8b_leaves_the_control_flags_alone),
        cmocka_unit_test(events_come_with_their_source_and_address),
        cmocka_unit_test(the_time_stamp_is_the_machines),
        cmocka_unit_test(sysenter_stops_the_machine_at_the_instruction),
        cmocka_unit_test(an_abort_in_the_emulator_only_stops_the_machine),
        cmocka_unit_test(a_division_that_traps_on_the_host_only_stops_the_machine),
        cmocka_unit_test(the_focus_count_stops_before_its_instruction),
        cmocka_unit_test(no_bytes_take_the_host_down),
    };

    ram = (struct ram){.bytes = g_aligned_alloc0(1, RAM_SIZE, PAGE_SIZE), .size = RAM_SIZE};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
