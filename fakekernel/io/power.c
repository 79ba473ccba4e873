/* The power manager: system states for the run, and device states for their policy owners. */
#include "fakekernel/io/pnp.h"

typedef struct _PO_REQUEST {
    WORK_QUEUE_ITEM Item;
    PIRP Irp;
    PDEVICE_OBJECT Device;
    PDEVICE_OBJECT Top;
    UCHAR Minor;
    POWER_STATE State;
    PREQUEST_POWER_COMPLETE Routine;
    PVOID Context;
} PO_REQUEST;

static SYSTEM_POWER_STATE PopSystemState = PowerSystemWorking;
static POWER_ACTION PopAction = PowerActionNone;

NTSTATUS NTAPI PoCallDriver(PDEVICE_OBJECT Device, PIRP Irp)
{
    return IoCallDriver(Device, Irp);
}

/* Since Windows Vista, nothing is held back for this call to release. */
VOID NTAPI PoStartNextPowerIrp(PIRP Irp)
{
}

POWER_STATE NTAPI PoSetPowerState(PDEVICE_OBJECT Device, POWER_STATE_TYPE Type, POWER_STATE State)
{
    if (Type != DevicePowerState) {
        return (POWER_STATE){.SystemState = PopSystemState};
    }
    return (POWER_STATE){.DeviceState =
                             atomic_exchange(&IopStateOf(Device)->Power, State.DeviceState)};
}

static NTSTATUS NTAPI PopFinishRequest(PDEVICE_OBJECT Unused, PIRP Irp, PVOID Context)
{
    PO_REQUEST *Request = Context;

    if (Request->Routine) {
        Request->Routine(Request->Device, Request->Minor, Request->State, Request->Context,
                         &Irp->IoStatus);
    }
    IoFreeIrp(Irp);
    ObDereferenceObject(Request->Top);
    ExFreePool(Request);
    return STATUS_MORE_PROCESSING_REQUIRED;
}

static VOID NTAPI PopSendRequest(PVOID Context)
{
    const PO_REQUEST *Request = Context;
    PDEVICE_OBJECT Top = Request->Top;

    ObReferenceObject(Top); /* The request may end before the dispatch routine does. */
    IoCallDriver(Top, Request->Irp);
    ObDereferenceObject(Top);
}

static VOID PopDescribeRequest(PO_REQUEST *Request)
{
    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Request->Irp);

    Location->MajorFunction = IRP_MJ_POWER;
    Location->MinorFunction = Request->Minor;
    if (Request->Minor == IRP_MN_WAIT_WAKE) {
        Location->Parameters.WaitWake.PowerState = Request->State.SystemState;
    } else {
        Location->Parameters.Power.Type = DevicePowerState;
        Location->Parameters.Power.State = Request->State;
        Location->Parameters.Power.ShutdownType = PopAction;
    }
    Request->Irp->IoStatus.Status = STATUS_NOT_SUPPORTED;
    IoSetCompletionRoutine(Request->Irp, PopFinishRequest, Request, TRUE, TRUE, TRUE);
}

NTSTATUS NTAPI PoRequestPowerIrp(PDEVICE_OBJECT Device, UCHAR Minor, POWER_STATE State,
                                 PREQUEST_POWER_COMPLETE Routine, PVOID Context, PIRP *Result)
{
    if (Minor != IRP_MN_SET_POWER && Minor != IRP_MN_QUERY_POWER && Minor != IRP_MN_WAIT_WAKE) {
        return STATUS_INVALID_PARAMETER_2;
    }
    PDEVICE_OBJECT Top = IoGetAttachedDeviceReference(Device);
    PIRP Irp = IoAllocateIrp(Top->StackSize, FALSE);
    PO_REQUEST *Request = Irp ? MmAllocateZeroed(sizeof(*Request), "PoRq") : NULL;

    if (!Request) {
        if (Irp) {
            IoFreeIrp(Irp);
        }
        ObDereferenceObject(Top);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Request = (PO_REQUEST){.Irp = Irp, Device, Top, Minor, State, Routine, Context};
    PopDescribeRequest(Request);
    if (Result) {
        *Result = Irp;
    }
    if (KeGetCurrentIrql() == PASSIVE_LEVEL || !(Top->Flags & DO_POWER_PAGABLE)) {
        PopSendRequest(Request);
    } else {
        ExInitializeWorkItem(&Request->Item, PopSendRequest, Request);
        ExQueueWorkItem(&Request->Item, CriticalWorkQueue);
    }
    return STATUS_PENDING;
}

static VOID PopAnnounce(BOOLEAN Working)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Callback\\PowerState");
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_KERNEL_HANDLE);
    PCALLBACK_OBJECT Callback;

    if (NT_SUCCESS(ExCreateCallback(&Callback, &Attributes, FALSE, TRUE))) {
        ExNotifyCallback(Callback, (PVOID)PO_CB_SYSTEM_STATE_LOCK, (PVOID)(ULONG_PTR)Working);
        ObDereferenceObject(Callback);
    }
}

