/* Handles, the namespace, and filters on handles. */
#include "fakekernel/tests/objects.h"

NTSYSAPI NTSTATUS NTAPI ZwSetInformationObject(HANDLE, OBJECT_INFORMATION_CLASS, PVOID, ULONG);
extern NTSYSAPI POBJECT_TYPE *IoDriverObjectType;
extern NTSYSAPI POBJECT_TYPE *IoDeviceObjectType;

static NTSTATUS create_event(HANDLE *handle, OBJECT_ATTRIBUTES *attributes)
{
    return ZwCreateEvent(handle, EVENT_ALL_ACCESS, attributes, NotificationEvent, FALSE);
}

static NTSTATUS try_to_open(OBJECT_ATTRIBUTES *attributes)
{
    HANDLE handle;
    const NTSTATUS status = ZwOpenEvent(&handle, SYNCHRONIZE, attributes);

    return NT_SUCCESS(status) ? ZwClose(handle) : status;
}

static NTSTATUS try_as_user(HANDLE handle, ACCESS_MASK access, POBJECT_TYPE type)
{
    void *object;
    const NTSTATUS status =
        ObReferenceObjectByHandle(handle, access, type, UserMode, &object, NULL);

    if (NT_SUCCESS(status)) {
        ObDereferenceObject(object);
    }
    return status;
}

/* Whether it follows one pointer or two, a driver finds the same type. */
static void exported_types_point_to_themselves(void **state)
{
    POBJECT_TYPE *const types[] = {
        CmKeyObjectType, ExEventObjectType, ExSemaphoreObjectType, IoFileObjectType,   PsThreadType,
        PsProcessType,   SeTokenObjectType, IoDriverObjectType,    IoDeviceObjectType,
    };

    for (size_t i = 0; i < ARRAYSIZE(types); i++) {
        assert_ptr_equal(*types[i], types[i]);
    }
    assert_ptr_equal(ObGetObjectType(PsGetCurrentThread()), *PsThreadType);
}

static void user_mode_gets_only_what_a_handle_grants(void **state)
{
    HANDLE user;
    HANDLE kernel;

    assert_success(ZwCreateEvent(&user, GENERIC_WRITE, NULL, NotificationEvent, FALSE));
    assert_int_equal(basics_of(user).GrantedAccess, READ_CONTROL | EVENT_MODIFY_STATE);
    assert_success(try_as_user(user, EVENT_MODIFY_STATE, *ExEventObjectType));
    assert_int_equal(try_as_user(user, SYNCHRONIZE, NULL), STATUS_ACCESS_DENIED);
    assert_int_equal(try_as_user(user, 0, *PsThreadType), STATUS_OBJECT_TYPE_MISMATCH);

    assert_success(ObOpenObjectByPointer(object_of(user), OBJ_KERNEL_HANDLE, NULL, MAXIMUM_ALLOWED,
                                         NULL, KernelMode, &kernel));
    assert_int_equal(basics_of(kernel).GrantedAccess, EVENT_ALL_ACCESS);
    assert_true(ObIsKernelHandle(kernel) && !ObIsKernelHandle(user));
    assert_int_equal(try_as_user(kernel, 0, NULL), STATUS_INVALID_HANDLE);
    assert_int_equal(ObCloseHandle(kernel, UserMode), STATUS_INVALID_HANDLE);
    assert_success(ZwClose(kernel));
    assert_success(ObCloseHandle(user, UserMode));
    assert_int_equal(ZwClose(user), STATUS_INVALID_HANDLE);
    assert_int_equal(try_as_user(NULL, 0, NULL), STATUS_INVALID_HANDLE);
}

static HANDLE duplicate(HANDLE source, ACCESS_MASK access, ULONG flags, ULONG options)
{
    HANDLE copy;

    assert_success(ZwDuplicateObject(NtCurrentProcess(), source, NtCurrentProcess(), &copy, access,
                                     flags, options));
    return copy;
}

static void a_table_grows_and_reuses_its_lowest_entry(void **state)
{
    static HANDLE handles[300];

    assert_success(create_event(&handles[0], NULL));
    for (size_t i = 1; i < ARRAYSIZE(handles); i++) {
        handles[i] = duplicate(handles[i - 1], 0, 0, DUPLICATE_SAME_ACCESS);
    }
    assert_int_equal(basics_of(handles[0]).HandleCount, ARRAYSIZE(handles));
    assert_int_equal(basics_of(handles[0]).PointerCount, ARRAYSIZE(handles));
    assert_success(ZwClose(handles[7]));
    assert_ptr_equal(duplicate(handles[0], 0, 0, 0), handles[7]);
    for (size_t i = 0; i < ARRAYSIZE(handles); i++) {
        assert_success(ZwClose(handles[i]));
    }
}

