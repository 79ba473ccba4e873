/* NtTraceControl: starting, stopping and asking loggers, and enabling providers. */
#include "fakekernel/etw/internal.h"
#include "fakekernel/ex/caller.h"

/* A function works on the kernel's copy of its request, and leaves its reply there. */
typedef union _ETW_REQUEST {
    WMI_LOGGER_INFORMATION Logger;
    ETW_ENABLE_NOTIFICATION Enable;
    ETW_PROVIDER_REQUEST Provider;
} ETW_REQUEST;

typedef struct _ETW_CONTROL_FUNCTION {
    ULONG Code;
    ULONG RequestSize;
    ULONG ReplySize;
    NTSTATUS (*Serve)(ULONG Code, ETW_REQUEST *Request, const ETW_REQUEST *Callers);
} ETW_CONTROL_FUNCTION;

static VOID EtwpDescribeLogger(const WMI_LOGGER_CONTEXT *Logger, WMI_LOGGER_INFORMATION *Reply)
{
    Reply->Wnode.HistoricalContext = EtwpIdOf(Logger);
    Reply->Wnode.Guid = Logger->Guid;
    Reply->LogFileMode = Logger->Mode;
    Reply->BufferSize = EtwpBankSize / 1024;
    Reply->MinimumBuffers = EtwpArenaBanks;
    Reply->MaximumBuffers = EtwpArenaBanks;
    Reply->NumberOfBuffers = EtwpArenaBanks;
    Reply->EventsLost = Logger->EventsLost;
    Reply->BuffersWritten = Logger->EventsLogged;
}

static NTSTATUS EtwpControlLogger(ULONG Code, WMI_LOGGER_INFORMATION *Request, PUNICODE_STRING Name)
{
    WMI_LOGGER_CONTEXT *Logger = NULL;
    NTSTATUS Status;

    if (Code == EtwStartLoggerCode) {
        Status = EtwpStartLogger(Name, Request, &Logger);
    } else {
        Logger = Name->Length != 0 ? EtwpFindLoggerByName(Name)
                                   : EtwpFindLogger((USHORT)Request->Wnode.HistoricalContext);
        Status = Logger ? STATUS_SUCCESS : STATUS_WMI_INSTANCE_NOT_FOUND;
    }
    if (Logger) {
        if (Code == EtwStopLoggerCode) {
            EtwpStopLogger(Logger);
        }
        EtwpDescribeLogger(Logger, Request);
    }
    return Status;
}

static NTSTATUS EtwpServeLogger(ULONG Code, ETW_REQUEST *Request, const ETW_REQUEST *Callers)
{
    UNICODE_STRING Name;

    if (Request->Logger.Wnode.BufferSize < sizeof(Request->Logger)) {
        return STATUS_INVALID_BUFFER_SIZE;
    }
    if (!(Request->Logger.Wnode.Flags & WNODE_FLAG_TRACED_GUID)) {
        return STATUS_INVALID_PARAMETER;
    }
    NTSTATUS Status = ExCaptureString(&Name, &Callers->Logger.LoggerName);
    if (NT_SUCCESS(Status)) {
        KiLockMutex(&EtwpLoggerLock);
        Status = EtwpControlLogger(Code, &Request->Logger, &Name);
        KiUnlockMutex(&EtwpLoggerLock);
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}

static NTSTATUS EtwpServeEnable(ULONG Code, ETW_REQUEST *Request, const ETW_REQUEST *Callers)
{
    const ETW_ENABLE_NOTIFICATION *Enable = &Request->Enable;

    if (Enable->Header.NotificationType != EtwNotificationTypeEnable ||
        Enable->Header.NotificationSize < sizeof(*Enable)) {
        return STATUS_INVALID_PARAMETER;
    }
    KiLockMutex(&EtwpLoggerLock);
    WMI_LOGGER_CONTEXT *Logger = EtwpFindLogger(Enable->LoggerId);
    const NTSTATUS Status =
        Logger ? EtwpControlProvider(Logger, Enable) : STATUS_WMI_INSTANCE_NOT_FOUND;
    KiUnlockMutex(&EtwpLoggerLock);
    return Status;
}

static NTSTATUS EtwpServeProvider(ULONG Code, ETW_REQUEST *Request, const ETW_REQUEST *Callers)
{
    return EtwpControlUserProvider(Code, &Request->Provider);
}

static const ETW_CONTROL_FUNCTION *EtwpFindFunction(ULONG Code)
{
    enum {
        LoggerSize = sizeof(WMI_LOGGER_INFORMATION),
        ProviderSize = sizeof(ETW_PROVIDER_REQUEST),
    };
    static const ETW_CONTROL_FUNCTION Functions[] = {
        {EtwStartLoggerCode, LoggerSize, LoggerSize, EtwpServeLogger},
        {EtwStopLoggerCode, LoggerSize, LoggerSize, EtwpServeLogger},
        {EtwQueryLoggerCode, LoggerSize, LoggerSize, EtwpServeLogger},
        {EtwSendNotificationCode, sizeof(ETW_ENABLE_NOTIFICATION), sizeof(ETW_NOTIFICATION_HEADER),
         EtwpServeEnable},
        {EtwRegisterProviderCode, ProviderSize, ProviderSize, EtwpServeProvider},
        {EtwSetProviderInformationCode, ProviderSize, ProviderSize, EtwpServeProvider},
        {EtwIsProviderEnabledCode, ProviderSize, ProviderSize, EtwpServeProvider},
    };

    for (ULONG Index = 0; Index < COUNT_OF(Functions); Index++) {
        if (Functions[Index].Code == Code) {
            return &Functions[Index];
        }
    }
    return NULL;
}

NTSTATUS NTAPI NtTraceControl(ULONG FunctionCode, PVOID InBuffer, ULONG InBufferLength,
                              PVOID OutBuffer, ULONG OutBufferLength, PULONG ReturnLength)
{
    const ETW_CONTROL_FUNCTION *Function = EtwpFindFunction(FunctionCode);
    ETW_REQUEST Request;

    if (!Function) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    if (!InBuffer || !OutBuffer || !ReturnLength || InBufferLength < Function->RequestSize ||
        OutBufferLength < Function->ReplySize) {
        return STATUS_INVALID_PARAMETER;
    }
    NTSTATUS Status = ExCopyFromCaller(&Request, InBuffer, Function->RequestSize);
    if (NT_SUCCESS(Status)) {
        Status = ExProbeCallerForWrite(OutBuffer, Function->ReplySize, 1);
    }
    if (NT_SUCCESS(Status)) {
        Status = ExProbeCallerForWrite(ReturnLength, sizeof(*ReturnLength), 1);
    }
    if (NT_SUCCESS(Status)) {
        Status = Function->Serve(FunctionCode, &Request, InBuffer);
    }
    if (NT_SUCCESS(Status)) {
        Status = ExCopyToCaller(OutBuffer, &Request, Function->ReplySize);
    }
    return NT_SUCCESS(Status)
               ? ExCopyToCaller(ReturnLength, &Function->ReplySize, sizeof(*ReturnLength))
               : Status;
}
