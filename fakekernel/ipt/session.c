/* Tracing a process: each of its threads has a stream, from its start to its end. */
#include "fakekernel/ipt/stream.h"
#include "fakekernel/mm/mm.h"

typedef struct _IPT_SESSION {
    union ipt_settings Settings;
    BOOLEAN IsLossless;
    HANDLE File;     /* or NULL */
    NTSTATUS Status; /* the first failure, which has made the trace incomplete */
} IPT_SESSION;

static KMUTEX IptSessionLock;
static IPT_SESSION IptForPrograms; /* Its settings are 0 if there is none. */

VOID IptInitializeSessions(VOID)
{
    KeInitializeMutex(&IptSessionLock, 0);
}

VOID IptLock(VOID)
{
    KiLockMutex(&IptSessionLock);
}

VOID IptUnlock(VOID)
{
    KiUnlockMutex(&IptSessionLock);
}

static VOID IptNoteStatus(IPT_SESSION *Session, NTSTATUS Status)
{
    Session->Status = NT_SUCCESS(Session->Status) ? Status : Session->Status;
}

static NTSTATUS IptAppend(HANDLE File, PVOID Bytes, ULONG Size)
{
    IO_STATUS_BLOCK Result;

    return ZwWriteFile(File, NULL, NULL, NULL, &Result, Bytes, Size,
                       &(LARGE_INTEGER){.LowPart = FILE_WRITE_TO_END_OF_FILE, .HighPart = -1},
                       NULL);
}

/* The stream is held. */
static VOID IptDeliver(IPT_SESSION *Session, const ETHREAD *Thread)
{
    IPT_STREAM *Stream = Thread->Tcb.IptStream;
    struct ipt_trace_entry Entry = IptDescribeStream(Stream, &Thread->Tcb);

    IptSendToHost(Stream, &Thread->Tcb, PT_OF_THREAD);
    if (Session->File && Entry.size != 0 && NT_SUCCESS(Session->Status)) {
        IptNoteStatus(Session, IptAppend(Session->File, &Entry, sizeof(Entry)));
        IptNoteStatus(Session, IptAppend(Session->File, Stream->Buffer, Entry.size));
    }
    IptEmptyStream(Stream);
}

/* ---- Threads ---- */

static VOID IptAddThread(IPT_SESSION *Session, PETHREAD Thread)
{
    if (!Thread->Tcb.IptStream && !Thread->Exiting) {
        Thread->Tcb.IptStream = IptCreateStream(Session->Settings, Session->IsLossless);
        IptNoteStatus(Session, Thread->Tcb.IptStream ? STATUS_SUCCESS : STATUS_NO_MEMORY);
    }
}

static VOID IptRemoveThread(IPT_SESSION *Session, PETHREAD Thread)
{
    IPT_STREAM *Stream = Thread->Tcb.IptStream;

    if (Stream) {
        IptHoldStream(Stream);
        IptDeliver(Session, Thread);
        Thread->Tcb.IptStream = NULL;
        IptRefreshUnits(); /* No CPU is still looking at it. */
        IptDeleteStream(Stream);
    }
}

VOID IptNoteNewThread(PETHREAD Thread)
{
    const EPROCESS *Process = IoThreadToProcess(Thread);

    IptLock();
    if (Process->IptSession) {
        IptAddThread(Process->IptSession, Thread);
    }
    IptUnlock();
}

VOID IptNoteThreadExit(BOOLEAN EndsProcess)
{
    PEPROCESS Process = IoThreadToProcess(PsGetCurrentThread());

    IptLock();
    IptRemoveThread(Process->IptSession, PsGetCurrentThread());
    if (EndsProcess) {
        IptStopProcess(Process);
    }
    IptUnlock();
}

/* Only user mode is traced, so nothing is missed meanwhile. */
VOID IptFlush(VOID)
{
    PETHREAD Thread = PsGetCurrentThread();

    IptLock();
    if (Thread->Tcb.IptStream) {
        IptHoldStream(Thread->Tcb.IptStream);
        IptDeliver(IoThreadToProcess(Thread)->IptSession, Thread);
        IptReleaseStream(Thread->Tcb.IptStream);
    }
    IptUnlock();
}

/* ---- Processes ---- */

static NTSTATUS IptCheckSession(const IPT_SESSION *Session)
{
    const union ipt_settings Settings = Session->Settings;

    /* Timing packets would go on filling the buffer of a thread that waits in the kernel. */
    if (!IptAreSettingsValid(Settings) ||
        (Session->IsLossless &&
         (Settings.code_mode != IPT_CODE_USER || Settings.timing != IPT_TIMING_NONE))) {
        return STATUS_INVALID_PARAMETER;
    }
    return IptProcessorStreams[0] ? STATUS_DEVICE_BUSY : STATUS_SUCCESS;
}

