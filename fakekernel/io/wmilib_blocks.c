/* WMILIB.SYS's help with data blocks: a request becomes a call, and its result a WNODE. */
#include "fakekernel/io/wmilib.h"

enum {
    InstanceAlignment = 8
};

/* The request's buffer. Those for one instance agree up to `InstanceIndex`. */
typedef union _WMI_NODE {
    WNODE_HEADER Header;
    WNODE_ALL_DATA All;
    WNODE_SINGLE_INSTANCE Instance;
    WNODE_SINGLE_ITEM Item;
    WNODE_METHOD_ITEM Method;
    WNODE_TOO_SMALL TooSmall;
} WMI_NODE;

static ULONG WmipFindBlock(const WMILIB_CONTEXT *Library, const GUID *Guid)
{
    ULONG Index = 0;

    while (Index < Library->GuidCount && !InlineIsEqualGUID(Library->GuidList[Index].Guid, Guid)) {
        Index++;
    }
    return Index;
}

/* STATUS_MORE_PROCESSING_REQUIRED means that the request is one for the driver. */
static NTSTATUS WmipCheckRequest(const WMILIB_CONTEXT *Library, const IO_STACK_LOCATION *Location,
                                 ULONG Block)
{
    const NTSTATUS ForDriver = STATUS_MORE_PROCESSING_REQUIRED;
    const WMI_NODE *Node = Location->Parameters.WMI.Buffer;
    const UCHAR Minor = Location->MinorFunction;

    if (Block == Library->GuidCount) {
        return STATUS_WMI_GUID_NOT_FOUND;
    }
    if (Minor >= IRP_MN_ENABLE_EVENTS && Minor <= IRP_MN_DISABLE_COLLECTION) {
        return Library->WmiFunctionControl ? ForDriver : STATUS_SUCCESS;
    }
    if (Location->Parameters.WMI.BufferSize < sizeof(WNODE_TOO_SMALL)) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    if (Minor != IRP_MN_QUERY_ALL_DATA &&
        (!(Node->Header.Flags & WNODE_FLAG_STATIC_INSTANCE_NAMES) ||
         Node->Instance.InstanceIndex >= Library->GuidList[Block].InstanceCount)) {
        return STATUS_WMI_INSTANCE_NOT_FOUND;
    }
    switch (Minor) {
    case IRP_MN_CHANGE_SINGLE_INSTANCE:
        return Library->SetWmiDataBlock ? ForDriver : STATUS_WMI_READ_ONLY;
    case IRP_MN_CHANGE_SINGLE_ITEM:
        return Library->SetWmiDataItem ? ForDriver : STATUS_WMI_READ_ONLY;
    case IRP_MN_EXECUTE_METHOD:
        return Library->ExecuteWmiMethod ? ForDriver : STATUS_INVALID_DEVICE_REQUEST;
    default:
        return ForDriver;
    }
}

static POFFSETINSTANCEDATAANDLENGTH WmipPlaces(WMI_NODE *Node)
{
    return (PVOID)((PUCHAR)Node + offsetof(WNODE_ALL_DATA, OffsetInstanceDataAndLength));
}

/* Until completion, the instances' lengths are in the second half of the table of their places. */
static PULONG WmipLengths(WMI_NODE *Node)
{
    return (PULONG)WmipPlaces(Node) + Node->All.InstanceCount;
}

static NTSTATUS WmipQueryAll(const WMILIB_CONTEXT *Library, PDEVICE_OBJECT Device, PIRP Irp,
                             ULONG Block)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const ULONG Size = Location->Parameters.WMI.BufferSize;
    const ULONG Count = Library->GuidList[Block].InstanceCount;
    WMI_NODE *Node = Location->Parameters.WMI.Buffer;
    const ULONG Start = (ULONG)align_up((SIZE_T)((PUCHAR)(WmipPlaces(Node) + Count) - (PUCHAR)Node),
                                        InstanceAlignment);

    Node->All.DataBlockOffset = Start;
    Node->All.InstanceCount = Count;
    return Size > Start
               ? Library->QueryWmiDataBlock(Device, Irp, Block, 0, Count, WmipLengths(Node),
                                            Size - Start, (PUCHAR)Node + Start)
               : Library->QueryWmiDataBlock(Device, Irp, Block, 0, Count, NULL, 0, NULL);
}

