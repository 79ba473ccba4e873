/*
 * The providers `disk` and `kbd`. They go on top of each device with their class's interface,
 * unless Plug and Play has added the tracer as a class filter.
 */
#include "cores/ports/nt/system/filter.h"

#include <initguid.h>
#include <ntddkbd.h>
#include <ntddstor.h>
#include <wdmguid.h>

static NTSTATUS dispatch_on_disk(const struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);

    switch (request->MajorFunction) {
    case IRP_MJ_READ:
    case IRP_MJ_WRITE:
        return tracer_pass_as(request->MajorFunction == IRP_MJ_READ ? ACTIVITY_DISK_READ
                                                                    : ACTIVITY_DISK_WRITE,
                              filter, irp, request->Parameters.Read.ByteOffset.QuadPart,
                              request->Parameters.Read.Length);
    case IRP_MJ_FLUSH_BUFFERS:
        return tracer_pass_as(ACTIVITY_DISK_FLUSH, filter, irp);
    case IRP_MJ_DEVICE_CONTROL:
        return tracer_pass_as(ACTIVITY_DISK_CONTROL, filter, irp,
                              request->Parameters.DeviceIoControl.IoControlCode);
    default:
        return tracer_pass(filter, irp, 0);
    }
}

/* A completion's size tells how many keys went up or down, and nothing tells which. */
static NTSTATUS dispatch_on_keyboard(const struct filter *filter, PIRP irp)
{
    return IoGetCurrentIrpStackLocation(irp)->MajorFunction == IRP_MJ_READ
               ? tracer_pass_as(ACTIVITY_KBD_READ, filter, irp)
               : tracer_pass(filter, irp, 0);
}

static const struct filter_class disk_class = {ACTIVITY_DISK_ATTACH, dispatch_on_disk, true};
static const struct filter_class keyboard_class = {ACTIVITY_KBD_ATTACH, dispatch_on_keyboard, true};

/* The function driver's device has the name that people know. */
static void attach(const struct filter_class *class, PDEVICE_OBJECT device, bool is_class_filter)
{
    PDEVICE_OBJECT named = IoGetAttachedDeviceReference(device);

    for (PDEVICE_OBJECT lower;
         !(named->Flags & DO_DEVICE_HAS_NAME) && (lower = IoGetLowerDeviceObject(named)) != NULL;
         named = lower) {
        ObDereferenceObject(named);
    }
    tracer_attach_filter(class, device, named, is_class_filter);
    ObDereferenceObject(named);
}

/* It never fails, since the device would then not start. */
NTSTATUS NTAPI tracer_add_device(PDRIVER_OBJECT driver, PDEVICE_OBJECT physical)
{
    const DEVICE_TYPE type = IoGetAttachedDevice(physical)->DeviceType;

    if (!tracer_stays_off && (type == FILE_DEVICE_DISK || type == FILE_DEVICE_KEYBOARD)) {
        attach(type == FILE_DEVICE_DISK ? &disk_class : &keyboard_class, physical, true);
    }
    return STATUS_SUCCESS;
}

static NTSTATUS NTAPI on_interface(PVOID notification, PVOID class)
{
    const DEVICE_INTERFACE_CHANGE_NOTIFICATION *change = notification;
    PFILE_OBJECT file;
    PDEVICE_OBJECT top;

    if (InlineIsEqualGUID(&change->Event, &GUID_DEVICE_INTERFACE_ARRIVAL) &&
        NT_SUCCESS(IoGetDeviceObjectPointer(change->SymbolicLinkName, FILE_READ_ATTRIBUTES, &file,
                                            &top))) {
        attach(class, file->DeviceObject, false);
        ObDereferenceObject(file);
    }
    return STATUS_SUCCESS;
}

static NTSTATUS listen(const GUID *interface_class, const struct filter_class *class,
                       PVOID *listener)
{
    return IoRegisterPlugPlayNotification(
        EventCategoryDeviceInterfaceChange, PNPNOTIFY_DEVICE_INTERFACE_INCLUDE_EXISTING_INTERFACES,
        (PVOID)interface_class, tracer_driver, on_interface, (PVOID) class, listener);
}

static PVOID disk_listener;
static PVOID keyboard_listener;

NTSTATUS tracer_start_disk(void)
{
    return listen(&GUID_DEVINTERFACE_DISK, &disk_class, &disk_listener);
}

NTSTATUS tracer_start_kbd(void)
{
    return listen(&GUID_DEVINTERFACE_KEYBOARD, &keyboard_class, &keyboard_listener);
}

void tracer_stop_disk(void)
{
    IoUnregisterPlugPlayNotification(disk_listener);
}

void tracer_stop_kbd(void)
{
    IoUnregisterPlugPlayNotification(keyboard_listener);
}
