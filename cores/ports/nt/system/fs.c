/* The provider `fs`: a filter on each volume, and one on each file system to see it mount more. */
#include "cores/ports/nt/system/filter.h"

enum {
    DISPOSITION_SHIFT = 24 /* in a create's options */
};

static __attribute__((noinline)) NTSTATUS pass_create(const struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);
    const FILE_OBJECT *file = request->FileObject;

    tracer_note_named(ACTIVITY_FS_CREATE,
                      FIELDS(ADDRESS(irp), filter->number, ADDRESS(file),
                             ADDRESS(file->RelatedFileObject),
                             request->Parameters.Create.Options >> DISPOSITION_SHIFT),
                      &file->FileName);
    return tracer_pass(filter, irp, tracer_tag_of(ACTIVITY_FS_CREATE));
}

static NTSTATUS dispatch_on_volume(const struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);
    const UCHAR major = request->MajorFunction;
    const uint64_t file = ADDRESS(request->FileObject);

    switch (major) {
    case IRP_MJ_CREATE:
        return pass_create(filter, irp);
    case IRP_MJ_READ:
    case IRP_MJ_WRITE:
        return tracer_pass_as(major == IRP_MJ_READ ? ACTIVITY_FS_READ : ACTIVITY_FS_WRITE, filter,
                              irp, file, request->Parameters.Read.ByteOffset.QuadPart,
                              request->Parameters.Read.Length, (irp->Flags & IRP_PAGING_IO) != 0);
    case IRP_MJ_QUERY_INFORMATION:
        return tracer_pass_as(ACTIVITY_FS_QUERY, filter, irp, file,
                              request->Parameters.QueryFile.FileInformationClass);
    case IRP_MJ_SET_INFORMATION:
        return tracer_pass_as(ACTIVITY_FS_SET, filter, irp, file,
                              request->Parameters.SetFile.FileInformationClass);
    case IRP_MJ_FLUSH_BUFFERS:
        return tracer_pass_as(ACTIVITY_FS_FLUSH, filter, irp, file);
    case IRP_MJ_CLEANUP:
        return tracer_pass_as(ACTIVITY_FS_CLEANUP, filter, irp, file);
    case IRP_MJ_CLOSE:
        return tracer_pass_as(ACTIVITY_FS_CLOSE, filter, irp, file);
    default:
        return major == IRP_MJ_DIRECTORY_CONTROL && request->MinorFunction == IRP_MN_QUERY_DIRECTORY
                   ? tracer_pass_as(ACTIVITY_FS_LIST, filter, irp, file)
                   : tracer_pass_as(ACTIVITY_FS_OTHER, filter, irp, file, major,
                                    request->MinorFunction);
    }
}

static const struct filter_class volume_class = {ACTIVITY_FS_ATTACH, dispatch_on_volume, false};

/* The file system may give the volume another VPB as it mounts. */
static NTSTATUS dispatch_on_file_system(const struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);
    const uint32_t tag = tracer_tag_of(ACTIVITY_FS_MOUNT);

    if (request->MajorFunction != IRP_MJ_FILE_SYSTEM_CONTROL ||
        request->MinorFunction != IRP_MN_MOUNT_VOLUME) {
        return dispatch_on_volume(filter, irp);
    }
    PDEVICE_OBJECT disk = request->Parameters.MountVolume.Vpb->RealDevice;

    tracer_note(ACTIVITY_FS_MOUNT, ADDRESS(irp), filter->number);

    const NTSTATUS status = tracer_pass_and_wait(filter, irp);

    tracer_note_completion(tag, irp, status, 0);
    if (NT_SUCCESS(status) && !filter->is_detached) {
        tracer_attach_filter(&volume_class, disk->Vpb->DeviceObject, disk, false);
    }
    IoCompleteRequest(irp, IO_NO_INCREMENT);
    return status;
}

static const struct filter_class file_system_class = {ACTIVITY_FS_ATTACH, dispatch_on_file_system,
                                                      false};

/* A volume that comes between the two calls is seen as it mounts. */
static void attach_to_volumes(PDRIVER_OBJECT driver)
{
    ULONG count = 0;

    IoEnumerateDeviceObjectList(driver, NULL, 0, &count);

    const ULONG room = 2 * count;
    PDEVICE_OBJECT *devices = (PDEVICE_OBJECT *)tracer_allocate(room * sizeof(PDEVICE_OBJECT));
    PDEVICE_OBJECT disk;

    if (!devices) {
        return;
    }
    IoEnumerateDeviceObjectList(driver, devices, room * sizeof(PDEVICE_OBJECT), &count);
    for (ULONG i = min(count, room); i-- > 0;) {
        if (NT_SUCCESS(IoGetDiskDeviceObject(devices[i], &disk))) {
            tracer_attach_filter(&volume_class, devices[i], disk, false);
            ObDereferenceObject(disk);
        }
        ObDereferenceObject(devices[i]);
    }
    tracer_free((void *)devices);
}

static VOID NTAPI on_file_system(PDEVICE_OBJECT device, BOOLEAN is_active)
{
    if (!is_active) {
        tracer_remove_filter_of(device);
    } else if (NT_SUCCESS(tracer_attach_filter(&file_system_class, device, device, false))) {
        attach_to_volumes(device->DriverObject);
    }
}

NTSTATUS tracer_start_fs(void)
{
    return IoRegisterFsRegistrationChange(tracer_driver, on_file_system);
}

void tracer_stop_fs(void)
{
    IoUnregisterFsRegistrationChange(tracer_driver, on_file_system);
}