static NTSTATUS WmipCallDriver(const WMILIB_CONTEXT *Library, PDEVICE_OBJECT Device, PIRP Irp,
                               ULONG Block)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const ULONG Size = Location->Parameters.WMI.BufferSize;
    const UCHAR Minor = Location->MinorFunction;
    WMI_NODE *Node = Location->Parameters.WMI.Buffer;
    PUCHAR Bytes = (PUCHAR)Node;

    switch (Minor) {
    case IRP_MN_QUERY_ALL_DATA:
        return WmipQueryAll(Library, Device, Irp, Block);
    case IRP_MN_QUERY_SINGLE_INSTANCE:
        return Library->QueryWmiDataBlock(
            Device, Irp, Block, Node->Instance.InstanceIndex, 1, &Node->Instance.SizeDataBlock,
            Size - Node->Instance.DataBlockOffset, Bytes + Node->Instance.DataBlockOffset);
    case IRP_MN_CHANGE_SINGLE_INSTANCE:
        return Library->SetWmiDataBlock(Device, Irp, Block, Node->Instance.InstanceIndex,
                                        Node->Instance.SizeDataBlock,
                                        Bytes + Node->Instance.DataBlockOffset);
    case IRP_MN_CHANGE_SINGLE_ITEM:
        return Library->SetWmiDataItem(Device, Irp, Block, Node->Item.InstanceIndex,
                                       Node->Item.ItemId, Node->Item.SizeDataItem,
                                       Bytes + Node->Item.DataBlockOffset);
    case IRP_MN_EXECUTE_METHOD:
        return Library->ExecuteWmiMethod(Device, Irp, Block, Node->Method.InstanceIndex,
                                         Node->Method.MethodId, Node->Method.SizeDataBlock,
                                         Size - Node->Method.DataBlockOffset,
                                         Bytes + Node->Method.DataBlockOffset);
    default:
        return Library->WmiFunctionControl(
            Device, Irp, Block,
            Minor <= IRP_MN_DISABLE_EVENTS ? WmiEventControl : WmiDataBlockControl,
            Minor == IRP_MN_ENABLE_EVENTS || Minor == IRP_MN_ENABLE_COLLECTION);
    }
}

NTSTATUS WmipServeBlock(const WMILIB_CONTEXT *Library, PDEVICE_OBJECT Device, PIRP Irp,
                        PSYSCTL_IRP_DISPOSITION Disposition)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const ULONG Block = WmipFindBlock(Library, Location->Parameters.WMI.DataPath);
    const NTSTATUS Status = WmipCheckRequest(Library, Location, Block);

    if (Status == STATUS_MORE_PROCESSING_REQUIRED) {
        *Disposition = IrpProcessed;
        return WmipCallDriver(Library, Device, Irp, Block);
    }
    *Disposition = IrpNotCompleted;
    Irp->IoStatus = (IO_STATUS_BLOCK){.Status = Status};
    return Status;
}

/* Each place covers only lengths that have been read by then. */
static VOID WmipPlaceInstances(WMI_NODE *Node)
{
    ULONG Offset = Node->All.DataBlockOffset;

    for (ULONG Index = 0; Index < Node->All.InstanceCount; Index++) {
        const ULONG Length = WmipLengths(Node)[Index];

        WmipPlaces(Node)[Index] = (OFFSETINSTANCEDATAANDLENGTH){Offset, Length};
        Offset += (ULONG)align_up(Length, InstanceAlignment);
    }
    Node->Header.Flags &= ~(ULONG)WNODE_FLAG_FIXED_INSTANCE_SIZE;
}

/* Returns the size of the answer. */
static ULONG WmipFinishAnswer(const IO_STACK_LOCATION *Location, BOOLEAN Fitted, ULONG Used)
{
    const UCHAR Minor = Location->MinorFunction;
    WMI_NODE *Node = Location->Parameters.WMI.Buffer;
    ULONG Start = Node->All.DataBlockOffset;

    if (Minor == IRP_MN_QUERY_SINGLE_INSTANCE) {
        Start = Node->Instance.DataBlockOffset;
        Node->Instance.SizeDataBlock = Used;
    } else if (Minor == IRP_MN_EXECUTE_METHOD) {
        Start = Node->Method.DataBlockOffset;
        Node->Method.SizeDataBlock = Used;
    }
    if (!Fitted || !range_fits(Start, Used, Location->Parameters.WMI.BufferSize)) {
        Node->Header.Flags |= WNODE_FLAG_TOO_SMALL;
        Node->TooSmall.SizeNeeded = Start + Used;
        return Node->Header.BufferSize = sizeof(WNODE_TOO_SMALL);
    }
    if (Minor == IRP_MN_QUERY_ALL_DATA) {
        WmipPlaceInstances(Node);
    }
    KeQuerySystemTime(&Node->Header.TimeStamp);
    return Node->Header.BufferSize = Start + Used;
}

NTSTATUS NTAPI WmiCompleteRequest(PDEVICE_OBJECT Device, PIRP Irp, NTSTATUS Status, ULONG Used,
                                  CCHAR PriorityBoost)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const UCHAR Minor = Location->MinorFunction;
    const BOOLEAN HasAnswer = Minor == IRP_MN_QUERY_ALL_DATA ||
                              Minor == IRP_MN_QUERY_SINGLE_INSTANCE ||
                              Minor == IRP_MN_EXECUTE_METHOD;

    Irp->IoStatus.Information = 0;
    if (HasAnswer && (NT_SUCCESS(Status) || Status == STATUS_BUFFER_TOO_SMALL)) {
        Irp->IoStatus.Information = WmipFinishAnswer(Location, NT_SUCCESS(Status), Used);
        Status = NT_SUCCESS(Status) ? Status : STATUS_SUCCESS;
    }
    return IoCompleteWith(Irp, Status);
}
