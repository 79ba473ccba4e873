/* How results reach a caller: at once or later, by event, APC or port; and fast I/O and filters. */
#include "fakekernel/tests/files.h"
#include "fakekernel/tests/threads.h"

#define DEVICE L"\\Device\\Requests"
#define CODE   CTL_CODE(FILE_DEVICE_UNKNOWN, 0x800, METHOD_BUFFERED, FILE_ANY_ACCESS)

NTSYSAPI NTSTATUS NTAPI ZwCreateIoCompletion(PHANDLE, ACCESS_MASK, POBJECT_ATTRIBUTES, ULONG);
NTSYSAPI NTSTATUS NTAPI ZwSetIoCompletion(HANDLE, PVOID, PVOID, NTSTATUS, ULONG_PTR);
NTSYSAPI NTSTATUS NTAPI ZwRemoveIoCompletion(HANDLE, PVOID *, PVOID *, PIO_STATUS_BLOCK,
                                             PLARGE_INTEGER);

static PDEVICE_OBJECT device;
static PDEVICE_OBJECT filter;
static PDEVICE_OBJECT volume;
static NTSTATUS answer; /* of a control request; STATUS_PENDING holds it */
static PIRP held;
static ULONG seen[IRP_MJ_MAXIMUM_FUNCTION + 1];
static ULONG fast_reads;
static BOOLEAN refuses_creates;
static CHAR output[4];
static CHAR ea_value;
static PACCESS_TOKEN opener;
static CHAR paged_out;

static NTSTATUS reply(PIRP irp, NTSTATUS status)
{
    (void)IoSetCancelRoutine(irp, NULL);
    RtlCopyMemory(irp->AssociatedIrp.SystemBuffer, "new", 3);
    return complete(irp, status, 2);
}

static NTSTATUS create(PIRP irp, const IO_STACK_LOCATION *location)
{
    static UNICODE_STRING elsewhere = RTL_CONSTANT_STRING(L"\\Device\\Null");
    const CHAR *ea = irp->AssociatedIrp.SystemBuffer;
    PFILE_OBJECT file = location->FileObject;

    opener = SeQuerySubjectContextToken(
        &location->Parameters.Create.SecurityContext->AccessState->SubjectSecurityContext);
    if (ea) {
        ea_value = ea[location->Parameters.Create.EaLength - 1];
    }
    if (file->FileName.Length != 0 && !file->RelatedFileObject) {
        RtlFreeUnicodeString(&file->FileName);
        RtlUpcaseUnicodeString(&file->FileName, &elsewhere, TRUE);
        return complete(irp, STATUS_REPARSE, IO_REPARSE);
    }
    return complete(irp, STATUS_SUCCESS, file->FileName.Length);
}

static NTSTATUS NTAPI dispatch(PDEVICE_OBJECT object, PIRP irp)
{
    const IO_STACK_LOCATION *location = IoGetCurrentIrpStackLocation(irp);

    seen[location->MajorFunction]++;
    if (object == filter && refuses_creates) {
        IoForwardIrpSynchronously(volume, irp);
        IoCancelFileOpen(volume, location->FileObject);
        return complete(irp, STATUS_ACCESS_DENIED, 0);
    }
    if ((irp->Flags & IRP_PAGING_IO) && location->MajorFunction == IRP_MJ_WRITE &&
        irp->MdlAddress) {
        paged_out = *(CHAR *)MmGetSystemAddressForMdlSafe(irp->MdlAddress, NormalPagePriority);
    }
    if (object == filter) {
        IoSkipCurrentIrpStackLocation(irp);
        return IoCallDriver(volume, irp);
    }
    if (location->MajorFunction != IRP_MJ_DEVICE_CONTROL) {
        return location->MajorFunction == IRP_MJ_CREATE ? create(irp, location)
                                                        : complete(irp, STATUS_SUCCESS, 0);
    }
    if (answer != STATUS_PENDING) {
        return reply(irp, answer);
    }
    IoMarkIrpPending(irp);
    (void)IoSetCancelRoutine(irp, cancel_request);
    held = irp;
    return STATUS_PENDING;
}

static NTSTATUS control(HANDLE file, NTSTATUS how, HANDLE event, PIO_APC_ROUTINE routine,
                        void *context)
{
    answer = how;
    io_status.Status = STATUS_UNSUCCESSFUL;
    RtlCopyMemory(output, "old", sizeof(output));
    return ZwDeviceIoControlFile(file, event, routine, context, &io_status, CODE, NULL, 0, output,
                                 sizeof(output));
}

