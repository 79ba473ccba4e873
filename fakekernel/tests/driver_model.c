/* StartIo, associated IRPs, timers, work items, WMI, and drivers as objects and as services. */
#include "fakekernel/tests/files.h"
#include "fakekernel/tests/history.h"

#include <wmilib.h>
#include <wmistr.h>

#define SERVICES L"\\Registry\\Machine\\System\\CurrentControlSet\\Services\\"
#define DRIVERS  L"\\SystemRoot\\System32\\drivers\\"
#define COPY     L"\\Device\\Copy"

static PDEVICE_OBJECT device;
static KEVENT done;

static void assert_history(PCSTR expected)
{
    assert_string_equal(history, expected);
    forget_history();
}

static CHAR label_of(PIRP irp)
{
    return (CHAR)IoGetCurrentIrpStackLocation(irp)->Parameters.Read.Key;
}

static NTSTATUS NTAPI free_irp(PDEVICE_OBJECT object, PIRP irp, void *context)
{
    note((CHAR)(NT_SUCCESS(irp->IoStatus.Status) ? (ULONG_PTR)context : '!'));
    IoFreeIrp(irp);
    return STATUS_MORE_PROCESSING_REQUIRED;
}

static PIRP send(UCHAR major, CHAR label)
{
    PIRP irp = IoAllocateIrp(1, FALSE);

    IoGetNextIrpStackLocation(irp)->MajorFunction = major;
    IoGetNextIrpStackLocation(irp)->Parameters.Read.Key = (ULONG)label;
    assert_success(IoSetCompletionRoutineEx(device, irp, free_irp, (void *)(ULONG_PTR)label, TRUE,
                                            TRUE, TRUE));
    IoCallDriver(device, irp);
    return irp;
}

static void NTAPI cancel_queued(PDEVICE_OBJECT object, PIRP irp)
{
    KeRemoveEntryDeviceQueue(&object->DeviceQueue, &irp->Tail.Overlay.DeviceQueueEntry);
    IoReleaseCancelSpinLock(irp->CancelIrql);
    complete(irp, STATUS_CANCELLED, 0);
}

static NTSTATUS NTAPI queue_by_label(PDEVICE_OBJECT object, PIRP irp)
{
    IoMarkIrpPending(irp);
    IoStartPacket(object, irp, &(ULONG){(ULONG)label_of(irp)}, cancel_queued);
    return STATUS_PENDING;
}

/* The first request keeps the device busy. The next is asked for before this one is completed. */
static void NTAPI start_io(PDEVICE_OBJECT object, PIRP irp)
{
    if (label_of(irp) != 'a') {
        IoStartNextPacket(object, TRUE);
        complete(irp, STATUS_SUCCESS, 0);
    }
}

static void start_io_takes_requests_by_key(void **state)
{
    test_driver->MajorFunction[IRP_MJ_READ] = queue_by_label;
    test_driver->DriverStartIo = start_io;
    for (BOOLEAN deferred = FALSE; deferred <= TRUE; deferred++) {
        IoSetStartIoAttributes(device, deferred, TRUE);

        PIRP first = send(IRP_MJ_READ, 'a');
        send(IRP_MJ_READ, 'd');
        send(IRP_MJ_READ, 'b');
        send(IRP_MJ_READ, 'c');
        assert_true(IoCancelIrp(send(IRP_MJ_READ, 'e')));
        assert_false(IoCancelIrp(first));
        assert_ptr_equal(device->CurrentIrp, first);

        const KIRQL irql = KeRaiseIrqlToDpcLevel();
        complete(first, STATUS_SUCCESS, 0);
        IoStartNextPacketByKey(device, TRUE, 'c');
        KeLowerIrql(irql);
        assert_history(deferred ? "!acbd" : "!adbc");
        assert_true(!device->CurrentIrp && !device->DeviceQueue.Busy);
    }
}

