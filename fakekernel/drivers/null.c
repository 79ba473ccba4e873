/* \Device\Null: it takes every write, and is always at its end. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/io.h"

static NTSTATUS NTAPI NullDispatch(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);

    switch (Location->MajorFunction) {
    case IRP_MJ_READ:
        return IoCompleteWith(Irp, STATUS_END_OF_FILE);
    case IRP_MJ_WRITE:
        Irp->IoStatus.Information = Location->Parameters.Write.Length;
        break;
    case IRP_MJ_QUERY_INFORMATION:
        if (Location->Parameters.QueryFile.FileInformationClass != FileStandardInformation) {
            return IoCompleteWith(Irp, STATUS_INVALID_INFO_CLASS);
        }
        *(PFILE_STANDARD_INFORMATION)Irp->AssociatedIrp.SystemBuffer =
            (FILE_STANDARD_INFORMATION){.NumberOfLinks = 1};
        Irp->IoStatus.Information = sizeof(FILE_STANDARD_INFORMATION);
        break;
    default:
        break;
    }
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

NTSTATUS NTAPI NullDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    static const UCHAR Majors[] = {
        IRP_MJ_CREATE, IRP_MJ_CLOSE, IRP_MJ_READ, IRP_MJ_WRITE, IRP_MJ_QUERY_INFORMATION,
    };
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Device\\Null");
    static UNICODE_STRING Link = RTL_CONSTANT_STRING(L"\\GLOBAL??\\NUL");
    PDEVICE_OBJECT Device;

    for (SIZE_T Index = 0; Index < COUNT_OF(Majors); Index++) {
        Driver->MajorFunction[Majors[Index]] = NullDispatch;
    }
    const NTSTATUS Status =
        IoCreateDevice(Driver, 0, &Name, FILE_DEVICE_NULL, FILE_DEVICE_SECURE_OPEN, FALSE, &Device);
    return NT_SUCCESS(Status) ? IoCreateSymbolicLink(&Link, &Name) : Status;
}
