/*
 * Microsoft's compiler leaves junk in the part of a register or stack slot that an argument lacks.
 */
#include <ntifs.h>

#include "fixtures/cmocka/driver.h"

#define JUNK               ((ULONG_PTR)0xa5a5a5a5a5a5a5a5)
#define DIRTY(type, value) ((JUNK & ~(ULONG_PTR)(type) - 1) | (value))

/* Calls an export with whole words, whatever its prototype says. */
typedef ULONG_PTR word;
#define AS(convention, function, ...) ((word(convention *)(__VA_ARGS__))find(L## #function))

static void *find(PCWSTR name)
{
    UNICODE_STRING string;

    RtlInitUnicodeString(&string, name);
    void *routine = MmGetSystemRoutineAddress(&string);
    assert_non_null(routine);
    return routine;
}

static void junk_above_a_ulong_is_ignored(void **state)
{
    ULONG bits[2] = {0};
    RTL_BITMAP map;

    AS(NTAPI, RtlInitializeBitMap, void *, void *, word)(&map, bits, DIRTY(ULONG, 64));
    AS(NTAPI, RtlSetBits, void *, word, word)(&map, DIRTY(ULONG, 31), DIRTY(ULONG, 2));
    assert_memory_equal(bits, ((ULONG[]){1U << 31, 1}), sizeof(bits));

    void *block = (void *)AS(NTAPI, ExAllocatePoolWithTag, word, word,
                             word)(DIRTY(ULONG, NonPagedPool), 8, DIRTY(ULONG, 'knuJ'));
    assert_non_null(block);
    AS(NTAPI, ExFreePoolWithTag, void *, word)(block, DIRTY(ULONG, 'knuJ'));
}

static void junk_above_a_boolean_is_ignored(void **state)
{
    UNICODE_STRING lower = RTL_CONSTANT_STRING(L"a");
    UNICODE_STRING upper = RTL_CONSTANT_STRING(L"A");
    KEVENT event;

    assert_false((BOOLEAN)AS(NTAPI, RtlEqualUnicodeString, void *, void *,
                             word)(&lower, &upper, DIRTY(BOOLEAN, FALSE)));
    AS(NTAPI, KeInitializeEvent, void *, word, word)(&event, DIRTY(ULONG, NotificationEvent),
                                                     DIRTY(BOOLEAN, FALSE));
    assert_int_equal(poll(&event), STATUS_TIMEOUT);
}

static void junk_above_an_irql_is_ignored(void **state)
{
    const KIRQL previous = (KIRQL)AS(FASTCALL, KfRaiseIrql, word)(DIRTY(KIRQL, APC_LEVEL));
    const KIRQL raised = KeGetCurrentIrql();

    AS(NTAPI, KeLowerIrql, word)(DIRTY(KIRQL, previous));
    assert_int_equal(raised, APC_LEVEL);
    assert_int_equal(KeGetCurrentIrql(), PASSIVE_LEVEL);
}

static void junk_does_not_reach_a_service(void **state)
{
    HANDLE event;

    assert_success((NTSTATUS)AS(NTAPI, ZwCreateEvent, void *, word, void *, word,
                                word)(&event, DIRTY(ULONG, EVENT_ALL_ACCESS), NULL,
                                      DIRTY(ULONG, NotificationEvent), DIRTY(BOOLEAN, FALSE)));
    assert_int_equal(ZwWaitForSingleObject(event, FALSE, &(LARGE_INTEGER){0}), STATUS_TIMEOUT);
    assert_success(ZwClose(event));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(junk_above_a_ulong_is_ignored),
        cmocka_unit_test(junk_above_a_boolean_is_ignored),
        cmocka_unit_test(junk_above_an_irql_is_ignored),
        cmocka_unit_test(junk_does_not_reach_a_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
