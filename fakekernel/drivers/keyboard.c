/* \Device\KeyboardClass0. Its keys are pressed by the run. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/drivers/function.h"
#include "fakekernel/drivers/parked.h"
#include "fakekernel/io/device.h"
#include "fakekernel/io/file.h"

#include <initguid.h>
#include <ntddkbd.h>

#define KBD_CLASS L"{4d36e96b-e325-11ce-bfc1-08002be10318}"

enum {
    KbdQueueLength = 1024,
    KbdExtendedPrefix = 0xe0,
};

static UNICODE_STRING KbdName = RTL_CONSTANT_STRING(L"\\Device\\KeyboardClass0");
static PDRIVER_OBJECT KbdDriver;
static PDEVICE_OBJECT KbdPdo;
static _Atomic ULONG KbdReaders; /* files that are open for reading */

/* The cancel lock guards these. */
static STATIC_LIST(KbdReads);
static KEYBOARD_INPUT_DATA KbdQueue[KbdQueueLength];
static ULONG KbdAdded;
static ULONG KbdTaken;

/* Lets go of the lock. */
static NTSTATUS KbdFill(PIRP Irp, KIRQL Irql)
{
    const ULONG Room =
        IoGetCurrentIrpStackLocation(Irp)->Parameters.Read.Length / sizeof(KEYBOARD_INPUT_DATA);
    PKEYBOARD_INPUT_DATA Buffer = Irp->AssociatedIrp.SystemBuffer;
    ULONG Count = 0;

    while (Count < Room && KbdTaken != KbdAdded) {
        Buffer[Count++] = KbdQueue[KbdTaken++ % KbdQueueLength];
    }
    IoReleaseCancelSpinLock(Irql);
    Irp->IoStatus.Information = Count * sizeof(*Buffer);
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

static NTSTATUS NTAPI KbdRead(PDEVICE_OBJECT Device, PIRP Irp)
{
    const ULONG Length = IoGetCurrentIrpStackLocation(Irp)->Parameters.Read.Length;
    KIRQL Irql;

    if (Length == 0 || Length % sizeof(KEYBOARD_INPUT_DATA) != 0) {
        return IoCompleteWith(Irp, Length == 0 ? STATUS_SUCCESS : STATUS_BUFFER_TOO_SMALL);
    }
    IoAcquireCancelSpinLock(&Irql);
    if (((IO_FUNCTION *)Device->DeviceExtension)->IsGone) {
        IoReleaseCancelSpinLock(Irql);
        return IoCompleteWith(Irp, STATUS_DEVICE_NOT_CONNECTED);
    }
    return KbdTaken != KbdAdded ? KbdFill(Irp, Irql) : IoParkRequest(&KbdReads, Irp, Irql);
}

static NTSTATUS NTAPI KbdDispatch(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Request = IoGetCurrentIrpStackLocation(Irp);
    PFILE_OBJECT File = Request->FileObject;

    if (Request->MajorFunction == IRP_MJ_CREATE) {
        File->ReadAccess =
            (Request->Parameters.Create.SecurityContext->DesiredAccess & FILE_READ_DATA) != 0;
        KbdReaders += File->ReadAccess;
    } else if (Request->MajorFunction == IRP_MJ_CLEANUP) {
        KbdReaders -= File->ReadAccess;
        IoFailParkedRequests(&KbdReads, File, STATUS_CANCELLED);
    }
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

static VOID KbdOnGone(PDEVICE_OBJECT Device)
{
    IoFailParkedRequests(&KbdReads, NULL, STATUS_DEVICE_NOT_CONNECTED);
}

static NTSTATUS NTAPI KbdAddDevice(PDRIVER_OBJECT Driver, PDEVICE_OBJECT Pdo)
{
    PDEVICE_OBJECT Device;
    const NTSTATUS Status = IoCreateDevice(Driver, sizeof(IO_FUNCTION), &KbdName,
                                           FILE_DEVICE_KEYBOARD, 0, FALSE, &Device);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    *(IO_FUNCTION *)Device->DeviceExtension = (IO_FUNCTION){.Slot = &KbdPdo, .OnGone = KbdOnGone};
    Device->Flags |= DO_BUFFERED_IO;
    KbdTaken = KbdAdded;
    return IoAttachFunction(Device, Pdo, &GUID_DEVINTERFACE_KEYBOARD);
}

static NTSTATUS NTAPI KbdDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    PDRIVER_DISPATCH *Major = Driver->MajorFunction;

    Major[IRP_MJ_CREATE] = Major[IRP_MJ_CLEANUP] = Major[IRP_MJ_CLOSE] = KbdDispatch;
    Major[IRP_MJ_PNP] = Major[IRP_MJ_POWER] = Major[IRP_MJ_SYSTEM_CONTROL] = IoDispatchFunction;
    Major[IRP_MJ_READ] = KbdRead;
    Driver->DriverExtension->AddDevice = KbdAddDevice;
    KbdDriver = Driver;
    return STATUS_SUCCESS;
}

NTSTATUS KbdPlug(VOID)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Driver\\Kbdclass");
    static const UNICODE_STRING Id = RTL_CONSTANT_STRING(L"*PNP0303");
    const NTSTATUS Status = KbdDriver ? STATUS_SUCCESS : IoCreateDriver(&Name, KbdDriverEntry);

    if (!NT_SUCCESS(Status) || KbdPdo) {
        return NT_SUCCESS(Status) ? STATUS_DEVICE_ALREADY_ATTACHED : Status;
    }
    return IoPlugDevice(KbdDriver, KBD_CLASS, &Id);
}