static void a_table_has_a_limit(void **state)
{
    static HANDLE handles[0x10000 + 1];
    size_t count = 0;
    NTSTATUS status;

    while (NT_SUCCESS(status = ObOpenObjectByPointer(test_driver, 0, NULL, 0, NULL, KernelMode,
                                                     &handles[count]))) {
        assert_true(++count < ARRAYSIZE(handles));
    }
    assert_int_equal(status, STATUS_INSUFFICIENT_RESOURCES);
    assert_ptr_equal(handles[count - 1], 4 * 0x10000);
    while (count != 0) {
        ObCloseHandle(handles[--count], KernelMode);
    }
}

static void a_duplicate_has_rights_and_flags_of_its_own(void **state)
{
    BOOLEAN flags[2] = {FALSE, TRUE}; /* inherit, protect */
    HANDLE source;

    assert_success(create_event(&source, NULL));
    HANDLE copy = duplicate(source, SYNCHRONIZE, OBJ_INHERIT, DUPLICATE_CLOSE_SOURCE);
    assert_int_equal(try_as_user(source, 0, NULL), STATUS_INVALID_HANDLE);
    assert_int_equal(basics_of(copy).GrantedAccess, SYNCHRONIZE);
    assert_int_equal(basics_of(copy).Attributes, OBJ_INHERIT);

    assert_success(ZwSetInformationObject(copy, ObjectHandleFlagInformation, flags, sizeof(flags)));
    assert_int_equal(ZwClose(copy), STATUS_HANDLE_NOT_CLOSABLE);
    flags[1] = FALSE;
    assert_success(ZwSetInformationObject(copy, ObjectHandleFlagInformation, flags, sizeof(flags)));
    assert_success(ZwClose(copy));

    copy = duplicate(NtCurrentThread(), 0, OBJ_KERNEL_HANDLE, DUPLICATE_SAME_ACCESS);
    assert_ptr_equal(object_of(copy), PsGetCurrentThread());
    assert_text(text_of(copy, ObjectTypeInformation), L"Thread");
    assert_success(ZwClose(copy));
}

static void a_name_lasts_as_long_as_a_handle_unless_it_is_permanent(void **state)
{
    HANDLE first;
    HANDLE second;

    assert_success(create_event(&first, NAMED(L"\\BaseNamedObjects\\Once", 0)));
    assert_int_equal(create_event(&second, NAMED(L"\\BaseNamedObjects\\ONCE", 0)),
                     STATUS_OBJECT_NAME_COLLISION);
    assert_int_equal(create_event(&second, NAMED(L"\\BaseNamedObjects\\Global\\once", OBJ_OPENIF)),
                     STATUS_OBJECT_NAME_EXISTS);
    assert_ptr_equal(object_of(first), object_of(second));
    assert_success(ZwClose(first));
    assert_text(text_of(second, ObjectNameInformation), L"\\BaseNamedObjects\\Once");
    assert_success(ZwClose(second));
    assert_int_equal(try_to_open(NAMED(L"\\BaseNamedObjects\\Once", 0)),
                     STATUS_OBJECT_NAME_NOT_FOUND);

    assert_success(create_event(&first, NAMED(L"\\Kept", OBJ_PERMANENT)));
    assert_success(ZwClose(first));
    assert_success(ZwOpenEvent(&first, DELETE, NAMED(L"\\Kept", 0)));
    assert_success(ZwMakeTemporaryObject(first));
    assert_success(try_to_open(NAMED(L"\\Kept", 0)));
    assert_success(ZwClose(first));
    assert_int_equal(try_to_open(NAMED(L"\\Kept", 0)), STATUS_OBJECT_NAME_NOT_FOUND);
}

