/* \Device\IPT, which takes the requests of Windows' ipt.sys. */
#include "fakekernel/io/io.h"
#include "fakekernel/ipt/stream.h"
#include "fakekernel/ps/psp.h"

/* A request, with the process or the thread that it names. */
typedef struct _IPT_CALL {
    struct ipt_request Request;
    union ipt_reply Reply;
    PIRP Irp;
    PEPROCESS Process;
    IPT_STREAM *Stream;
} IPT_CALL;

static HANDLE IptHandle(ULONG64 Value)
{
    return (HANDLE)(ULONG_PTR)Value;
}

/* ---- For a process ---- */

static NTSTATUS IptGetSize(IPT_CALL *Call)
{
    Call->Reply.trace.version = IPT_VERSION;
    return IptReadProcess(Call->Process, NULL, 0, &Call->Reply.trace.size);
}

static NTSTATUS IptGetTrace(IPT_CALL *Call)
{
    PMDL Mdl = Call->Irp->MdlAddress;
    PUCHAR Buffer = Mdl ? MmGetSystemAddressForMdlSafe(Mdl, NormalPagePriority) : NULL;
    ULONG64 Size = 0;

    if (!Buffer) {
        return Mdl ? STATUS_INSUFFICIENT_RESOURCES : STATUS_BUFFER_TOO_SMALL;
    }
    const NTSTATUS Status = IptReadProcess(Call->Process, Buffer, MmGetMdlByteCount(Mdl), &Size);

    Call->Irp->IoStatus.Information = NT_SUCCESS(Status) ? (ULONG_PTR)Size : 0;
    return Status;
}

static NTSTATUS IptStart(IPT_CALL *Call)
{
    return IptStartProcess(Call->Process, Call->Request.start.settings, NULL);
}

static NTSTATUS IptStartToFile(IPT_CALL *Call)
{
    PFILE_OBJECT File;
    HANDLE Handle;
    NTSTATUS Status = ObReferenceForCaller(IptHandle(Call->Request.start.file), FILE_WRITE_DATA,
                                           &IopFileType, &File);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = File->Flags & FO_SYNCHRONOUS_IO
                 ? ObOpenObjectByPointer(File, OBJ_KERNEL_HANDLE, NULL, FILE_WRITE_DATA,
                                         &IopFileType, KernelMode, &Handle)
                 : STATUS_INVALID_PARAMETER;
    ObDereferenceObject(File);
    return NT_SUCCESS(Status) ? IptStartProcess(Call->Process, Call->Request.start.settings, Handle)
                              : Status;
}

static NTSTATUS IptStop(IPT_CALL *Call)
{
    return IptStopProcess(Call->Process);
}

static NTSTATUS IptQuery(IPT_CALL *Call)
{
    return IptQueryProcess(Call->Process, &Call->Reply.settings);
}

/* ---- For a thread, whose stream is held ---- */

static NTSTATUS IptPauseOrResume(IPT_CALL *Call)
{
    Call->Reply.was_on = !Call->Stream->IsPaused;
    Call->Stream->IsPaused = Call->Request.type == IPT_PAUSE_THREAD;
    Call->Stream->HasStopped &= Call->Stream->IsPaused;
    return STATUS_SUCCESS;
}

static BOOLEAN IptIsCanonical(ULONG64 Address)
{
    return (ULONG64)((LONG64)(Address << 16) >> 16) == Address;
}

static NTSTATUS IptSetRange(IPT_CALL *Call)
{
    const struct ipt_request *Request = &Call->Request;
    IPT_STREAM *Stream = Call->Stream;

    if (Request->range.index >= IPT_RANGE_COUNT || Request->range.use > IPT_RANGE_STOPS ||
        !IptIsCanonical(Request->range.first) || !IptIsCanonical(Request->range.last) ||
        Stream->IsLossless) {
        return STATUS_INVALID_PARAMETER;
    }
    Stream->Ranges[Request->range.index].Use = Request->range.use;
    Stream->Ranges[Request->range.index].First = Request->range.first;
    Stream->Ranges[Request->range.index].Last = Request->range.last;
    return STATUS_SUCCESS;
}

static NTSTATUS IptQueryRange(IPT_CALL *Call)
{
    const ULONG Index = Call->Request.range.index;

    if (Index >= IPT_RANGE_COUNT) {
        return STATUS_INVALID_PARAMETER;
    }
    Call->Reply.range.use = Call->Stream->Ranges[Index].Use;
    Call->Reply.range.first = Call->Stream->Ranges[Index].First;
    Call->Reply.range.last = Call->Stream->Ranges[Index].Last;
    return STATUS_SUCCESS;
}

static NTSTATUS IptQueryStopped(IPT_CALL *Call)
{
    Call->Reply.has_stopped = Call->Stream->HasStopped;
    return STATUS_SUCCESS;
}

/* ---- Dispatching ---- */

typedef NTSTATUS IPT_ACTION(IPT_CALL *Call);

static NTSTATUS IptCallForProcess(IPT_CALL *Call, ULONG64 Handle, IPT_ACTION *Action)
{
    NTSTATUS Status = PspReferenceUserProcess(IptHandle(Handle), PROCESS_VM_READ, &Call->Process);

    if (NT_SUCCESS(Status)) {
        IptLock();
        Status = Action(Call);
        IptUnlock();
        ObDereferenceObject(Call->Process);
    }
    return Status;
}

