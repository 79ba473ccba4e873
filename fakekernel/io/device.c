/* Device objects and their stacks. */
#include "fakekernel/io/io.h"

typedef struct _IO_DEVICE {
    DEVICE_OBJECT Object;
    DEVOBJ_EXTENSION Private;
    DECLSPEC_ALIGN(16) UCHAR Extension[];
} IO_DEVICE;

static VOID IopDeleteDevice(PVOID Object)
{
    ObDereferenceObject(((PDEVICE_OBJECT)Object)->DriverObject);
}

OBJECT_TYPE IopDeviceType = {.Delete = IopDeleteDevice, .ParsesNames = TRUE};
POBJECT_TYPE IopDeviceTypePointer = &IopDeviceType; /* exported as IoDeviceObjectType */

/* Guards each driver's list of devices, and attachments. */
static KSPIN_LOCK IopDeviceLock;

NTSTATUS NTAPI IoCreateDevice(PDRIVER_OBJECT Driver, ULONG ExtensionSize, PUNICODE_STRING Name,
                              DEVICE_TYPE Type, ULONG Characteristics, BOOLEAN Exclusive,
                              PDEVICE_OBJECT *Result)
{
    IO_DEVICE *Device = ObAllocateObject(&IopDeviceType, sizeof(*Device) + ExtensionSize);

    *Result = NULL;
    if (!Device) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    PDEVICE_OBJECT Object = &Device->Object;
    Device->Private = (DEVOBJ_EXTENSION){IO_TYPE_DEVICE_OBJECT_EXTENSION, 0, Object};
    Object->Type = IO_TYPE_DEVICE;
    Object->Size = (USHORT)(sizeof(*Object) + ExtensionSize);
    Object->DriverObject = Driver;
    Object->Flags =
        DO_DEVICE_INITIALIZING | (Exclusive ? DO_EXCLUSIVE : 0) | (Name ? DO_DEVICE_HAS_NAME : 0);
    Object->Characteristics = Characteristics;
    Object->DeviceExtension = ExtensionSize ? Device->Extension : NULL;
    Object->DeviceType = Type;
    Object->StackSize = 1;
    Object->DeviceObjectExtension = &Device->Private;
    KeInitializeEvent(&Object->DeviceLock, SynchronizationEvent, TRUE);
    ObReferenceObject(Driver);

    ObpHeaderOf(Device)->Permanent = TRUE;
    const NTSTATUS Status = Name ? ObInsertName(Device, Name) : STATUS_SUCCESS;
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Device);
        return Status;
    }
    const KIRQL Irql = KiLock(&IopDeviceLock);
    Object->NextDevice = Driver->DeviceObject;
    Driver->DeviceObject = Object;
    KiUnlock(&IopDeviceLock, Irql);
    *Result = Object;
    return STATUS_SUCCESS;
}

VOID NTAPI IoDeleteDevice(PDEVICE_OBJECT Device)
{
    ObRemoveName(Device);

    const KIRQL Irql = KiLock(&IopDeviceLock);
    PDEVICE_OBJECT *Link = &Device->DriverObject->DeviceObject;
    while (*Link && *Link != Device) {
        Link = &(*Link)->NextDevice;
    }
    if (!*Link) {
        KeBugCheckEx(REFERENCE_BY_POINTER, (ULONG_PTR)&IopDeviceType, (ULONG_PTR)Device, 0, 0);
    }
    *Link = Device->NextDevice;
    KiUnlock(&IopDeviceLock, Irql);
    ObDereferenceObject(Device);
}

PDEVICE_OBJECT NTAPI IoGetAttachedDevice(PDEVICE_OBJECT Device)
{
    while (Device->AttachedDevice) {
        Device = Device->AttachedDevice;
    }
    return Device;
}

PDEVICE_OBJECT NTAPI IoGetAttachedDeviceReference(PDEVICE_OBJECT Device)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);
    PDEVICE_OBJECT Top = IoGetAttachedDevice(Device);

    ObReferenceObject(Top);
    KiUnlock(&IopDeviceLock, Irql);
    return Top;
}

/* The attachment holds a reference to the lower device. */
NTSTATUS NTAPI IoAttachDeviceToDeviceStackSafe(PDEVICE_OBJECT Source, PDEVICE_OBJECT Target,
                                               PDEVICE_OBJECT *Lower)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);
    PDEVICE_OBJECT Top = IoGetAttachedDevice(Target);

    ObReferenceObject(Top);
    Source->StackSize = (CCHAR)(Top->StackSize + 1);
    Source->AlignmentRequirement = Top->AlignmentRequirement;
    Source->SectorSize = Top->SectorSize;
    *Lower = Top;
    Top->AttachedDevice = Source;
    KiUnlock(&IopDeviceLock, Irql);
    return STATUS_SUCCESS;
}

PDEVICE_OBJECT NTAPI IoAttachDeviceToDeviceStack(PDEVICE_OBJECT Source, PDEVICE_OBJECT Target)
{
    PDEVICE_OBJECT Lower;

    IoAttachDeviceToDeviceStackSafe(Source, Target, &Lower);
    return Lower;
}

VOID NTAPI IoDetachDevice(PDEVICE_OBJECT Lower)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);

    Lower->AttachedDevice = NULL;
    KiUnlock(&IopDeviceLock, Irql);
    ObDereferenceObject(Lower);
}
