/* What only x86 drivers import: the compiler's helpers, and the older forms of functions. */
#include "fixtures/cmocka/driver.h"

#include "cores/tests/test.h"

enum {
    ROUNDS = 2000,
    UNUSED_PORT = 0x2e8,
};

/* Numbers of every length, and so every path through a division. */
static ULONG64 random_number(uint64_t *seed)
{
    const ULONG64 value = test_random(seed);
    return value >> test_random(seed) % 64;
}

/* Calls a helper that takes two 64-bit numbers on the stack. `second` gets ebx:ecx. */
#define CALL_HELPER(name, operands, first, second)                                                 \
    do {                                                                                           \
        ULONG low;                                                                                 \
        ULONG high;                                                                                \
        __asm__ volatile("push 12(%3); push 8(%3); push 4(%3); push (%3); call *__imp__" #name     \
                         : "=A"(first), "=c"(low), "=b"(high)                                      \
                         : "S"(operands)                                                           \
                         : "memory");                                                              \
        (second) = (ULONG64)high << 32 | low;                                                      \
    } while (0)

static void unsigned_division_can_be_undone(void **state)
{
    uint64_t seed = 1;

    for (ULONG round = 0; round < ROUNDS; round++) {
        const volatile ULONG64 operands[] = {random_number(&seed), random_number(&seed) | 1};
        const ULONG64 quotient = operands[0] / operands[1];
        const ULONG64 remainder = operands[0] % operands[1];
        ULONG64 product;
        ULONG64 both[2];

        assert_false(__builtin_mul_overflow(quotient, operands[1], &product));
        assert_true(product <= operands[0] && operands[0] - product == remainder);
        assert_true(remainder < operands[1]);
        CALL_HELPER(_aulldvrm, operands, both[0], both[1]);
        assert_true(both[0] == quotient && both[1] == remainder);
        CALL_HELPER(_allmul, operands, both[0], both[1]);
        assert_int_equal(both[0], operands[0] * operands[1]);
    }
}

static void signed_division_rounds_towards_zero(void **state)
{
    static const LONG64 cases[][4] = {
        {7, 2, 3, 1},
        {-7, 2, -3, -1},
        {7, -2, -3, 1},
        {-7, -2, 3, -1},
        {MINLONGLONG, 0x100000001, -0x7fffffff, -0x80000001LL},
    };

    for (ULONG i = 0; i < ARRAYSIZE(cases); i++) {
        const volatile LONG64 *operands = cases[i];
        ULONG64 both[2];

        assert_int_equal(operands[0] / operands[1], cases[i][2]);
        assert_int_equal(operands[0] % operands[1], cases[i][3]);
        CALL_HELPER(_alldvrm, operands, both[0], both[1]);
        assert_memory_equal(both, &cases[i][2], sizeof(both));
    }
}