static NTSTATUS PopTellDevice(const PNP_NODE *Node, UCHAR Minor, SYSTEM_POWER_STATE State)
{
    IO_STACK_LOCATION Request = {.MajorFunction = IRP_MJ_POWER, .MinorFunction = Minor};

    Request.Parameters.Power.SystemPowerStateContext = (SYSTEM_POWER_STATE_CONTEXT){
        .TargetSystemState = State,
        .EffectiveSystemState = State,
        .CurrentSystemState = PopSystemState,
    };
    Request.Parameters.Power.Type = SystemPowerState;
    Request.Parameters.Power.State.SystemState = State;
    Request.Parameters.Power.ShutdownType = PopAction;
    return Node->Stage == PnpStarted ? IopSendToStack(Node->Pdo, &Request, NULL) : STATUS_SUCCESS;
}

/* Parents wake before their children, and sleep after them. */
static VOID PopWakeDevices(VOID)
{
    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        PopTellDevice(Node, IRP_MN_SET_POWER, PowerSystemWorking);
    }
    PopSystemState = PowerSystemWorking;
    PopAction = PowerActionNone;
    PopAnnounce(TRUE);
}

static NTSTATUS PopTellChildrenFirst(UCHAR Minor, SYSTEM_POWER_STATE State)
{
    for (PLIST_ENTRY Link = PnpNodes.Blink; Link != &PnpNodes; Link = Link->Blink) {
        const NTSTATUS Status =
            PopTellDevice(CONTAINING_RECORD(Link, PNP_NODE, Link), Minor, State);

        if (Minor == IRP_MN_QUERY_POWER && !NT_SUCCESS(Status) && Status != STATUS_NOT_SUPPORTED) {
            return Status;
        }
    }
    return STATUS_SUCCESS;
}

static NTSTATUS PopPutDevicesToSleep(SYSTEM_POWER_STATE State)
{
    NTSTATUS Status = STATUS_SUCCESS;

    PopAnnounce(FALSE);
    if (State == PowerSystemShutdown) {
        PopAction = PowerActionShutdownOff;
        IoShutdownSystem();
    } else {
        PopAction = State == PowerSystemHibernate ? PowerActionHibernate : PowerActionSleep;
        Status = PopTellChildrenFirst(IRP_MN_QUERY_POWER, State);
    }
    if (!NT_SUCCESS(Status)) {
        PopWakeDevices(); /* which tells those that agreed that it is off */
        return Status;
    }
    PopTellChildrenFirst(IRP_MN_SET_POWER, State);
    PopSystemState = State;
    return STATUS_SUCCESS;
}

/* The way from one sleeping state to another leads through the working one. */
NTSTATUS PoChangeSystemPower(SYSTEM_POWER_STATE State)
{
    NTSTATUS Status = STATUS_SUCCESS;

    if (State < PowerSystemWorking || State > PowerSystemShutdown) {
        return STATUS_INVALID_PARAMETER;
    }
    PnpLock();
    if (PopSystemState != State && PopSystemState != PowerSystemWorking) {
        PopWakeDevices();
    }
    if (PopSystemState != State) {
        Status = PopPutDevicesToSleep(State);
    }
    PnpUnlock();
    return Status;
}
