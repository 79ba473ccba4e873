/* Event delivery against the Intel SDM, in what the comparison with QEMU does not show. */
#include "sim/machine/deliver.h"

#include "sim/tests/test.h"

enum {
    IDT = 0x1000,
    GDT = 0x2000,
    TSS = 0x3000,
    HANDLER = 0x5678,
    RSP0 = 0x8000,
    IST2 = 0x9000,
    INTERRUPT_GATE = 0x8e,
    TRAP_GATE = 0x8f,
    USER_GATE = 0xee,
};

static uint8_t bytes[0x4000];
static struct ram ram = {.bytes = bytes, .size = sizeof(bytes)};
static struct cpu_registers cpu;
static struct delivery delivery;

static void set_gate(unsigned vector, uint16_t selector, uint8_t ist, uint8_t attributes)
{
    store64(bytes + IDT + (size_t)vector * 16,
            HANDLER | (uint64_t)selector << 16 | (uint64_t)ist << 32 | (uint64_t)attributes << 40);
}

static int reset(void **state)
{
    memset(bytes, 0, sizeof(bytes));
    store64(bytes + GDT + 0x10, 0x00209b0000000000); /* ring 0 code */
    store64(bytes + GDT + 0x18, 0x00209f0000000000); /* conforming */
    store64(bytes + GDT + 0x20, 0x00201b0000000000); /* not present */
    store64(bytes + GDT + 0x28, 0x00cf9b000000ffff); /* 32-bit */
    store64(bytes + TSS + 4, RSP0);
    store64(bytes + TSS + 44, IST2);
    cpu = (struct cpu_registers){
        .general[X86_RSP] = 0x7008,
        .ip = 0x4000,
        .flags = RFLAGS_FIXED | RFLAGS_IF | RFLAGS_TF,
        .cs.selector = 0x10,
        .ss.selector = 0x18,
        .idt = {.base = IDT, .limit = 0xfff},
        .gdt = {.base = GDT, .limit = 0x2f},
        .tr = {.selector = 0x40, .base = TSS, .limit = 103},
        .efer = EFER_LMA,
    };
    return 0;
}

static bool deliver(struct cpu_event event)
{
    const struct physical_memory memory = ram_as_memory(&ram);
    return deliver_event(&memory, &cpu, &event, &delivery);
}

static void assert_raises(struct cpu_event event, enum cpu_vector vector, uint32_t error_code)
{
    assert_false(deliver(event));
    assert_int_equal(delivery.fault.vector, vector);
    assert_int_equal(delivery.fault.error_code, error_code);
}

static const struct cpu_event int_0x40 = {.source = EVENT_INSTRUCTION, .vector = 0x40, .length = 2};
static const struct cpu_event interrupt_0x40 = {.source = EVENT_EXTERNAL, .vector = 0x40};

static void a_fault_pushes_its_error_code_on_an_aligned_stack(void **state)
{
    const uint64_t frame[] = {0x1234, 0x4000, 0x10, 0x10302, 0x7008, 0x18};

    set_gate(VECTOR_GP, 0x10, 0, INTERRUPT_GATE);
    assert_true(deliver((struct cpu_event){.vector = VECTOR_GP, .error_code = 0x1234}));
    assert_int_equal(delivery.frame_size, sizeof(frame));
    assert_memory_equal(delivery.frame, frame, sizeof(frame));
    assert_int_equal(delivery.registers.general[X86_RSP], 0x7000 - sizeof(frame));
    assert_int_equal(delivery.registers.ip, HANDLER);
    assert_int_equal(delivery.registers.flags, RFLAGS_FIXED);
}

static void int_n_pushes_no_error_code_and_a_trap_gate_keeps_interrupts_on(void **state)
{
    const uint64_t frame[] = {0x4002, 0x10, 0x302, 0x7008, 0x18};

    set_gate(VECTOR_PF, 0x10, 0, TRAP_GATE);
    assert_true(
        deliver((struct cpu_event){.source = EVENT_INSTRUCTION, .vector = VECTOR_PF, .length = 2}));
    assert_int_equal(delivery.frame_size, sizeof(frame));
    assert_memory_equal(delivery.frame, frame, sizeof(frame));
    assert_int_equal(delivery.registers.flags, RFLAGS_FIXED | RFLAGS_IF);
}

