#include "fakekernel/ex/waitable.h"

#include "fakekernel/ex/reply.h"

NTSTATUS ExpChangeState(HANDLE Handle, POBJECT_TYPE Type,
                        NTSTATUS (*Change)(PVOID Object, LONG Argument, PLONG Previous),
                        LONG Argument, PLONG Previous)
{
    PVOID Object;
    LONG State;
    NTSTATUS Status = Previous ? ExProbeCallerForWrite(Previous, sizeof(State), 1) : STATUS_SUCCESS;

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(Handle, Type->ValidAccess & EX_MODIFY_STATE, Type, &Object);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = Change(Object, Argument, &State);
    ObDereferenceObject(Object);
    return NT_SUCCESS(Status) ? ExReturn(Status, Previous, &State, sizeof(State)) : Status;
}

NTSTATUS ExpQueryState(HANDLE Handle, POBJECT_TYPE Type,
                       ULONG (*Describe)(PVOID Object, PVOID Information), ULONG Class,
                       PVOID Buffer, ULONG Size, PULONG Needed)
{
    ULONG64 Information[2] = {0};
    PVOID Object;
    const NTSTATUS Status = Class == 0 ? ObReferenceForCaller(Handle, EX_QUERY_STATE, Type, &Object)
                                       : STATUS_INVALID_INFO_CLASS;

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const ULONG Used = Describe(Object, Information);
    ObDereferenceObject(Object);
    return ExReturnExactly(Buffer, Size, Information, Used, Needed);
}
