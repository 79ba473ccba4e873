/* What the code that WPP generates uses, and mingw-w64's DDK lacks. */
#pragma once

#include <ntddk.h>

#include <stdarg.h>

/* What a classic provider's callback is given. Its eight bytes are the handle to write with. */
typedef union _TRACE_ENABLE_CONTEXT {
    struct {
        USHORT LoggerId;
        UCHAR Level;
        UCHAR InternalFlag; /* Here: one more than an index of the logger's `ControlGuids`. */
        ULONG EnableFlags;
    };
    TRACEHANDLE Handle;
} TRACE_ENABLE_CONTEXT;

typedef VOID NTAPI ETW_CLASSIC_CALLBACK(LPCGUID Guid, UCHAR ControlCode, PVOID EnableContext,
                                        PVOID CallbackContext);

/* A message's flags. What they ask for follows the header in this order. */
enum {
    TRACE_MESSAGE_SEQUENCE = 0x01,
    TRACE_MESSAGE_GUID = 0x02,
    TRACE_MESSAGE_COMPONENTID = 0x04,
    TRACE_MESSAGE_TIMESTAMP = 0x08,
    TRACE_MESSAGE_PERFORMANCE_TIMESTAMP = 0x10,
    TRACE_MESSAGE_SYSTEMINFO = 0x20,
    TRACE_MESSAGE_POINTER32 = 0x40,
    TRACE_MESSAGE_POINTER64 = 0x80,
};

typedef struct _MESSAGE_TRACE_HEADER {
    USHORT Size;
    UCHAR Reserved;
    UCHAR Marker;
    USHORT MessageNumber;
    USHORT Flags;
} MESSAGE_TRACE_HEADER;

NTKERNELAPI NTSTATUS NTAPI EtwRegisterClassicProvider(LPCGUID ProviderGuid, ULONG Type,
                                                      ETW_CLASSIC_CALLBACK *EnableCallback,
                                                      PVOID CallbackContext, PREGHANDLE RegHandle);

/* The arguments are pairs of a pointer and a SIZE_T, up to a NULL pointer. */
NTKERNELAPI NTSTATUS __cdecl WmiTraceMessage(TRACEHANDLE LoggerHandle, ULONG MessageFlags,
                                             LPCGUID MessageGuid, ULONG MessageNumber, ...);
NTKERNELAPI NTSTATUS NTAPI WmiTraceMessageVa(TRACEHANDLE LoggerHandle, ULONG MessageFlags,
                                             LPCGUID MessageGuid, USHORT MessageNumber,
                                             va_list MessageArgList);
