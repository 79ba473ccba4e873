/* WPP: classic providers, which follow one logger and filter for themselves, and their messages. */
#include "fakekernel/etw/internal.h"
#include "fakekernel/etw/wpp.h"

enum {
    MessageMarker = 0x90,
    PointerFlags = TRACE_MESSAGE_POINTER32 | TRACE_MESSAGE_POINTER64,
    OwnPointerFlag =
        sizeof(PVOID) == sizeof(ULONG64) ? TRACE_MESSAGE_POINTER64 : TRACE_MESSAGE_POINTER32,
};

typedef struct _ETW_MESSAGE {
    MESSAGE_TRACE_HEADER Header;
    ULONG Sequence;
    const GUID *Guid;
    va_list Arguments;
} ETW_MESSAGE;

/* A message names no provider, so the handle that it is written with does. 0 if it cannot. */
static UCHAR EtwpNumberControlGuid(WMI_LOGGER_CONTEXT *Logger, const GUID *Guid)
{
    const ULONG Count = Logger->ControlGuidCount;

    for (ULONG Index = 0; Index < Count; Index++) {
        if (EtwpIsSameGuid(&Logger->ControlGuids[Index], Guid)) {
            return (UCHAR)(Index + 1);
        }
    }
    if (Count == EtwpMaxControlGuids) {
        return 0;
    }
    Logger->ControlGuids[Count] = *Guid;
    return (UCHAR)++Logger->ControlGuidCount;
}

VOID EtwpTellClassicProvider(const ETW_REG_ENTRY *Provider)
{
    const ULONG Loggers = Provider->LoggerMask;
    TRACE_ENABLE_CONTEXT Context = {.Handle = 0};

    if (Loggers) {
        const ULONG Index = (ULONG)__builtin_ctz(Loggers);

        Context.LoggerId = EtwpIdOf(&EtwpLoggers[Index]);
        Context.Level = Provider->Filters[Index].Level;
        Context.InternalFlag = EtwpNumberControlGuid(&EtwpLoggers[Index], &Provider->Guid);
        Context.EnableFlags = (ULONG)Provider->Filters[Index].MatchAnyKeyword;
    }
    ((ETW_CLASSIC_CALLBACK *)Provider->Callback)(&Provider->Guid,
                                                 Loggers ? ETW_CONTROL_ENABLE : ETW_CONTROL_DISABLE,
                                                 &Context, Provider->CallbackContext);
}

NTSTATUS NTAPI EtwRegisterClassicProvider(LPCGUID ProviderGuid, ULONG Type,
                                          ETW_CLASSIC_CALLBACK *EnableCallback,
                                          PVOID CallbackContext, PREGHANDLE RegHandle)
{
    if (!EnableCallback) {
        return STATUS_INVALID_PARAMETER;
    }
    return EtwpRegisterProvider(ProviderGuid, TRUE, (PVOID)EnableCallback, CallbackContext,
                                RegHandle);
}

static VOID EtwpBuildMessage(ETW_CURSOR *Cursor, const VOID *Source)
{
    const ETW_MESSAGE *Message = Source;
    const USHORT Flags = Message->Header.Flags;
    const CLIENT_ID *Cid = &KeGetCurrentThread()->Cid;
    const ULONG Ids[] = {HandleToUlong(Cid->UniqueThread), HandleToUlong(Cid->UniqueProcess)};
    va_list Arguments = Message->Arguments;

    EtwpAppendHeader(Cursor, &Message->Header, sizeof(Message->Header));
    if (Flags & TRACE_MESSAGE_SEQUENCE) {
        EtwpAppend(Cursor, &Message->Sequence, sizeof(Message->Sequence));
    }
    if (Flags & (TRACE_MESSAGE_COMPONENTID | TRACE_MESSAGE_GUID)) {
        EtwpAppend(Cursor, Message->Guid,
                   Flags & TRACE_MESSAGE_COMPONENTID ? sizeof(ULONG) : sizeof(GUID));
    }
    if (Flags & (TRACE_MESSAGE_TIMESTAMP | TRACE_MESSAGE_PERFORMANCE_TIMESTAMP)) {
        EtwpAppend(Cursor, &(ULONG64){Cursor->Start ? KiQueryTime() : 0}, sizeof(ULONG64));
    }
    if (Flags & TRACE_MESSAGE_SYSTEMINFO) {
        EtwpAppend(Cursor, Ids, sizeof(Ids));
    }
    for (const VOID *Data; (Data = va_arg(Arguments, const VOID *)) != NULL;) {
        EtwpAppend(Cursor, Data, va_arg(Arguments, SIZE_T));
    }
}

/* The message's own GUID is copied, since it may be pageable, and a callback's argument is not. */
NTSTATUS NTAPI WmiTraceMessageVa(TRACEHANDLE LoggerHandle, ULONG MessageFlags, LPCGUID MessageGuid,
                                 USHORT MessageNumber, va_list MessageArgList)
{
    const TRACE_ENABLE_CONTEXT Context = {.Handle = LoggerHandle};
    const ULONG Naming = MessageFlags & (TRACE_MESSAGE_GUID | TRACE_MESSAGE_COMPONENTID);
    WMI_LOGGER_CONTEXT *Logger = EtwpFindLogger(Context.LoggerId);

    if (Naming && !MessageGuid) {
        return STATUS_INVALID_PARAMETER;
    }
    GUID Provider = Naming == TRACE_MESSAGE_GUID ? *MessageGuid : (GUID){0};

    if (!Logger || !EtwpEnterGate(&Logger->Writers)) {
        return STATUS_INVALID_HANDLE;
    }
    if (Context.InternalFlag != 0 && Context.InternalFlag <= Logger->ControlGuidCount) {
        Provider = Logger->ControlGuids[Context.InternalFlag - 1];
    }
    const ETW_MESSAGE Message = {
        .Header.Marker = MessageMarker,
        .Header.MessageNumber = MessageNumber,
        .Header.Flags = (USHORT)((MessageFlags & ~PointerFlags) | OwnPointerFlag),
        .Sequence = MessageFlags & TRACE_MESSAGE_SEQUENCE ? ++Logger->Sequence : 0,
        .Guid = MessageGuid,
        .Arguments = MessageArgList,
    };
    const NTSTATUS Status = EtwpLogEvent(Logger, &Provider, EtwpBuildMessage, &Message);

    EtwpLeaveGate(&Logger->Writers);
    return Status;
}

/* The number is a USHORT, which C does not let va_start name. */
NTSTATUS __cdecl WmiTraceMessage(TRACEHANDLE LoggerHandle, ULONG MessageFlags, LPCGUID MessageGuid,
                                 ULONG MessageNumber, ...)
{
    va_list Arguments;

    va_start(Arguments, MessageNumber);
    const NTSTATUS Status = WmiTraceMessageVa(LoggerHandle, MessageFlags, MessageGuid,
                                              (USHORT)MessageNumber, Arguments);
    va_end(Arguments);
    return Status;
}
