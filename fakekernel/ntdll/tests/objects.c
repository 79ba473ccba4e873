/* What only a program can show of objects, keys and tokens: its rights, and its APCs. */
#include "fakekernel/ntdll/tests/program.h"

#define USERS_KEY L"\\Registry\\User\\S-1-5-21-1-2-3-500\\Software\\Program"

static int calls;

static void a_handle_does_only_what_it_was_opened_for(void **state)
{
    OBJECT_ATTRIBUTES attributes = NAMED(USERS_KEY);
    HANDLE handle;

    assert_success(ZwCreateEvent(&handle, SYNCHRONIZE, NULL, NotificationEvent, FALSE));
    assert_int_equal(ZwSetEvent(handle, NULL), STATUS_ACCESS_DENIED);
    assert_int_equal(poll(handle), STATUS_TIMEOUT);
    assert_success(ZwClose(handle));

    attributes.Attributes |= OBJ_KERNEL_HANDLE;
    assert_success(ZwCreateKey(&handle, KEY_READ, &attributes, 0, NULL, 0, NULL));
    assert_true((LONG_PTR)handle > 0);
    assert_int_equal(ZwSetValueKey(handle, &STRING(L""), 0, REG_NONE, NULL, 0),
                     STATUS_ACCESS_DENIED);
    assert_int_equal(ZwDuplicateObject(NtCurrentProcess(), handle, NtCurrentProcess(), &(HANDLE){0},
                                       KEY_WRITE, 0, 0),
                     STATUS_ACCESS_DENIED);
    assert_success(ZwClose(handle));
}

static void a_descriptor_binds_everyone_but_the_creator(void **state)
{
    ACL nobody = {.AclRevision = ACL_REVISION, .AclSize = sizeof(nobody)};
    SECURITY_DESCRIPTOR descriptor = {SECURITY_DESCRIPTOR_REVISION, .Control = SE_DACL_PRESENT,
                                      .Dacl = &nobody};
    OBJECT_ATTRIBUTES attributes = NAMED(L"\\BaseNamedObjects\\Private");
    HANDLE event;

    assert_int_equal(ZwOpenKey(&(HANDLE){0}, DELETE,
                               &NAMED(L"\\Registry\\Machine\\System\\CurrentControlSet\\Enum")),
                     STATUS_ACCESS_DENIED);
    attributes.SecurityDescriptor = &descriptor;
    assert_success(ZwCreateEvent(&event, EVENT_ALL_ACCESS, &attributes, NotificationEvent, FALSE));
    assert_int_equal(ZwOpenEvent(&(HANDLE){0}, SYNCHRONIZE, &attributes), STATUS_ACCESS_DENIED);
    assert_success(ZwClose(event));

    descriptor.Dacl = (ACL *)8;
    assert_int_equal(ZwCreateEvent(&event, 0, &attributes, NotificationEvent, FALSE),
                     STATUS_ACCESS_VIOLATION);
    attributes.SecurityDescriptor = NULL;
    attributes.Attributes = OBJ_PERMANENT;
    assert_int_equal(ZwCreateEvent(&event, 0, &attributes, NotificationEvent, FALSE),
                     STATUS_PRIVILEGE_NOT_HELD);
}

static void an_administrator_has_to_enable_a_privilege(void **state)
{
    TOKEN_PRIVILEGES change = {1, {{{SE_SECURITY_PRIVILEGE, 0}, SE_PRIVILEGE_ENABLED}}};
    OBJECT_ATTRIBUTES attributes = NAMED(L"\\KernelObjects\\LowMemoryCondition");
    HANDLE token;
    HANDLE event;

    assert_int_equal(ZwOpenEvent(&event, ACCESS_SYSTEM_SECURITY, &attributes),
                     STATUS_PRIVILEGE_NOT_HELD);
    assert_success(ZwOpenProcessToken(NtCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token));
    assert_success(ZwAdjustPrivilegesToken(token, FALSE, &change, 0, NULL, NULL));
    assert_success(ZwOpenEvent(&event, ACCESS_SYSTEM_SECURITY, &attributes));
    change.Privileges[0].Luid.LowPart = SE_TCB_PRIVILEGE;
    assert_int_equal(ZwAdjustPrivilegesToken(token, FALSE, &change, 0, NULL, NULL),
                     STATUS_NOT_ALL_ASSIGNED);
}