static NTSTATUS IptAddSession(PEPROCESS Process, const IPT_SESSION *Model)
{
    if (Process->IptSession) {
        return STATUS_ALREADY_REGISTERED;
    }
    if (Process->Ending) {
        return STATUS_PROCESS_IS_TERMINATING;
    }
    Process->IptSession = MmAllocateZeroed(sizeof(*Model), "IptP");
    if (!Process->IptSession) {
        return STATUS_NO_MEMORY;
    }
    *Process->IptSession = *Model;
    return STATUS_SUCCESS;
}

NTSTATUS IptStartProcess(PEPROCESS Process, union ipt_settings Settings, HANDLE File)
{
    const IPT_SESSION Model = {.Settings = Settings, .IsLossless = File != NULL, .File = File};
    const NTSTATUS Status = IptCheckSession(&Model) ?: IptAddSession(Process, &Model);

    if (!NT_SUCCESS(Status)) {
        if (File) {
            ZwClose(File);
        }
        return Status;
    }
    IptIsInUse = TRUE;
    FOR_EACH_THREAD (Thread, Process) {
        IptAddThread(Process->IptSession, Thread);
    }
    IptRefreshUnits();
    return NT_SUCCESS(Process->IptSession->Status) ? STATUS_SUCCESS : IptStopProcess(Process);
}

NTSTATUS IptStopProcess(PEPROCESS Process)
{
    IPT_SESSION *Session = Process->IptSession;

    if (!Session) {
        return STATUS_NOT_FOUND;
    }
    FOR_EACH_THREAD (Thread, Process) {
        IptRemoveThread(Session, Thread);
    }
    const NTSTATUS Status = Session->Status;

    if (Session->File) {
        ZwClose(Session->File);
    }
    Process->IptSession = NULL;
    ExFreePool(Session);
    return Status;
}

NTSTATUS IptQueryProcess(const EPROCESS *Process, union ipt_settings *Settings)
{
    if (!Process->IptSession) {
        return STATUS_NOT_FOUND;
    }
    *Settings = Process->IptSession->Settings;
    return STATUS_SUCCESS;
}

static VOID IptCopyRing(const ETHREAD *Thread, PUCHAR To)
{
    IPT_STREAM *Stream = Thread->Tcb.IptStream;

    IptHoldStream(Stream);
    *(struct ipt_trace_entry *)To = IptDescribeStream(Stream, &Thread->Tcb);
    RtlCopyMemory(To + sizeof(struct ipt_trace_entry), Stream->Buffer, Stream->Size);
    IptReleaseStream(Stream);
}

NTSTATUS IptReadProcess(PEPROCESS Process, PUCHAR Buffer, ULONG Room, PULONG64 Size)
{
    struct ipt_trace_header *Header = (PVOID)Buffer;

    if (!Process->IptSession || Process->IptSession->IsLossless) {
        return STATUS_NOT_FOUND;
    }
    *Size = sizeof(*Header);
    FOR_EACH_THREAD (Thread, Process) {
        const IPT_STREAM *Stream = Thread->Tcb.IptStream;
        const ULONG64 End = Stream ? *Size + sizeof(struct ipt_trace_entry) + Stream->Size : *Size;

        if (Stream && Buffer && End <= Room) {
            IptCopyRing(Thread, Buffer + *Size);
        }
        *Size = End;
    }
    if (Buffer && *Size > Room) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    if (Buffer) {
        *Header = (struct ipt_trace_header){IPT_VERSION, TRUE, (ULONG)*Size - sizeof(*Header)};
    }
    return STATUS_SUCCESS;
}

NTSTATUS IptTracePrograms(union ipt_settings Settings, BOOLEAN IsLossless)
{
    if (!IptIsPresent()) {
        return STATUS_NOT_SUPPORTED;
    }
    IptForPrograms = (IPT_SESSION){.Settings = Settings, .IsLossless = IsLossless};
    IptRefreshUnits();
    return IptCheckSession(&IptForPrograms);
}

/* A child inherits rings, and no file. */
VOID IptNoteNewProcess(PEPROCESS Process, const EPROCESS *Parent)
{
    IptLock();

    const IPT_SESSION *Inherited = Parent->IptSession;

    if (IptForPrograms.Settings.bits != 0) {
        IptAddSession(Process, &IptForPrograms);
    } else if (Inherited && Inherited->Settings.is_inherited) {
        IptAddSession(Process, &(IPT_SESSION){.Settings = Inherited->Settings});
    }
    IptUnlock();
}
