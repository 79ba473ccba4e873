/* The other parts' services as a program uses them. Their own tests have the details. */
#include "fakekernel/ntdll/tests/program.h"

NTSTATUS NTAPI NtProtectVirtualMemory(HANDLE process, PVOID *base, PSIZE_T size, ULONG protection,
                                      PULONG previous);
NTSTATUS NTAPI NtQuerySystemInformation(ULONG class, PVOID buffer, ULONG size, PULONG needed);

static HANDLE create_file(OBJECT_ATTRIBUTES *name, ULONG options)
{
    IO_STATUS_BLOCK io;
    HANDLE file;

    assert_success(NtCreateFile(&file, GENERIC_READ | GENERIC_WRITE | DELETE | SYNCHRONIZE, name,
                                &io, NULL, 0, 0, FILE_CREATE, FILE_DELETE_ON_CLOSE | options, NULL,
                                0));
    return file;
}

static void a_file_gives_back_what_was_written(void **state)
{
    HANDLE file = create_file(&NAMED(L"\\??\\C:\\Temp\\a"), FILE_SYNCHRONOUS_IO_NONALERT);
    FILE_STANDARD_INFORMATION standard;
    IO_STATUS_BLOCK io;
    char text[8] = "";

    assert_success(NtWriteFile(file, NULL, NULL, NULL, &io, "abcdef", 6, NULL, NULL));
    assert_success(NtReadFile(file, NULL, NULL, NULL, &io, text, sizeof(text),
                              &(LARGE_INTEGER){.QuadPart = 2}, NULL));
    assert_int_equal(io.Information, 4);
    assert_string_equal(text, "cdef");
    assert_success(
        NtQueryInformationFile(file, &io, &standard, sizeof(standard), FileStandardInformation));
    assert_int_equal(standard.EndOfFile.QuadPart, 6);
    assert_success(NtClose(file));
}

static void a_device_takes_only_what_the_handle_allows(void **state)
{
    IO_STATUS_BLOCK io;
    HANDLE device;

    assert_success(NtOpenFile(&device, GENERIC_WRITE | SYNCHRONIZE, &NAMED(L"\\Device\\Null"), &io,
                              0, FILE_SYNCHRONOUS_IO_NONALERT));
    assert_success(NtWriteFile(device, NULL, NULL, NULL, &io, "abc", 3, NULL, NULL));
    assert_int_equal(io.Information, 3);
    assert_int_equal(NtReadFile(device, NULL, NULL, NULL, &io, &io, 1, NULL, NULL),
                     STATUS_ACCESS_DENIED);
    assert_success(NtClose(device));
}

static void NTAPI note_completion(void *size, PIO_STATUS_BLOCK io, ULONG reserved)
{
    *(ULONG_PTR *)size = io->Information;
}

static void a_request_completes_with_an_event_and_an_apc(void **state)
{
    HANDLE file = create_file(&NAMED(L"\\??\\C:\\Temp\\b"), 0);
    HANDLE event = create_event();
    ULONG_PTR size = 0;
    IO_STATUS_BLOCK io;

    assert_true(NT_SUCCESS(NtWriteFile(file, event, note_completion, &size, &io, "abc", 3,
                                       &(LARGE_INTEGER){0}, NULL)));
    assert_success(wait_for(event));
    assert_int_equal(size, 0);
    assert_int_equal(NtDelayExecution(TRUE, &MILLISECONDS(1000)), STATUS_USER_APC);
    assert_int_equal(size, 3);
    assert_success(NtClose(file));
}

static void a_named_event_is_shared_and_a_wait_takes_its_time(void **state)
{
    LARGE_INTEGER before;
    LARGE_INTEGER after;
    LARGE_INTEGER frequency;
    HANDLE first;
    HANDLE second;

    assert_success(ZwCreateEvent(&first, EVENT_ALL_ACCESS, &NAMED(L"\\BaseNamedObjects\\a"),
                                 SynchronizationEvent, TRUE));
    assert_success(ZwOpenEvent(&second, SYNCHRONIZE, &NAMED(L"\\BaseNamedObjects\\A")));
    assert_int_equal(ZwSetEvent(second, NULL), STATUS_ACCESS_DENIED);
    assert_success(wait_for(second));
    assert_success(NtQueryPerformanceCounter(&before, &frequency));
    assert_int_equal(ZwWaitForSingleObject(first, FALSE, &MILLISECONDS(10)), STATUS_TIMEOUT);
    assert_success(NtQueryPerformanceCounter(&after, NULL));
    assert_true((after.QuadPart - before.QuadPart) * 100 >= frequency.QuadPart);
}