/* The page is read from its file while the namespace is locked. */
static void an_answer_can_go_to_a_mapped_file(void **state)
{
    UNICODE_STRING *view = NULL;
    IO_STATUS_BLOCK io;
    HANDLE file;
    HANDLE section;
    HANDLE directory;

    assert_success(ZwCreateFile(&file, GENERIC_ALL, &NAMED(L"\\??\\C:\\Temp\\answer"), &io, NULL, 0,
                                0, FILE_CREATE, 0, NULL, 0));
    assert_success(ZwCreateSection(&section, SECTION_ALL_ACCESS, NULL,
                                   &(LARGE_INTEGER){.QuadPart = PAGE_SIZE}, PAGE_READWRITE,
                                   SEC_COMMIT, file));
    assert_success(ZwMapViewOfSection(section, NtCurrentProcess(), (void **)&view, 0, 0, NULL,
                                      &(SIZE_T){0}, ViewUnmap, 0, PAGE_READWRITE));
    assert_success(ZwOpenDirectoryObject(&directory, DIRECTORY_QUERY, &NAMED(L"\\")));
    assert_success(
        ZwQueryDirectoryObject(directory, view, PAGE_SIZE, TRUE, TRUE, &(ULONG){0}, NULL));
    assert_true(RtlEqualUnicodeString(view, &STRING(L"Device"), FALSE));
}

static void NTAPI count_change(void *context, PIO_STATUS_BLOCK io, ULONG reserved)
{
    calls += context == io && io->Status == STATUS_NOTIFY_ENUM_DIR;
}

static void NTAPI count_expiry(void *context, ULONG low, LONG high)
{
    calls += context == &calls;
}

static void keys_and_timers_call_back_in_alertable_waits(void **state)
{
    HANDLE event = create_event();
    IO_STATUS_BLOCK io;
    HANDLE timer;
    HANDLE key;

    assert_success(ZwOpenKey(&key, KEY_ALL_ACCESS, &NAMED(USERS_KEY)));
    assert_int_equal(ZwNotifyChangeKey(key, event, count_change, &io, &io,
                                       REG_NOTIFY_CHANGE_LAST_SET, FALSE, NULL, 0, TRUE),
                     STATUS_PENDING);
    assert_success(ZwSetValueKey(key, &STRING(L"A"), 0, REG_BINARY, "a", 1));
    assert_success(wait_for(event));
    assert_success(ZwCreateTimer(&timer, GENERIC_ALL, NULL, SynchronizationTimer));
    assert_success(ZwSetTimer(timer, &MILLISECONDS(1), count_expiry, &calls, FALSE, 0, NULL));
    assert_success(wait_for(timer));
    assert_int_equal(calls, 0);
    while (calls < 2) {
        assert_int_equal(ZwWaitForSingleObject(timer, TRUE, NULL), STATUS_USER_APC);
    }

    /* These are still pending when the process ends. */
    assert_int_equal(ZwNotifyChangeKey(key, event, count_change, &io, &io,
                                       REG_NOTIFY_CHANGE_LAST_SET, FALSE, NULL, 0, TRUE),
                     STATUS_PENDING);
    assert_success(ZwSetTimer(timer, &MILLISECONDS(0), count_expiry, &calls, FALSE, 1, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handle_does_only_what_it_was_opened_for),
        cmocka_unit_test(a_descriptor_binds_everyone_but_the_creator),
        cmocka_unit_test(an_administrator_has_to_enable_a_privilege),
        cmocka_unit_test(an_answer_can_go_to_a_mapped_file),
        cmocka_unit_test(keys_and_timers_call_back_in_alertable_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
