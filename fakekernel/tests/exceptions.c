/* Structured exception handling. */
#include "fixtures/cmocka/driver.h"

#define NOINLINE __attribute__((noinline))

static CHAR history[16];
static EXCEPTION_RECORD seen;
static volatile ULONG zero;

static void note(CHAR event)
{
    history[strlen(history)] = event;
}

static LONG filter(const EXCEPTION_POINTERS *pointers, CHAR event, LONG verdict)
{
    seen = *pointers->ExceptionRecord;
    note(event);
    return verdict;
}

static NTSTATUS status_of(void (*action)(void))
{
    RtlZeroMemory(history, sizeof(history));
    __try {
        action();
    } __except (filter(GetExceptionInformation(), 'O', EXCEPTION_EXECUTE_HANDLER)) {
        return seen.ExceptionCode;
    }
    return STATUS_SUCCESS;
}

static NOINLINE void write_to_null(void)
{
    *(volatile ULONG *)(ULONG_PTR)(zero + 8) = 1;
}

static void divide_by_zero(void)
{
    zero = 100 / zero;
}

static void run_invalid_opcode(void)
{
    __asm__ volatile("ud2");
}

static void probe_kernel_address(void)
{
    ProbeForRead(history, 1, 1);
}

static void faults_become_their_status(void **state)
{
    assert_int_equal(status_of(write_to_null), STATUS_ACCESS_VIOLATION);
    assert_true(seen.ExceptionInformation[0] == 1 && seen.ExceptionInformation[1] == 8);
    assert_int_equal(status_of(divide_by_zero), STATUS_INTEGER_DIVIDE_BY_ZERO);
    assert_int_equal(status_of(run_invalid_opcode), STATUS_ILLEGAL_INSTRUCTION);
    assert_int_equal(status_of(probe_kernel_address), STATUS_ACCESS_VIOLATION);
    assert_int_equal(KeGetCurrentIrql(), PASSIVE_LEVEL);
}

static NOINLINE void fault_under_finally(void)
{
    __try {
        write_to_null();
    } __finally {
        note(_abnormal_termination() ? 'F' : 'f');
    }
}

static void decline(void)
{
    __try {
        fault_under_finally();
    } __except (filter(GetExceptionInformation(), 'I', EXCEPTION_CONTINUE_SEARCH)) {
        note('?');
    }
}

static void filters_run_before_finally_blocks(void **state)
{
    assert_int_equal(status_of(decline), STATUS_ACCESS_VIOLATION);
    assert_string_equal(history, "IOF");
}

static void raise_from_finally(void)
{
    __try {
        fault_under_finally();
    } __finally {
        note('R');
        ExRaiseStatus(STATUS_CANCELLED);
    }
}

static void an_exception_in_a_finally_block_takes_over(void **state)
{
    assert_int_equal(status_of(raise_from_finally), STATUS_CANCELLED);
    assert_string_equal(history, "OFRO");
}

static NOINLINE ULONG64 rax_after_breakpoint(void)
{
    ULONG64 value = 1;

    __asm__ volatile("int3" : "+a"(value) : : "memory");
    return value;
}

static LONG step_over(const EXCEPTION_POINTERS *pointers)
{
    pointers->ContextRecord->Rip++;
    pointers->ContextRecord->Rax = 77;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void a_filter_can_change_the_context_and_go_on(void **state)
{
    ULONG64 (*volatile function)(void) = rax_after_breakpoint;
    volatile ULONG64 value = 0;

    __try {
        value = function();
    } __except (step_over(GetExceptionInformation())) {
        value = 2;
    }
    assert_int_equal(value, 77);
}

static void clobber_and_fault(void)
{
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; pxor %%xmm6, %%xmm6"
                     :
                     :
                     : "rbx", "r12", "xmm6");
    write_to_null();
}

static void nonvolatile_registers_come_back(void **state)
{
    register ULONG64 rbx __asm__("rbx") = 3;
    register ULONG64 r12 __asm__("r12") = 4;
    register __attribute__((vector_size(16))) ULONG64 xmm6 __asm__("xmm6") = {5, 6};
    NTSTATUS (*volatile function)(void (*)(void)) = status_of;

    __asm__ volatile("" : "+r"(rbx), "+r"(r12), "+x"(xmm6));
    function(clobber_and_fault);
    __asm__ volatile("" : "+r"(rbx), "+r"(r12), "+x"(xmm6));
    assert_true(rbx == 3 && r12 == 4 && xmm6[0] == 5 && xmm6[1] == 6);
}

void _local_unwind(void *frame, void *target);

static NOINLINE __attribute__((used)) void unwind_under_finally(void *frame, void *target)
{
    __try {
        _local_unwind(frame, target);
    } __finally {
        note('F');
    }
}

/* Clang never calls _local_unwind, so this does as Microsoft's compiler would. */
static __attribute__((naked)) ULONG jump_out_by_unwinding(void)
{
    __asm__(".seh_proc jump_out_by_unwinding; sub $40, %rsp; .seh_stackalloc 40; .seh_endprologue;"
            "mov %rsp, %rcx; lea 1f(%rip), %rdx; call unwind_under_finally; mov $1, %eax; jmp 2f;"
            "1: mov $2, %eax; 2: add $40, %rsp; ret; .seh_endproc");
}

static void a_local_unwind_runs_finally_blocks_on_its_way(void **state)
{
    RtlZeroMemory(history, sizeof(history));
    assert_int_equal(jump_out_by_unwinding(), 2);
    assert_string_equal(history, "F");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_become_their_status),
        cmocka_unit_test(filters_run_before_finally_blocks),
        cmocka_unit_test(an_exception_in_a_finally_block_takes_over),
        cmocka_unit_test(a_filter_can_change_the_context_and_go_on),
        cmocka_unit_test(nonvolatile_registers_come_back),
        cmocka_unit_test(a_local_unwind_runs_finally_blocks_on_its_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