static void warnings_are_copied_back_and_errors_are_not(void **state)
{
    HANDLE file = OPEN(DEVICE, FILE_OPEN);

    assert_int_equal(control(file, STATUS_BUFFER_OVERFLOW, NULL, NULL, NULL),
                     STATUS_BUFFER_OVERFLOW);
    assert_int_equal(io_status.Status, STATUS_BUFFER_OVERFLOW);
    assert_string_equal(output, "ned");
    assert_int_equal(control(file, STATUS_DATA_ERROR, NULL, NULL, NULL), STATUS_DATA_ERROR);
    assert_int_equal(io_status.Status, STATUS_UNSUCCESSFUL);
    assert_string_equal(output, "old");
    ZwClose(file);
}

static void NTAPI count_call(void *count, PIO_STATUS_BLOCK result, ULONG reserved)
{
    *(ULONG_PTR *)count += result->Information;
}

static void a_late_result_sets_the_event_and_calls_the_routine(void **state)
{
    HANDLE file = OPEN(DEVICE, FILE_OPEN);
    ULONG_PTR count = 0;
    HANDLE event;

    assert_success(ZwCreateEvent(&event, EVENT_ALL_ACCESS, NULL, NotificationEvent, TRUE));
    assert_int_equal(control(file, STATUS_PENDING, event, count_call, &count), STATUS_PENDING);
    assert_int_equal(ZwWaitForSingleObject(event, FALSE, AT(0)), STATUS_TIMEOUT);
    reply(held, STATUS_DATA_ERROR);
    assert_success(ZwWaitForSingleObject(event, FALSE, NULL));
    assert_int_equal(io_status.Status, STATUS_DATA_ERROR);
    assert_int_equal(count, 2);

    assert_int_equal(control(file, STATUS_PENDING, NULL, NULL, NULL), STATUS_PENDING);
    assert_int_equal(ZwWaitForSingleObject(file, FALSE, AT(0)), STATUS_TIMEOUT);
    reply(held, STATUS_SUCCESS);
    assert_success(ZwWaitForSingleObject(file, FALSE, NULL));
    assert_string_equal(output, "ned");
    ZwClose(event);
    ZwClose(file);
}

static void a_pending_request_puts_off_the_close(void **state)
{
    HANDLE file = OPEN(DEVICE, FILE_OPEN);

    RtlZeroMemory(seen, sizeof(seen));
    control(file, STATUS_PENDING, NULL, NULL, NULL);
    ZwClose(file);
    assert_int_equal(seen[IRP_MJ_CLEANUP], 1);
    assert_int_equal(seen[IRP_MJ_CLOSE], 0);
    reply(held, STATUS_SUCCESS);
    assert_int_equal(seen[IRP_MJ_CLOSE], 1);
}

static void NTAPI send_and_exit(void *file)
{
    control(file, STATUS_PENDING, NULL, NULL, NULL);
}

static void requests_are_cancelled_by_handle_and_with_their_thread(void **state)
{
    HANDLE file = OPEN(DEVICE, FILE_OPEN);
    IO_STATUS_BLOCK other;

    control(file, STATUS_PENDING, NULL, NULL, NULL);
    assert_int_equal(ZwCancelIoFileEx(file, &other, &other), STATUS_NOT_FOUND);
    assert_success(ZwCancelIoFileEx(file, &io_status, &other));
    assert_int_equal(io_status.Status, STATUS_CANCELLED);
    control(file, STATUS_PENDING, NULL, NULL, NULL);
    assert_success(ZwCancelIoFile(file, &other));
    assert_int_equal(io_status.Status, STATUS_CANCELLED);

    io_status.Status = STATUS_SUCCESS;
    join(start_thread(send_and_exit, file));
    assert_int_equal(io_status.Status, STATUS_CANCELLED);
    ZwClose(file);
}