/* Unlike IoStartNextPacket, it is documented for any IRQL up to DISPATCH_LEVEL. */
static void a_packet_starts_by_key_at_passive_level(void **state)
{
    PIRP first = send(IRP_MJ_READ, 'a');

    send(IRP_MJ_READ, 'b');
    complete(first, STATUS_SUCCESS, 0);
    IoStartNextPacketByKey(device, TRUE, 'b');
    assert_history("ab");
}

static NTSTATUS NTAPI split_in_two(PDEVICE_OBJECT object, PIRP irp)
{
    if (irp->Flags & IRP_ASSOCIATED_IRP) {
        note('p');
        return complete(irp, STATUS_SUCCESS, 0);
    }
    IoMarkIrpPending(irp);
    irp->AssociatedIrp.IrpCount = 2;
    for (int i = 0; i < 2; i++) {
        PIRP part = IoMakeAssociatedIrp(irp, 1);

        IoGetNextIrpStackLocation(part)->MajorFunction = IRP_MJ_WRITE;
        IoCallDriver(object, part);
    }
    return STATUS_PENDING;
}

static void the_last_part_completes_its_master(void **state)
{
    test_driver->MajorFunction[IRP_MJ_WRITE] = split_in_two;
    send(IRP_MJ_WRITE, 'm');
    assert_history("ppm");
}

static void NTAPI tick(PDEVICE_OBJECT object, void *context)
{
    note(object == device && KeGetCurrentIrql() == DISPATCH_LEVEL ? 't' : '?');
    IoStopTimer(object);
    KeSetEvent(&done, IO_NO_INCREMENT, FALSE);
}

static void the_timer_ticks_after_a_second(void **state)
{
    const ULONG64 start = KeQueryInterruptTime();

    assert_success(IoInitializeTimer(device, tick, NULL));
    IoStartTimer(device);
    wait_for(&done);
    assert_true(KeQueryInterruptTime() - start >= (ULONG64)-MILLISECONDS(900).QuadPart);
    assert_history("t");
}

static void NTAPI work_twice(void *object, void *context, PIO_WORKITEM work)
{
    note(object == test_driver ? 'w' : '?');
    if (context) {
        IoQueueWorkItemEx(work, work_twice, CriticalWorkQueue, NULL);
    } else {
        KeSetEvent(&done, IO_NO_INCREMENT, FALSE);
    }
}

static void a_work_item_may_queue_itself(void **state)
{
    PIO_WORKITEM work = ExAllocatePool(NonPagedPool, IoSizeofWorkItem());

    IoInitializeWorkItem(test_driver, work);
    IoQueueWorkItemEx(work, work_twice, DelayedWorkQueue, work);
    wait_for(&done);
    IoUninitializeWorkItem(work);
    ExFreePool(work);
    assert_history("ww");
}

static NTSTATUS NTAPI describe_provider(PDEVICE_OBJECT object, PULONG flags, PUNICODE_STRING base,
                                        PUNICODE_STRING *path, PUNICODE_STRING mof,
                                        PDEVICE_OBJECT *pdo)
{
    static WCHAR long_text[PAGE_SIZE / sizeof(WCHAR)];

    *mof = (UNICODE_STRING){sizeof(long_text), sizeof(long_text), long_text};
    return STATUS_SUCCESS;
}

static NTSTATUS NTAPI serve_wmi(PDEVICE_OBJECT object, PIRP irp)
{
    static const GUID block = {7, 0, 0, {0}};
    static WMIGUIDREGINFO blocks = {&block, 1, 0};
    static WMILIB_CONTEXT library = {.GuidCount = 1, &blocks, describe_provider};
    const WMIREGINFOW *answer = IoGetCurrentIrpStackLocation(irp)->Parameters.WMI.Buffer;
    SYSCTL_IRP_DISPOSITION disposition;
    const NTSTATUS status = WmiSystemControl(&library, object, irp, &disposition);

    if (status == STATUS_BUFFER_TOO_SMALL) {
        note('s');
    } else {
        note(disposition == IrpNotCompleted && answer->WmiRegGuid[0].Guid.Data1 == 7 ? 'r' : '?');
    }
    return complete(irp, status, irp->IoStatus.Information);
}