#define SHIFTED(name, value, count)                                                                \
    ({                                                                                             \
        ULONG64 result = (value);                                                                  \
        __asm__("call *__imp__" #name : "+A"(result) : "c"(count));                                \
        result;                                                                                    \
    })

static void shifts_take_any_count(void **state)
{
    const LONG64 value = (LONG64)0x8123456789abcdef;

    for (ULONG count = 0; count < 256; count++) {
        assert_int_equal(SHIFTED(_allshl, value, count), count < 64 ? (ULONG64)value << count : 0);
        assert_int_equal(SHIFTED(_aullshr, value, count), count < 64 ? (ULONG64)value >> count : 0);
        assert_int_equal(SHIFTED(_allshr, value, count), value >> min(count, 63));
    }
}

#define TAKEN_BY(name, size, aligned)                                                              \
    ({                                                                                             \
        ULONG before;                                                                              \
        ULONG request = (size);                                                                    \
        ULONG kept = 5;                                                                            \
        __asm__ volatile("mov %%esp, %0; call *__imp__" #name "; mov %%esp, %1; mov %0, %%esp"     \
                         : "=&d"(before), "+a"(request), "+c"(kept));                              \
        assert_true(kept == 5 && request % (aligned) == 0);                                        \
        before - request;                                                                          \
    })

static void stack_probes_move_the_stack_pointer(void **state)
{
    for (ULONG size = 0; size < 6000; size += size < 20 ? 4 : 1020) {
        assert_int_equal(TAKEN_BY(_chkstk, size, 4), size);
        assert_in_range(TAKEN_BY(_alloca_probe_16, size, 16), size, size + 15);
    }
}

ULONG __security_cookie = 0xbb40e64e;

const struct {
    ULONG size;
    ULONG unused[14];
    const ULONG *cookie;
    ULONG safe_handlers[2];
} _load_config_used = {.size = sizeof(_load_config_used), .cookie = &__security_cookie};

void _except_handler4(void);
NTSYSAPI VOID NTAPI RtlRaiseException(PEXCEPTION_RECORD Record);

static ULONG filter_calls;

static LONG count_and_go_on(void)
{
    filter_calls++;
    return EXCEPTION_CONTINUE_EXECUTION;
}

/* The frame is the one that Microsoft's __SEH_prolog4 builds. */
static void handler_4_finds_the_modules_cookie(void **state)
{
    struct {
        ULONG cookie;
        ULONG saved_esp;
        ULONG pointers;
        ULONG next;
        void (*handler)(void);
        ULONG table;
        LONG level;
    } volatile frame = {.next = __readfsdword(0), .handler = _except_handler4};
    const LONG table[] = {-2, 0, -(LONG)sizeof(frame), 0, -2, (LONG)count_and_go_on, 1};
    EXCEPTION_RECORD record = {.ExceptionCode = STATUS_CANCELLED};

    frame.cookie = (ULONG)(&frame + 1) ^ __security_cookie;
    frame.table = (ULONG)table ^ __security_cookie;
    __writefsdword(0, (ULONG)&frame.next);
    RtlRaiseException(&record);
    __writefsdword(0, frame.next);
    assert_int_equal(filter_calls, 1);
}

static void the_kpcr_has_windows_layout(void **state)
{
    KIRQL previous;

    KeRaiseIrql(HIGH_LEVEL, &previous);
    const KPCR *pcr = (KPCR *)__readfsdword(0x1c);
    const BOOLEAN matches = pcr->SelfPcr == pcr && pcr->Irql == HIGH_LEVEL &&
                            __readfsbyte(0x51) == KeGetCurrentProcessorNumberEx(NULL) &&
                            (PKTHREAD)__readfsdword(0x124) == KeGetCurrentThread();
    KeLowerIrql(previous);
    assert_true(matches);
}

static USHORT float_mode(void)
{
    USHORT mode;

    __asm__ volatile("fnstcw %0" : "=m"(mode));
    return mode;
}

static void floating_point_state_is_lent_and_survives_a_switch(void **state)
{
    static const USHORT truncating = 0x0f7f;
    KFLOATING_SAVE outer;
    KFLOATING_SAVE inner;

    assert_success(KeSaveFloatingPointState(&outer));
    __asm__ volatile("fldcw %0" : : "m"(truncating));
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1));
    assert_success(KeSaveFloatingPointState(&inner));
    assert_true(float_mode() != truncating);
    KeRestoreFloatingPointState(&inner);
    assert_int_equal(float_mode(), truncating);
    KeRestoreFloatingPointState(&outer);
}

static void *routine(PCWSTR text)
{
    UNICODE_STRING name;

    RtlInitUnicodeString(&name, text);
    return MmGetSystemRoutineAddress(&name);
}

static void the_older_forms_do_the_same(void **state)
{
    VOID(NTAPI * acquire)(PKSPIN_LOCK, PKIRQL) = routine(L"KeAcquireSpinLock");
    VOID(NTAPI * release)(PKSPIN_LOCK, KIRQL) = routine(L"KeReleaseSpinLock");
    LONG(FASTCALL * exchange)(LONG *, LONG, LONG) = routine(L"InterlockedCompareExchange");
    LONG(FASTCALL * add)(LONG *, LONG) = routine(L"InterlockedExchangeAdd");
    KSPIN_LOCK lock = 0;
    KIRQL previous;
    LONG value = 1;

    acquire(&lock, &previous);
    const BOOLEAN held = KeGetCurrentIrql() == DISPATCH_LEVEL && !KeTestSpinLock(&lock);
    release(&lock, previous);
    assert_true(held && KeGetCurrentIrql() == PASSIVE_LEVEL && KeTestSpinLock(&lock));
    assert_true(exchange(&value, 5, 2) == 1 && exchange(&value, 5, 1) == 1);
    assert_true(add(&value, 2) == 5 && value == 7);
}

static void registers_and_ports_are_reached(void **state)
{
    USHORT source[] = {1, 2, 3};
    USHORT registers[4] = {0};
    USHORT copy[4] = {0};

    WRITE_REGISTER_BUFFER_USHORT(registers, source, ARRAYSIZE(source));
    READ_REGISTER_BUFFER_USHORT(&registers[1], copy, 3);
    assert_true(copy[0] == 2 && copy[1] == 3 && copy[2] == 0);
    assert_int_equal(READ_PORT_UCHAR((PUCHAR)UNUSED_PORT), 0xff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unsigned_division_can_be_undone),
        cmocka_unit_test(signed_division_rounds_towards_zero),
        cmocka_unit_test(shifts_take_any_count),
        cmocka_unit_test(stack_probes_move_the_stack_pointer),
        cmocka_unit_test(handler_4_finds_the_modules_cookie),
        cmocka_unit_test(the_kpcr_has_windows_layout),
        cmocka_unit_test(floating_point_state_is_lent_and_survives_a_switch),
        cmocka_unit_test(the_older_forms_do_the_same),
        cmocka_unit_test(registers_and_ports_are_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
