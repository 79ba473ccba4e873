/* Names, handles, devices and IRPs. The driver sends requests to its own devices. */
#include "fakekernel/tests/files.h"
#include "fakekernel/tests/history.h"

#define CODE(function, method)                                                                     \
    CTL_CODE(FILE_DEVICE_UNKNOWN, 0x800 + (function), method, FILE_ANY_ACCESS)

enum {
    ADD_NOW,
    ADD_LATER,
    HOLD,
};

static UNICODE_STRING device_name = RTL_CONSTANT_STRING(L"\\Device\\Adder");
static UNICODE_STRING link_name = RTL_CONSTANT_STRING(L"\\DosDevices\\Adder");
static PDEVICE_OBJECT device;
static PDEVICE_OBJECT filter;
static KTIMER timer;
static KDPC dpc;

static NTSTATUS add_one(PIRP irp)
{
    const IO_STACK_LOCATION *location = IoGetCurrentIrpStackLocation(irp);
    const BOOLEAN neither =
        METHOD_FROM_CTL_CODE(location->Parameters.DeviceIoControl.IoControlCode) == METHOD_NEITHER;
    const ULONG *input = neither ? location->Parameters.DeviceIoControl.Type3InputBuffer
                                 : irp->AssociatedIrp.SystemBuffer;
    ULONG *output = neither ? irp->UserBuffer : irp->AssociatedIrp.SystemBuffer;

    if (irp->MdlAddress) {
        output = MmGetSystemAddressForMdlSafe(irp->MdlAddress, NormalPagePriority);
    }
    *output = *input + 1;
    return complete(irp, STATUS_SUCCESS, sizeof(*output));
}

static void NTAPI add_from_dpc(PKDPC self, void *irp, void *first, void *second)
{
    add_one(irp);
}

static NTSTATUS control(PIRP irp, ULONG code)
{
    const ULONG function = IoGetFunctionCodeFromCtlCode(code) - 0x800;

    if (function == ADD_NOW) {
        return add_one(irp);
    }
    IoMarkIrpPending(irp);
    if (function == HOLD) {
        IoSetCancelRoutine(irp, cancel_request);
    } else {
        KeInitializeDpc(&dpc, add_from_dpc, irp);
        KeSetTimer(&timer, MILLISECONDS(1), &dpc);
    }
    return STATUS_PENDING;
}

static NTSTATUS NTAPI on_completion(PDEVICE_OBJECT object, PIRP irp, void *context)
{
    note(object == filter && irp->PendingReturned ? 'P' : 'F');
    if (irp->PendingReturned) {
        IoMarkIrpPending(irp);
    }
    return STATUS_CONTINUE_COMPLETION;
}

static NTSTATUS NTAPI dispatch(PDEVICE_OBJECT object, PIRP irp)
{
    const IO_STACK_LOCATION *location = IoGetCurrentIrpStackLocation(irp);

    if (object == filter && location->MajorFunction == IRP_MJ_CREATE) {
        note(IoForwardIrpSynchronously(device, irp) ? 'S' : '?');
        return complete(irp, irp->IoStatus.Status, 0);
    }
    if (object == filter) {
        IoCopyCurrentIrpStackLocationToNext(irp);
        IoSetCompletionRoutine(irp, on_completion, NULL, TRUE, TRUE, TRUE);
        return IoCallDriver(device, irp);
    }
    switch (location->MajorFunction) {
    case IRP_MJ_DEVICE_CONTROL:
        return control(irp, location->Parameters.DeviceIoControl.IoControlCode);
    case IRP_MJ_READ:
        RtlFillMemory(irp->AssociatedIrp.SystemBuffer, location->Parameters.Read.Length, 'r');
        return complete(irp, STATUS_SUCCESS, location->Parameters.Read.ByteOffset.LowPart);
    case IRP_MJ_CREATE:
        note(location->FileObject->FileName.Length ? 'N' : 'o');
        break;
    default:
        note(location->MajorFunction == IRP_MJ_CLEANUP ? 'u' : 'c');
        break;
    }
    return complete(irp, STATUS_SUCCESS, 0);
}

static NTSTATUS open_path(PCWSTR path, HANDLE *handle)
{
    forget_history();
    return try_open((struct opening){path, FILE_OPEN, .options = SYNCHRONOUS}, handle);
}

static void add_through(HANDLE handle, ULONG code)
{
    ULONG input = 41;
    ULONG *output = ExAllocatePool(PagedPool, sizeof(*output)); /* A DPC could not copy to this. */

    assert_success(ZwDeviceIoControlFile(handle, NULL, NULL, NULL, &io_status, code, &input,
                                         sizeof(input), output, sizeof(*output)));
    assert_int_equal(*output, 42);
    assert_int_equal(io_status.Information, sizeof(*output));
    ExFreePool(output);
}

