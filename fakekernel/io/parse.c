/* Opening a name that has led to a device: a new file object, and IRP_MJ_CREATE. */
#include "fakekernel/io/device.h"
#include "fakekernel/io/file.h"

static NTSTATUS IopSendCreate(PFILE_OBJECT File, const OB_PARSE *Parse, IOP_OPEN *Open)
{
    PDEVICE_OBJECT Device = IoGetRelatedDeviceObject(File);
    PIRP Irp = IopAllocateFileRequest(File, Device, IRP_MJ_CREATE, Open->Mode);
    ACCESS_STATE State = {
        .PreviouslyGrantedAccess = Parse->Access,
        .OriginalDesiredAccess = Parse->Access,
        .SecurityDescriptor = Parse->SecurityDescriptor,
    };
    IO_SECURITY_CONTEXT Security = {NULL, &State, Parse->Access, Open->Options};

    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Irp->Flags = IRP_CREATE_OPERATION | IRP_SYNCHRONOUS_API | IRP_DEFER_IO_COMPLETION;
    Irp->Overlay.AllocationSize = Open->AllocationSize;
    Irp->AssociatedIrp.SystemBuffer = Open->Ea;

    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Irp);
    Location->Flags = (UCHAR)(Open->Flags & (SL_FORCE_ACCESS_CHECK | SL_OPEN_TARGET_DIRECTORY));
    Location->Flags |= Parse->Attributes & OBJ_CASE_INSENSITIVE ? 0 : SL_CASE_SENSITIVE;
    Location->Parameters.Create.SecurityContext = &Security;
    Location->Parameters.Create.Options = Open->Disposition << IoDispositionShift | Open->Options;
    Location->Parameters.Create.FileAttributes = (USHORT)Open->Attributes;
    Location->Parameters.Create.ShareAccess = (USHORT)Open->Sharing;
    Location->Parameters.Create.EaLength = Open->EaLength;

    Open->ReachedDriver = TRUE;
    SeCaptureSubjectContext(&State.SubjectSecurityContext);

    const NTSTATUS Status = IopSendRequest(Device, Irp, &Open->Information);
    SeReleaseSubjectContext(&State.SubjectSecurityContext);
    return Status;
}

/* A device's security covers the names below it only if it says so. */
static KPROCESSOR_MODE IopModeOfCheck(const DEVICE_OBJECT *Device, const OB_PARSE *Parse)
{
    const IOP_OPEN *Open = Parse->Context;

    if (Parse->Rest.Length != 0 && !(Device->Characteristics & FILE_DEVICE_SECURE_OPEN)) {
        return KernelMode;
    }
    return (KPROCESSOR_MODE)(Open->Flags & IO_FORCE_ACCESS_CHECK ? UserMode : Parse->Mode);
}

/* If no file system knows the volume, its own driver gets the path. */
static NTSTATUS IopMountFor(PFILE_OBJECT File)
{
    const NTSTATUS Status = IopMountVolume(File->DeviceObject);

    File->Vpb = NT_SUCCESS(Status) ? File->DeviceObject->Vpb : NULL;
    return Status == STATUS_UNRECOGNIZED_VOLUME ? STATUS_SUCCESS : Status;
}

static NTSTATUS IopOpenOnDevice(PDEVICE_OBJECT Device, PFILE_OBJECT Related, OB_PARSE *Parse,
                                PVOID *Result)
{
    IOP_OPEN *Open = Parse->Context;
    PFILE_OBJECT File;

    if (!Open || Parse->Type != &IopFileType) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    NTSTATUS Status =
        ObCheckAccess(Device, &IopFileType, IopModeOfCheck(Device, Parse), &Parse->Access);
    if (NT_SUCCESS(Status)) {
        Status = IopCreateFileObject(Device, Related != NULL, &File);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    IopSetFileMode(File, Open->Options);
    ((IOP_FILE *)File)->Extras.IgnoresSharing = (Open->Flags & IO_IGNORE_SHARE_ACCESS_CHECK) != 0;
    if (Device->Vpb && !File->Vpb && Parse->Rest.Length != 0) {
        Status = IopMountFor(File);
    }
    if (NT_SUCCESS(Status) && Open->Hint) {
        Status = IopHintAtDevice(File, Open->Hint);
    }
    if (NT_SUCCESS(Status) && Parse->Rest.Length != 0) {
        Status = ObJoinNames(&File->FileName, &Parse->Rest, NULL);
    }
    if (NT_SUCCESS(Status)) {
        File->RelatedFileObject = Related;
        Status = IopSendCreate(File, Parse, Open);
        File->RelatedFileObject = NULL;
    }
    if (Status == STATUS_REPARSE) {
        /* The driver has put a whole new path in the file object. */
        const NTSTATUS Copied = Open->Information == IO_REPARSE
                                    ? ObJoinNames(&Parse->NewPath, &File->FileName, NULL)
                                    : STATUS_IO_REPARSE_TAG_NOT_HANDLED;
        Status = NT_SUCCESS(Copied) ? Status : Copied;
        Open->ReachedDriver = FALSE;
    } else if (NT_SUCCESS(Status)) {
        ((IOP_FILE *)File)->Opened = TRUE;
        File->Flags |= FO_HANDLE_CREATED;
        KeSetEvent(&File->Event, IO_NO_INCREMENT, FALSE);
        *Result = File;
        return Status;
    }
    ObDereferenceObject(File);
    return Status;
}

NTSTATUS IopParseDevice(PVOID Object, OB_PARSE *Parse, PVOID *Result)
{
    return IopOpenOnDevice(Object, NULL, Parse, Result);
}

NTSTATUS IopParseFile(PVOID Object, OB_PARSE *Parse, PVOID *Result)
{
    return IopOpenOnDevice(((PFILE_OBJECT)Object)->DeviceObject, Object, Parse, Result);
}