static NTSTATUS IptCallForThread(IPT_CALL *Call, IPT_ACTION *Action)
{
    PETHREAD Thread;
    NTSTATUS Status =
        PspReferenceUserThread(IptHandle(Call->Request.handle), THREAD_GET_CONTEXT, &Thread);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    IptLock();
    Call->Stream = Thread->Tcb.IptStream;
    Status = STATUS_NOT_FOUND;
    if (Call->Stream) {
        IptHoldStream(Call->Stream);
        Status = Action(Call);
        IptReleaseStream(Call->Stream);
    }
    IptUnlock();
    ObDereferenceObject(Thread);
    return Status;
}

static NTSTATUS IptServe(IPT_CALL *Call)
{
    const struct ipt_request *Request = &Call->Request;

    switch (Request->type) {
    case IPT_GET_TRACE_VERSION:
        Call->Reply.trace.version = IPT_VERSION;
        return STATUS_SUCCESS;
    case IPT_GET_TRACE_SIZE:
    case IPT_GET_TRACE:
        return Request->get.version != IPT_VERSION
                   ? STATUS_REVISION_MISMATCH
                   : IptCallForProcess(Call, Request->get.process,
                                       Request->type == IPT_GET_TRACE ? IptGetTrace : IptGetSize);
    case IPT_START_PROCESS:
        return IptCallForProcess(Call, Request->handle, IptStart);
    case IPT_START_PROCESS_TO_FILE:
        return IptCallForProcess(Call, Request->handle, IptStartToFile);
    case IPT_STOP_PROCESS:
        return IptCallForProcess(Call, Request->handle, IptStop);
    case IPT_QUERY_PROCESS:
        return IptCallForProcess(Call, Request->handle, IptQuery);
    case IPT_PAUSE_THREAD:
    case IPT_RESUME_THREAD:
        return IptCallForThread(Call, IptPauseOrResume);
    case IPT_SET_RANGE:
        return IptCallForThread(Call, IptSetRange);
    case IPT_QUERY_RANGE:
        return IptCallForThread(Call, IptQueryRange);
    case IPT_QUERY_STOPPED:
        return IptCallForThread(Call, IptQueryStopped);
    default:
        return STATUS_NOT_SUPPORTED;
    }
}

/* An input that ends after the version asks for the driver's. */
static NTSTATUS IptControl(IPT_CALL *Call, ULONG InputSize, BOOLEAN Reads)
{
    if (InputSize == sizeof(Call->Reply.buffers) && !Reads) {
        Call->Reply.buffers.major = IPT_VERSION;
        return STATUS_SUCCESS;
    }
    if (InputSize < IPT_SHORTEST_REQUEST || Reads != (Call->Request.type == IPT_GET_TRACE)) {
        return STATUS_INVALID_PARAMETER;
    }
    return Call->Request.major == IPT_VERSION ? IptServe(Call) : STATUS_REVISION_MISMATCH;
}

static NTSTATUS NTAPI IptDispatchControl(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const ULONG Code = Location->Parameters.DeviceIoControl.IoControlCode;
    const ULONG InputSize = Location->Parameters.DeviceIoControl.InputBufferLength;
    const ULONG OutputSize = Location->Parameters.DeviceIoControl.OutputBufferLength;
    IPT_CALL Call;

    if (Code != IPT_IOCTL_REQUEST && Code != IPT_IOCTL_READ) {
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
    RtlZeroMemory(&Call, sizeof(Call));
    RtlCopyMemory(&Call.Request, Irp->AssociatedIrp.SystemBuffer,
                  min(InputSize, sizeof(Call.Request)));
    Call.Irp = Irp;

    const NTSTATUS Status = IptControl(&Call, InputSize, Code == IPT_IOCTL_READ);

    if (NT_SUCCESS(Status) && Code == IPT_IOCTL_REQUEST) {
        Irp->IoStatus.Information = min(OutputSize, sizeof(Call.Reply));
        RtlCopyMemory(Irp->AssociatedIrp.SystemBuffer, &Call.Reply, Irp->IoStatus.Information);
    }
    return IoCompleteWith(Irp, Status);
}

static NTSTATUS NTAPI IptDispatchOpenOrClose(PDEVICE_OBJECT Device, PIRP Irp)
{
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

NTSTATUS NTAPI IptDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Device\\IPT");
    static UNICODE_STRING Link = RTL_CONSTANT_STRING(L"\\GLOBAL??\\IPT");
    PDEVICE_OBJECT Device;

    if (!IptIsPresent()) {
        return STATUS_SUCCESS;
    }
    IptInitializeSessions();
    Driver->MajorFunction[IRP_MJ_CREATE] = IptDispatchOpenOrClose;
    Driver->MajorFunction[IRP_MJ_CLOSE] = IptDispatchOpenOrClose;
    Driver->MajorFunction[IRP_MJ_DEVICE_CONTROL] = IptDispatchControl;

    const NTSTATUS Status = IoCreateDevice(Driver, 0, &Name, FILE_DEVICE_UNKNOWN,
                                           FILE_DEVICE_SECURE_OPEN, FALSE, &Device);
    return NT_SUCCESS(Status) ? IoCreateSymbolicLink(&Link, &Name) : Status;
}
