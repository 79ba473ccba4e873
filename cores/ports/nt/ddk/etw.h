/*
 * What mingw-w64's DDK lacks of Event Tracing for Windows. No header of Microsoft's declares the
 * requests of ZwTraceControl: these are as STrace sends them on x64, and x86 has the same offsets.
 */
#pragma once

#include <ntifs.h>

#include <wmistr.h>

#ifndef EVENT_HEADER_DEF
#define EVENT_HEADER_DEF
typedef struct _EVENT_HEADER {
    USHORT Size; /* of the whole event */
    USHORT HeaderType;
    USHORT Flags;
    USHORT EventProperty;
    ULONG ThreadId;
    ULONG ProcessId;
    LARGE_INTEGER TimeStamp;
    GUID ProviderId;
    EVENT_DESCRIPTOR EventDescriptor;
    ULONG64 ProcessorTime;
    GUID ActivityId;
} EVENT_HEADER, *PEVENT_HEADER;
#endif
_Static_assert(sizeof(EVENT_HEADER) == 80, "EVENT_HEADER");

/* The type of an EVENT_DATA_DESCRIPTOR is the low byte of what mingw-w64 calls `Reserved`. */
enum {
    EVENT_DATA_DESCRIPTOR_TYPE_NONE,
    EVENT_DATA_DESCRIPTOR_TYPE_EVENT_METADATA,
    EVENT_DATA_DESCRIPTOR_TYPE_PROVIDER_METADATA,
    EVENT_DATA_DESCRIPTOR_TYPE_TIMESTAMP_OVERRIDE,
};

static inline EVENT_DATA_DESCRIPTOR etw_data(const void *data, ULONG size, UCHAR type)
{
    return (EVENT_DATA_DESCRIPTOR){(ULONG_PTR)data, size, type};
}

enum {
    ETW_LEVEL_INFORMATION = 4,
    ETW_LEVEL_VERBOSE = 5,
    ETW_CHANNEL_TRACELOGGING = 11,
};

typedef enum _EVENT_INFO_CLASS {
    EventProviderBinaryTrackInfo,
    EventProviderSetReserved1,
    EventProviderSetTraits,
    EventProviderUseDescriptorType,
} EVENT_INFO_CLASS;

NTKERNELAPI NTSTATUS NTAPI EtwSetInformation(REGHANDLE RegHandle, EVENT_INFO_CLASS InformationClass,
                                             PVOID EventInformation, ULONG InformationLength);

/* ZwTraceControl's functions. The first three take a WMI_LOGGER_INFORMATION, and give one back. */
enum {
    EtwStartLoggerCode = 1,
    EtwStopLoggerCode = 2,
    EtwQueryLoggerCode = 3,
    EtwSendNotificationCode = 17,
};

enum {
    ETW_MODE_BUFFERING = 0x400,
    ETW_MODE_INDEPENDENT = 0x08000000,
};

typedef struct _WMI_LOGGER_INFORMATION {
    WNODE_HEADER Wnode; /* Its `HistoricalContext` is the logger's id. */
    ULONG BufferSize;   /* in KiB */
    ULONG MinimumBuffers;
    ULONG MaximumBuffers;
    ULONG MaximumFileSize;
    ULONG LogFileMode;
    ULONG FlushTimer;
    ULONG EnableFlags;
    ULONG AgeLimit;
    ULONG64 Reserved1[2];
    ULONG NumberOfBuffers;
    ULONG FreeBuffers;
    ULONG EventsLost;
    ULONG BuffersWritten;
    ULONG LogBuffersLost;
    ULONG RealTimeBuffersLost;
    ULONG64 LoggerThreadId;
    _Alignas(16) UNICODE_STRING LogFileName;
    _Alignas(16) UNICODE_STRING LoggerName;
    _Alignas(16) ULONG64 Reserved2[2];
} WMI_LOGGER_INFORMATION;
_Static_assert(offsetof(WMI_LOGGER_INFORMATION, LoggerName) == 0x90, "the logger's name");
_Static_assert(sizeof(WMI_LOGGER_INFORMATION) == 0xb0, "WMI_LOGGER_INFORMATION");

