/* \Device\Udp: a TDI transport whose datagrams never leave the machine. */
#include "fakekernel/drivers/udp.h"

#include "fakekernel/drivers/drivers.h"
#include "fakekernel/drivers/parked.h"

enum {
    UdpFirstFreePort = 49152
};

/* The FsContext of a file object. */
typedef struct _UDP_ADDRESS {
    LIST_ENTRY Link;
    USHORT Port;
    LIST_ENTRY Receives;
    PTDI_IND_RECEIVE_DATAGRAM Handler;
    PVOID Context;
} UDP_ADDRESS;

typedef struct _UDP_DATAGRAM {
    LIST_ENTRY Link;
    TA_IP_ADDRESS Source;
    USHORT Port;
    ULONG Size;
    UCHAR Bytes[];
} UDP_DATAGRAM;

/* The cancel lock guards these, and the addresses. */
static STATIC_LIST(UdpAddresses);
static STATIC_LIST(UdpUnderWay);
static KDPC UdpDelivery;

static UDP_ADDRESS *UdpFind(USHORT Port)
{
    FOR_EACH_ENTRY (UDP_ADDRESS, Address, &UdpAddresses, Link) {
        if (Address->Port == Port) {
            return Address;
        }
    }
    return NULL;
}

/* Copies to a chain of MDLs or from it, and returns how many bytes that was. */
static ULONG UdpCopy(PMDL Mdl, PUCHAR Bytes, ULONG Size, BOOLEAN IsToMdl)
{
    ULONG Done = 0;

    for (PUCHAR Mapped; Mdl && Done < Size &&
                        (Mapped = MmGetSystemAddressForMdlSafe(Mdl, NormalPagePriority)) != NULL;
         Mdl = Mdl->Next) {
        const ULONG Part = min(MmGetMdlByteCount(Mdl), Size - Done);

        RtlCopyMemory(IsToMdl ? Mapped : Bytes + Done, IsToMdl ? Bytes + Done : Mapped, Part);
        Done += Part;
    }
    return Done;
}

/* ---- Receiving ---- */

static VOID UdpFill(PIRP Irp, UDP_DATAGRAM *Datagram, ULONG Taken)
{
    const TDI_REQUEST_KERNEL_RECEIVEDG *Request =
        (PVOID)&IoGetCurrentIrpStackLocation(Irp)->Parameters;
    PTDI_CONNECTION_INFORMATION Sender = Request->ReturnDatagramInformation;
    const ULONG Left = Datagram->Size - min(Taken, Datagram->Size);

    if (Sender && Sender->RemoteAddress) {
        Sender->RemoteAddressLength =
            min(Sender->RemoteAddressLength, (LONG)sizeof(Datagram->Source));
        RtlCopyMemory(Sender->RemoteAddress, &Datagram->Source, Sender->RemoteAddressLength);
    }
    Irp->IoStatus.Information = UdpCopy(Irp->MdlAddress, Datagram->Bytes + Datagram->Size - Left,
                                        min(Left, Request->ReceiveLength ?: Left), TRUE);
    IoCompleteWith(Irp, Irp->IoStatus.Information < Left ? STATUS_BUFFER_OVERFLOW : STATUS_SUCCESS);
}

/* A pending receive comes before the handler. With neither, the datagram is lost. */
static VOID NTAPI UdpDeliver(PKDPC Dpc, PVOID Context, PVOID First, PVOID Second)
{
    KIRQL Irql;

    for (IoAcquireCancelSpinLock(&Irql); !IsListEmpty(&UdpUnderWay);
         IoAcquireCancelSpinLock(&Irql)) {
        UDP_DATAGRAM *Datagram =
            CONTAINING_RECORD(RemoveHeadList(&UdpUnderWay), UDP_DATAGRAM, Link);
        UDP_ADDRESS *Found = UdpFind(Datagram->Port);
        const UDP_ADDRESS Address = Found ? *Found : (UDP_ADDRESS){0};
        PIRP Irp = Found ? IoTakeParkedRequest(&Found->Receives, NULL) : NULL;
        ULONG Taken = 0;

        IoReleaseCancelSpinLock(Irql);
        if (!Irp && Address.Handler &&
            Address.Handler(Address.Context, sizeof(Datagram->Source), &Datagram->Source, 0, NULL,
                            TDI_RECEIVE_ENTIRE_MESSAGE | TDI_RECEIVE_AT_DISPATCH_LEVEL,
                            Datagram->Size, Datagram->Size, &Taken, Datagram->Bytes,
                            &Irp) != STATUS_MORE_PROCESSING_REQUIRED) {
            Irp = NULL;
        }
        if (Irp) {
            UdpFill(Irp, Datagram, Taken);
        }
        ExFreePool(Datagram);
    }
    IoReleaseCancelSpinLock(Irql);
}

