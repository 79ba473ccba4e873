/* CmRegisterCallbackEx. */
#include "fakekernel/tests/history.h"
#include "fakekernel/tests/registry.h"

NTKERNELAPI NTSTATUS NTAPI CmCallbackGetKeyObjectIDEx(PLARGE_INTEGER, PVOID, PULONG_PTR,
                                                      PCUNICODE_STRING *, ULONG);
NTKERNELAPI VOID NTAPI CmCallbackReleaseKeyObjectIDEx(PCUNICODE_STRING);

/* It notes its letter before a value is set, and the capital after. */
struct filter {
    char letter;
    NTSTATUS before;
    NTSTATUS result; /* what it claims afterwards, if not 0 */
    HANDLE log;      /* a key that it writes to meanwhile */
    LARGE_INTEGER cookie;
};

static struct filter high = {.letter = 'h'};
static struct filter low = {.letter = 'l'};

static NTSTATUS NTAPI filter_values(void *context, void *class, void *information)
{
    struct filter *filter = context;
    REG_POST_OPERATION_INFORMATION *after = information;

    if ((ULONG_PTR) class == RegNtPreSetValueKey) {
        note(filter->letter);
        ((REG_SET_VALUE_KEY_INFORMATION *)information)->CallContext = filter;
        if (filter->log) {
            set_number(filter->log, STRING(L"Log"), 1);
        }
        return filter->before;
    }
    if ((ULONG_PTR) class == RegNtPostSetValueKey) {
        note(after->CallContext == filter ? filter->letter - 'a' + 'A' : '?');
        after->ReturnStatus = filter->result;
        return filter->result ? STATUS_CALLBACK_BYPASS : STATUS_SUCCESS;
    }
    return STATUS_SUCCESS;
}

static NTSTATUS attach(struct filter *filter, PEX_CALLBACK_FUNCTION function,
                       UNICODE_STRING *altitude)
{
    return CmRegisterCallbackEx(function, altitude, test_driver, filter, &filter->cookie, NULL);
}

static void set_and_expect(HANDLE key, ULONG number, NTSTATUS status, const char *calls,
                           LONG stored)
{
    forget_history();
    assert_int_equal(set_number(key, STRING(L"A"), number), status);
    assert_string_equal(history, calls);
    assert_int_equal(number_of(key, STRING(L"A")), stored);
}

static void filters_nest_by_altitude_and_can_stop_an_operation(void **state)
{
    HANDLE key = create_key(NAMED(SOFTWARE L"\\Filtered", 0));
    struct filter other;

    assert_success(attach(&low, filter_values, STRING(L"99.5")));
    assert_success(attach(&high, filter_values, STRING(L"100")));
    assert_int_equal(attach(&other, filter_values, STRING(L"099.50")),
                     STATUS_FLT_INSTANCE_ALTITUDE_COLLISION);
    assert_int_equal(attach(&other, filter_values, STRING(L"1x")), STATUS_INVALID_PARAMETER);
    set_and_expect(key, 1, STATUS_SUCCESS, "hlLH", 1);

    low.before = STATUS_ACCESS_DENIED;
    set_and_expect(key, 2, STATUS_ACCESS_DENIED, "hlH", 1);
    low.before = STATUS_CALLBACK_BYPASS;
    set_and_expect(key, 3, STATUS_SUCCESS, "hlH", 1);
    low.before = STATUS_SUCCESS;
    high.result = STATUS_DISK_FULL;
    set_and_expect(key, 4, STATUS_DISK_FULL, "hlLH", 4);
    high.result = STATUS_SUCCESS;
    high.log = key;
    set_and_expect(key, 5, STATUS_SUCCESS, "hlLlLH", 5);

    assert_success(CmUnRegisterCallback(high.cookie));
    assert_success(CmUnRegisterCallback(low.cookie));
    assert_int_equal(CmUnRegisterCallback(low.cookie), STATUS_INVALID_PARAMETER);
    set_and_expect(key, 6, STATUS_SUCCESS, "", 6);
    delete_key(key);
}

