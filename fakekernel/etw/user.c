/* Programs as providers. A registration is an object, so that it ends with its process. */
#include "fakekernel/etw/internal.h"
#include "fakekernel/ex/caller.h"
#include "fakekernel/ob/ob.h"

enum {
    AccessRegister = 0x800 /* TRACELOG_REGISTER_GUIDS */
};

static VOID EtwpDeleteRegistration(PVOID Registration)
{
    EtwUnregister(*(PREGHANDLE)Registration);
}

static OBJECT_TYPE EtwpRegistrationType = {
    .Name = L"EtwRegistration",
    .Mapping = {.GenericAll = AccessRegister},
    .ValidAccess = AccessRegister,
    .DeleteMayWait = TRUE,
    .Delete = EtwpDeleteRegistration,
};

static NTSTATUS EtwpRegisterForCaller(ETW_PROVIDER_REQUEST *Request)
{
    PREGHANDLE Registration = ObAllocateObject(&EtwpRegistrationType, sizeof(*Registration));

    if (!Registration) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = EtwRegister(&Request->Guid, NULL, NULL, Registration);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Registration);
        return Status;
    }
    const ETW_FILTER Sum = EtwpCombineFilters(EtwpProviderOf(*Registration));

    Request->IsEnabled = Sum.Level != 0;
    Request->Level = Sum.Level;
    Request->MatchAnyKeyword = Sum.MatchAnyKeyword;
    Request->MatchAllKeyword = Sum.MatchAllKeyword;
    return ObInsertByName(Registration, NULL, ExGetPreviousMode(), AccessRegister,
                          &Request->Handle);
}

static NTSTATUS EtwpSetForCaller(REGHANDLE Provider, const ETW_PROVIDER_REQUEST *Request)
{
    const ULONG Size = Request->InformationLength;

    if (Size == 0 || Size > MAXUSHORT) {
        return STATUS_INVALID_PARAMETER;
    }
    PVOID Copy = MmAllocateZeroed(Size, "EtwU");
    if (!Copy) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = ExCopyFromCaller(Copy, Request->Information, Size);
    if (NT_SUCCESS(Status)) {
        Status = EtwSetInformation(Provider, Request->InformationClass, Copy, Size);
    }
    ExFreePool(Copy);
    return Status;
}

NTSTATUS EtwpControlUserProvider(ULONG Code, ETW_PROVIDER_REQUEST *Request)
{
    PREGHANDLE Registration;

    if (Code == EtwRegisterProviderCode) {
        return EtwpRegisterForCaller(Request);
    }
    NTSTATUS Status =
        ObReferenceForCaller(Request->Handle, AccessRegister, &EtwpRegistrationType, &Registration);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Code == EtwSetProviderInformationCode) {
        Status = EtwpSetForCaller(*Registration, Request);
    } else {
        Request->IsEnabled =
            EtwProviderEnabled(*Registration, Request->Level, Request->MatchAnyKeyword);
    }
    ObDereferenceObject(Registration);
    return Status;
}

static NTSTATUS EtwpProbe(ULONG64 Address, ULONG Size)
{
    return ExGetPreviousMode() == KernelMode || Size == 0 ||
                   range_fits(Address, Size, ARCH_USER_PROBE_LIMIT)
               ? STATUS_SUCCESS
               : STATUS_ACCESS_VIOLATION;
}

/*
 * Only the descriptors are captured. The writer turns a fault in what they point to into a status.
 */
static NTSTATUS EtwpWriteForCaller(REGHANDLE Provider, const ETW_USER_EVENT *Event)
{
    PEVENT_DATA_DESCRIPTOR Data = MmAllocateZeroed((Event->DataCount + 1) * sizeof(*Data), "EtwU");

    if (!Data) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = ExCopyFromCaller(Data, Event->Data, Event->DataCount * sizeof(*Data));
    for (ULONG Index = 0; NT_SUCCESS(Status) && Index < Event->DataCount; Index++) {
        Status = EtwpProbe(Data[Index].Ptr, Data[Index].Size);
    }
    if (NT_SUCCESS(Status)) {
        Status = EtwpProbe((ULONG_PTR)Event->ActivityId, sizeof(GUID));
    }
    if (NT_SUCCESS(Status)) {
        Status = EtwpProbe((ULONG_PTR)Event->RelatedActivityId, sizeof(GUID));
    }
    if (NT_SUCCESS(Status)) {
        Status = EtwWriteTransfer(Provider, &Event->Descriptor, Event->ActivityId,
                                  Event->RelatedActivityId, Event->DataCount, Data);
    }
    ExFreePool(Data);
    return Status;
}

NTSTATUS NTAPI NtTraceEvent(HANDLE TraceHandle, ULONG Flags, ULONG FieldSize, PVOID Fields)
{
    ETW_USER_EVENT Event;
    PREGHANDLE Registration;
    NTSTATUS Status = Flags == 0 && FieldSize == sizeof(Event)
                          ? ExCopyFromCaller(&Event, Fields, sizeof(Event))
                          : STATUS_INVALID_PARAMETER;

    if (NT_SUCCESS(Status) && Event.DataCount > MAX_EVENT_DATA_DESCRIPTORS) {
        Status = STATUS_INVALID_PARAMETER;
    }
    if (NT_SUCCESS(Status)) {
        Status =
            ObReferenceForCaller(TraceHandle, AccessRegister, &EtwpRegistrationType, &Registration);
    }
    if (NT_SUCCESS(Status)) {
        Status = EtwpWriteForCaller(*Registration, &Event);
        ObDereferenceObject(Registration);
    }
    return Status;
}
