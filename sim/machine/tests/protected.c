/* Delivery and paging outside long mode, in what the comparison with QEMU does not show. */
#include "sim/machine/deliver.h"
#include "sim/machine/task.h"
#include "sim/tests/test.h"

enum {
    IDT = 0x1000,
    GDT = 0x2000,
    ROOT = 0x3020,
    DIRECTORY = 0x4000,
    TABLE = 0x5000,
    MAIN_TSS = 0x6000,
    TASK_TSS = 0x6100,
    STACK = 0x7ffe,
    HANDLER = 0x5678,

    CODE = 0x08,
    DATA = 0x10,
    USER_DATA = 0x1b,
    ABSENT_DATA = 0x20,
    MAIN = 0x28,
    TASK = 0x30,

    TASK_GATE = 0x85,
    INTERRUPT_GATE = 0x8e,
};

static _Alignas(8) uint8_t bytes[0x8000];
static struct ram ram = {.bytes = bytes, .size = sizeof(bytes)};
static struct tss32 *const main_tss = (void *)(bytes + MAIN_TSS);
static struct tss32 *const task_tss = (void *)(bytes + TASK_TSS);
static struct cpu_registers cpu;
static struct delivery delivery;

static void set_gate(uint16_t selector, uint8_t attributes)
{
    store64(bytes + IDT + (size_t)VECTOR_GP * 8,
            HANDLER | (uint64_t)selector << 16 | (uint64_t)attributes << 40);
}

static void set_task(uint8_t attributes, uint16_t limit)
{
    store64(bytes + GDT + TASK, limit | (uint64_t)TASK_TSS << 16 | (uint64_t)attributes << 40);
}

static int reset(void **state)
{
    memset(bytes, 0, sizeof(bytes));
    store64(bytes + GDT + CODE, 0x00cf9b000000ffff);
    store64(bytes + GDT + DATA, 0x00cf93000000ffff);
    store64(bytes + GDT + (USER_DATA & ~3), 0x12cff3345678ffff);
    store64(bytes + GDT + ABSENT_DATA, 0x00cf13000000ffff);
    set_task(0x89, 103);
    *main_tss = (struct tss32){.stacks[0] = {.sp = 0x9000, .ss = DATA}};
    *task_tss = (struct tss32){
        .state = {.ip = 0x77, .general[X86_RSP] = 0xa000, .cs = CODE, .ss = DATA, .fs = USER_DATA},
    };
    cpu = (struct cpu_registers){
        .general[X86_RSP] = STACK,
        .ip = 0x4000,
        .flags = RFLAGS_FIXED | RFLAGS_IF,
        .cs.selector = CODE,
        .ss.selector = DATA,
        .idt = {.base = IDT, .limit = 0x7ff},
        .gdt = {.base = GDT, .limit = TASK + 7},
        .tr = {.selector = MAIN, .base = MAIN_TSS, .limit = 103},
        .cr0 = CR0_PE,
    };
    return 0;
}

static bool deliver(void)
{
    const struct physical_memory memory = ram_as_memory(&ram);
    const struct cpu_event event = {.vector = VECTOR_GP, .error_code = 0x1234};

    return deliver_event(&memory, &cpu, &event, &delivery);
}

static void assert_rejects(enum cpu_vector vector, uint32_t selector, bool has_switched)
{
    assert_false(deliver());
    assert_int_equal(delivery.fault.vector, vector);
    assert_int_equal(delivery.fault.error_code, (selector & ~3U) | 1);
    assert_int_equal(delivery.task_write_count != 0, has_switched);
}

static void ring_0_keeps_its_stack_unaligned_and_unsaved(void **state)
{
    const uint32_t frame[] = {0x1234, 0x4000, CODE, 0x10202};

    set_gate(CODE, INTERRUPT_GATE);
    assert_true(deliver());
    assert_int_equal(delivery.frame_size, sizeof(frame));
    assert_memory_equal(delivery.frame, frame, sizeof(frame));
    assert_int_equal(delivery.frame_address, STACK - sizeof(frame));
    assert_int_equal(delivery.registers.ip, HANDLER);
}

