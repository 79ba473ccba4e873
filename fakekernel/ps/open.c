/* Handles to processes and threads. A program may look at the system's, and no more. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ps/psp.h"

NTSTATUS PspReferenceUserProcess(HANDLE Handle, ACCESS_MASK Access, PEPROCESS *Process)
{
    const NTSTATUS Status = ObReferenceForCaller(Handle, Access, &PspProcessType, Process);

    if (NT_SUCCESS(Status) && *Process == PsInitialSystemProcess) {
        ObDereferenceObject(*Process);
        return STATUS_ACCESS_DENIED;
    }
    return Status;
}

NTSTATUS PspReferenceUserThread(HANDLE Handle, ACCESS_MASK Access, PETHREAD *Thread)
{
    const NTSTATUS Status = ObReferenceForCaller(Handle, Access, &PspThreadType, Thread);

    if (NT_SUCCESS(Status) && PsIsSystemThread(*Thread)) {
        ObDereferenceObject(*Thread);
        return STATUS_ACCESS_DENIED;
    }
    return Status;
}

static NTSTATUS PspCaptureId(const OBJECT_ATTRIBUTES *Attributes, const CLIENT_ID *ClientId,
                             PULONG Flags, PCLIENT_ID Id)
{
    OBJECT_ATTRIBUTES Captured;
    const NTSTATUS Status = ExCopyFromCaller(&Captured, Attributes, sizeof(Captured));

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Captured.ObjectName || !ClientId) {
        return STATUS_INVALID_PARAMETER_MIX;
    }
    *Flags = Captured.Attributes;
    return ExCopyFromCaller(Id, ClientId, sizeof(*Id));
}

/* Takes over a reference. `Allowed` is what a program may have. */
static NTSTATUS PspOpen(PVOID Object, ULONG Flags, ACCESS_MASK Access, ACCESS_MASK Allowed,
                        PHANDLE Handle)
{
    if (ExGetPreviousMode() == UserMode) {
        RtlMapGenericMask(&Access, &ObpHeaderOf(Object)->Type->Mapping);
        if (Access & MAXIMUM_ALLOWED) {
            Access = (Access & ~MAXIMUM_ALLOWED) | Allowed;
        }
        if (Access & ObpHeaderOf(Object)->Type->ValidAccess & ~Allowed) {
            ObDereferenceObject(Object);
            return STATUS_ACCESS_DENIED;
        }
    }
    return ObOpenPointerForCaller(Object, Flags, Access, Handle);
}

static NTSTATUS PspLookupProcess(PCLIENT_ID Id, PEPROCESS *Process)
{
    PETHREAD Thread;

    if (!Id->UniqueThread) {
        return PsLookupProcessByProcessId(Id->UniqueProcess, Process);
    }
    const NTSTATUS Status = PsLookupProcessThreadByCid(Id, Process, &Thread);
    if (NT_SUCCESS(Status)) {
        ObDereferenceObject(Thread);
    }
    return Status;
}

NTSTATUS NTAPI NtOpenProcess(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                             PCLIENT_ID ClientId)
{
    const ACCESS_MASK Looking =
        READ_CONTROL | SYNCHRONIZE | PROCESS_QUERY_INFORMATION | PROCESS_QUERY_LIMITED_INFORMATION;
    PEPROCESS Process;
    CLIENT_ID Id;
    ULONG Flags;
    NTSTATUS Status = PspCaptureId(Attributes, ClientId, &Flags, &Id);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = PspLookupProcess(&Id, &Process);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    return PspOpen(Process, Flags, Access,
                   Process == PsInitialSystemProcess ? Looking : PROCESS_ALL_ACCESS, Handle);
}

NTSTATUS NTAPI NtOpenThread(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                            PCLIENT_ID ClientId)
{
    const ACCESS_MASK Looking =
        READ_CONTROL | SYNCHRONIZE | THREAD_QUERY_INFORMATION | THREAD_QUERY_LIMITED_INFORMATION;
    PETHREAD Thread;
    CLIENT_ID Id;
    ULONG Flags;
    NTSTATUS Status = PspCaptureId(Attributes, ClientId, &Flags, &Id);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = Id.UniqueProcess ? PsLookupProcessThreadByCid(&Id, NULL, &Thread)
                              : PsLookupThreadByThreadId(Id.UniqueThread, &Thread);
    if (!NT_SUCCESS(Status)) {
        return STATUS_INVALID_CID;
    }
    return PspOpen(Thread, Flags, Access, PsIsSystemThread(Thread) ? Looking : THREAD_ALL_ACCESS,
                   Handle);
}
