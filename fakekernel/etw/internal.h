/*
 * What the files of this folder share. Changes take the locks here, the loggers' before the
 * providers'. Writing an event takes none, and passes through gates instead.
 */
#pragma once

#include "cores/ports/nt/ddk/etw.h"
#include "fakekernel/etw/etw.h"
#include "fakekernel/ntdll/etw.h"

enum {
    EtwpMaxLoggers = 8, /* Their ids start at 1. */
    EtwpMaxEventSize = MAXUSHORT,
    EtwpArenaBanks = 4,
    EtwpBankSize = 64 * 1024,
    EtwpMaxControlGuids = MAXUCHAR,
};

/* As rundown protection, but leaving it signals nothing, so an NMI may. */
typedef struct _ETW_GATE {
    _Atomic BOOLEAN IsOpen;
    _Atomic ULONG Users;
} ETW_GATE;

/* Where events are put together. A set bit is a chunk of its bank that is in use. */
typedef struct _ETW_ARENA {
    _Atomic ULONG Used[EtwpArenaBanks];
    PUCHAR Banks;
} ETW_ARENA;

typedef struct _ETW_FILTER {
    UCHAR Level;
    ULONG64 MatchAnyKeyword;
    ULONG64 MatchAllKeyword;
} ETW_FILTER;

typedef struct _WMI_LOGGER_CONTEXT {
    ETW_GATE Writers; /* open while the logger runs */
    ETW_GATE Callers; /* open while it has a callback */
    TRACE_EVENT_CALLBACK *Callback;
    ULONG_PTR CallbackContext;
    ETW_ARENA Arena;
    _Atomic ULONG EventsLogged;
    _Atomic ULONG EventsLost;
    _Atomic ULONG Sequence;
    UNICODE_STRING Name;
    GUID Guid;
    ULONG Mode;

    /* Under the providers' lock. */
    LIST_ENTRY Rules;
    GUID *ControlGuids; /* of the classic providers that it has ever enabled */
    _Atomic ULONG ControlGuidCount;
} WMI_LOGGER_CONTEXT;

/* A provider's registration. Its address is a driver's REGHANDLE. */
typedef struct _ETW_REG_ENTRY {
    LIST_ENTRY Links;
    GUID Guid;
    _Atomic ULONG LoggerMask;
    ETW_FILTER Filters[EtwpMaxLoggers];
    PVOID Callback;
    PVOID CallbackContext;
    BOOLEAN IsClassic;
    BOOLEAN MustBeTold;
    BOOLEAN UsesDescriptorType;
    const USHORT *_Atomic Traits; /* They start with their size. */
} ETW_REG_ENTRY;

/* An event that is being put together. With no `Start`, it is only being measured. */
typedef struct _ETW_CURSOR {
    PUCHAR Start;
    ULONG64 Size;
} ETW_CURSOR;

typedef VOID ETW_BUILDER(ETW_CURSOR *Cursor, const VOID *Source);

static inline BOOLEAN EtwpIsSameGuid(const GUID *First, const GUID *Second)
{
    return RtlEqualMemory(First, Second, sizeof(GUID));
}

static inline ETW_REG_ENTRY *EtwpProviderOf(REGHANDLE Handle)
{
    return (ETW_REG_ENTRY *)(ULONG_PTR)Handle;
}

/* delivery.c. All but EtwpCloseGate are safe at any IRQL. */
BOOLEAN EtwpEnterGate(ETW_GATE *Gate);
VOID EtwpLeaveGate(ETW_GATE *Gate);
VOID EtwpCloseGate(ETW_GATE *Gate); /* and waits until it is empty */
VOID EtwpAppend(ETW_CURSOR *Cursor, const VOID *Data, SIZE_T Size);
/* Every kind of header starts with the event's size, which a builder leaves to EtwpLogEvent. */
VOID EtwpAppendHeader(ETW_CURSOR *Cursor, const VOID *Header, SIZE_T Size);
/* For one who has entered the logger's `Writers`. `Build` runs twice. */
NTSTATUS EtwpLogEvent(WMI_LOGGER_CONTEXT *Logger, const GUID *Provider, ETW_BUILDER *Build,
                      const VOID *Source);

/* logger.c */
extern WMI_LOGGER_CONTEXT EtwpLoggers[EtwpMaxLoggers];
extern KMUTEX EtwpLoggerLock;
/* These two give a logger that runs, or NULL. The name needs the lock. */
WMI_LOGGER_CONTEXT *EtwpFindLogger(USHORT Id);
WMI_LOGGER_CONTEXT *EtwpFindLoggerByName(PCUNICODE_STRING Name);
/* These two need the lock. A logger that starts takes the name's buffer. */
NTSTATUS EtwpStartLogger(PUNICODE_STRING Name, const WMI_LOGGER_INFORMATION *Request,
                         WMI_LOGGER_CONTEXT **Started);
VOID EtwpStopLogger(WMI_LOGGER_CONTEXT *Logger);

static inline ULONG EtwpIndexOf(const WMI_LOGGER_CONTEXT *Logger)
{
    return (ULONG)(Logger - EtwpLoggers);
}

static inline USHORT EtwpIdOf(const WMI_LOGGER_CONTEXT *Logger)
{
    return (USHORT)(EtwpIndexOf(Logger) + 1);
}

/* enable.c */
extern KMUTEX EtwpProviderLock;
VOID EtwpInsertProvider(ETW_REG_ENTRY *Provider);
BOOLEAN EtwpRemoveProvider(ETW_REG_ENTRY *Provider); /* which may be junk */
VOID EtwpCheckProviders(const VOID *Base, SIZE_T Size);
/* What all its loggers together ask of a provider. Zeros if there is none. */
ETW_FILTER EtwpCombineFilters(const ETW_REG_ENTRY *Provider);
/* These two need the loggers' lock. */
NTSTATUS EtwpControlProvider(WMI_LOGGER_CONTEXT *Logger, const ETW_ENABLE_NOTIFICATION *Request);
VOID EtwpDisableProviders(WMI_LOGGER_CONTEXT *Logger);

/* provider.c */
NTSTATUS EtwpRegisterProvider(const GUID *Guid, BOOLEAN IsClassic, PVOID Callback, PVOID Context,
                              PREGHANDLE Handle);
BOOLEAN EtwpLoggerWants(const ETW_REG_ENTRY *Provider, ULONG Index, UCHAR Level, ULONG64 Keyword);

/* message.c */
VOID EtwpTellClassicProvider(const ETW_REG_ENTRY *Provider);

/* user.c */
NTSTATUS EtwpControlUserProvider(ULONG Code, ETW_PROVIDER_REQUEST *Request);

/* kernel_events.c */
extern ETW_REG_ENTRY EtwpProcessProvider;
