/* Processes. Each child is this same program, with the name of a role as its command line. */
#include "fakekernel/ntdll/tests/program.h"

NTSTATUS NTAPI NtReadVirtualMemory(HANDLE process, PVOID address, PVOID buffer, SIZE_T size,
                                   PSIZE_T done);
NTSTATUS NTAPI NtWriteVirtualMemory(HANDLE process, PVOID address, PVOID buffer, SIZE_T size,
                                    PSIZE_T done);
NTSTATUS NTAPI NtCreateMutant(PHANDLE handle, ACCESS_MASK access, POBJECT_ATTRIBUTES attributes,
                              BOOLEAN owned);

/* The parent writes it into a child that has not yet started. */
static volatile HANDLE given;

static NTSTATUS NTAPI spin(void *unused)
{
    for (;;) {
        YieldProcessor();
    }
}

static NTSTATUS NTAPI sleep_forever(void *unused)
{
    return wait_for(create_event());
}

static NTSTATUS NTAPI leave_threads_behind(void *unused)
{
    start_thread(spin, NULL, FALSE);
    start_thread(sleep_forever, NULL, FALSE);
    start_thread(spin, NULL, TRUE);
    return 5;
}

static NTSTATUS NTAPI outlive(void *thread)
{
    return join(thread) + 1;
}

static NTSTATUS NTAPI end_before_another_thread(void *unused)
{
    HANDLE self;

    ZwDuplicateObject(NtCurrentProcess(), NtCurrentThread(), NtCurrentProcess(), &self, 0, 0,
                      DUPLICATE_SAME_ACCESS);
    start_thread(outlive, self, FALSE);
    RtlExitUserThread(8);
}

static NTSTATUS NTAPI wait_for_given(void *unused)
{
    return wait_for(given);
}

static NTSTATUS NTAPI write_nowhere(void *unused)
{
    *(volatile int *)given = 1;
    return 0;
}

static NTSTATUS NTAPI lose_the_stack(void *unused)
{
    __asm__ volatile("xor %esp, %esp; ud2");
    return 0;
}

static NTSTATUS NTAPI fail_fast(void *unused)
{
    __asm__ volatile("int $0x29" : : "c"(2));
    return 0;
}

static const struct {
    PCWSTR name;
    PUSER_THREAD_START_ROUTINE play;
} roles[] = {
    {L"spin", spin},
    {L"sleep", sleep_forever},
    {L"leave", leave_threads_behind},
    {L"end first", end_before_another_thread},
    {L"wait", wait_for_given},
    {L"write", write_nowhere},
    {L"lose the stack", lose_the_stack},
    {L"fail fast", fail_fast},
};

static NTSTATUS create_from(PCWSTR dos_path, PCWSTR role, RTL_USER_PROCESS_INFORMATION *child)
{
    RTL_USER_PROCESS_PARAMETERS *parameters;
    UNICODE_STRING command_line;
    UNICODE_STRING path;

    RtlInitUnicodeString(&command_line, role);
    assert_true(RtlDosPathNameToNtPathName_U(dos_path, &path, NULL, NULL));
    assert_success(RtlCreateProcessParametersEx(&parameters, &path, NULL, NULL, &command_line, NULL,
                                                NULL, NULL, NULL, NULL,
                                                RTL_USER_PROCESS_PARAMETERS_NORMALIZED));
    const NTSTATUS status =
        RtlCreateUserProcess(&path, 0, parameters, NULL, NULL, NULL, TRUE, NULL, NULL, child);
    RtlDestroyProcessParameters(parameters);
    RtlFreeUnicodeString(&path);
    return status;
}

static RTL_USER_PROCESS_INFORMATION start_child(PCWSTR role, HANDLE gift)
{
    RTL_USER_PROCESS_INFORMATION child;

    assert_success(
        create_from(RtlCurrentPeb()->ProcessParameters->ImagePathName.Buffer, role, &child));
    assert_success(
        NtWriteVirtualMemory(child.Process, (void *)&given, (void *)&gift, sizeof(gift), NULL));
    assert_success(NtResumeThread(child.Thread, NULL));
    return child;
}

static PROCESS_BASIC_INFORMATION query_process(HANDLE process)
{
    PROCESS_BASIC_INFORMATION basic;

    assert_success(
        NtQueryInformationProcess(process, ProcessBasicInformation, &basic, sizeof(basic), NULL));
    return basic;
}

static NTSTATUS finish(RTL_USER_PROCESS_INFORMATION child)
{
    assert_success(wait_for(child.Process));
    assert_success(poll(child.Thread));
    const NTSTATUS status = query_process(child.Process).ExitStatus;
    assert_success(NtClose(child.Thread));
    assert_success(NtClose(child.Process));
    return status;
}

static void the_entry_point_or_the_last_thread_gives_the_status(void **state)
{
    assert_int_equal(finish(start_child(L"leave", NULL)), 5);
    assert_int_equal(finish(start_child(L"end first", NULL)), 9);
}

static void an_unhandled_exception_ends_only_its_process(void **state)
{
    assert_int_equal(finish(start_child(L"write", NULL)), STATUS_ACCESS_VIOLATION);
    assert_int_equal(finish(start_child(L"lose the stack", NULL)), STATUS_ILLEGAL_INSTRUCTION);
    assert_int_equal(finish(start_child(L"fail fast", NULL)), STATUS_STACK_BUFFER_OVERRUN);
}

