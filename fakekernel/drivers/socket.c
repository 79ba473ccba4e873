/* \Device\Socket: a TDI client that stands where Windows has afd.sys. */
#include "cores/control/socket.h"

#include "fakekernel/drivers/drivers.h"
#include "fakekernel/drivers/parked.h"
#include "fakekernel/drivers/udp.h"
#include "fakekernel/io/request.h"

enum {
    SocketMostQueued = 256
};

typedef struct _SOCKET_DATAGRAM {
    LIST_ENTRY Link;
    ULONG Size;
    UCHAR Bytes[];
} SOCKET_DATAGRAM;

/* The FsContext of a file object. The cancel lock guards its lists. */
typedef struct _SOCKET_ENDPOINT {
    HANDLE Handle;
    PFILE_OBJECT Address;
    LIST_ENTRY Reads;
    LIST_ENTRY Queue;
    ULONG QueueLength;
} SOCKET_ENDPOINT;

static NTSTATUS SocketFill(PIRP Irp, const VOID *Bytes, ULONG Size)
{
    Irp->IoStatus.Information =
        min(Size, IoGetCurrentIrpStackLocation(Irp)->Parameters.Read.Length);
    RtlCopyMemory(Irp->AssociatedIrp.SystemBuffer, Bytes, Irp->IoStatus.Information);
    return IoCompleteWith(Irp, Irp->IoStatus.Information < Size ? STATUS_BUFFER_OVERFLOW
                                                                : STATUS_SUCCESS);
}

static NTSTATUS NTAPI SocketOnDatagram(PVOID Context, LONG SourceSize, PVOID Source,
                                       LONG OptionsSize, PVOID Options, ULONG Flags, ULONG Size,
                                       ULONG Available, PULONG Taken, PVOID Bytes, PIRP *Receive)
{
    SOCKET_ENDPOINT *Endpoint = Context;
    SOCKET_DATAGRAM *Datagram = NULL;
    KIRQL Irql;

    IoAcquireCancelSpinLock(&Irql);
    PIRP Irp = IoTakeParkedRequest(&Endpoint->Reads, NULL);

    if (!Irp && Endpoint->QueueLength < SocketMostQueued) {
        Datagram = MmAllocateZeroed(sizeof(*Datagram) + Size, "SkDg");
    }
    if (Datagram) {
        Datagram->Size = Size;
        RtlCopyMemory(Datagram->Bytes, Bytes, Size);
        InsertTailList(&Endpoint->Queue, &Datagram->Link);
        Endpoint->QueueLength++;
    }
    IoReleaseCancelSpinLock(Irql);
    if (Irp) {
        SocketFill(Irp, Bytes, Size);
    }
    *Taken = Irp || Datagram ? Size : 0;
    return Irp || Datagram ? STATUS_SUCCESS : STATUS_DATA_NOT_ACCEPTED;
}

static NTSTATUS NTAPI SocketRead(PDEVICE_OBJECT Device, PIRP Irp)
{
    SOCKET_ENDPOINT *Endpoint = IoGetCurrentIrpStackLocation(Irp)->FileObject->FsContext;
    KIRQL Irql;

    IoAcquireCancelSpinLock(&Irql);
    if (IsListEmpty(&Endpoint->Queue)) {
        return IoParkRequest(&Endpoint->Reads, Irp, Irql);
    }
    SOCKET_DATAGRAM *Datagram =
        CONTAINING_RECORD(RemoveHeadList(&Endpoint->Queue), SOCKET_DATAGRAM, Link);

    Endpoint->QueueLength--;
    IoReleaseCancelSpinLock(Irql);

    const NTSTATUS Status = SocketFill(Irp, Datagram->Bytes, Datagram->Size);

    ExFreePool(Datagram);
    return Status;
}

