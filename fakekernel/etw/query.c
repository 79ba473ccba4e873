/* WmiQueryTraceInformation, with which a classic provider finds a logger and what it asks for. */
#include "fakekernel/etw/internal.h"
#include "fakekernel/etw/wpp.h"

static NTSTATUS EtwpQueryHandleByName(PCUNICODE_STRING Name, PULONG64 Value)
{
    KiLockMutex(&EtwpLoggerLock);
    const WMI_LOGGER_CONTEXT *Logger = EtwpFindLoggerByName(Name);
    KiUnlockMutex(&EtwpLoggerLock);

    *Value = Logger ? EtwpIdOf(Logger) : 0;
    return Logger ? STATUS_SUCCESS : STATUS_WMI_INSTANCE_NOT_FOUND;
}

static NTSTATUS EtwpQueryByHandle(TRACE_INFORMATION_CLASS Class, const WNODE_HEADER *Node,
                                  PULONG64 Value)
{
    const TRACE_ENABLE_CONTEXT Context = {.Handle = Node->HistoricalContext};
    const WMI_LOGGER_CONTEXT *Logger = EtwpFindLogger(Context.LoggerId);

    if (!Logger) {
        return STATUS_INVALID_HANDLE;
    }
    switch (Class) {
    case TraceIdClass:
        *Value = Context.LoggerId;
        return STATUS_SUCCESS;
    case TraceEnableFlagsClass:
        *Value = Context.EnableFlags;
        return STATUS_SUCCESS;
    case TraceEnableLevelClass:
        *Value = Context.Level;
        return STATUS_SUCCESS;
    default:
        return STATUS_INVALID_INFO_CLASS;
    }
}

static NTSTATUS EtwpQuery(TRACE_INFORMATION_CLASS Class, const VOID *Input, PULONG64 Value)
{
    if (Class == GlobalLoggerHandleClass || Class == EventLoggerHandleClass) {
        return STATUS_NOT_FOUND;
    }
    if (Class > TraceEnableLevelClass && Class != TraceHandleByNameClass) {
        return STATUS_INVALID_INFO_CLASS;
    }
    if (!Input) {
        return STATUS_INVALID_PARAMETER_MIX;
    }
    if (Class == TraceHandleClass) {
        *Value = *(const ULONG *)Input;
        return EtwpFindLogger((USHORT)*Value) ? STATUS_SUCCESS : STATUS_INVALID_HANDLE;
    }
    return Class == TraceHandleByNameClass ? EtwpQueryHandleByName(Input, Value)
                                           : EtwpQueryByHandle(Class, Input, Value);
}

NTSTATUS NTAPI WmiQueryTraceInformation(TRACE_INFORMATION_CLASS TraceInformationClass,
                                        PVOID TraceInformation, ULONG TraceInformationLength,
                                        PULONG RequiredLength, PVOID Buffer)
{
    const BOOLEAN IsHandle = TraceInformationClass == TraceHandleClass ||
                             TraceInformationClass == TraceHandleByNameClass;
    const ULONG Size = IsHandle ? sizeof(TRACEHANDLE) : sizeof(ULONG);
    ULONG64 Value;
    const NTSTATUS Status = EtwpQuery(TraceInformationClass, Buffer, &Value);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (RequiredLength) {
        *RequiredLength = Size;
    }
    if (TraceInformationLength < Size) {
        return STATUS_INFO_LENGTH_MISMATCH;
    }
    RtlCopyMemory(TraceInformation, &Value, Size);
    return STATUS_SUCCESS;
}
