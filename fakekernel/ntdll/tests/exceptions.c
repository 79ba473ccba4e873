/* Exceptions in user mode. */
#include "fakekernel/arch/rtl.h"
#include "fakekernel/ntdll/tests/program.h"

#define KERNEL_ADDRESS ((void *)BY_ARCHITECTURE(0x80000000, 0xfffff80000000000))
#define OWN_CODE       ((NTSTATUS)0xe0001234)

static EXCEPTION_RECORD caught;

static int keep(const EXCEPTION_POINTERS *exception)
{
    caught = *exception->ExceptionRecord;
    return EXCEPTION_EXECUTE_HANDLER;
}

static MAY_FAULT void call(void (*function)(void *argument), void *argument)
{
    function(argument);
}

static NTSTATUS code_of(void (*function)(void *argument), void *argument)
{
    __try {
        call(function, argument);
    } __except (keep(_exception_info())) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

static void write_to(void *address)
{
    *(volatile char *)address = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void divide_by(void *divisor)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero) */
    caught.NumberParameters /= (ULONG)(ULONG_PTR)divisor;
}

static void run_an_undefined_instruction(void *unused)
{
    __asm__ volatile("ud2");
}

static void break_in(void *unused)
{
    __debugbreak();
}

static void disable_interrupts(void *unused)
{
    __asm__ volatile("cli");
}

static void raise_own_exception(void *parameter)
{
    RtlRaiseException(&(EXCEPTION_RECORD){.ExceptionCode = OWN_CODE,
                                          .NumberParameters = 1,
                                          .ExceptionInformation = {(ULONG_PTR)parameter}});
}

static void each_fault_has_its_code(void **state)
{
    assert_int_equal(code_of(divide_by, NULL), STATUS_INTEGER_DIVIDE_BY_ZERO);
    assert_int_equal(code_of(run_an_undefined_instruction, NULL), STATUS_ILLEGAL_INSTRUCTION);
    assert_int_equal(code_of(disable_interrupts, NULL), STATUS_PRIVILEGED_INSTRUCTION);
    assert_int_equal(code_of(break_in, NULL), STATUS_BREAKPOINT);
    assert_int_equal(*(UCHAR *)caught.ExceptionAddress, 0xcc);
    assert_int_equal(code_of(raise_own_exception, (void *)6), OWN_CODE);
    assert_int_equal(caught.ExceptionInformation[0], 6);
}

static void an_access_violation_names_the_address(void **state)
{
    void *const addresses[] = {(void *)8, (void *)write_to, KERNEL_ADDRESS, (void *)0x7ffe0000};

    for (ULONG i = 0; i < RTL_NUMBER_OF(addresses); i++) {
        assert_int_equal(code_of(write_to, addresses[i]), STATUS_ACCESS_VIOLATION);
        assert_int_equal(caught.ExceptionInformation[0], 1);
        assert_ptr_equal(caught.ExceptionInformation[1], addresses[i]);
    }
    assert_int_equal(code_of(KERNEL_ADDRESS, NULL), STATUS_ACCESS_VIOLATION);
    assert_int_equal(code_of((void *)&caught, NULL), STATUS_ACCESS_VIOLATION);
    assert_int_equal(caught.ExceptionInformation[0], 8);
}

static void fault_inside_finally(void *count)
{
    __try {
        call(write_to, NULL);
    } __finally {
        ++*(int *)count;
        code_of(divide_by, NULL);
    }
}

static void termination_handlers_run_and_may_catch_their_own(void **state)
{
    int count = 0;

    assert_int_equal(code_of(fault_inside_finally, &count), STATUS_ACCESS_VIOLATION);
    assert_int_equal(count, 1);
}

static int skips;

static LONG NTAPI skip_instruction(PEXCEPTION_POINTERS exception)
{
    if (exception->ExceptionRecord->ExceptionCode != STATUS_ILLEGAL_INSTRUCTION) {
        return EXCEPTION_CONTINUE_SEARCH;
    }
    skips++;
    CONTEXT_IP(exception->ContextRecord) += 2;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void a_vectored_handler_comes_first_and_can_continue(void **state)
{
    void *handler = RtlAddVectoredExceptionHandler(TRUE, skip_instruction);

    assert_success(code_of(run_an_undefined_instruction, NULL));
    assert_int_equal(code_of(write_to, NULL), STATUS_ACCESS_VIOLATION);
    assert_true(RtlRemoveVectoredExceptionHandler(handler));
    assert_false(RtlRemoveVectoredExceptionHandler(handler));
    assert_int_equal(code_of(run_an_undefined_instruction, NULL), STATUS_ILLEGAL_INSTRUCTION);
    assert_int_equal(skips, 1);
}

static MAY_FAULT void descend(void *unused)
{
    volatile char room[1000] = {1};

    call(descend, (void *)room);
}

static NTSTATUS NTAPI overflow(void *unused)
{
    return code_of(descend, NULL);
}

static void a_stack_grows_until_it_overflows(void **state)
{
    HANDLE thread;

    assert_success(RtlCreateUserThread(NtCurrentProcess(), NULL, FALSE, 0, 0x10000, 0x1000,
                                       overflow, NULL, &thread, NULL));
    assert_int_equal(join(thread), STATUS_STACK_OVERFLOW);
}

static void NTAPI fault_in_apc(void *address, void *first, void *second)
{
    write_to(address);
}

static void run_a_faulty_apc(void *unused)
{
    NtQueueApcThread(NtCurrentThread(), fault_in_apc, NULL, NULL, NULL);
    NtTestAlert();
}

static void an_exception_in_an_apc_reaches_the_interrupted_code(void **state)
{
    assert_int_equal(code_of(run_a_faulty_apc, NULL), STATUS_ACCESS_VIOLATION);
}

static void continue_with_the_kernels_rights(void *unused)
{
    static volatile BOOLEAN continued;
    CONTEXT context;

    RtlCaptureContext(&context);
    if (!continued) {
        continued = TRUE;
        context.SegCs &= ~3;
        context.EFlags |= 0x3000; /* the I/O privilege level */
        NtContinue(&context, FALSE);
    }
    disable_interrupts(NULL);
}

static void a_context_gives_no_privilege(void **state)
{
    assert_int_equal(code_of(continue_with_the_kernels_rights, NULL),
                     STATUS_PRIVILEGED_INSTRUCTION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_has_its_code),
        cmocka_unit_test(an_access_violation_names_the_address),
        cmocka_unit_test(termination_handlers_run_and_may_catch_their_own),
        cmocka_unit_test(a_vectored_handler_comes_first_and_can_continue),
        cmocka_unit_test(a_stack_grows_until_it_overflows),
        cmocka_unit_test(an_exception_in_an_apc_reaches_the_interrupted_code),
        cmocka_unit_test(a_context_gives_no_privilege),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
