/* Writing events that start with an EVENT_HEADER: those of manifests and of TraceLogging. */
#include "fakekernel/etw/internal.h"

enum {
    Is64Bit = sizeof(PVOID) == sizeof(ULONG64),
    EventHeaderType = Is64Bit ? 0xc013 : 0xc012,

    FlagExtendedInfo = 0x01,
    FlagStringOnly = 0x04,
    FlagNoCpuTime = 0x10,
    FlagPointerSize = Is64Bit ? 0x40 : 0x20,

    ItemRelatedActivityId = 1,
    ItemEventSchema = 11,
    ItemProviderTraits = 12,
    ItemAlignment = 8,
};

typedef struct _ETW_EVENT {
    const ETW_REG_ENTRY *Provider;
    const EVENT_DESCRIPTOR *Descriptor;
    const GUID *ActivityId; /* NULL for the thread's */
    const GUID *RelatedActivityId;
    USHORT Flags;
    ULONG DataCount;
    const EVENT_DATA_DESCRIPTOR *Data;
} ETW_EVENT;

typedef struct _ETW_ITEM_HEADER {
    USHORT Size; /* with this header and the padding */
    USHORT ExtType;
    USHORT HasNext;
    USHORT DataSize;
} ETW_ITEM_HEADER;

typedef struct _ETW_EVENT_WRITER {
    ETW_CURSOR *Cursor;
    const ETW_EVENT *Event;
    ULONG ItemsLeft;
} ETW_EVENT_WRITER;

/* Older providers leave junk in the type's byte, so it counts only for those that say so. */
static UCHAR EtwpTypeOf(const ETW_EVENT *Event, const EVENT_DATA_DESCRIPTOR *Data)
{
    const BOOLEAN HasType = Event->Provider->UsesDescriptorType ||
                            Event->Descriptor->Channel == ETW_CHANNEL_TRACELOGGING;

    return HasType ? (UCHAR)Data->Reserved : EVENT_DATA_DESCRIPTOR_TYPE_NONE;
}

static VOID EtwpAppendData(ETW_CURSOR *Cursor, const ETW_EVENT *Event, UCHAR Type)
{
    for (ULONG Index = 0; Index < Event->DataCount; Index++) {
        const EVENT_DATA_DESCRIPTOR *Data = &Event->Data[Index];

        if (EtwpTypeOf(Event, Data) == Type) {
            EtwpAppend(Cursor, (PVOID)(ULONG_PTR)Data->Ptr, Data->Size);
        }
    }
}

static ULONG EtwpMeasureData(const ETW_EVENT *Event, UCHAR Type)
{
    ETW_CURSOR Measure = {0};

    EtwpAppendData(&Measure, Event, Type);
    return (ULONG)Measure.Size;
}

/* The item's data is at `Data`, or else in the event's descriptors of `DataType`. */
static VOID EtwpAppendItem(ETW_EVENT_WRITER *Writer, USHORT ExtType, ULONG Size, const VOID *Data,
                           UCHAR DataType)
{
    static const UCHAR Padding[ItemAlignment];
    const ULONG Padded = (ULONG)align_up(Size, ItemAlignment);

    if (Size == 0) {
        return;
    }
    const ETW_ITEM_HEADER Item = {(USHORT)(sizeof(Item) + Padded), ExtType,
                                  --Writer->ItemsLeft != 0, (USHORT)Size};

    EtwpAppend(Writer->Cursor, &Item, sizeof(Item));
    if (Data) {
        EtwpAppend(Writer->Cursor, Data, Size);
    } else {
        EtwpAppendData(Writer->Cursor, Writer->Event, DataType);
    }
    EtwpAppend(Writer->Cursor, Padding, Padded - Size);
}

static VOID EtwpAppendEventHeader(const ETW_EVENT_WRITER *Writer)
{
    const ETW_EVENT *Event = Writer->Event;
    const ETHREAD *Thread = PsGetCurrentThread();
    const EVENT_HEADER Header = {
        .HeaderType = EventHeaderType,
        .Flags = Event->Flags | FlagPointerSize | FlagNoCpuTime |
                 (Writer->ItemsLeft != 0 ? FlagExtendedInfo : 0),
        .ThreadId = HandleToUlong(Thread->Tcb.Cid.UniqueThread),
        .ProcessId = HandleToUlong(Thread->Tcb.Cid.UniqueProcess),
        .TimeStamp.QuadPart = Writer->Cursor->Start ? (LONGLONG)KiQueryTime() : 0,
        .ProviderId = Event->Provider->Guid,
        .EventDescriptor = *Event->Descriptor,
        .ActivityId = Event->ActivityId ? *Event->ActivityId : Thread->ActivityId,
    };

    EtwpAppendHeader(Writer->Cursor, &Header, sizeof(Header));
}