/* Refuses to create one key, and marks the others. */
static NTSTATUS NTAPI filter_keys(void *context, void *class, void *information)
{
    const REG_CREATE_KEY_INFORMATION_V1 *create = information;
    const REG_POST_OPERATION_INFORMATION *after = information;

    switch ((ULONG_PTR) class) {
    case RegNtPreCreateKeyEx:
        return RtlEqualUnicodeString(create->CompleteName, STRING(SOFTWARE L"\\No"), TRUE) &&
                       RtlEqualUnicodeString(create->RemainingName,
                                             STRING(L"Machine\\Software\\No"), TRUE)
                   ? STATUS_ACCESS_DENIED
                   : STATUS_SUCCESS;
    case RegNtPostCreateKeyEx:
        return CmSetCallbackObjectContext(after->Object, &low.cookie, "c", NULL);
    case RegNtPreKeyHandleClose:
        note(((REG_KEY_HANDLE_CLOSE_INFORMATION *)information)->ObjectContext ? 'x' : '?');
        return STATUS_ACCESS_DENIED;
    case RegNtCallbackObjectContextCleanup:
        note(*(char *)((REG_CALLBACK_CONTEXT_CLEANUP_INFORMATION *)information)->ObjectContext);
        return STATUS_SUCCESS;
    default:
        return STATUS_SUCCESS;
    }
}

static void a_context_stays_with_a_key_object_until_it_is_cleaned_up(void **state)
{
    PCUNICODE_STRING names[2];
    ULONG_PTR ids[2];
    HANDLE keys[2];

    forget_history();
    assert_success(CmRegisterCallback(filter_keys, NULL, &low.cookie));
    assert_int_equal(RtlCreateRegistryKey(RTL_REGISTRY_ABSOLUTE, SOFTWARE L"\\No"),
                     STATUS_ACCESS_DENIED);
    keys[0] = create_key(NAMED(SOFTWARE L"\\Yes", 0));
    keys[1] = create_key(NAMED(SOFTWARE L"\\Yes", 0));
    assert_success(CmCallbackGetKeyObjectID(&low.cookie, object_of(keys[0]), &ids[0], &names[0]));
    assert_success(ZwRenameKey(keys[0], STRING(L"Aye")));
    assert_success(
        CmCallbackGetKeyObjectIDEx(&low.cookie, object_of(keys[1]), &ids[1], &names[1], 0));
    assert_int_equal(ids[0], ids[1]);
    assert_text(names[0], L"\\REGISTRY\\MACHINE\\SOFTWARE\\Yes");
    assert_text(names[1], L"\\REGISTRY\\MACHINE\\SOFTWARE\\Aye");
    CmCallbackReleaseKeyObjectIDEx(names[1]);

    assert_success(ZwClose(keys[0]));
    assert_string_equal(history, "xc");
    assert_success(CmUnRegisterCallback(low.cookie));
    assert_string_equal(history, "xcc");
    delete_key(keys[1]);
}

static void NTAPI write_often(void *key)
{
    for (ULONG i = 0; i < 40; i++) {
        set_number(key, STRING(L"A"), i);
    }
}

static NTSTATUS NTAPI count_and_dawdle(void *context, void *class, void *information)
{
    InterlockedExchangeAdd(context, (ULONG_PTR) class == RegNtPreSetValueKey ? 1 : -1);
    sleep_for(1);
    return STATUS_SUCCESS;
}

static void unregistering_waits_for_operations_that_have_begun(void **state)
{
    HANDLE key = create_key(NAMED(SOFTWARE L"\\Busy", 0));
    PVOID threads[] = {NULL, NULL};
    static LONG inside;

    assert_success(CmRegisterCallback(count_and_dawdle, &inside, &low.cookie));
    for (size_t i = 0; i < ARRAYSIZE(threads); i++) {
        threads[i] = start_thread(write_often, key);
    }
    sleep_for(5);
    assert_success(CmUnRegisterCallback(low.cookie));
    assert_int_equal(inside, 0);
    for (size_t i = 0; i < ARRAYSIZE(threads); i++) {
        join(threads[i]);
    }
    delete_key(key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_nest_by_altitude_and_can_stop_an_operation),
        cmocka_unit_test(a_context_stays_with_a_key_object_until_it_is_cleaned_up),
        cmocka_unit_test(unregistering_waits_for_operations_that_have_begun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