static void a_port_gets_packets_in_order(void **state)
{
    FILE_COMPLETION_INFORMATION binding = {.Key = &device};
    HANDLE file = OPEN(DEVICE, FILE_OPEN);
    IO_STATUS_BLOCK result;
    void *context;
    void *key;

    assert_success(ZwCreateIoCompletion(&binding.Port, GENERIC_ALL, NULL, 0));
    assert_success(CHANGE(file, FileCompletionInformation, &binding));
    assert_int_equal(CHANGE(file, FileCompletionInformation, &binding), STATUS_INVALID_PARAMETER);
    control(file, STATUS_DATA_ERROR, NULL, NULL, &answer); /* failed at once, so no packet */
    control(file, STATUS_PENDING, NULL, NULL, output);
    assert_success(ZwSetIoCompletion(binding.Port, NULL, NULL, STATUS_SUCCESS, 7));
    reply(held, STATUS_SUCCESS);

    assert_success(ZwRemoveIoCompletion(binding.Port, &key, &context, &result, NULL));
    assert_int_equal(result.Information, 7);
    assert_success(ZwRemoveIoCompletion(binding.Port, &key, &context, &result, NULL));
    assert_true(key == &device && context == output && result.Information == 2);
    assert_int_equal(ZwRemoveIoCompletion(binding.Port, &key, &context, &result, AT(0)),
                     STATUS_TIMEOUT);
    control(file, STATUS_SUCCESS, NULL, NULL, output); /* for the port's end to free */
    ZwClose(binding.Port);
    ZwClose(file);
}

static void a_create_brings_its_extras(void **state)
{
    static const CHAR ea[] = {0, 0, 0, 0, 0, 1, 1, 0, 'n', 0, 'v'};
    HANDLE file;

    for (ULONG size = sizeof(ea) - 1; size <= sizeof(ea); size++) {
        assert_int_equal(ZwCreateFile(&file, 0, name_object(DEVICE, NULL), &io_status, NULL, 0, 0,
                                      FILE_OPEN, 0, (void *)ea, size),
                         size == sizeof(ea) ? STATUS_SUCCESS : STATUS_EA_LIST_INCONSISTENT);
    }
    assert_int_equal(ea_value, 'v');

    device->Flags |= DO_EXCLUSIVE;
    assert_int_equal(VISIT(DEVICE, FILE_OPEN), STATUS_ACCESS_DENIED);
    assert_success(VISIT(L"abc", FILE_OPEN, .root = file));
    assert_int_equal(io_status.Information, 3 * sizeof(WCHAR));
    ZwClose(file);

    file = OPEN(DEVICE L"\\away", FILE_OPEN);
    assert_int_equal(read_at(file, AT(0), output, 1), STATUS_END_OF_FILE);
    assert_int_equal(device->ReferenceCount, 0);
    ZwClose(file);
}

static BOOLEAN NTAPI read_fast(PFILE_OBJECT file, PLARGE_INTEGER offset, ULONG size, BOOLEAN wait,
                               ULONG key, void *buffer, PIO_STATUS_BLOCK result,
                               PDEVICE_OBJECT object)
{
    fast_reads++;
    return volume->DriverObject->FastIoDispatch->FastIoRead(file, offset, size, wait, key, buffer,
                                                            result, volume);
}

static void assert_dos_name(HANDLE handle, PCWSTR name)
{
    POBJECT_NAME_INFORMATION found;
    void *file;

    assert_success(ObReferenceObjectByHandle(handle, 0, NULL, KernelMode, &file, NULL));
    assert_success(IoQueryFileDosDeviceName(file, &found));
    assert_int_equal(wcscmp(found->Name.Buffer, name), 0);
    ExFreePool(found);
    ObDereferenceObject(file);
}

static void a_filter_on_the_volume_sees_irps_and_fast_io(void **state)
{
    static FAST_IO_DISPATCH fast = {sizeof(fast), .FastIoRead = read_fast};

    test_driver->FastIoDispatch = &fast;
    filter = create_device(NULL);
    assert_success(IoAttachDevice(filter, name_object(L"\\??\\C:", NULL)->ObjectName, &volume));
    RtlZeroMemory(seen, sizeof(seen));

    HANDLE file = OPEN(L"\\??\\C:\\f", FILE_CREATE, .options = SYNCHRONOUS | FILE_DELETE_ON_CLOSE);
    assert_success(write_at(file, NULL, "abc"));
    assert_success(read_at(file, AT(0), output, 3));
    assert_string_equal(output, "abc");
    assert_dos_name(file, L"C:\\f");
    ZwClose(file);
    assert_true(seen[IRP_MJ_WRITE] == 1 && seen[IRP_MJ_READ] == 0 && fast_reads == 1);
    assert_int_equal(seen[IRP_MJ_CLOSE], 1);
}