static void memory_can_be_made_to_run(void **state)
{
    static const UCHAR return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};
    SIZE_T size = 1;
    void *base = NULL;
    ULONG previous;

    assert_success(
        NtAllocateVirtualMemory(NtCurrentProcess(), &base, 0, &size, MEM_COMMIT, PAGE_READWRITE));
    assert_int_equal(size, PAGE_SIZE);
    memcpy(base, return_42, sizeof(return_42));
    assert_success(
        NtProtectVirtualMemory(NtCurrentProcess(), &base, &size, PAGE_EXECUTE_READ, &previous));
    assert_int_equal(previous, PAGE_READWRITE);
    assert_int_equal(((int (*)(void))base)(), 42);
    assert_int_equal(NtQuerySystemTime(base), STATUS_ACCESS_VIOLATION);
    assert_success(NtFreeVirtualMemory(NtCurrentProcess(), &base, &(SIZE_T){0}, MEM_RELEASE));
}

static void two_views_of_a_section_are_one_memory(void **state)
{
    volatile char *views[2] = {0};
    HANDLE section;

    assert_success(NtCreateSection(&section, SECTION_ALL_ACCESS, NULL,
                                   &(LARGE_INTEGER){.QuadPart = PAGE_SIZE}, PAGE_READWRITE,
                                   SEC_COMMIT, NULL));
    for (int i = 0; i < 2; i++) {
        assert_success(ZwMapViewOfSection(section, NtCurrentProcess(), (void **)&views[i], 0, 0,
                                          NULL, &(SIZE_T){0}, ViewUnmap, 0, PAGE_READWRITE));
    }
    views[0][9] = 'x';
    assert_success(ZwUnmapViewOfSection(NtCurrentProcess(), (void *)views[0]));
    assert_int_equal(views[1][9], 'x');
}

static void a_registry_value_can_be_read_back(void **state)
{
    struct {
        KEY_VALUE_PARTIAL_INFORMATION head;
        UCHAR more[3];
    } value;
    ULONG size;
    HANDLE key;

    assert_success(ZwCreateKey(&key, KEY_ALL_ACCESS, &NAMED(L"\\Registry\\Machine\\Software\\a"), 0,
                               NULL, 0, NULL));
    assert_success(ZwSetValueKey(key, &STRING(L"b"), 0, REG_BINARY, "xyz", 4));
    assert_success(ZwQueryValueKey(key, &STRING(L"B"), KeyValuePartialInformation, &value,
                                   sizeof(value), &size));
    assert_string_equal((char *)value.head.Data, "xyz");
    assert_success(ZwDeleteKey(key));
}

static void the_system_and_the_peb_agree_on_the_cpus(void **state)
{
    struct {
        UCHAR reserved[24];
        void *pointers[4];
        CCHAR cpu_count;
    } basic; /* as winternl.h has it */

    assert_success(NtQuerySystemInformation(0, &basic, sizeof(basic), NULL));
    assert_int_equal(basic.cpu_count, RtlCurrentPeb()->NumberOfProcessors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_gives_back_what_was_written),
        cmocka_unit_test(a_device_takes_only_what_the_handle_allows),
        cmocka_unit_test(a_request_completes_with_an_event_and_an_apc),
        cmocka_unit_test(a_named_event_is_shared_and_a_wait_takes_its_time),
        cmocka_unit_test(memory_can_be_made_to_run),
        cmocka_unit_test(two_views_of_a_section_are_one_memory),
        cmocka_unit_test(a_registry_value_can_be_read_back),
        cmocka_unit_test(the_system_and_the_peb_agree_on_the_cpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