/* ---- Requests ---- */

static BOOLEAN UdpIsIpAddress(const TA_IP_ADDRESS *Address, ULONG Size)
{
    return Address && Size >= sizeof(*Address) && Address->TAAddressCount >= 1 &&
           Address->Address[0].AddressType == TDI_ADDRESS_TYPE_IP;
}

static NTSTATUS UdpSend(const UDP_ADDRESS *Address, PIRP Irp,
                        const TDI_REQUEST_KERNEL_SENDDG *Request)
{
    const TDI_CONNECTION_INFORMATION *Target = Request->SendDatagramInformation;
    const ULONG Size = Request->SendLength;
    KIRQL Irql;

    if (!Target || !UdpIsIpAddress(Target->RemoteAddress, Target->RemoteAddressLength)) {
        return IoCompleteWith(Irp, STATUS_INVALID_ADDRESS);
    }
    const TDI_ADDRESS_IP Remote =
        ((const TA_IP_ADDRESS *)Target->RemoteAddress)->Address[0].Address[0];

    if ((UCHAR)Remote.in_addr != UdpLoopbackNetwork) {
        return IoCompleteWith(Irp, STATUS_NETWORK_UNREACHABLE);
    }
    if (Size > UdpLargestDatagram) {
        return IoCompleteWith(Irp, STATUS_INVALID_BUFFER_SIZE);
    }
    UDP_DATAGRAM *Datagram = MmAllocateZeroed(sizeof(*Datagram) + Size, "UdpD");
    if (!Datagram) {
        return IoCompleteWith(Irp, STATUS_INSUFFICIENT_RESOURCES);
    }
    Datagram->Source = UdpAddressOf(Address->Port);
    Datagram->Port = Remote.sin_port;
    Irp->IoStatus.Information = Datagram->Size =
        UdpCopy(Irp->MdlAddress, Datagram->Bytes, Size, FALSE);
    IoCompleteWith(Irp, STATUS_SUCCESS);

    IoAcquireCancelSpinLock(&Irql);
    InsertTailList(&UdpUnderWay, &Datagram->Link);
    KeInsertQueueDpc(&UdpDelivery, NULL, NULL);
    IoReleaseCancelSpinLock(Irql);
    return STATUS_SUCCESS;
}

static NTSTATUS UdpSetHandler(UDP_ADDRESS *Address, const TDI_REQUEST_KERNEL_SET_EVENT *Request)
{
    KIRQL Irql;

    if (Request->EventType == TDI_EVENT_RECEIVE_DATAGRAM) {
        IoAcquireCancelSpinLock(&Irql);
        Address->Handler = (PTDI_IND_RECEIVE_DATAGRAM)Request->EventHandler;
        Address->Context = Request->EventContext;
        IoReleaseCancelSpinLock(Irql);
        return STATUS_SUCCESS;
    }
    /* No error ever happens. */
    return Request->EventType == TDI_EVENT_ERROR || Request->EventType == TDI_EVENT_ERROR_EX
               ? STATUS_SUCCESS
               : STATUS_INVALID_PARAMETER;
}

static NTSTATUS UdpQuery(const UDP_ADDRESS *Address, PIRP Irp,
                         const TDI_REQUEST_KERNEL_QUERY_INFORMATION *Request)
{
    struct {
        ULONG ActivityCount;
        TA_IP_ADDRESS Address;
    } WIRE_FORMAT Answer = {1, UdpAddressOf(Address->Port)};

    if (Request->QueryType != TDI_QUERY_ADDRESS_INFO) {
        return STATUS_NOT_IMPLEMENTED;
    }
    Irp->IoStatus.Information = UdpCopy(Irp->MdlAddress, (PUCHAR)&Answer, sizeof(Answer), TRUE);
    return Irp->IoStatus.Information < sizeof(Answer) ? STATUS_BUFFER_OVERFLOW : STATUS_SUCCESS;
}