static void a_process_can_be_ended_from_outside(void **state)
{
    static const PCWSTR busy_or_not[] = {L"spin", L"sleep"};

    for (ULONG i = 0; i < RTL_NUMBER_OF(busy_or_not); i++) {
        const RTL_USER_PROCESS_INFORMATION child = start_child(busy_or_not[i], NULL);

        assert_int_equal(ZwWaitForSingleObject(child.Process, FALSE, &MILLISECONDS(2)),
                         STATUS_TIMEOUT);
        assert_int_equal(query_process(child.Process).ExitStatus, STATUS_PENDING);
        assert_success(NtSuspendProcess(child.Process));
        assert_success(NtTerminateProcess(child.Process, 77));
        assert_int_equal(
            RtlCreateUserThread(child.Process, NULL, FALSE, 0, 0, 0, spin, NULL, NULL, NULL),
            STATUS_PROCESS_IS_TERMINATING);
        assert_int_equal(finish(child), 77);
    }
}

static LONGLONG user_time_of(HANDLE process)
{
    KERNEL_USER_TIMES times;

    assert_success(NtQueryInformationProcess(process, ProcessTimes, &times, sizeof(times), NULL));
    return times.UserTime.QuadPart;
}

static void a_process_uses_time_only_while_it_runs(void **state)
{
    const RTL_USER_PROCESS_INFORMATION child = start_child(L"spin", NULL);
    LONGLONG before;

    assert_success(NtSuspendProcess(child.Process));
    do {
        before = user_time_of(child.Process);
        NtDelayExecution(FALSE, &MILLISECONDS(1));
    } while (user_time_of(child.Process) != before);
    assert_success(NtResumeProcess(child.Process));
    while (user_time_of(child.Process) == before) {
        NtDelayExecution(FALSE, &MILLISECONDS(1));
    }
    assert_success(NtTerminateProcess(child.Process, 3));
    assert_success(wait_for(child.Process));
    assert_true(user_time_of(child.Process) > before);
    assert_int_equal(finish(child), 3);
}

static void a_child_has_its_own_memory_and_knows_its_parent(void **state)
{
    RTL_USER_PROCESS_INFORMATION child = start_child(L"sleep", (HANDLE)0x1234);
    const PROCESS_BASIC_INFORMATION basic = query_process(child.Process);
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof(attributes)};
    struct {
        UNICODE_STRING string;
        WCHAR text[8];
    } command_line;
    HANDLE process;
    HANDLE seen;

    assert_success(NtOpenProcess(&process, PROCESS_VM_READ | PROCESS_QUERY_INFORMATION, &attributes,
                                 &child.ClientId));
    assert_success(NtReadVirtualMemory(process, (void *)&given, (void *)&seen, sizeof(seen), NULL));
    assert_ptr_equal(seen, 0x1234);
    assert_null(given);
    assert_ptr_equal(basic.UniqueProcessId, child.ClientId.UniqueProcess);
    assert_ptr_equal(basic.InheritedFromUniqueProcessId, RtlCurrentTeb()->ClientId.UniqueProcess);
    assert_success(NtQueryInformationProcess(process, ProcessCommandLineInformation, &command_line,
                                             sizeof(command_line), NULL));
    assert_true(RtlEqualUnicodeString(&command_line.string, &STRING(L"sleep"), FALSE));
    assert_int_equal(NtTerminateProcess(process, 0), STATUS_ACCESS_DENIED);
    assert_success(NtClose(process));
    assert_success(NtTerminateProcess(child.Process, 0));
    assert_success(finish(child));
}

static void a_mutant_is_inherited_and_abandoned(void **state)
{
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof(attributes), .Attributes = OBJ_INHERIT};
    HANDLE mutant;

    assert_success(NtCreateMutant(&mutant, GENERIC_ALL, &attributes, FALSE));
    assert_success(finish(start_child(L"wait", mutant)));
    assert_int_equal(poll(mutant), STATUS_ABANDONED_WAIT_0);
    assert_success(poll(mutant));
    assert_int_equal(finish(start_child(L"wait", create_event())), STATUS_INVALID_HANDLE);
}

static void only_a_program_can_be_started(void **state)
{
    RTL_USER_PROCESS_INFORMATION child;

    assert_int_equal(create_from(L"absent.exe", L"", &child), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_int_equal(create_from(L"ntdll.dll", L"", &child), STATUS_INVALID_IMAGE_FORMAT);
    assert_int_equal(create_from(L"C:\\Windows", L"", &child), STATUS_FILE_IS_A_DIRECTORY);
}

static void the_system_process_can_only_be_looked_at(void **state)
{
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof(attributes)};
    CLIENT_ID id = {.UniqueProcess = (HANDLE)4};
    HANDLE process;

    assert_int_equal(NtOpenProcess(&process, PROCESS_DUP_HANDLE, &attributes, &id),
                     STATUS_ACCESS_DENIED);
    assert_success(NtOpenProcess(&process, MAXIMUM_ALLOWED, &attributes, &id));
    assert_int_equal(query_process(process).UniqueProcessId, 4);
    assert_int_equal(NtTerminateProcess(process, 0), STATUS_ACCESS_DENIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_entry_point_or_the_last_thread_gives_the_status),
        cmocka_unit_test(an_unhandled_exception_ends_only_its_process),
        cmocka_unit_test(a_process_can_be_ended_from_outside),
        cmocka_unit_test(a_process_uses_time_only_while_it_runs),
        cmocka_unit_test(a_child_has_its_own_memory_and_knows_its_parent),
        cmocka_unit_test(a_mutant_is_inherited_and_abandoned),
        cmocka_unit_test(only_a_program_can_be_started),
        cmocka_unit_test(the_system_process_can_only_be_looked_at),
    };

    for (ULONG i = 0; i < RTL_NUMBER_OF(roles); i++) {
        if (wcscmp(RtlCurrentPeb()->ProcessParameters->CommandLine.Buffer, roles[i].name) == 0) {
            return roles[i].play(NULL);
        }
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