NTSTATUS KbdUnplug(IO_DEVICE_CHANGE Change)
{
    return IoUnplugDevice(&KbdPdo, Change);
}

/* ---- Pressing keys ---- */

/* As a port driver's DPC would. */
static NTSTATUS KbdReport(USHORT Code, USHORT Flags)
{
    KIRQL Passive;
    KIRQL Irql;

    KeRaiseIrql(DISPATCH_LEVEL, &Passive);
    IoAcquireCancelSpinLock(&Irql);

    const BOOLEAN HasRoom = KbdAdded - KbdTaken < KbdQueueLength;
    PIRP Irp = IoTakeParkedRequest(&KbdReads, NULL);

    if (HasRoom) {
        KbdQueue[KbdAdded++ % KbdQueueLength] = (KEYBOARD_INPUT_DATA){
            .MakeCode = (UCHAR)Code, .Flags = Flags | (Code >> 8 == KbdExtendedPrefix) * KEY_E0};
    }
    if (Irp) {
        KbdFill(Irp, Irql);
    } else {
        IoReleaseCancelSpinLock(Irql);
    }
    KeLowerIrql(Passive);
    return HasRoom ? STATUS_SUCCESS : STATUS_BUFFER_OVERFLOW;
}

/* Stands in for Windows' raw input thread, whose read is always pending. */
static NTSTATUS KbdReportAndRead(PFILE_OBJECT File, USHORT Code, USHORT Flags)
{
    PDEVICE_OBJECT Top = IoGetRelatedDeviceObject(File);
    KEYBOARD_INPUT_DATA Input;
    IO_STATUS_BLOCK IoStatus = {0};
    KEVENT Done;

    KeInitializeEvent(&Done, NotificationEvent, FALSE);
    PIRP Irp = IoBuildSynchronousFsdRequest(IRP_MJ_READ, Top, &Input, sizeof(Input),
                                            &(LARGE_INTEGER){0}, &Done, &IoStatus);
    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    IoGetNextIrpStackLocation(Irp)->FileObject = File;

    const NTSTATUS Status = IoCallDriver(Top, Irp);

    KbdReport(Code, Flags);
    if (Status != STATUS_PENDING) {
        return Status;
    }
    KeWaitForSingleObject(&Done, Executive, KernelMode, FALSE, NULL);
    return IoStatus.Status;
}

NTSTATUS KbdPress(const USHORT *Codes, ULONG Count)
{
    PFILE_OBJECT File = NULL;
    PDEVICE_OBJECT Top;
    NTSTATUS Status = KbdPdo ? STATUS_SUCCESS : STATUS_NO_SUCH_DEVICE;

    if (NT_SUCCESS(Status) && KbdReaders == 0) {
        KbdTaken = KbdAdded;
        Status = IoGetDeviceObjectPointer(&KbdName, FILE_READ_DATA, &File, &Top);
    }
    for (ULONG Stroke = 0; NT_SUCCESS(Status) && Stroke < 2 * Count; Stroke++) {
        const USHORT Flags = Stroke % 2 ? KEY_BREAK : KEY_MAKE;

        Status = File ? KbdReportAndRead(File, Codes[Stroke / 2], Flags)
                      : KbdReport(Codes[Stroke / 2], Flags);
    }
    if (File) {
        ObDereferenceObject(File);
    }
    return Status;
}
