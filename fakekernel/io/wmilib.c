/* WMILIB.SYS's way in: whose a request is, and the answer to one for registration. */
#include "fakekernel/io/wmilib.h"

typedef struct _WMI_REGISTRATION {
    ULONG Flags;
    UNICODE_STRING BaseName;
    PUNICODE_STRING RegistryPath;
    UNICODE_STRING MofResource;
    PDEVICE_OBJECT Pdo;
} WMI_REGISTRATION;

/* Adds a counted string, if there is room, and gives its offset; 0 for none. */
static ULONG WmipAppendText(PUCHAR Buffer, ULONG Size, PULONG Used, PCUNICODE_STRING Text)
{
    const ULONG Offset = *Used;

    if (!Text || Text->Length == 0) {
        return 0;
    }
    *Used += sizeof(USHORT) + Text->Length;
    if (*Used <= Size) {
        *(PUSHORT)(Buffer + Offset) = Text->Length;
        RtlCopyMemory(Buffer + Offset + sizeof(USHORT), Text->Buffer, Text->Length);
    }
    return Offset;
}

static NTSTATUS WmipWriteRegistration(const WMILIB_CONTEXT *Library, const WMI_REGISTRATION *Given,
                                      PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const ULONG Size = Location->Parameters.WMI.BufferSize;
    PWMIREGINFOW Answer = Location->Parameters.WMI.Buffer;
    ULONG Used = sizeof(*Answer) + Library->GuidCount * sizeof(WMIREGGUIDW);
    const ULONG Path = WmipAppendText((PUCHAR)Answer, Size, &Used, Given->RegistryPath);
    const ULONG Mof = WmipAppendText((PUCHAR)Answer, Size, &Used, &Given->MofResource);
    const ULONG BaseName = WmipAppendText((PUCHAR)Answer, Size, &Used, &Given->BaseName);

    if (Used > Size) {
        Answer->BufferSize = Used;
        Irp->IoStatus.Information = sizeof(ULONG);
        return STATUS_BUFFER_TOO_SMALL;
    }
    *Answer = (WMIREGINFOW){Used, 0, Path, Mof, Library->GuidCount};
    for (ULONG Index = 0; Index < Library->GuidCount; Index++) {
        const WMIGUIDREGINFO *Block = &Library->GuidList[Index];
        PWMIREGGUIDW Entry = &Answer->WmiRegGuid[Index];

        *Entry = (WMIREGGUIDW){*Block->Guid, Block->Flags | Given->Flags, Block->InstanceCount,
                               .InstanceInfo = BaseName};
        if (Entry->Flags & WMIREG_FLAG_INSTANCE_PDO) {
            Entry->Pdo = (ULONG_PTR)Given->Pdo;
            if (Given->Pdo && Location->MinorFunction == IRP_MN_REGINFO_EX) {
                ObReferenceObject(Given->Pdo);
            }
        }
    }
    Irp->IoStatus.Information = Used;
    return STATUS_SUCCESS;
}

static NTSTATUS WmipAnswerRegistration(const WMILIB_CONTEXT *Library, PDEVICE_OBJECT Device,
                                       PIRP Irp)
{
    WMI_REGISTRATION Given = {0};
    NTSTATUS Status = Library->QueryWmiRegInfo(Device, &Given.Flags, &Given.BaseName,
                                               &Given.RegistryPath, &Given.MofResource, &Given.Pdo);

    if (NT_SUCCESS(Status)) {
        Status = WmipWriteRegistration(Library, &Given, Irp);
        if (!(Given.Flags & WMIREG_FLAG_INSTANCE_PDO)) {
            RtlFreeUnicodeString(&Given.BaseName);
        }
    }
    return Status;
}

NTSTATUS NTAPI WmiSystemControl(PWMILIB_CONTEXT Library, PDEVICE_OBJECT Device, PIRP Irp,
                                PSYSCTL_IRP_DISPOSITION Disposition)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const UCHAR Minor = Location->MinorFunction;

    if (Minor > IRP_MN_EXECUTE_METHOD && Minor != IRP_MN_REGINFO_EX) {
        *Disposition = IrpNotWmi;
    } else if (Location->Parameters.WMI.ProviderId != (ULONG_PTR)Device) {
        *Disposition = IrpForward;
    } else if (Minor == IRP_MN_REGINFO || Minor == IRP_MN_REGINFO_EX) {
        *Disposition = IrpNotCompleted;
        Irp->IoStatus.Information = 0;
        Irp->IoStatus.Status = WmipAnswerRegistration(Library, Device, Irp);
    } else {
        return WmipServeBlock(Library, Device, Irp, Disposition);
    }
    return Irp->IoStatus.Status;
}