static void each_fault_in_a_path_has_its_status(void **state)
{
    HANDLE root;

    assert_success(ZwOpenDirectoryObject(&root, DIRECTORY_QUERY, NAMED(L"\\", 0)));
    assert_success(try_to_open(BELOW(root, L"KernelObjects\\LowMemoryCondition", 0)));
    assert_success(try_to_open(NAMED(L"\\??\\GLOBALROOT\\KernelObjects\\LowMemoryCondition", 0)));
    assert_int_equal(try_to_open(BELOW(root, L"\\Device", 0)), STATUS_OBJECT_PATH_SYNTAX_BAD);
    assert_int_equal(try_to_open(NAMED(L"Device", 0)), STATUS_OBJECT_PATH_SYNTAX_BAD);
    assert_int_equal(try_to_open(NAMED(L"\\None\\A", 0)), STATUS_OBJECT_PATH_NOT_FOUND);
    assert_int_equal(try_to_open(NAMED(L"\\Device\\\\A", 0)), STATUS_OBJECT_NAME_INVALID);
    assert_int_equal(try_to_open(NAMED(L"\\Device", 0)), STATUS_OBJECT_TYPE_MISMATCH);
    assert_int_equal(try_to_open(NAMED(L"\\Registry\\Machine", 0)), STATUS_OBJECT_TYPE_MISMATCH);
    assert_int_equal(try_to_open(NAMED(L"\\Device", 0x8000)), STATUS_INVALID_PARAMETER);
    assert_int_equal(try_to_open(BELOW((HANDLE)0x7770, L"A", 0)), STATUS_INVALID_HANDLE);
    assert_int_equal(try_to_open(NULL), STATUS_INVALID_PARAMETER);
    assert_text(text_of(root, ObjectNameInformation), L"\\");
    assert_success(ZwClose(root));
}