static void the_filter_finds_paging_io_in_an_mdl(void **state)
{
    HANDLE file = OPEN(L"\\??\\C:\\p", FILE_CREATE);
    CHAR *view = NULL;
    HANDLE section;

    assert_success(ZwCreateSection(&section, SECTION_ALL_ACCESS, NULL, AT(1), PAGE_READWRITE,
                                   SEC_COMMIT, file));
    ZwClose(file);
    assert_success(ZwMapViewOfSection(section, NtCurrentProcess(), (void **)&view, 0, 0, NULL,
                                      &(SIZE_T){0}, ViewUnmap, 0, PAGE_READWRITE));
    ZwClose(section);
    *view = 'p';
    ZwUnmapViewOfSection(NtCurrentProcess(), view);
    assert_int_equal(paged_out, 'p');
}

static void a_create_says_whose_it_is(void **state)
{
    PACCESS_TOKEN own = PsReferencePrimaryToken(PsGetCurrentProcess());

    assert_success(VISIT(DEVICE, FILE_OPEN));
    assert_ptr_equal(opener, own);
    PsDereferencePrimaryToken(own);
}

static NTSTATUS create_at(PDEVICE_OBJECT hint, HANDLE *file)
{
    return IoCreateFileSpecifyDeviceObjectHint(
        file, FILE_ALL_ACCESS, name_object(L"\\??\\C:\\f", NULL), &io_status, NULL, 0, 0,
        FILE_CREATE, 0, NULL, 0, CreateFileTypeNone, NULL, 0, hint);
}

static void the_filter_can_undo_a_create_and_go_below_itself(void **state)
{
    HANDLE file;

    RtlZeroMemory(seen, sizeof(seen));
    refuses_creates = TRUE;
    assert_int_equal(VISIT(L"\\??\\C:\\f", FILE_CREATE, .options = FILE_DELETE_ON_CLOSE),
                     STATUS_ACCESS_DENIED);
    assert_int_equal(create_at(device, &file), STATUS_INVALID_DEVICE_OBJECT_PARAMETER);
    assert_success(create_at(volume, &file));
    assert_success(write_at(file, AT(0), "abc"));
    ZwClose(file);
    assert_true(seen[IRP_MJ_CREATE] == 1 && seen[IRP_MJ_WRITE] == 0 && seen[IRP_MJ_CLOSE] == 0);
    IoDetachDevice(volume);
    IoDeleteDevice(filter);
}

static void views_and_requests_see_the_same_bytes(void **state)
{
    HANDLE file = OPEN(L"\\??\\C:\\v", FILE_CREATE);
    CHAR *view = NULL;
    HANDLE section;

    assert_success(write_at(file, AT(0), "abc"));
    assert_success(ZwCreateSection(&section, SECTION_ALL_ACCESS, NULL, NULL, PAGE_READWRITE,
                                   SEC_COMMIT, file));
    assert_success(ZwMapViewOfSection(section, NtCurrentProcess(), (void **)&view, 0, 0, NULL,
                                      &(SIZE_T){0}, ViewUnmap, 0, PAGE_READWRITE));
    view[0] = 'x';
    assert_success(write_at(file, AT(1), "y"));
    assert_success(read_at(file, AT(0), output, 3));
    assert_string_equal(output, "xyc");
    assert_string_equal(view, "xyc");
    assert_int_equal(CHANGE(file, FileEndOfFileInformation, AT(0)), STATUS_USER_MAPPED_FILE);
    ZwUnmapViewOfSection(NtCurrentProcess(), view);
    ZwClose(section);
    ZwClose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warnings_are_copied_back_and_errors_are_not),
        cmocka_unit_test(a_late_result_sets_the_event_and_calls_the_routine),
        cmocka_unit_test(a_pending_request_puts_off_the_close),
        cmocka_unit_test(requests_are_cancelled_by_handle_and_with_their_thread),
        cmocka_unit_test(a_port_gets_packets_in_order),
        cmocka_unit_test(a_create_brings_its_extras),
        cmocka_unit_test(a_filter_on_the_volume_sees_irps_and_fast_io),
        cmocka_unit_test(the_filter_finds_paging_io_in_an_mdl),
        cmocka_unit_test(a_create_says_whose_it_is),
        cmocka_unit_test(the_filter_can_undo_a_create_and_go_below_itself),
        cmocka_unit_test(views_and_requests_see_the_same_bytes),
    };

    serve_everything(test_driver, dispatch);
    device = create_device(DEVICE);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
