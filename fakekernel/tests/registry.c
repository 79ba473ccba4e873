/* Keys and values. */
#include "fakekernel/tests/registry.h"

static union {
    KEY_BASIC_INFORMATION basic;
    KEY_NODE_INFORMATION node;
    KEY_FULL_INFORMATION full;
    KEY_VALUE_BASIC_INFORMATION value_basic;
    KEY_VALUE_FULL_INFORMATION value_full;
    KEY_VALUE_PARTIAL_INFORMATION partial;
    UCHAR bytes[256];
} out;
static ULONG size;

static NTSTATUS try_to_create(OBJECT_ATTRIBUTES *attributes, ULONG options)
{
    HANDLE key;
    const NTSTATUS status = ZwCreateKey(&key, KEY_READ, attributes, 0, NULL, options, NULL);

    return NT_SUCCESS(status) ? ZwClose(key) : status;
}

static void the_usual_keys_exist(void **state)
{
    HANDLE key;

    assert_success(ZwOpenKey(
        &key, KEY_READ, NAMED(L"\\registry\\machine\\system\\currentcontrolset\\\\services\\", 0)));
    assert_text(text_of(key, ObjectNameInformation),
                L"\\REGISTRY\\MACHINE\\SYSTEM\\ControlSet001\\Services");
    assert_ptr_equal(ObGetObjectType(object_of(key)), *CmKeyObjectType);
    assert_success(ZwClose(key));

    assert_int_equal(ZwOpenKeyTransacted(&key, KEY_READ, NAMED(SOFTWARE, 0), ZwCurrentProcess()),
                     STATUS_OBJECT_TYPE_MISMATCH);
    assert_success(ZwOpenKey(&key, KEY_READ | KEY_WOW64_64KEY,
                             NAMED(SOFTWARE L"\\Microsoft\\Windows NT\\CurrentVersion", 0)));
    assert_int_equal(number_of(key, STRING(L"CurrentMajorVersionNumber")), 10);
    assert_int_equal(ZwDeleteKey(key), STATUS_CANNOT_DELETE);
    assert_success(ZwClose(key));

    assert_success(RtlCheckRegistryKey(RTL_REGISTRY_CONTROL, L"Class"));
    assert_success(RtlCheckRegistryKey(RTL_REGISTRY_USER, L"Software"));
    assert_success(RtlCheckRegistryKey(RTL_REGISTRY_DEVICEMAP, NULL));
    assert_int_equal(RtlCheckRegistryKey(RTL_REGISTRY_SERVICES, L"None"),
                     STATUS_OBJECT_NAME_NOT_FOUND);
    assert_int_equal(RtlCheckRegistryKey(RTL_REGISTRY_MAXIMUM, L""), STATUS_INVALID_PARAMETER);
}