static void ring_3_gets_the_tss_stack_unless_the_code_conforms(void **state)
{
    cpu.privilege = 3;
    set_gate(0x40, 0x10, 0, INTERRUPT_GATE);
    assert_raises(int_0x40, VECTOR_GP, 0x202);
    assert_true(deliver(interrupt_0x40));
    assert_int_equal(delivery.registers.general[X86_RSP], RSP0 - 40);
    assert_true(delivery.registers.privilege == 0 && delivery.registers.ss.selector == 0);

    set_gate(0x40, 0x18, 0, USER_GATE);
    assert_true(deliver(int_0x40));
    assert_int_equal(delivery.registers.general[X86_RSP], 0x7000 - 40);
    assert_int_equal(delivery.registers.cs.selector, 0x1b);
}

static void an_ist_entry_switches_stacks_at_any_level(void **state)
{
    set_gate(0x40, 0x10, 2, INTERRUPT_GATE);
    assert_true(deliver(interrupt_0x40));
    assert_int_equal(delivery.registers.general[X86_RSP], IST2 - 40);
    assert_int_equal(delivery.registers.ss.selector, 0x18);
    cpu.tr.limit = 50;
    assert_raises(interrupt_0x40, VECTOR_TS, 0x41);
}

static void error_codes_name_the_table_and_the_source(void **state)
{
    assert_raises(int_0x40, VECTOR_GP, 0x202);
    assert_raises(interrupt_0x40, VECTOR_GP, 0x203);
    set_gate(0x40, 0x10, 0, INTERRUPT_GATE & 0x7f);
    assert_raises(int_0x40, VECTOR_NP, 0x202);
    set_gate(0x40, 0, 0, INTERRUPT_GATE);
    assert_raises(interrupt_0x40, VECTOR_GP, 1);
    set_gate(0x40, 0x20, 0, INTERRUPT_GATE);
    assert_raises(int_0x40, VECTOR_NP, 0x20);
    set_gate(0x40, 0x28, 0, INTERRUPT_GATE);
    assert_raises(int_0x40, VECTOR_GP, 0x28);
    set_gate(0x40, 0x33, 0, INTERRUPT_GATE);
    assert_raises(int_0x40, VECTOR_GP, 0x30);
    set_gate(0x40, 0x10, 0, INTERRUPT_GATE);
    cpu.general[X86_RSP] = 1ULL << 60;
    assert_raises(int_0x40, VECTOR_SS, 0);
}

static int escalated(struct cpu_event first, enum cpu_vector second)
{
    struct cpu_event next;
    return deliver_escalate(&first, &(struct cpu_event){.vector = (uint8_t)second}, &next)
               ? next.vector
               : -1;
}

static void faults_escalate_as_the_sdm_tabulates(void **state)
{
    assert_int_equal(escalated((struct cpu_event){.vector = VECTOR_UD}, VECTOR_GP), VECTOR_GP);
    assert_int_equal(escalated((struct cpu_event){.vector = VECTOR_DE}, VECTOR_NP), VECTOR_DF);
    assert_int_equal(escalated((struct cpu_event){.vector = VECTOR_GP}, VECTOR_PF), VECTOR_PF);
    assert_int_equal(escalated((struct cpu_event){.vector = VECTOR_PF}, VECTOR_GP), VECTOR_DF);
    assert_int_equal(escalated((struct cpu_event){.vector = VECTOR_PF}, VECTOR_PF), VECTOR_DF);
    assert_int_equal(escalated((struct cpu_event){.vector = VECTOR_DF}, VECTOR_PF), -1);
    assert_int_equal(
        escalated((struct cpu_event){.source = EVENT_INSTRUCTION, .vector = VECTOR_DF}, VECTOR_GP),
        VECTOR_GP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_fault_pushes_its_error_code_on_an_aligned_stack, reset),
        cmocka_unit_test_setup(int_n_pushes_no_error_code_and_a_trap_gate_keeps_interrupts_on,
                               reset),
        cmocka_unit_test_setup(ring_3_gets_the_tss_stack_unless_the_code_conforms, reset),
        cmocka_unit_test_setup(an_ist_entry_switches_stacks_at_any_level, reset),
        cmocka_unit_test_setup(error_codes_name_the_table_and_the_source, reset),
        cmocka_unit_test(faults_escalate_as_the_sdm_tabulates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