static VOID EtwpBuildEvent(ETW_CURSOR *Cursor, const VOID *Source)
{
    const ETW_EVENT *Event = Source;
    const USHORT *Traits = Event->Provider->Traits;
    const ULONG RelatedSize = Event->RelatedActivityId ? sizeof(GUID) : 0;
    const ULONG TraitsSize =
        Traits ? *Traits : EtwpMeasureData(Event, EVENT_DATA_DESCRIPTOR_TYPE_PROVIDER_METADATA);
    const ULONG SchemaSize = EtwpMeasureData(Event, EVENT_DATA_DESCRIPTOR_TYPE_EVENT_METADATA);
    ETW_EVENT_WRITER Writer = {Cursor, Event,
                               (RelatedSize != 0) + (TraitsSize != 0) + (SchemaSize != 0)};

    EtwpAppendEventHeader(&Writer);
    EtwpAppendItem(&Writer, ItemRelatedActivityId, RelatedSize, Event->RelatedActivityId,
                   EVENT_DATA_DESCRIPTOR_TYPE_NONE);
    EtwpAppendItem(&Writer, ItemProviderTraits, TraitsSize, Traits,
                   EVENT_DATA_DESCRIPTOR_TYPE_PROVIDER_METADATA);
    EtwpAppendItem(&Writer, ItemEventSchema, SchemaSize, NULL,
                   EVENT_DATA_DESCRIPTOR_TYPE_EVENT_METADATA);
    EtwpAppendData(Cursor, Event, EVENT_DATA_DESCRIPTOR_TYPE_NONE);
}

/* The filter is read inside the gate, where it cannot be that of the slot's last logger. */
static NTSTATUS EtwpWriteToLogger(const ETW_EVENT *Event, ULONG Index, UCHAR Level, ULONG64 Keyword)
{
    WMI_LOGGER_CONTEXT *Logger = &EtwpLoggers[Index];
    NTSTATUS Status = STATUS_SUCCESS;

    if (EtwpEnterGate(&Logger->Writers)) {
        if (EtwpLoggerWants(Event->Provider, Index, Level, Keyword)) {
            Status = EtwpLogEvent(Logger, &Event->Provider->Guid, EtwpBuildEvent, Event);
        }
        EtwpLeaveGate(&Logger->Writers);
    }
    return Status;
}

/* `Excluded` has a bit for each logger, from its index. */
static NTSTATUS EtwpWriteEvent(const ETW_EVENT *Event, ULONG64 Excluded)
{
    NTSTATUS Result = STATUS_SUCCESS;

    if (!Event->Provider) {
        return STATUS_INVALID_HANDLE;
    }
    if (Event->DataCount > MAX_EVENT_DATA_DESCRIPTORS) {
        return STATUS_INVALID_PARAMETER;
    }
    const ULONG Loggers = Event->Provider->LoggerMask & ~(ULONG)Excluded;

    for (ULONG Index = 0; Loggers >> Index; Index++) {
        if (Loggers & 1U << Index) {
            const NTSTATUS Status = EtwpWriteToLogger(Event, Index, Event->Descriptor->Level,
                                                      Event->Descriptor->Keyword);

            Result = NT_SUCCESS(Result) ? Status : Result;
        }
    }
    return Result;
}

NTSTATUS NTAPI EtwWriteEx(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR EventDescriptor, ULONG64 Filter,
                          ULONG Flags, LPCGUID ActivityId, LPCGUID RelatedActivityId,
                          ULONG UserDataCount, PEVENT_DATA_DESCRIPTOR UserData)
{
    const ETW_EVENT Event = {
        .Provider = EtwpProviderOf(RegHandle),
        .Descriptor = EventDescriptor,
        .ActivityId = ActivityId,
        .RelatedActivityId = RelatedActivityId,
        .DataCount = UserDataCount,
        .Data = UserData,
    };

    return EtwpWriteEvent(&Event, Filter);
}

NTSTATUS NTAPI EtwWriteTransfer(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR EventDescriptor,
                                LPCGUID ActivityId, LPCGUID RelatedActivityId, ULONG UserDataCount,
                                PEVENT_DATA_DESCRIPTOR UserData)
{
    return EtwWriteEx(RegHandle, EventDescriptor, 0, 0, ActivityId, RelatedActivityId,
                      UserDataCount, UserData);
}

NTSTATUS NTAPI EtwWrite(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR EventDescriptor, LPCGUID ActivityId,
                        ULONG UserDataCount, PEVENT_DATA_DESCRIPTOR UserData)
{
    return EtwWriteEx(RegHandle, EventDescriptor, 0, 0, ActivityId, NULL, UserDataCount, UserData);
}

NTSTATUS NTAPI EtwWriteString(REGHANDLE RegHandle, UCHAR Level, ULONGLONG Keyword,
                              LPCGUID ActivityId, PCWSTR String)
{
    if (!String) {
        return STATUS_INVALID_PARAMETER;
    }
    const EVENT_DATA_DESCRIPTOR Text = etw_data(
        String, (ULONG)((wcslen(String) + 1) * sizeof(WCHAR)), EVENT_DATA_DESCRIPTOR_TYPE_NONE);
    const ETW_EVENT Event = {
        .Provider = EtwpProviderOf(RegHandle),
        .Descriptor = &(EVENT_DESCRIPTOR){.Level = Level, .Keyword = Keyword},
        .ActivityId = ActivityId,
        .Flags = FlagStringOnly,
        .DataCount = 1,
        .Data = &Text,
    };

    return EtwpWriteEvent(&Event, 0);
}
