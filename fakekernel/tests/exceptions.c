/* Structured exception handling. */
#include "fakekernel/tests/history.h"

#define NOINLINE __attribute__((noinline))

#ifdef _WIN64
#define IP Rip
#define SP Rsp
#define AX Rax
#else
#define IP Eip
#define SP Esp
#define AX Eax
#endif

NTSYSAPI VOID NTAPI RtlRaiseException(PEXCEPTION_RECORD Record);

static EXCEPTION_RECORD seen;
static volatile ULONG zero;

static LONG filter(const EXCEPTION_POINTERS *pointers, CHAR event, LONG verdict)
{
    seen = *pointers->ExceptionRecord;
    note(event);
    return verdict;
}

static NTSTATUS status_of(void (*action)(void))
{
    forget_history();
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

static void call_bad_pointer(void)
{
    ((void (*)(void))(ULONG_PTR)zero)();
    note('?');
}

static void probe_kernel_address(void)
{
    ProbeForRead(history, 1, 1);
}

static void faults_become_their_status(void **state)
{
    assert_int_equal(status_of(write_to_null), STATUS_ACCESS_VIOLATION);
    assert_true(seen.ExceptionInformation[0] == 1 && seen.ExceptionInformation[1] == 8);
    assert_int_equal(status_of(call_bad_pointer), STATUS_ACCESS_VIOLATION);
    assert_true(seen.ExceptionInformation[0] == 8 && seen.ExceptionAddress == NULL);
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

static NOINLINE ULONG_PTR rax_after_breakpoint(void)
{
    ULONG_PTR value = 1;

    __asm__ volatile("int3" : "+a"(value) : : "memory");
    return value;
}

static LONG step_over(const EXCEPTION_POINTERS *pointers)
{
    pointers->ContextRecord->IP++;
    pointers->ContextRecord->AX = 77;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void a_filter_can_change_the_context_and_go_on(void **state)
{
    ULONG_PTR (*volatile function)(void) = rax_after_breakpoint;
    volatile ULONG_PTR value = 0;

    __try {
        value = function();
    } __except (step_over(GetExceptionInformation())) {
        value = 2;
    }
    assert_int_equal(value, 77);
}

/* Returns how far the stack pointer fell across the breakpoint. */
static NOINLINE ULONG_PTR fall_at_breakpoint(void)
{
    ULONG_PTR before;
    ULONG_PTR after;

#ifdef _WIN64
    __asm__ volatile("mov %%rsp, %0; int3; mov %%rsp, %1; mov %0, %%rsp"
                     : "=&c"(before), "=a"(after));
#else
    __asm__ volatile("mov %%esp, %0; int3; mov %%esp, %1; mov %0, %%esp"
                     : "=&c"(before), "=a"(after));
#endif
    return before - after;
}

static LONG lower_stack(const EXCEPTION_POINTERS *pointers, ULONG size)
{
    pointers->ContextRecord->SP -= size;
    return step_over(pointers);
}

static void a_filter_can_move_the_stack_pointer(void **state)
{
    ULONG_PTR (*volatile function)(void) = fall_at_breakpoint;

    for (volatile ULONG size = 8; size < 200; size += 24) {
        volatile ULONG_PTR fall = 0;

        __try {
            fall = function();
        } __except (lower_stack(GetExceptionInformation(), size)) {
        }
        assert_int_equal(fall, size);
    }
}

static void raise_with_parameters(void)
{
    EXCEPTION_RECORD record = {
        .ExceptionCode = STATUS_CANCELLED,
        .NumberParameters = 1,
        .ExceptionInformation = {42},
    };

    RtlRaiseException(&record);
    note('C');
}

static void continue_after(void (*action)(void))
{
    __try {
        action();
    } __except (filter(GetExceptionInformation(), 'I',
                       history[0] ? EXCEPTION_CONTINUE_SEARCH : EXCEPTION_CONTINUE_EXECUTION)) {
    }
}

static void continue_after_raise(void)
{
    continue_after(raise_with_parameters);
}

static void continue_after_probe(void)
{
    continue_after(probe_kernel_address);
}

static void only_some_exceptions_can_be_continued(void **state)
{
    assert_success(status_of(continue_after_raise));
    assert_string_equal(history, "IC");
    assert_int_equal(seen.ExceptionInformation[0], 42);
    assert_int_equal(status_of(continue_after_probe), STATUS_NONCONTINUABLE_EXCEPTION);
    assert_string_equal(history, "IIO");
}

static LONG fault_once(const EXCEPTION_POINTERS *pointers)
{
    filter(pointers, 'I', 0);
    if (pointers->ExceptionRecord->ExceptionCode == STATUS_ACCESS_VIOLATION) {
        ExRaiseStatus(STATUS_CANCELLED);
    }
    return EXCEPTION_CONTINUE_SEARCH;
}

static void raise_from_filter(void)
{
    __try {
        fault_under_finally();
    } __except (fault_once(GetExceptionInformation())) {
        note('?');
    }
}

static void an_exception_in_a_filter_is_dispatched_anew(void **state)
{
    assert_int_equal(status_of(raise_from_filter), STATUS_CANCELLED);
    assert_string_equal(history, "IIOF");
}

static void nest_scopes(void)
{
    __try {
        __try {
            __try {
                write_to_null();
            } __finally {
                note('1');
            }
        } __except (EXCEPTION_EXECUTE_HANDLER) {
            note('2');
            ExRaiseStatus(STATUS_CANCELLED);
        }
    } __finally {
        note('3');
    }
}

static void scopes_of_one_function_are_left_in_order(void **state)
{
    assert_int_equal(status_of(nest_scopes), STATUS_CANCELLED);
    assert_string_equal(history, "12O3");
}

#ifdef _WIN64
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

#else
static void clobber_and_fault(void)
{
    __asm__ volatile("xor %%ebx, %%ebx; xor %%esi, %%esi; xor %%edi, %%edi"
                     :
                     :
                     : "ebx", "esi", "edi");
    write_to_null();
}

static void nonvolatile_registers_come_back(void **state)
{
    ULONG values[] = {3, 4, 5};
    NTSTATUS (*volatile function)(void (*)(void)) = status_of;

    __asm__ volatile("" : "+b"(values[0]), "+S"(values[1]), "+D"(values[2]));
    function(clobber_and_fault);
    __asm__ volatile("" : "+b"(values[0]), "+S"(values[1]), "+D"(values[2]));
    assert_true(values[0] == 3 && values[1] == 4 && values[2] == 5);
}

void _local_unwind2(void *registration, int level);

static void note_finally(void)
{
    note('F');
}

/* Clang never calls _local_unwind2, so this builds a frame as Microsoft's compiler would. */
static ULONG jump_out_by_unwinding(void)
{
    static const struct {
        LONG enclosing;
        void *filter;
        void (*handler)(void);
    } scopes[] = {{-1, NULL, write_to_null}, {0, NULL, note_finally}};
    struct {
        void *next;
        void *handler;
        const void *scopes;
        ULONG level;
    } registration = {.scopes = scopes, .level = 1};

    _local_unwind2(&registration, 0);
    return registration.level + 2;
}
#endif

static void a_local_unwind_runs_finally_blocks_on_its_way(void **state)
{
    forget_history();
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
        cmocka_unit_test(a_filter_can_move_the_stack_pointer),
        cmocka_unit_test(only_some_exceptions_can_be_continued),
        cmocka_unit_test(an_exception_in_a_filter_is_dispatched_anew),
        cmocka_unit_test(scopes_of_one_function_are_left_in_order),
        cmocka_unit_test(nonvolatile_registers_come_back),
        cmocka_unit_test(a_local_unwind_runs_finally_blocks_on_its_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