static void ring_3_gets_the_stack_that_the_tss_names(void **state)
{
    const uint32_t frame[] = {0x1234, 0x4000, 0x23, 0x10202, STACK, USER_DATA};

    cpu.privilege = 3;
    cpu.cs.selector = 0x23;
    cpu.ss.selector = USER_DATA;
    set_gate(CODE, INTERRUPT_GATE);
    assert_true(deliver());
    assert_memory_equal(delivery.frame, frame, sizeof(frame));
    assert_int_equal(delivery.registers.general[X86_RSP], 0x9000 - sizeof(frame));
    assert_int_equal(delivery.registers.ss.selector, DATA);

    const uint16_t invalid[] = {0, CODE, USER_DATA & ~3, DATA | 3, 0x80};
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        main_tss->stacks[0].ss = invalid[i];
        assert_rejects(VECTOR_TS, invalid[i], false);
    }
    main_tss->stacks[0].ss = ABSENT_DATA;
    assert_rejects(VECTOR_SS, ABSENT_DATA, false);
}

static void a_task_gets_its_segments_and_the_error_code(void **state)
{
    set_gate(TASK, TASK_GATE);
    assert_true(deliver());
    assert_int_equal(delivery.registers.ip, 0x77);
    assert_int_equal(delivery.registers.fs.base, 0x12345678);
    assert_int_equal(delivery.registers.fs.limit, UINT32_MAX);
    assert_int_equal(delivery.frame_address, 0xa000 - 4);
    assert_int_equal(load32(delivery.frame), 0x1234);
}

static void a_bad_tss_faults_in_the_old_task_and_a_bad_selector_in_the_new(void **state)
{
    set_gate(DATA, TASK_GATE);
    assert_rejects(VECTOR_GP, DATA, false);
    set_gate(TASK, TASK_GATE);
    set_task(0x8b, 103);
    assert_rejects(VECTOR_GP, TASK, false);
    set_task(0x09, 103);
    assert_rejects(VECTOR_NP, TASK, false);
    set_task(0x89, 102);
    assert_rejects(VECTOR_TS, TASK, false);

    set_task(0x89, 103);
    task_tss->state.gs = ABSENT_DATA;
    assert_rejects(VECTOR_NP, ABSENT_DATA, true);
    task_tss->state.cs = DATA;
    assert_rejects(VECTOR_TS, DATA, true);
    task_tss->ldt = CODE;
    assert_rejects(VECTOR_TS, CODE, true);
}

static struct page_mapping translate(uint64_t address)
{
    const struct physical_memory memory = ram_as_memory(&ram);
    struct page_mapping mapping;

    return memory_translate(&memory, &cpu, address, &mapping) ? mapping : (struct page_mapping){0};
}

static void pae_takes_no_rights_from_its_root(void **state)
{
    cpu.cr0 |= CR0_PG;
    cpu.cr3 = ROOT;
    cpu.cr4 = CR4_PAE;
    store64(bytes + ROOT + 16, DIRECTORY | 1);
    store64(bytes + DIRECTORY, TABLE | 7);
    store64(bytes + DIRECTORY + 8, 0x8000000123400081);
    store64(bytes + TABLE + 8, 0xabc007);

    const struct page_mapping small = translate(0x80001234);
    assert_true(small.physical == 0xabc234 && small.writable && small.user && small.executable);
    const struct page_mapping large = translate(0x80212345);
    assert_true(large.physical == 0x123412345 && !large.writable && !large.user &&
                !large.executable);
    assert_int_equal(translate(0x80002000).physical, 0);
    assert_int_equal(translate(0x180001234).physical, 0);
}

static void plain_paging_has_large_pages_only_with_pse(void **state)
{
    cpu.cr0 |= CR0_PG;
    cpu.cr3 = DIRECTORY;
    store32(bytes + DIRECTORY + 4, TABLE | 0x83);
    store32(bytes + TABLE + 0xffc, 0xabc003);
    assert_int_equal(translate(0x7ff123).physical, 0xabc123);
    cpu.cr4 = CR4_PSE;
    store32(bytes + DIRECTORY + 4, 0xc00083);
    assert_int_equal(translate(0x7ff123).physical, 0xfff123);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(ring_0_keeps_its_stack_unaligned_and_unsaved, reset),
        cmocka_unit_test_setup(ring_3_gets_the_stack_that_the_tss_names, reset),
        cmocka_unit_test_setup(a_task_gets_its_segments_and_the_error_code, reset),
        cmocka_unit_test_setup(a_bad_tss_faults_in_the_old_task_and_a_bad_selector_in_the_new,
                               reset),
        cmocka_unit_test_setup(pae_takes_no_rights_from_its_root, reset),
        cmocka_unit_test_setup(plain_paging_has_large_pages_only_with_pse, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
