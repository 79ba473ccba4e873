/* I/O completion ports: kernel queues of packets. */
#include "fakekernel/io/file.h"

enum {
    IO_COMPLETION_QUERY_STATE = 0x1,
    IO_COMPLETION_MODIFY_STATE = 0x2,
    IO_COMPLETION_ALL_ACCESS = STANDARD_RIGHTS_REQUIRED | SYNCHRONIZE | IO_COMPLETION_QUERY_STATE |
                               IO_COMPLETION_MODIFY_STATE,
};

static VOID IopFreePacket(PLIST_ENTRY Link)
{
    ExFreePool(CONTAINING_RECORD(Link, IOP_PACKET, Link)->Block);
}

static VOID IopDeletePort(PVOID Port)
{
    PLIST_ENTRY First = KeRundownQueue(Port);

    if (First) {
        while (!IsListEmpty(First)) {
            IopFreePacket(RemoveHeadList(First));
        }
        IopFreePacket(First);
    }
}

static OBJECT_TYPE IopPortType = {
    .Self = &IopPortType,
    .Name = L"IoCompletion",
    .Mapping = {STANDARD_RIGHTS_READ | IO_COMPLETION_QUERY_STATE,
                STANDARD_RIGHTS_WRITE | IO_COMPLETION_MODIFY_STATE,
                STANDARD_RIGHTS_EXECUTE | SYNCHRONIZE, IO_COMPLETION_ALL_ACCESS},
    .ValidAccess = IO_COMPLETION_ALL_ACCESS,
    .Delete = IopDeletePort,
};

NTSTATUS NTAPI NtCreateIoCompletion(PHANDLE Handle, ACCESS_MASK Access,
                                    POBJECT_ATTRIBUTES Attributes, ULONG Concurrency)
{
    PKQUEUE Port = ObAllocateObject(&IopPortType, sizeof(*Port));

    if (Port) {
        KeInitializeQueue(Port, Concurrency);
    }
    return ObInsertForCaller(Port, Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenIoCompletion(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &IopPortType, Access, NULL, Handle);
}

static NTSTATUS IopReferencePort(HANDLE Handle, PKQUEUE *Port)
{
    return ObReferenceForCaller(Handle, IO_COMPLETION_MODIFY_STATE, &IopPortType, (PVOID)Port);
}

VOID IopPostPacket(PVOID Port, IOP_PACKET *Packet)
{
    KeInsertQueue(Port, &Packet->Link);
}

NTSTATUS IopBindToPort(PFILE_OBJECT File, const FILE_COMPLETION_INFORMATION *Binding)
{
    PKQUEUE Port;
    NTSTATUS Status = IopReferencePort(Binding->Port, &Port);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PIO_COMPLETION_CONTEXT Context = MmAllocateZeroed(sizeof(*Context), "IoCc");
    Status = STATUS_INSUFFICIENT_RESOURCES;
    if (Context) {
        *Context = (IO_COMPLETION_CONTEXT){Port, Binding->Key};
        if (!IopIsSynchronous(File) &&
            !InterlockedCompareExchangePointer((PVOID *)&File->CompletionContext, Context, NULL)) {
            return STATUS_SUCCESS;
        }
        ExFreePool(Context);
        Status = STATUS_INVALID_PARAMETER;
    }
    ObDereferenceObject(Port);
    return Status;
}

NTSTATUS NTAPI NtSetIoCompletion(HANDLE Handle, PVOID Key, PVOID Context, NTSTATUS Outcome,
                                 ULONG_PTR Information)
{
    PKQUEUE Port;
    const NTSTATUS Status = IopReferencePort(Handle, &Port);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    IOP_PACKET *Packet = MmAllocateZeroed(sizeof(*Packet), "IoCp");
    if (Packet) {
        *Packet = (IOP_PACKET){.Key = Key, Context, {.Status = Outcome, Information}, Packet};
        IopPostPacket(Port, Packet);
    }
    ObDereferenceObject(Port);
    return Packet ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

NTSTATUS NTAPI NtRemoveIoCompletion(HANDLE Handle, PVOID *Key, PVOID *Context,
                                    PIO_STATUS_BLOCK IoStatus, PLARGE_INTEGER Timeout)
{
    const struct {
        PVOID To;
        SIZE_T Offset;
        SIZE_T Size;
    } Results[] = {
        {(PVOID)Key, offsetof(IOP_PACKET, Key), sizeof(*Key)},
        {(PVOID)Context, offsetof(IOP_PACKET, Context), sizeof(*Context)},
        {IoStatus, offsetof(IOP_PACKET, IoStatus), sizeof(*IoStatus)},
    };
    LARGE_INTEGER Limit;
    PKQUEUE Port;
    NTSTATUS Status = Timeout ? ExCopyFromCaller(&Limit, Timeout, sizeof(Limit)) : STATUS_SUCCESS;

    for (SIZE_T Index = 0; NT_SUCCESS(Status) && Index < COUNT_OF(Results); Index++) {
        Status = ExProbeCallerForWrite(Results[Index].To, Results[Index].Size, sizeof(ULONG));
    }
    if (NT_SUCCESS(Status)) {
        Status = IopReferencePort(Handle, &Port);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PLIST_ENTRY Link = KeRemoveQueue(Port, ExGetPreviousMode(), Timeout ? &Limit : NULL);
    ObDereferenceObject(Port);
    if (!IopIsSystemAddress(Link)) {
        return (NTSTATUS)(ULONG_PTR)Link; /* why the wait ended without a packet */
    }
    const UCHAR *Packet = (PUCHAR)CONTAINING_RECORD(Link, IOP_PACKET, Link);
    for (SIZE_T Index = 0; NT_SUCCESS(Status) && Index < COUNT_OF(Results); Index++) {
        Status = IopCopy(Results[Index].To, Packet + Results[Index].Offset, Results[Index].Size);
    }
    IopFreePacket(Link);
    return Status;
}
