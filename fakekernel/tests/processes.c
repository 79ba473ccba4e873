/* Processes and threads as a driver finds them. The tests of programs are in ntdll/tests. */
#include "fakekernel/tests/files.h"
#include "fakekernel/tests/threads.h"

PVOID NTAPI RtlPcToFileHeader(PVOID address, PVOID *base);
PCHAR NTAPI PsGetProcessImageFileName(PEPROCESS process);
NTSTATUS NTAPI PsGetThreadExitStatus(PETHREAD thread);
NTSTATUS NTAPI ZwTerminateThread(HANDLE thread, NTSTATUS status);
NTSTATUS NTAPI KeExpandKernelStackAndCalloutEx(PEXPAND_STACK_CALLOUT callout, PVOID parameter,
                                               SIZE_T size, BOOLEAN wait, PVOID reserved);

static void NTAPI end_with_42(void *unused)
{
    PsTerminateSystemThread(42);
}

static void a_thread_is_found_by_its_id_while_it_is_referenced(void **state)
{
    PETHREAD thread = start_thread(end_with_42, NULL);
    CLIENT_ID id = {PsGetCurrentProcessId(), PsGetThreadId(thread)};
    PEPROCESS process;
    PETHREAD found;

    assert_success(wait_for(thread));
    assert_success(PsLookupProcessThreadByCid(&id, &process, &found));
    assert_ptr_equal(found, thread);
    assert_int_equal(PsGetThreadExitStatus(found), 42);
    assert_true(PsIsThreadTerminating(found) && PsIsSystemThread(found));
    assert_string_equal(PsGetProcessImageFileName(process), "System");
    ObDereferenceObject(process);
    ObDereferenceObject(found);
    ObDereferenceObject(thread);

    /*
     * The tracer lets go of a thread when it hears of the next, and a DPC takes the thread's own.
     */
    join(start_thread(end_with_42, NULL));
    KeFlushQueuedDpcs();
    assert_int_equal(PsLookupThreadByThreadId(id.UniqueThread, &found), STATUS_INVALID_PARAMETER);
    assert_int_equal(PsLookupProcessByProcessId(id.UniqueThread, &process), STATUS_INVALID_CID);
}

static void the_system_cannot_be_terminated(void **state)
{
    assert_int_equal(ZwTerminateProcess(NtCurrentProcess(), 1), STATUS_ACCESS_DENIED);
    assert_int_equal(ZwTerminateThread(NtCurrentThread(), 1), STATUS_ACCESS_DENIED);
}

static void a_base_priority_stays_below_real_time(void **state)
{
    KPRIORITY priority = LOW_REALTIME_PRIORITY;

    assert_success(
        ZwSetInformationThread(NtCurrentThread(), ThreadPriority, &priority, sizeof(priority)));
    assert_int_equal(KeQueryPriorityThread(KeGetCurrentThread()), LOW_REALTIME_PRIORITY);
    assert_int_equal(KeSetBasePriorityThread(KeGetCurrentThread(), 100), 0);
    assert_int_equal(KeQueryPriorityThread(KeGetCurrentThread()), LOW_REALTIME_PRIORITY - 1);
    KeSetBasePriorityThread(KeGetCurrentThread(), 0);
}

static void NTAPI ignore_process(HANDLE parent, HANDLE process, BOOLEAN created)
{
}

static void a_process_routine_is_registered_once(void **state)
{
    assert_success(PsSetCreateProcessNotifyRoutine(ignore_process, FALSE));
    assert_int_equal(PsSetCreateProcessNotifyRoutine(ignore_process, FALSE),
                     STATUS_INVALID_PARAMETER);
    assert_success(PsSetCreateProcessNotifyRoutine(ignore_process, TRUE));
    assert_int_equal(PsSetCreateProcessNotifyRoutine(ignore_process, TRUE),
                     STATUS_PROCEDURE_NOT_FOUND);
}

static void NTAPI measure_stack(void *room)
{
    *(ULONG_PTR *)room = IoGetRemainingStackSize();
}

static void a_callout_gets_the_stack_that_it_asks_for(void **state)
{
    const SIZE_T size = MAXIMUM_EXPANSION_SIZE;
    ULONG_PTR room = 0;

    assert_in_range((ULONG_PTR)IoGetInitialStack() - (ULONG_PTR)&room, 1, KERNEL_STACK_SIZE);
    assert_success(KeExpandKernelStackAndCalloutEx(measure_stack, &room, size, TRUE, NULL));
    assert_true(room >= size);
    assert_int_equal(KeExpandKernelStackAndCallout(measure_stack, &room, size + 1),
                     STATUS_INVALID_PARAMETER_3);
}

static NTSTATUS NTAPI hold_request(PDEVICE_OBJECT device, PIRP irp)
{
    IoMarkIrpPending(irp);
    IoSetCancelRoutine(irp, cancel_request);
    return STATUS_PENDING;
}

struct request {
    PDEVICE_OBJECT device;
    KEVENT done;
    IO_STATUS_BLOCK result;
};

static void NTAPI send_and_end(void *context)
{
    struct request *request = context;

    IoCallDriver(request->device,
                 IoBuildSynchronousFsdRequest(IRP_MJ_FLUSH_BUFFERS, request->device, NULL, 0, NULL,
                                              &request->done, &request->result));
}

static void a_thread_that_ends_has_its_requests_cancelled(void **state)
{
    struct request request = {0};

    test_driver->MajorFunction[IRP_MJ_FLUSH_BUFFERS] = hold_request;
    KeInitializeEvent(&request.done, NotificationEvent, FALSE);
    assert_success(
        IoCreateDevice(test_driver, 0, NULL, FILE_DEVICE_UNKNOWN, 0, FALSE, &request.device));
    join(start_thread(send_and_end, &request));
    assert_success(poll(&request.done));
    assert_int_equal(request.result.Status, STATUS_CANCELLED);
    IoDeleteDevice(request.device);
}

static void an_address_is_placed_in_its_stack_or_image(void **state)
{
    void *base;

    assert_true(IoWithinStackLimits((ULONG_PTR)&base, sizeof(base)));
    assert_false(IoWithinStackLimits((ULONG_PTR)&base, KERNEL_STACK_SIZE));
    assert_false(IoWithinStackLimits((ULONG_PTR)&test_driver, 1));
    assert_ptr_equal(RtlPcToFileHeader((void *)end_with_42, &base), test_driver->DriverStart);
    assert_null(RtlPcToFileHeader((void *)&base, &base));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_is_found_by_its_id_while_it_is_referenced),
        cmocka_unit_test(the_system_cannot_be_terminated),
        cmocka_unit_test(a_base_priority_stays_below_real_time),
        cmocka_unit_test(a_process_routine_is_registered_once),
        cmocka_unit_test(a_callout_gets_the_stack_that_it_asks_for),
        cmocka_unit_test(a_thread_that_ends_has_its_requests_cancelled),
        cmocka_unit_test(an_address_is_placed_in_its_stack_or_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