static void only_the_last_key_of_a_path_is_created(void **state)
{
    static WCHAR long_name[256];
    OBJECT_ATTRIBUTES too_long = *NAMED(L"", 0);
    ULONG disposition;
    HANDLE keys[2];

    for (ULONG i = 0; i < 2; i++) {
        assert_success(ZwCreateKey(&keys[i], KEY_ALL_ACCESS, NAMED(SOFTWARE L"\\Brief", 0), 0, NULL,
                                   REG_OPTION_VOLATILE, &disposition));
        assert_int_equal(disposition, i ? REG_OPENED_EXISTING_KEY : REG_CREATED_NEW_KEY);
    }
    assert_int_equal(try_to_create(BELOW(keys[0], L"A\\B", 0), 0), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_int_equal(try_to_create(BELOW(keys[0], L"\\A", 0), 0), STATUS_OBJECT_PATH_SYNTAX_BAD);
    assert_int_equal(try_to_create(BELOW(keys[0], L"A", 0), 0), STATUS_CHILD_MUST_BE_VOLATILE);
    assert_int_equal(try_to_create(NAMED(L"\\Registry\\Machine\\A", 0), 0),
                     STATUS_INVALID_PARAMETER);
    RtlFillMemory(long_name, sizeof(long_name), 'A');
    too_long.ObjectName = &(UNICODE_STRING){sizeof(long_name), sizeof(long_name), long_name};
    too_long.RootDirectory = keys[0];
    assert_int_equal(try_to_create(&too_long, REG_OPTION_VOLATILE), STATUS_INVALID_PARAMETER);

    delete_key(keys[0]);
    assert_int_equal(set_number(keys[1], STRING(L"A"), 1), STATUS_KEY_DELETED);
    assert_int_equal(try_to_create(BELOW(keys[1], L"A", 0), 0), STATUS_KEY_DELETED);
    assert_success(ZwClose(keys[1]));
}

/* Below the fixed part nothing is written. From there on, as much as fits. */
static void a_short_buffer_gets_what_fits(void **state)
{
    static const struct {
        KEY_VALUE_INFORMATION_CLASS class;
        ULONG fixed;
        ULONG whole;
    } classes[] = {
        {KeyValueBasicInformation, 12, 12 + 6},
        {KeyValuePartialInformation, 12, 12 + 5},
        {KeyValuePartialInformationAlign64, 8, 8 + 5},
        {KeyValueFullInformation, 20, (sizeof(void *) == 8 ? 32 : 28) + 5},
        {KeyValueFullInformationAlign64, 20, 32 + 5},
    };
    HANDLE key = create_key(NAMED(SOFTWARE L"\\Sizes", 0));

    assert_success(ZwSetValueKey(key, STRING(L"Odd"), 0, REG_BINARY, "12345", 5));
    for (size_t i = 0; i < ARRAYSIZE(classes); i++) {
        for (ULONG room = 0; room <= classes[i].whole; room++) {
            const BOOLEAN starts = room >= classes[i].fixed;
            const NTSTATUS if_short = starts ? STATUS_BUFFER_OVERFLOW : STATUS_BUFFER_TOO_SMALL;

            RtlFillMemory(&out, 64, 0xee);
            assert_int_equal(
                ZwQueryValueKey(key, STRING(L"ODD"), classes[i].class, &out, room, &size),
                room == classes[i].whole ? STATUS_SUCCESS : if_short);
            assert_int_equal(size, classes[i].whole);
            assert_int_equal(out.bytes[0] != 0xee, starts);
            assert_int_equal(out.bytes[room], 0xee);
        }
    }
    assert_memory_equal(out.bytes + out.value_full.DataOffset, "12345", 5);
    assert_memory_equal(out.value_full.Name, L"Odd", 6);
    assert_int_equal(ZwQueryValueKey(key, STRING(L"Odd"), MaxKeyValueInfoClass, &out, 64, &size),
                     STATUS_INVALID_PARAMETER);
    delete_key(key);
}

static void values_keep_their_order_and_keys_are_sorted(void **state)
{
    HANDLE key = create_key(NAMED(SOFTWARE L"\\Lists", 0));
    HANDLE second = create_key(BELOW(key, L"bb", 0));
    HANDLE first;

    assert_success(
        ZwCreateKey(&first, KEY_ALL_ACCESS, BELOW(key, L"A", 0), 0, STRING(L"Cls"), 0, NULL));
    assert_success(set_number(key, STRING(L"Zed"), 1));
    assert_success(ZwSetValueKey(key, STRING(L""), 0, REG_SZ, L"plain", sizeof(L"plain")));
    assert_success(set_number(key, STRING(L"ZED"), 2));
    assert_success(ZwEnumerateValueKey(key, 0, KeyValueBasicInformation, &out, sizeof(out), &size));
    assert_memory_equal(out.value_basic.Name, L"Zed", 6);
    assert_int_equal(number_of(key, STRING(L"zed")), 2);
    assert_int_equal(
        ZwEnumerateValueKey(key, 2, KeyValueBasicInformation, &out, sizeof(out), &size),
        STATUS_NO_MORE_ENTRIES);

    assert_success(ZwQueryKey(key, KeyFullInformation, &out, sizeof(out), &size));
    assert_memory_equal(&out.full.ClassOffset, ((ULONG[]){MAXULONG, 0, 2, 4, 6, 2, 6, 12}), 32);
    assert_success(ZwEnumerateKey(key, 0, KeyNodeInformation, &out, sizeof(out), &size));
    assert_memory_equal(out.bytes + out.node.ClassOffset, L"Cls", out.node.ClassLength);
    assert_int_equal(size, offsetof(KEY_NODE_INFORMATION, Name) + 2 + 6);

    assert_int_equal(ZwRenameKey(first, STRING(L"BB")), STATUS_CANNOT_DELETE);
    assert_int_equal(ZwRenameKey(first, STRING(L"c\\d")), STATUS_INVALID_PARAMETER);
    assert_success(ZwRenameKey(first, STRING(L"c")));
    assert_success(ZwEnumerateKey(key, 1, KeyBasicInformation, &out, sizeof(out), &size));
    assert_true(out.basic.NameLength == 2 && out.basic.Name[0] == L'c');
    assert_success(ZwQueryKey(first, KeyNameInformation, &out, sizeof(out), &size));
    assert_memory_equal(out.bytes + 4, L"\\REGISTRY\\MACHINE\\SOFTWARE\\Lists\\c", size - 4);

    assert_success(ZwDeleteValueKey(key, STRING(L"Zed")));
    assert_int_equal(ZwDeleteValueKey(key, STRING(L"Zed")), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_success(ZwFlushKey(key));
    delete_key(first);
    delete_key(second);
    delete_key(key);
}

static void a_link_leads_to_another_key(void **state)
{
    static const WCHAR target[] = SOFTWARE L"\\Microsoft";
    HANDLE link;

    assert_success(ZwCreateKey(&link, KEY_ALL_ACCESS, NAMED(SOFTWARE L"\\Link", 0), 0, NULL,
                               REG_OPTION_CREATE_LINK, NULL));
    assert_int_equal(set_number(link, STRING(L"A"), 1), STATUS_ACCESS_DENIED);
    assert_success(ZwSetValueKey(link, STRING(L"SymbolicLinkValue"), 0, REG_LINK, (void *)target,
                                 sizeof(target) - sizeof(WCHAR)));
    assert_success(ZwClose(link));
    assert_success(RtlCheckRegistryKey(RTL_REGISTRY_ABSOLUTE, SOFTWARE L"\\Link\\Windows NT"));
    assert_success(ZwOpenKeyEx(&link, DELETE, NAMED(SOFTWARE L"\\Link", 0), REG_OPTION_OPEN_LINK));
    delete_key(link);
}

static void NTAPI signal_event(void *event)
{
    KeSetEvent(event, 0, FALSE);
}

static NTSTATUS watch(HANDLE key, WORK_QUEUE_ITEM *item, IO_STATUS_BLOCK *result)
{
    result->Status = STATUS_PENDING;
    return ZwNotifyChangeKey(key, NULL, (void *)item, (void *)DelayedWorkQueue, result,
                             REG_NOTIFY_CHANGE_LAST_SET, TRUE, NULL, 0, item != NULL);
}

static void a_watcher_misses_no_change(void **state)
{
    HANDLE key = create_key(NAMED(SOFTWARE L"\\Watched", 0));
    IO_STATUS_BLOCK result;
    WORK_QUEUE_ITEM item;
    KEVENT ran;

    KeInitializeEvent(&ran, SynchronizationEvent, FALSE);
    ExInitializeWorkItem(&item, signal_event, &ran);
    assert_int_equal(watch(key, &item, &result), STATUS_PENDING);
    HANDLE below = create_key(BELOW(key, L"Below", 0));
    assert_int_equal(result.Status, STATUS_PENDING);
    assert_success(set_number(below, STRING(L"A"), 1));
    wait_for(&ran);
    assert_int_equal(result.Status, STATUS_NOTIFY_ENUM_DIR);

    assert_success(set_number(below, STRING(L"A"), 2));
    assert_int_equal(watch(key, NULL, &result), STATUS_NOTIFY_ENUM_DIR);

    assert_int_equal(watch(key, &item, &result), STATUS_PENDING);
    assert_success(set_number(below, STRING(L"A"), 2));
    assert_success(ZwClose(key));
    wait_for(&ran);
    assert_int_equal(result.Status, STATUS_NOTIFY_CLEANUP);
    delete_key(below);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_keys_exist),
        cmocka_unit_test(only_the_last_key_of_a_path_is_created),
        cmocka_unit_test(a_short_buffer_gets_what_fits),
        cmocka_unit_test(values_keep_their_order_and_keys_are_sorted),
        cmocka_unit_test(a_link_leads_to_another_key),
        cmocka_unit_test(a_watcher_misses_no_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
