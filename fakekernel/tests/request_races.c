/* Requests whose completion, cancellation and return all race, when there are several CPUs. */
#include "fakekernel/tests/files.h"
#include "fakekernel/tests/threads.h"

#define DEVICE L"\\Device\\Races"

enum {
    SENDERS = 3,
    ROUNDS = 8,
    PACKETS = 100,
};

static PDEVICE_OBJECT device;
static KSPIN_LOCK lock;
static LIST_ENTRY waiting = {&waiting, &waiting};
static KDPC dpc;
static _Atomic ULONG wrong_results;

/* Whoever takes the cancel routine off a request completes it. */
static PIRP take_next(void)
{
    KIRQL irql;
    PIRP irp = NULL;

    KeAcquireSpinLock(&lock, &irql);
    while (!irp && !IsListEmpty(&waiting)) {
        PLIST_ENTRY link = RemoveHeadList(&waiting);

        InitializeListHead(link);
        irp = CONTAINING_RECORD(link, IRP, Tail.Overlay.ListEntry);
        irp = IoSetCancelRoutine(irp, NULL) ? irp : NULL;
    }
    KeReleaseSpinLock(&lock, irql);
    return irp;
}

static void NTAPI answer_all(PKDPC self, void *context, void *first, void *second)
{
    for (PIRP irp; (irp = take_next()) != NULL;) {
        *(ULONG *)irp->AssociatedIrp.SystemBuffer =
            IoGetCurrentIrpStackLocation(irp)->Parameters.Read.ByteOffset.LowPart;
        complete(irp, STATUS_SUCCESS, sizeof(ULONG));
    }
}

static void NTAPI cancel(PDEVICE_OBJECT object, PIRP irp)
{
    KIRQL irql;

    IoReleaseCancelSpinLock(irp->CancelIrql);
    KeAcquireSpinLock(&lock, &irql);
    RemoveEntryList(&irp->Tail.Overlay.ListEntry);
    KeReleaseSpinLock(&lock, irql);
    complete(irp, STATUS_CANCELLED, 0);
}

static NTSTATUS NTAPI dispatch(PDEVICE_OBJECT object, PIRP irp)
{
    KIRQL irql;

    if (object != device) {
        IoCopyCurrentIrpStackLocationToNext(irp);
        return IoCallDriver(device, irp);
    }
    if (IoGetCurrentIrpStackLocation(irp)->MajorFunction == IRP_MJ_WRITE) {
        IoMarkIrpPending(irp);
        IoStartPacket(device, irp, NULL, NULL);
        return STATUS_PENDING;
    }
    if (IoGetCurrentIrpStackLocation(irp)->MajorFunction != IRP_MJ_READ) {
        return complete(irp, STATUS_SUCCESS, 0);
    }
    IoMarkIrpPending(irp);
    KeAcquireSpinLock(&lock, &irql);
    InsertTailList(&waiting, &irp->Tail.Overlay.ListEntry);
    (void)IoSetCancelRoutine(irp, cancel);
    KeReleaseSpinLock(&lock, irql);
    KeInsertQueueDpc(&dpc, NULL, NULL);
    return STATUS_PENDING;
}

static void NTAPI send_and_cancel(void *file)
{
    for (ULONG round = 1; round <= ROUNDS; round++) {
        IO_STATUS_BLOCK result;
        IO_STATUS_BLOCK cancellation;
        ULONG answer = 0;
        HANDLE done;

        ZwCreateEvent(&done, EVENT_ALL_ACCESS, NULL, NotificationEvent, FALSE);
        ZwReadFile(file, done, NULL, NULL, &result, &answer, sizeof(answer), AT(round), NULL);
        ZwCancelIoFileEx(file, NULL, &cancellation);
        ZwWaitForSingleObject(done, FALSE, NULL);
        ZwClose(done);
        wrong_results += answer != (result.Status == STATUS_CANCELLED ? 0 : round);
    }
}

static void race_on(ULONG options, PKSTART_ROUTINE sender)
{
    HANDLE file = OPEN(DEVICE, FILE_OPEN, .options = options);
    PVOID threads[SENDERS];

    for (size_t i = 0; i < SENDERS; i++) {
        threads[i] = start_thread(sender, file);
    }
    for (size_t i = 0; i < SENDERS; i++) {
        join(threads[i]);
    }
    ZwClose(file);
    assert_int_equal(wrong_results, 0);
}

static void each_overlapped_request_ends_one_way(void **state)
{
    race_on(0, send_and_cancel);
}

static void each_synchronous_request_ends_one_way(void **state)
{
    race_on(SYNCHRONOUS, send_and_cancel);
}

static void NTAPI start_io(PDEVICE_OBJECT object, PIRP irp)
{
    static _Atomic ULONG running;

    wrong_results += running++ != 0;
    complete(irp, STATUS_SUCCESS, 0);
    wrong_results += object->CurrentIrp != irp;
    IoStartNextPacket(object, FALSE);
    running--;
}

static void NTAPI send_packets(void *file)
{
    IO_STATUS_BLOCK result;
    KEVENT done;

    KeInitializeEvent(&done, SynchronizationEvent, FALSE);
    for (ULONG i = 0; i < PACKETS; i++) {
        IoCallDriver(device, IoBuildSynchronousFsdRequest(IRP_MJ_WRITE, device, NULL, 0, NULL,
                                                          &done, &result));
        wait_for(&done);
    }
}

static void deferred_start_io_has_one_packet_at_a_time(void **state)
{
    test_driver->DriverStartIo = start_io;
    IoSetStartIoAttributes(device, TRUE, TRUE);
    race_on(0, send_packets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_overlapped_request_ends_one_way),
        cmocka_unit_test(each_synchronous_request_ends_one_way),
        cmocka_unit_test(deferred_start_io_has_one_packet_at_a_time),
    };
    PDEVICE_OBJECT filter = create_device(NULL);

    serve_everything(test_driver, dispatch);
    device = create_device(DEVICE);
    filter->Flags |= DO_BUFFERED_IO;
    IoAttachDeviceToDeviceStack(filter, device);
    KeInitializeDpc(&dpc, answer_all, NULL);
    KeSetTargetProcessorDpc(&dpc, (CCHAR)(KeQueryActiveProcessorCount(NULL) - 1));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
