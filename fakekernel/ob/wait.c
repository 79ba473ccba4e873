/* Waiting by handle. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ex/ex.h"
#include "fakekernel/mm/mm.h"

/* It is too large for a kernel stack. */
typedef struct _OB_MULTIPLE_WAIT {
    HANDLE Handles[MAXIMUM_WAIT_OBJECTS];
    PVOID Objects[MAXIMUM_WAIT_OBJECTS];
    PVOID Headers[MAXIMUM_WAIT_OBJECTS];
    ULONG Referenced;
    KWAIT_BLOCK Blocks[];
} OB_MULTIPLE_WAIT;

static NTSTATUS ObpReferenceWaitable(HANDLE Handle, PVOID *Object, PVOID *Header)
{
    const NTSTATUS Status = ObReferenceForCaller(Handle, SYNCHRONIZE, NULL, Object);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const OBJECT_TYPE *Type = ObGetObjectType(*Object);
    if (!Type->IsWaitable) {
        ObDereferenceObject(*Object);
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    *Header = (PUCHAR)*Object + Type->WaitOffset;
    return STATUS_SUCCESS;
}

static NTSTATUS ObpCaptureTimeout(PLARGE_INTEGER To, const LARGE_INTEGER *From)
{
    return From ? ExCopyFromCaller(To, From, sizeof(*To)) : STATUS_SUCCESS;
}

/* `Signal` may be NULL. Nothing is signalled if the wait cannot follow. */
static NTSTATUS ObpSignalAndWait(const HANDLE *Signal, HANDLE Handle, BOOLEAN Alertable,
                                 const LARGE_INTEGER *Timeout)
{
    LARGE_INTEGER Captured;
    PVOID Object;
    PVOID Header;
    NTSTATUS Status = ObpCaptureTimeout(&Captured, Timeout);

    if (NT_SUCCESS(Status)) {
        Status = ObpReferenceWaitable(Handle, &Object, &Header);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Signal) {
        Status = ExSignalForCaller(*Signal);
    }
    if (NT_SUCCESS(Status)) {
        Status = KeWaitForSingleObject(Header, UserRequest, ExGetPreviousMode(), Alertable,
                                       Timeout ? &Captured : NULL);
    }
    ObDereferenceObject(Object);
    return Status;
}

NTSTATUS NTAPI NtWaitForSingleObject(HANDLE Handle, BOOLEAN Alertable, PLARGE_INTEGER Timeout)
{
    return ObpSignalAndWait(NULL, Handle, Alertable, Timeout);
}

NTSTATUS NTAPI NtSignalAndWaitForSingleObject(HANDLE Signal, HANDLE Handle, BOOLEAN Alertable,
                                              PLARGE_INTEGER Timeout)
{
    return ObpSignalAndWait(&Signal, Handle, Alertable, Timeout);
}

static NTSTATUS ObpReferenceAll(OB_MULTIPLE_WAIT *Wait, ULONG Count, WAIT_TYPE Type)
{
    for (ULONG Index = 0; Index < Count; Index++) {
        const NTSTATUS Status = ObpReferenceWaitable(Wait->Handles[Index], &Wait->Objects[Index],
                                                     &Wait->Headers[Index]);
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
        Wait->Referenced++;
        for (ULONG Earlier = 0; Type == WaitAll && Earlier < Index; Earlier++) {
            if (Wait->Objects[Earlier] == Wait->Objects[Index]) {
                return STATUS_INVALID_PARAMETER_MIX;
            }
        }
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtWaitForMultipleObjects(ULONG Count, PHANDLE Handles, WAIT_TYPE Type,
                                        BOOLEAN Alertable, PLARGE_INTEGER Timeout)
{
    LARGE_INTEGER Captured;

    if (Count == 0 || Count > MAXIMUM_WAIT_OBJECTS) {
        return STATUS_INVALID_PARAMETER_1;
    }
    if (Type != WaitAll && Type != WaitAny) {
        return STATUS_INVALID_PARAMETER_3;
    }
    OB_MULTIPLE_WAIT *Wait = MmAllocateZeroed(sizeof(*Wait) + Count * sizeof(KWAIT_BLOCK), "Wait");
    if (!Wait) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = ObpCaptureTimeout(&Captured, Timeout);
    if (NT_SUCCESS(Status)) {
        Status = ExCopyFromCaller(Wait->Handles, Handles, Count * sizeof(*Handles));
    }
    if (NT_SUCCESS(Status)) {
        Status = ObpReferenceAll(Wait, Count, Type);
    }
    if (NT_SUCCESS(Status)) {
        Status =
            KeWaitForMultipleObjects(Count, Wait->Headers, Type, UserRequest, ExGetPreviousMode(),
                                     Alertable, Timeout ? &Captured : NULL, Wait->Blocks);
    }
    while (Wait->Referenced != 0) {
        ObDereferenceObject(Wait->Objects[--Wait->Referenced]);
    }
    ExFreePool(Wait);
    return Status;
}