static void wmi_asks_until_the_answer_fits(void **state)
{
    test_driver->MajorFunction[IRP_MJ_SYSTEM_CONTROL] = serve_wmi;
    assert_success(IoWMIRegistrationControl(device, WMIREG_ACTION_REGISTER));
    assert_success(IoWMIRegistrationControl(device, WMIREG_ACTION_DEREGISTER));
    assert_history("sr");
    assert_int_equal(IoWMIRegistrationControl(device, WMIREG_ACTION_UPDATE_GUIDS),
                     STATUS_INVALID_PARAMETER);
}

static void stacks_can_be_walked_both_ways(void **state)
{
    PDEVICE_OBJECT middle = create_device(NULL);
    PDEVICE_OBJECT top = create_device(NULL);
    ULONG count;

    IoAttachDeviceToDeviceStack(middle, device);
    assert_ptr_equal(IoAttachDeviceToDeviceStack(top, device), middle);
    assert_ptr_equal(IoGetLowerDeviceObject(top), middle);
    assert_ptr_equal(IoGetDeviceAttachmentBaseRef(top), device);
    assert_null(IoGetLowerDeviceObject(device));
    assert_int_equal(IoEnumerateDeviceObjectList(test_driver, NULL, 0, &count),
                     STATUS_BUFFER_TOO_SMALL);
    assert_int_equal(count, 3);
    IoDetachDevice(device);
    IoDeleteDevice(middle);
    IoDetachDevice(middle);
    IoDeleteDevice(top);
    assert_null(IoAttachDeviceToDeviceStack(device, middle));
    ObDereferenceObject(middle);
    ObDereferenceObject(device);
}

static void NTAPI reinitialize(PDRIVER_OBJECT driver, void *context, ULONG count)
{
    note((CHAR)('0' + count));
    if (count == 1) {
        IoRegisterDriverReinitialization(driver, reinitialize, NULL);
    }
}

static NTSTATUS NTAPI start_second_driver(PDRIVER_OBJECT driver, PUNICODE_STRING path)
{
    void *extension;

    IoRegisterDriverReinitialization(driver, reinitialize, NULL);
    assert_success(IoAllocateDriverObjectExtension(driver, &done, 8, &extension));
    assert_ptr_equal(IoGetDriverObjectExtension(driver, &done), extension);
    assert_null(IoGetDriverObjectExtension(driver, history));
    assert_int_equal(IoAllocateDriverObjectExtension(driver, &done, 8, &extension),
                     STATUS_OBJECT_NAME_COLLISION);
    note('e');
    return STATUS_SUCCESS;
}

static void a_driver_can_make_another(void **state)
{
    PUNICODE_STRING name = name_object(L"\\Driver\\Second", NULL)->ObjectName;

    assert_success(IoCreateDriver(name, start_second_driver));
    assert_int_equal(IoCreateDriver(name, start_second_driver), STATUS_OBJECT_NAME_COLLISION);
    assert_history("e12");
}

static NTSTATUS load(PCWSTR key)
{
    return ZwLoadDriver(name_object(key, NULL)->ObjectName);
}

static NTSTATUS unload(PCWSTR key)
{
    return ZwUnloadDriver(name_object(key, NULL)->ObjectName);
}