enum {
    EtwNotificationTypeEnable = 3
};

typedef struct _ETW_NOTIFICATION_HEADER {
    ULONG NotificationType;
    ULONG NotificationSize;
    ULONG Offset;
    ULONG ReplyRequested;
    ULONG Timeout;
    ULONG NotifyeeCount;
    ULONG64 Reserved2;
    ULONG TargetPID;
    ULONG SourcePID;
    GUID DestinationGuid;
    GUID SourceGuid;
} ETW_NOTIFICATION_HEADER;

enum {
    ETW_CONTROL_DISABLE,
    ETW_CONTROL_ENABLE,
    ETW_CONTROL_CAPTURE_STATE,
};

typedef struct _ETW_ENABLE_NOTIFICATION {
    ETW_NOTIFICATION_HEADER Header;
    ULONG ControlCode;
    UCHAR Level; /* 0 for every level */
    UCHAR Reserved1;
    USHORT LoggerId;
    ULONG EnableProperty;
    ULONG Reserved2;
    ULONG64 MatchAnyKeyword; /* 0 for every keyword */
    ULONG64 MatchAllKeyword;
    ULONG64 Reserved3[2];
} ETW_ENABLE_NOTIFICATION;
_Static_assert(sizeof(ETW_ENABLE_NOTIFICATION) == 0x78, "ETW_ENABLE_NOTIFICATION");

NTSYSAPI NTSTATUS NTAPI ZwTraceControl(ULONG FunctionCode, PVOID InBuffer, ULONG InBufferLength,
                                       PVOID OutBuffer, ULONG OutBufferLength, PULONG ReturnLength);

/* A driver that does not import it defines this first. */
#ifndef ETW_TRACE_CONTROL
#define ETW_TRACE_CONTROL ZwTraceControl
#endif

static inline NTSTATUS etw_control_logger(ULONG function, WMI_LOGGER_INFORMATION *logger)
{
    ULONG size;

    logger->Wnode.BufferSize = sizeof(*logger);
    logger->Wnode.Flags = WNODE_FLAG_TRACED_GUID;
    return ETW_TRACE_CONTROL(function, logger, sizeof(*logger), logger, sizeof(*logger), &size);
}

static inline NTSTATUS etw_start_logger(PCWSTR name, ULONG *logger_id)
{
    WMI_LOGGER_INFORMATION logger = {.LogFileMode = ETW_MODE_BUFFERING | ETW_MODE_INDEPENDENT};

    RtlInitUnicodeString(&logger.LoggerName, name);
    const NTSTATUS status = etw_control_logger(EtwStartLoggerCode, &logger);

    *logger_id = NT_SUCCESS(status) ? (USHORT)logger.Wnode.HistoricalContext : 0;
    return status;
}

static inline NTSTATUS etw_stop_logger(ULONG logger_id)
{
    WMI_LOGGER_INFORMATION logger = {.Wnode.HistoricalContext = logger_id};

    return etw_control_logger(EtwStopLoggerCode, &logger);
}

static inline NTSTATUS etw_control_provider(ULONG logger_id, const GUID *provider, ULONG code,
                                            UCHAR level, ULONG64 any, ULONG64 all)
{
    ETW_ENABLE_NOTIFICATION request = {
        .Header.NotificationType = EtwNotificationTypeEnable,
        .Header.NotificationSize = sizeof(request),
        .Header.Reserved2 = MAXULONG,
        .Header.DestinationGuid = *provider,
        .ControlCode = code,
        .Level = level,
        .LoggerId = (USHORT)logger_id,
        .MatchAnyKeyword = any,
        .MatchAllKeyword = all,
    };
    ULONG size;

    return ETW_TRACE_CONTROL(EtwSendNotificationCode, &request, sizeof(request), &request,
                             sizeof(request.Header), &size);
}

/* On the fake kernel, the GUID of all zeros stands for every provider. */
static inline NTSTATUS etw_enable_provider(ULONG logger_id, const GUID *provider)
{
    return etw_control_provider(logger_id, provider, ETW_CONTROL_ENABLE, ETW_LEVEL_VERBOSE,
                                MAXULONG64, 0);
}