static void devices_are_found_by_name_and_through_links(void **state)
{
    PDEVICE_OBJECT second;
    HANDLE handle;

    assert_success(
        IoCreateDevice(test_driver, 0, &device_name, FILE_DEVICE_UNKNOWN, 0, FALSE, &device));
    assert_int_equal(
        IoCreateDevice(test_driver, 0, &device_name, FILE_DEVICE_UNKNOWN, 0, FALSE, &second),
        STATUS_OBJECT_NAME_COLLISION);
    assert_success(IoCreateSymbolicLink(&link_name, &device_name));
    assert_int_equal(open_path(L"\\Device\\Adder", &handle), STATUS_NO_SUCH_DEVICE);
    device->Flags = DO_BUFFERED_IO;

    assert_int_equal(open_path(L"\\Device\\Other", &handle), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_int_equal(open_path(L"\\Nowhere\\Adder", &handle), STATUS_OBJECT_PATH_NOT_FOUND);
    assert_int_equal(open_path(L"Adder", &handle), STATUS_OBJECT_PATH_SYNTAX_BAD);
    assert_success(open_path(L"\\??\\ADDER\\below", &handle));
    assert_success(ZwClose(handle));
    assert_string_equal(history, "Nuc");
}

static void close_waits_for_the_last_reference(void **state)
{
    PDEVICE_OBJECT found;
    PFILE_OBJECT file;

    forget_history();
    assert_success(IoGetDeviceObjectPointer(&link_name, FILE_READ_DATA, &file, &found));
    assert_ptr_equal(found, device);
    assert_string_equal(history, "ou");
    ObDereferenceObject(file);
    assert_string_equal(history, "ouc");
}

static void buffers_travel_by_every_method(void **state)
{
    CHAR text[] = "......";
    HANDLE handle;

    assert_success(open_path(L"\\Device\\Adder", &handle));
    add_through(handle, CODE(ADD_NOW, METHOD_BUFFERED));
    add_through(handle, CODE(ADD_NOW, METHOD_OUT_DIRECT));
    add_through(handle, CODE(ADD_NOW, METHOD_NEITHER));
    add_through(handle, CODE(ADD_LATER, METHOD_BUFFERED));
    add_through(handle, CODE(ADD_LATER, METHOD_OUT_DIRECT));
    assert_success(ZwReadFile(handle, NULL, NULL, NULL, &io_status, text, 5,
                              &(LARGE_INTEGER){.QuadPart = 3}, NULL));
    assert_string_equal(text, "rrr...");
    assert_int_equal(ZwWriteFile(handle, NULL, NULL, NULL, &io_status, text, 5, NULL, NULL),
                     STATUS_INVALID_DEVICE_REQUEST);
    ZwClose(handle);
}

static void a_filter_sees_requests_complete(void **state)
{
    HANDLE handle;

    assert_success(IoCreateDevice(test_driver, 8, NULL, FILE_DEVICE_UNKNOWN, 0, FALSE, &filter));
    assert_ptr_equal(IoAttachDeviceToDeviceStack(filter, device), device);
    assert_int_equal(filter->StackSize, 2);
    assert_success(open_path(L"\\Device\\Adder", &handle));
    add_through(handle, CODE(ADD_LATER, METHOD_BUFFERED));
    IoDetachDevice(device);
    IoDeleteDevice(filter);
    ZwClose(handle);
    assert_string_equal(history, "oSPuc");
}

static void a_held_request_can_be_cancelled(void **state)
{
    KEVENT done;

    KeInitializeEvent(&done, NotificationEvent, FALSE);
    PIRP irp = IoBuildDeviceIoControlRequest(CODE(HOLD, METHOD_BUFFERED), device, NULL, 0, NULL, 0,
                                             FALSE, &done, &io_status);
    assert_int_equal(IoCallDriver(device, irp), STATUS_PENDING);
    assert_int_equal(poll(&done), STATUS_TIMEOUT);
    assert_true(IoCancelIrp(irp));
    assert_success(wait_for(&done));
    assert_int_equal(io_status.Status, STATUS_CANCELLED);
}

static void names_go_with_their_objects(void **state)
{
    UNICODE_STRING name = RTL_CONSTANT_STRING(L"\\BaseNamedObjects\\Shared");
    OBJECT_ATTRIBUTES attributes;
    HANDLE handles[2];
    PVOID object;

    assert_success(IoDeleteSymbolicLink(&link_name));
    IoDeleteDevice(device);
    assert_int_equal(open_path(L"\\Device\\Adder", handles), STATUS_OBJECT_NAME_NOT_FOUND);

    InitializeObjectAttributes(&attributes, &name, OBJ_KERNEL_HANDLE, NULL, NULL);
    assert_success(
        ZwCreateEvent(&handles[0], EVENT_ALL_ACCESS, &attributes, NotificationEvent, FALSE));
    assert_success(ZwOpenEvent(&handles[1], EVENT_ALL_ACCESS, &attributes));
    assert_success(ZwSetEvent(handles[0], NULL));
    assert_success(ZwWaitForSingleObject(handles[1], FALSE, NULL));
    assert_int_equal(
        ObReferenceObjectByHandle(handles[0], 0, *IoFileObjectType, KernelMode, &object, NULL),
        STATUS_OBJECT_TYPE_MISMATCH);
    ZwClose(handles[0]);
    ZwClose(handles[1]);
    assert_int_equal(ZwOpenEvent(handles, EVENT_ALL_ACCESS, &attributes),
                     STATUS_OBJECT_NAME_NOT_FOUND);
}

/* The first test creates the device, and the last deletes it. */
int main(void)
{
    static const UCHAR majors[] = {IRP_MJ_CREATE, IRP_MJ_CLEANUP, IRP_MJ_CLOSE, IRP_MJ_READ,
                                   IRP_MJ_DEVICE_CONTROL};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_are_found_by_name_and_through_links),
        cmocka_unit_test(close_waits_for_the_last_reference),
        cmocka_unit_test(buffers_travel_by_every_method),
        cmocka_unit_test(a_filter_sees_requests_complete),
        cmocka_unit_test(a_held_request_can_be_cancelled),
        cmocka_unit_test(names_go_with_their_objects),
    };

    KeInitializeTimer(&timer);
    for (size_t i = 0; i < sizeof(majors); i++) {
        test_driver->MajorFunction[majors[i]] = dispatch;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
