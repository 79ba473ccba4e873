/* Programs as providers. What ntdll asks of the kernel for them is ours, and not Windows'. */
#pragma once

#include "cores/ports/nt/ddk/etw.h"

/* More functions of NtTraceControl. Each takes an ETW_PROVIDER_REQUEST, and gives it back. */
enum {
    EtwRegisterProviderCode = 0x100,
    EtwSetProviderInformationCode,
    EtwIsProviderEnabledCode,
};

typedef struct _ETW_PROVIDER_REQUEST {
    HANDLE Handle;
    GUID Guid;
    BOOLEAN IsEnabled;
    UCHAR Level;
    ULONG64 MatchAnyKeyword; /* or the keyword of the event that is asked about */
    ULONG64 MatchAllKeyword;
    EVENT_INFO_CLASS InformationClass;
    ULONG InformationLength;
    const VOID *Information;
} ETW_PROVIDER_REQUEST;

/* NtTraceEvent's `Fields`. */
typedef struct _ETW_USER_EVENT {
    EVENT_DESCRIPTOR Descriptor;
    const GUID *ActivityId;
    const GUID *RelatedActivityId;
    ULONG DataCount;
    const EVENT_DATA_DESCRIPTOR *Data;
} ETW_USER_EVENT;

NTSTATUS NTAPI NtTraceControl(ULONG FunctionCode, PVOID InBuffer, ULONG InBufferLength,
                              PVOID OutBuffer, ULONG OutBufferLength, PULONG ReturnLength);
NTSTATUS NTAPI NtTraceEvent(HANDLE TraceHandle, ULONG Flags, ULONG FieldSize, PVOID Fields);

/* These give Win32 errors. ntdll also has EtwEventEnabled. */
ULONG NTAPI EtwEventRegister(LPCGUID ProviderId, PETWENABLECALLBACK Callback, PVOID Context,
                             PREGHANDLE RegHandle);
ULONG NTAPI EtwEventUnregister(REGHANDLE RegHandle);
ULONG NTAPI EtwEventSetInformation(REGHANDLE RegHandle, EVENT_INFO_CLASS InformationClass,
                                   const VOID *Information, ULONG InformationLength);
ULONG NTAPI EtwEventWrite(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR Descriptor, ULONG DataCount,
                          const EVENT_DATA_DESCRIPTOR *Data);
ULONG NTAPI EtwEventWriteTransfer(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR Descriptor,
                                  LPCGUID ActivityId, LPCGUID RelatedActivityId, ULONG DataCount,
                                  const EVENT_DATA_DESCRIPTOR *Data);