static NTSTATUS NTAPI UdpControl(PDEVICE_OBJECT Device, PIRP Irp)
{
    PIO_STACK_LOCATION Location = IoGetCurrentIrpStackLocation(Irp);
    UDP_ADDRESS *Address = Location->FileObject ? Location->FileObject->FsContext : NULL;
    const VOID *Request = &Location->Parameters;
    KIRQL Irql;

    Irp->IoStatus.Information = 0;
    switch (Address ? Location->MinorFunction : 0) {
    case TDI_SEND_DATAGRAM:
        return UdpSend(Address, Irp, Request);
    case TDI_RECEIVE_DATAGRAM:
        IoAcquireCancelSpinLock(&Irql);
        return IoParkRequest(&Address->Receives, Irp, Irql);
    case TDI_SET_EVENT_HANDLER:
        return IoCompleteWith(Irp, UdpSetHandler(Address, Request));
    case TDI_QUERY_INFORMATION:
        return IoCompleteWith(Irp, UdpQuery(Address, Irp, Request));
    default:
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
}

/* ---- Addresses ---- */

static NTSTATUS UdpBind(PFILE_OBJECT File, USHORT Port)
{
    UDP_ADDRESS *Address = MmAllocateZeroed(sizeof(*Address), "UdpA");
    KIRQL Irql;

    if (!Address) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    InitializeListHead(&Address->Receives);
    IoAcquireCancelSpinLock(&Irql);
    for (USHORT Next = UdpFirstFreePort; Port == 0 && Next != 0; Next++) {
        Port = UdpFind(__builtin_bswap16(Next)) ? 0 : __builtin_bswap16(Next);
    }
    if (Port != 0 && !UdpFind(Port)) {
        Address->Port = Port;
        InsertTailList(&UdpAddresses, &Address->Link);
        File->FsContext = Address;
        File->FsContext2 = (PVOID)TDI_TRANSPORT_ADDRESS_FILE;
    }
    IoReleaseCancelSpinLock(Irql);
    if (!File->FsContext) {
        ExFreePool(Address);
    }
    return File->FsContext ? STATUS_SUCCESS : STATUS_ADDRESS_ALREADY_EXISTS;
}

/* Without an extended attribute it is a control channel, which can do nothing. */
static NTSTATUS NTAPI UdpCreate(PDEVICE_OBJECT Device, PIRP Irp)
{
    const FILE_FULL_EA_INFORMATION *Attribute = Irp->AssociatedIrp.SystemBuffer;

    if (!Attribute) {
        return IoCompleteWith(Irp, STATUS_SUCCESS);
    }
    const TA_IP_ADDRESS *Local = (const VOID *)(Attribute->EaName + Attribute->EaNameLength + 1);

    if (strcmp(Attribute->EaName, TdiTransportAddress) != 0 ||
        !UdpIsIpAddress(Local, Attribute->EaValueLength)) {
        return IoCompleteWith(Irp, STATUS_INVALID_ADDRESS);
    }
    return IoCompleteWith(Irp, UdpBind(IoGetCurrentIrpStackLocation(Irp)->FileObject,
                                       Local->Address[0].Address[0].sin_port));
}

/* Once the cleanup is over, no handler runs. */
static NTSTATUS NTAPI UdpClose(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    UDP_ADDRESS *Address = Location->FileObject->FsContext;
    KIRQL Irql;

    if (Address) {
        IoAcquireCancelSpinLock(&Irql);
        RemoveEntryList(&Address->Link);
        InitializeListHead(&Address->Link);
        IoReleaseCancelSpinLock(Irql);
        IoFailParkedRequests(&Address->Receives, NULL, STATUS_ADDRESS_CLOSED);
        if (Location->MajorFunction == IRP_MJ_CLEANUP) {
            KeFlushQueuedDpcs();
        } else {
            ExFreePool(Address);
        }
    }
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

NTSTATUS NTAPI UdpDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(UDP_DEVICE_NAME);
    PDEVICE_OBJECT Device;

    KeInitializeDpc(&UdpDelivery, UdpDeliver, NULL);
    Driver->MajorFunction[IRP_MJ_CREATE] = UdpCreate;
    Driver->MajorFunction[IRP_MJ_CLEANUP] = Driver->MajorFunction[IRP_MJ_CLOSE] = UdpClose;
    Driver->MajorFunction[IRP_MJ_INTERNAL_DEVICE_CONTROL] = UdpControl;
    return IoCreateDevice(Driver, 0, &Name, FILE_DEVICE_NETWORK, 0, FALSE, &Device);
}