/* `Bytes` is not pageable. */
static NTSTATUS SocketAsk(PFILE_OBJECT Address, UCHAR Minor, const VOID *Parameters, SIZE_T Size,
                          PVOID Bytes, ULONG Length)
{
    PDEVICE_OBJECT Transport = IoGetRelatedDeviceObject(Address);
    PIRP Irp =
        IopAllocateFileRequest(Address, Transport, IRP_MJ_INTERNAL_DEVICE_CONTROL, KernelMode);

    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (Length != 0 && !IoAllocateMdl(Bytes, Length, FALSE, FALSE, Irp)) {
        IopAbandonRequest(Irp);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (Length != 0) {
        MmBuildMdlForNonPagedPool(Irp->MdlAddress);
    }
    IoGetNextIrpStackLocation(Irp)->MinorFunction = Minor;
    RtlCopyMemory(&IoGetNextIrpStackLocation(Irp)->Parameters, Parameters, Size);
    return IopSendRequest(Transport, Irp, NULL);
}

static NTSTATUS NTAPI SocketSend(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const SOCKET_ENDPOINT *Endpoint = Location->FileObject->FsContext;
    const ULONG Size = Location->Parameters.DeviceIoControl.InputBufferLength;
    PUSHORT Port = Irp->AssociatedIrp.SystemBuffer;

    if (Location->Parameters.DeviceIoControl.IoControlCode != SOCKET_SEND || Size < sizeof(*Port)) {
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
    TA_IP_ADDRESS Remote = UdpAddressOf(__builtin_bswap16(*Port));
    TDI_CONNECTION_INFORMATION Target = {.RemoteAddressLength = sizeof(Remote),
                                         .RemoteAddress = &Remote};
    const TDI_REQUEST_KERNEL_SENDDG Request = {Size - sizeof(*Port), &Target};

    return IoCompleteWith(Irp, SocketAsk(Endpoint->Address, TDI_SEND_DATAGRAM, &Request,
                                         sizeof(Request), Port + 1, Request.SendLength));
}

static NTSTATUS SocketBind(SOCKET_ENDPOINT *Endpoint, USHORT Port)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(UDP_DEVICE_NAME);
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_KERNEL_HANDLE);
    const TDI_REQUEST_KERNEL_SET_EVENT Handler = {TDI_EVENT_RECEIVE_DATAGRAM,
                                                  (PVOID)SocketOnDatagram, Endpoint};
    _Alignas(ULONG) struct {
        ULONG Next;
        UCHAR Flags;
        UCHAR NameLength;
        USHORT ValueLength;
        CHAR Name[sizeof(TdiTransportAddress)];
        TA_IP_ADDRESS Value;
    } WIRE_FORMAT Local = {0,
                           0,
                           TDI_TRANSPORT_ADDRESS_LENGTH,
                           sizeof(TA_IP_ADDRESS),
                           TdiTransportAddress,
                           UdpAddressOf(__builtin_bswap16(Port))};
    NTSTATUS Status =
        IoCreateFile(&Endpoint->Handle, GENERIC_READ | GENERIC_WRITE, &Attributes,
                     &(IO_STATUS_BLOCK){0}, NULL, 0, 0, FILE_OPEN, 0, &Local, sizeof(Local),
                     CreateFileTypeNone, NULL, IO_NO_PARAMETER_CHECKING);

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceObjectByHandle(Endpoint->Handle, 0, &IopFileType, KernelMode,
                                           (PVOID *)&Endpoint->Address, NULL);
    }
    return NT_SUCCESS(Status) ? SocketAsk(Endpoint->Address, TDI_SET_EVENT_HANDLER, &Handler,
                                          sizeof(Handler), NULL, 0)
                              : Status;
}

static VOID SocketUnbind(SOCKET_ENDPOINT *Endpoint)
{
    if (Endpoint->Handle) {
        ObCloseHandle(Endpoint->Handle, KernelMode);
        Endpoint->Handle = NULL;
    }
    IoFailParkedRequests(&Endpoint->Reads, NULL, STATUS_CANCELLED);
}

static VOID SocketFree(SOCKET_ENDPOINT *Endpoint)
{
    SocketUnbind(Endpoint);
    if (Endpoint->Address) {
        ObDereferenceObject(Endpoint->Address);
    }
    while (!IsListEmpty(&Endpoint->Queue)) {
        ExFreePool(CONTAINING_RECORD(RemoveHeadList(&Endpoint->Queue), SOCKET_DATAGRAM, Link));
    }
    ExFreePool(Endpoint);
}

static NTSTATUS NTAPI SocketCreate(PDEVICE_OBJECT Device, PIRP Irp)
{
    PFILE_OBJECT File = IoGetCurrentIrpStackLocation(Irp)->FileObject;
    const UNICODE_STRING Text = IoLastComponent(&File->FileName);
    ULONG Port = 0;

    if (Text.Length != 0 &&
        (!NT_SUCCESS(RtlUnicodeStringToInteger(&Text, 10, &Port)) || Port > USHRT_MAX)) {
        return IoCompleteWith(Irp, STATUS_INVALID_ADDRESS);
    }
    SOCKET_ENDPOINT *Endpoint = MmAllocateZeroed(sizeof(*Endpoint), "SkEp");
    if (!Endpoint) {
        return IoCompleteWith(Irp, STATUS_INSUFFICIENT_RESOURCES);
    }
    InitializeListHead(&Endpoint->Reads);
    InitializeListHead(&Endpoint->Queue);

    const NTSTATUS Status = SocketBind(Endpoint, (USHORT)Port);

    if (NT_SUCCESS(Status)) {
        File->FsContext = Endpoint;
    } else {
        SocketFree(Endpoint);
    }
    return IoCompleteWith(Irp, Status);
}

static NTSTATUS NTAPI SocketClose(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);

    (Location->MajorFunction == IRP_MJ_CLEANUP ? SocketUnbind
                                               : SocketFree)(Location->FileObject->FsContext);
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

NTSTATUS NTAPI SocketDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"" SOCKET_DEVICE_NAME);
    PDEVICE_OBJECT Device;

    Driver->MajorFunction[IRP_MJ_CREATE] = SocketCreate;
    Driver->MajorFunction[IRP_MJ_CLEANUP] = Driver->MajorFunction[IRP_MJ_CLOSE] = SocketClose;
    Driver->MajorFunction[IRP_MJ_READ] = SocketRead;
    Driver->MajorFunction[IRP_MJ_DEVICE_CONTROL] = SocketSend;

    const NTSTATUS Status =
        IoCreateDevice(Driver, 0, &Name, FILE_DEVICE_NAMED_PIPE, 0, FALSE, &Device);

    if (NT_SUCCESS(Status)) {
        Device->Flags |= DO_BUFFERED_IO;
    }
    return Status;
}
