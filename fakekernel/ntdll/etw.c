/* Event tracing. A REGHANDLE is a handle to the kernel's registration. */
#include "fakekernel/ntdll/etw.h"

static HANDLE EtwpHandleOf(REGHANDLE RegHandle)
{
    return (HANDLE)(ULONG_PTR)RegHandle;
}

static ULONG EtwpAsk(ULONG Code, ETW_PROVIDER_REQUEST *Request)
{
    return RtlNtStatusToDosError(
        NtTraceControl(Code, Request, sizeof(*Request), Request, sizeof(*Request), &(ULONG){0}));
}

ULONG NTAPI EtwEventRegister(LPCGUID ProviderId, PETWENABLECALLBACK Callback, PVOID Context,
                             PREGHANDLE RegHandle)
{
    ETW_PROVIDER_REQUEST Request = {.Guid = *ProviderId};
    const ULONG Error = EtwpAsk(EtwRegisterProviderCode, &Request);

    *RegHandle = (ULONG_PTR)Request.Handle;
    if (Request.IsEnabled && Callback) {
        Callback(&(GUID){0}, ETW_CONTROL_ENABLE, Request.Level, Request.MatchAnyKeyword,
                 Request.MatchAllKeyword, NULL, Context);
    }
    return Error;
}

ULONG NTAPI EtwEventUnregister(REGHANDLE RegHandle)
{
    return RtlNtStatusToDosError(NtClose(EtwpHandleOf(RegHandle)));
}

ULONG NTAPI EtwEventSetInformation(REGHANDLE RegHandle, EVENT_INFO_CLASS InformationClass,
                                   const VOID *Information, ULONG InformationLength)
{
    ETW_PROVIDER_REQUEST Request = {
        .Handle = EtwpHandleOf(RegHandle),
        .InformationClass = InformationClass,
        .InformationLength = InformationLength,
        .Information = Information,
    };

    return EtwpAsk(EtwSetProviderInformationCode, &Request);
}

BOOLEAN NTAPI EtwEventEnabled(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR EventDescriptor)
{
    ETW_PROVIDER_REQUEST Request = {
        .Handle = EtwpHandleOf(RegHandle),
        .Level = EventDescriptor->Level,
        .MatchAnyKeyword = EventDescriptor->Keyword,
    };

    EtwpAsk(EtwIsProviderEnabledCode, &Request);
    return Request.IsEnabled;
}

ULONG NTAPI EtwEventWriteTransfer(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR Descriptor,
                                  LPCGUID ActivityId, LPCGUID RelatedActivityId, ULONG DataCount,
                                  const EVENT_DATA_DESCRIPTOR *Data)
{
    ETW_USER_EVENT Event = {*Descriptor, ActivityId, RelatedActivityId, DataCount, Data};

    return RtlNtStatusToDosError(NtTraceEvent(EtwpHandleOf(RegHandle), 0, sizeof(Event), &Event));
}

ULONG NTAPI EtwEventWrite(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR Descriptor, ULONG DataCount,
                          const EVENT_DATA_DESCRIPTOR *Data)
{
    return EtwEventWriteTransfer(RegHandle, Descriptor, NULL, NULL, DataCount, Data);
}
