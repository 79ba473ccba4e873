/* The steps that the services on a key handle share. */
#include "fakekernel/cm/internal.h"

NTSTATUS CmpCaptureName(PUNICODE_STRING To, PCUNICODE_STRING From)
{
    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlZwPassive, NULL);
    const NTSTATUS Status = ExCaptureString(To, From);
    return Status == STATUS_OBJECT_NAME_INVALID ? STATUS_INVALID_PARAMETER : Status;
}

NTSTATUS CmpServe(const CM_OPERATION *Operation, HANDLE Handle, PVOID Arguments)
{
    CM_KEY *Key;

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlZwPassive, Handle);
    NTSTATUS Status = ObReferenceForCaller(Handle, Operation->Access, &CmpKeyType, &Key);
    if (NT_SUCCESS(Status)) {
        *(PVOID *)Arguments = Key;
        Status = CmpFilter(Operation, Key, Arguments);
        ObDereferenceObject(Key);
    }
    return Status;
}

NTSTATUS CmpServeQuery(const CM_OPERATION *Operation, HANDLE Handle, PVOID Arguments, PVOID Buffer,
                       ULONG Room, PULONG Needed)
{
    NTSTATUS Status = ExProbeCallerForWrite(Buffer, Room, sizeof(ULONG));

    if (NT_SUCCESS(Status)) {
        Status = ExProbeCallerForWrite(Needed, sizeof(*Needed), 1);
    }
    return NT_SUCCESS(Status) ? CmpServe(Operation, Handle, Arguments) : Status;
}

NTSTATUS CmpPerform(const CM_OPERATION *Operation, const CM_KEY *Key, PVOID Arguments)
{
    ExAcquireFastMutex(&CmpLock);
    NTSTATUS Status = CmpPrepare(Key->Node);
    if (NT_SUCCESS(Status) && Operation->Perform) {
        Status = Operation->Perform(Key->Node, Arguments);
    }
    ExReleaseFastMutex(&CmpLock);
    return Status;
}