static void loading_by_service_says_what_is_wrong(void **state)
{
    HANDLE file = OPEN(L"\\SystemRoot\\Temp\\text.sys", FILE_CREATE);
    WCHAR path[] = L"Temp\\text.sys";

    assert_success(write_at(file, AT(0), "no image"));
    ZwClose(file);
    assert_int_equal(load(SERVICES L"driver_model"), STATUS_IMAGE_ALREADY_LOADED);
    assert_int_equal(load(SERVICES L"text"), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_success(RtlCreateRegistryKey(RTL_REGISTRY_SERVICES, L"text"));
    assert_success(RtlWriteRegistryValue(RTL_REGISTRY_SERVICES, L"text", L"ImagePath", REG_SZ, path,
                                         sizeof(path)));
    assert_int_equal(load(SERVICES L"text"), STATUS_INVALID_IMAGE_FORMAT);
    assert_int_equal(unload(SERVICES L"text"), STATUS_OBJECT_NAME_NOT_FOUND);
}

static NTSTATUS NTAPI succeed(PDEVICE_OBJECT object, PIRP irp)
{
    return complete(irp, STATUS_SUCCESS, 0);
}

static void NTAPI unload_copy(PDRIVER_OBJECT driver)
{
    IoDeleteDevice(driver->DeviceObject);
}

/* What this driver does when it has been loaded as a copy of itself. */
static int run_as_copy(void)
{
    serve_everything(test_driver, succeed);
    test_driver->DriverUnload = unload_copy;
    return create_device(COPY) == NULL;
}

static void install_copy(void)
{
    HANDLE from =
        OPEN(DRIVERS L"driver_model.sys", FILE_OPEN, GENERIC_READ, SHARE_ALL, SYNCHRONOUS);
    HANDLE to = OPEN(DRIVERS L"copy.sys", FILE_CREATE, .options = SYNCHRONOUS);
    static CHAR bytes[PAGE_SIZE];

    while (read_at(from, NULL, bytes, sizeof(bytes)) == STATUS_SUCCESS) {
        assert_success(ZwWriteFile(to, NULL, NULL, NULL, &io_status, bytes,
                                   (ULONG)io_status.Information, NULL, NULL));
    }
    ZwClose(from);
    ZwClose(to);
    assert_success(RtlCreateRegistryKey(RTL_REGISTRY_SERVICES, L"copy"));
}

static void an_unload_waits_for_the_last_file(void **state)
{
    install_copy();
    assert_success(load(SERVICES L"copy"));
    assert_success(unload(SERVICES L"copy"));
    assert_int_equal(VISIT(COPY, FILE_OPEN), STATUS_OBJECT_NAME_NOT_FOUND);
    assert_success(load(SERVICES L"copy"));

    HANDLE file = OPEN(COPY, FILE_OPEN);
    assert_success(unload(SERVICES L"copy"));
    assert_int_equal(VISIT(COPY, FILE_OPEN), STATUS_NO_SUCH_DEVICE);
    assert_success(ZwFlushBuffersFile(file, &io_status));
    ZwClose(file);
    while (VISIT(COPY, FILE_OPEN) == STATUS_NO_SUCH_DEVICE) {
        KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1));
    }
    assert_int_equal(VISIT(COPY, FILE_OPEN), STATUS_OBJECT_NAME_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(start_io_takes_requests_by_key),
        cmocka_unit_test(a_packet_starts_by_key_at_passive_level),
        cmocka_unit_test(the_last_part_completes_its_master),
        cmocka_unit_test(the_timer_ticks_after_a_second),
        cmocka_unit_test(a_work_item_may_queue_itself),
        cmocka_unit_test(wmi_asks_until_the_answer_fits),
        cmocka_unit_test(stacks_can_be_walked_both_ways),
        cmocka_unit_test(a_driver_can_make_another),
        cmocka_unit_test(loading_by_service_says_what_is_wrong),
        cmocka_unit_test(an_unload_waits_for_the_last_file),
    };

    if (wcscmp(test_driver->DriverName.Buffer, L"\\Driver\\copy") == 0) {
        return run_as_copy();
    }
    KeInitializeEvent(&done, SynchronizationEvent, FALSE);
    device = create_device(NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
