/* Loggers. They keep no file: an event goes to the logger's callback, or nowhere. */
#include "fakekernel/etw/internal.h"
#include "fakekernel/trace/trace.h"

enum {
    ArenaSize = EtwpArenaBanks * EtwpBankSize
};

WMI_LOGGER_CONTEXT EtwpLoggers[EtwpMaxLoggers];
KMUTEX EtwpLoggerLock;

VOID EtwInitialize(VOID)
{
    KeInitializeMutex(&EtwpLoggerLock, 0);
    KeInitializeMutex(&EtwpProviderLock, 0);
}

WMI_LOGGER_CONTEXT *EtwpFindLogger(USHORT Id)
{
    const ULONG Index = Id - 1U;

    return Index < EtwpMaxLoggers && EtwpLoggers[Index].Writers.IsOpen ? &EtwpLoggers[Index] : NULL;
}

WMI_LOGGER_CONTEXT *EtwpFindLoggerByName(PCUNICODE_STRING Name)
{
    for (ULONG Index = 0; Index < EtwpMaxLoggers; Index++) {
        WMI_LOGGER_CONTEXT *Logger = &EtwpLoggers[Index];

        if (Logger->Writers.IsOpen && RtlEqualUnicodeString(&Logger->Name, Name, TRUE)) {
            return Logger;
        }
    }
    return NULL;
}

static WMI_LOGGER_CONTEXT *EtwpFindFreeLogger(VOID)
{
    for (ULONG Index = 0; Index < EtwpMaxLoggers; Index++) {
        if (!EtwpLoggers[Index].Arena.Banks) {
            return &EtwpLoggers[Index];
        }
    }
    return NULL;
}

NTSTATUS EtwpStartLogger(PUNICODE_STRING Name, const WMI_LOGGER_INFORMATION *Request,
                         WMI_LOGGER_CONTEXT **Started)
{
    WMI_LOGGER_CONTEXT *Logger = EtwpFindFreeLogger();

    if (Name->Length == 0) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Request->LogFileName.Length != 0) {
        return STATUS_NOT_SUPPORTED;
    }
    if (EtwpFindLoggerByName(Name)) {
        return STATUS_OBJECT_NAME_COLLISION;
    }
    const SIZE_T Size = ArenaSize + EtwpMaxControlGuids * sizeof(GUID);
    PUCHAR Memory = Logger ? ExAllocatePoolWithTag(NonPagedPoolNx, Size, POOL_TAG("EtwB")) : NULL;
    if (!Memory) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    /* The gates keep their counts: a writer that was late for the last logger may be in one. */
    Logger->Arena.Banks = Memory;
    Logger->ControlGuids = (GUID *)(Memory + ArenaSize);
    Logger->ControlGuidCount = 0;
    Logger->EventsLogged = 0;
    Logger->EventsLost = 0;
    Logger->Sequence = 0;
    Logger->Guid = Request->Wnode.Guid;
    Logger->Mode = Request->LogFileMode;
    Logger->Name = *Name;
    *Name = (UNICODE_STRING){0};
    InitializeListHead(&Logger->Rules);
    Logger->Writers.IsOpen = TRUE;
    *Started = Logger;
    return STATUS_SUCCESS;
}

static VOID EtwpRemoveEventCallback(WMI_LOGGER_CONTEXT *Logger)
{
    EtwpCloseGate(&Logger->Callers);
    Logger->Callback = NULL;
}

/* It is closed before its providers hear, so that their callbacks cannot enable it again. */
VOID EtwpStopLogger(WMI_LOGGER_CONTEXT *Logger)
{
    EtwpCloseGate(&Logger->Writers);
    EtwpRemoveEventCallback(Logger);
    EtwpDisableProviders(Logger);
    RtlFreeUnicodeString(&Logger->Name);
    ExFreePool(Logger->Arena.Banks);
    Logger->Arena.Banks = NULL;
}

static NTSTATUS EtwpSetEventCallback(WMI_LOGGER_CONTEXT *Logger, TRACE_EVENT_CALLBACK *Callback,
                                     ULONG_PTR Context)
{
    if (Callback && Logger->Callback) {
        return STATUS_ALREADY_REGISTERED;
    }
    if (!Callback && !Logger->Callback) {
        return STATUS_NOT_FOUND;
    }
    if (Callback) {
        Logger->Callback = Callback;
        Logger->CallbackContext = Context;
        Logger->Callers.IsOpen = TRUE;
    } else {
        EtwpRemoveEventCallback(Logger);
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI EtwRegisterEventCallback(ULONG LoggerId, TRACE_EVENT_CALLBACK *Callback,
                                        ULONG_PTR Context)
{
    if (Callback && !KeIsValidTraceCallbackTarget((PVOID)Callback)) {
        return STATUS_ACCESS_DENIED;
    }
    KiLockMutex(&EtwpLoggerLock);
    WMI_LOGGER_CONTEXT *Logger = EtwpFindLogger((USHORT)LoggerId);
    const NTSTATUS Status =
        Logger ? EtwpSetEventCallback(Logger, Callback, Context) : STATUS_WMI_INSTANCE_NOT_FOUND;
    KiUnlockMutex(&EtwpLoggerLock);
    return Status;
}

VOID EtwCheckUnloadedImage(const VOID *Base, SIZE_T Size)
{
    for (ULONG Index = 0; Index < EtwpMaxLoggers; Index++) {
        KeCheckForRoutine(EtwpLoggers[Index].Callback, Base, Size);
    }
    EtwpCheckProviders(Base, Size);
}