static void links_are_followed_but_not_forever(void **state)
{
    WCHAR buffer[8];
    UNICODE_STRING target = {0, 10, buffer};
    HANDLE link;
    ULONG needed;

    assert_success(IoCreateSymbolicLink(STRING(L"\\DosDevices\\Global\\Ring"), STRING(L"\\Ring")));
    assert_success(
        ZwCreateSymbolicLinkObject(&link, GENERIC_ALL, NAMED(L"\\Ring", 0), STRING(L"\\??\\Ring")));
    assert_int_equal(try_to_open(NAMED(L"\\Ring", 0)), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_success(ZwClose(link));

    assert_success(ZwOpenSymbolicLinkObject(&link, GENERIC_READ, NAMED(L"\\??\\ring", 0)));
    assert_text(text_of(link, ObjectNameInformation), L"\\GLOBAL??\\Ring");
    assert_int_equal(ZwQuerySymbolicLinkObject(link, &target, &needed), STATUS_BUFFER_TOO_SMALL);
    assert_int_equal(needed, sizeof(L"\\Ring"));
    assert_success(ZwQuerySymbolicLinkObject(link, &target, NULL));
    assert_text(&target, L"\\Ring");
    assert_success(ZwClose(link));
    assert_success(IoDeleteSymbolicLink(STRING(L"\\??\\Ring")));
    assert_int_equal(IoDeleteSymbolicLink(STRING(L"\\??\\Ring")), STATUS_OBJECT_NAME_NOT_FOUND);
}

static void a_directory_lists_what_fits(void **state)
{
    const ULONG one = 4 * sizeof(UNICODE_STRING) + sizeof(L"A") + sizeof(L"Event");
    UNICODE_STRING list[16]; /* pairs of a name and a type */
    HANDLE handles[3];
    ULONG next = 0;
    ULONG size;

    assert_success(ZwCreateDirectoryObject(&handles[0], GENERIC_ALL, NAMED(L"\\Own", 0)));
    assert_success(create_event(&handles[1], BELOW(handles[0], L"A", 0)));
    assert_success(ZwCreateDirectoryObject(&handles[2], 0, NAMED(L"\\Own\\B", 0)));

    assert_int_equal(ZwQueryDirectoryObject(handles[0], list, one - 1, TRUE, TRUE, &next, &size),
                     STATUS_BUFFER_TOO_SMALL);
    assert_int_equal(size, one);
    assert_int_equal(ZwQueryDirectoryObject(handles[0], list, one, FALSE, TRUE, &next, NULL),
                     STATUS_MORE_ENTRIES);
    assert_text(&list[0], L"A");
    assert_null(list[2].Buffer);
    assert_success(
        ZwQueryDirectoryObject(handles[0], list, sizeof(list), FALSE, FALSE, &next, NULL));
    assert_text(&list[1], L"Directory");
    assert_int_equal(
        ZwQueryDirectoryObject(handles[0], list, sizeof(list), TRUE, FALSE, &next, NULL),
        STATUS_NO_MORE_ENTRIES);

    assert_int_equal(ObQueryNameString(object_of(handles[1]), NULL, 0, &size),
                     STATUS_INFO_LENGTH_MISMATCH);
    assert_int_equal(size, sizeof(OBJECT_NAME_INFORMATION) + sizeof(L"\\Own\\A"));
    for (size_t i = 0; i < ARRAYSIZE(handles); i++) {
        assert_success(ZwClose(handles[i]));
    }
}

static void a_full_right_includes_the_limited_one(void **state)
{
    enum {
        QUERY_THREAD = 0x40,
        QUERY_PROCESS = 0x400,
        QUERY_PROCESS_LIMITED = 0x1000,
    };
    HANDLE process = duplicate(NtCurrentProcess(), QUERY_PROCESS, 0, 0);
    HANDLE thread = duplicate(NtCurrentThread(), QUERY_THREAD | THREAD_SET_INFORMATION, 0, 0);

    assert_int_equal(basics_of(process).GrantedAccess, QUERY_PROCESS | QUERY_PROCESS_LIMITED);
    assert_success(try_as_user(
        thread, THREAD_QUERY_LIMITED_INFORMATION | THREAD_SET_LIMITED_INFORMATION, NULL));
    assert_success(ZwClose(process));
    assert_success(ZwClose(thread));
}

static void deferred_deletion_waits_for_a_worker(void **state)
{
    HANDLE handle;

    assert_success(create_event(&handle, NULL));
    void *event = object_of(handle);
    ObReferenceObjectWithTag(event, TAG);
    assert_success(ZwClose(handle));
    ObDereferenceObjectDeferDeleteWithTag(event, TAG);
    await_deletion(event);
}

static OB_PREOP_CALLBACK_STATUS NTAPI forbid_termination(void *context,
                                                         POB_PRE_OPERATION_INFORMATION before)
{
    before->Parameters->CreateHandleInformation.DesiredAccess ^= THREAD_TERMINATE;
    before->CallContext = before->Object;
    return OB_PREOP_SUCCESS;
}

static void NTAPI note_result(void *context, POB_POST_OPERATION_INFORMATION after)
{
    *(OB_POST_OPERATION_INFORMATION *)context = *after;
}

static void a_filter_narrows_handles_and_cannot_widen_them(void **state)
{
    static OB_POST_OPERATION_INFORMATION seen;
    OB_OPERATION_REGISTRATION operation = {PsThreadType, OB_OPERATION_HANDLE_DUPLICATE,
                                           forbid_termination, note_result};
    OB_CALLBACK_REGISTRATION filter = {OB_FLT_REGISTRATION_VERSION, 1,
                                       RTL_CONSTANT_STRING(L"321000"), &seen, &operation};
    void *registration;

    assert_success(ObRegisterCallbacks(&filter, &registration));
    assert_int_equal(ObRegisterCallbacks(&filter, &(void *){0}),
                     STATUS_FLT_INSTANCE_ALTITUDE_COLLISION);
    for (ACCESS_MASK extra = 0; extra <= THREAD_TERMINATE; extra++) {
        HANDLE handle = duplicate(NtCurrentThread(), SYNCHRONIZE | extra, 0, 0);

        assert_int_equal(basics_of(handle).GrantedAccess, SYNCHRONIZE);
        assert_success(ZwClose(handle));
    }
    assert_ptr_equal(seen.CallContext, PsGetCurrentThread());
    assert_int_equal(seen.Operation, OB_OPERATION_HANDLE_DUPLICATE);
    ObUnRegisterCallbacks(registration);

    operation.ObjectType = ExEventObjectType;
    assert_int_equal(ObRegisterCallbacks(&filter, &registration), STATUS_INVALID_PARAMETER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exported_types_point_to_themselves),
        cmocka_unit_test(user_mode_gets_only_what_a_handle_grants),
        cmocka_unit_test(a_table_grows_and_reuses_its_lowest_entry),
        cmocka_unit_test(a_table_has_a_limit),
        cmocka_unit_test(a_duplicate_has_rights_and_flags_of_its_own),
        cmocka_unit_test(a_name_lasts_as_long_as_a_handle_unless_it_is_permanent),
        cmocka_unit_test(each_fault_in_a_path_has_its_status),
        cmocka_unit_test(links_are_followed_but_not_forever),
        cmocka_unit_test(a_directory_lists_what_fits),
        cmocka_unit_test(a_full_right_includes_the_limited_one),
        cmocka_unit_test(deferred_deletion_waits_for_a_worker),
        cmocka_unit_test(a_filter_narrows_handles_and_cannot_widen_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
