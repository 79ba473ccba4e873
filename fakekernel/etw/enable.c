/* Which loggers want which providers. A logger's rules outlast the providers that they name. */
#include "fakekernel/etw/internal.h"

typedef struct _ETW_RULE {
    LIST_ENTRY Links;
    GUID Guid;
    ETW_FILTER Filter;
} ETW_RULE;

static const GUID EtwpEveryProvider;

/* It is held across enable callbacks, so unregistering waits for them. */
KMUTEX EtwpProviderLock;

/* Changing the list takes this too: the loader reads it, and a callback may need the loader. */
static KSPIN_LOCK EtwpProviderListLock;
static STATIC_LIST(EtwpProviders);

static ETW_RULE *EtwpFindRule(WMI_LOGGER_CONTEXT *Logger, const GUID *Guid)
{
    FOR_EACH_ENTRY (ETW_RULE, Rule, &Logger->Rules, Links) {
        if (EtwpIsSameGuid(&Rule->Guid, Guid)) {
            return Rule;
        }
    }
    return NULL;
}

/* Returns whether the logger wants the provider now, or did before. */
static BOOLEAN EtwpApplyRules(WMI_LOGGER_CONTEXT *Logger, ETW_REG_ENTRY *Provider)
{
    const ULONG Index = EtwpIndexOf(Logger);
    const ETW_RULE *Own = EtwpFindRule(Logger, &Provider->Guid);
    const ETW_RULE *Rule = Own ? Own : EtwpFindRule(Logger, &EtwpEveryProvider);

    if (!Rule) {
        return (atomic_fetch_and(&Provider->LoggerMask, ~(1U << Index)) & 1U << Index) != 0;
    }
    Provider->Filters[Index] = Rule->Filter;
    Provider->LoggerMask |= 1U << Index;
    return TRUE;
}

ETW_FILTER EtwpCombineFilters(const ETW_REG_ENTRY *Provider)
{
    ETW_FILTER Sum = {.MatchAllKeyword = Provider->LoggerMask ? MAXULONG64 : 0};

    for (ULONG Index = 0; Index < EtwpMaxLoggers; Index++) {
        if (Provider->LoggerMask & 1U << Index) {
            Sum.Level = max(Sum.Level, Provider->Filters[Index].Level);
            Sum.MatchAnyKeyword |= Provider->Filters[Index].MatchAnyKeyword;
            Sum.MatchAllKeyword &= Provider->Filters[Index].MatchAllKeyword;
        }
    }
    return Sum;
}

static VOID EtwpTellProvider(const ETW_REG_ENTRY *Provider, const GUID *Source, BOOLEAN Capture)
{
    const ULONG State = Provider->LoggerMask ? ETW_CONTROL_ENABLE : ETW_CONTROL_DISABLE;
    const ETW_FILTER Sum = EtwpCombineFilters(Provider);

    if (!Provider->IsClassic) {
        ((PETWENABLECALLBACK)Provider->Callback)(
            Source, Capture ? ETW_CONTROL_CAPTURE_STATE : State, Sum.Level, Sum.MatchAnyKeyword,
            Sum.MatchAllKeyword, NULL, Provider->CallbackContext);
    } else if (!Capture) {
        EtwpTellClassicProvider(Provider);
    }
}

static ETW_REG_ENTRY *EtwpTakeProviderToTell(VOID)
{
    FOR_EACH_ENTRY (ETW_REG_ENTRY, Provider, &EtwpProviders, Links) {
        if (Provider->MustBeTold) {
            Provider->MustBeTold = FALSE;
            return Provider;
        }
    }
    return NULL;
}

/* A callback may register and unregister providers, so none runs during a walk of the list. */
static VOID EtwpUpdateProviders(WMI_LOGGER_CONTEXT *Logger, const GUID *Guid, const GUID *Source,
                                BOOLEAN Capture)
{
    const BOOLEAN IsForAll = EtwpIsSameGuid(Guid, &EtwpEveryProvider);

    EtwpApplyRules(Logger, &EtwpProcessProvider);
    FOR_EACH_ENTRY (ETW_REG_ENTRY, Provider, &EtwpProviders, Links) {
        if ((IsForAll || EtwpIsSameGuid(Guid, &Provider->Guid)) &&
            EtwpApplyRules(Logger, Provider) && Provider->Callback) {
            Provider->MustBeTold = TRUE;
        }
    }
    for (const ETW_REG_ENTRY *Provider; (Provider = EtwpTakeProviderToTell()) != NULL;) {
        EtwpTellProvider(Provider, Source, Capture);
    }
}

static NTSTATUS EtwpChangeRule(WMI_LOGGER_CONTEXT *Logger, const ETW_ENABLE_NOTIFICATION *Request)
{
    ETW_RULE *Rule = EtwpFindRule(Logger, &Request->Header.DestinationGuid);

    if (Request->ControlCode == ETW_CONTROL_DISABLE) {
        if (!Rule) {
            return STATUS_WMI_GUID_NOT_FOUND;
        }
        RemoveEntryList(&Rule->Links);
        ExFreePool(Rule);
        return STATUS_SUCCESS;
    }
    if (!Rule) {
        Rule = MmAllocateZeroed(sizeof(*Rule), "EtwG");
        if (!Rule) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
        Rule->Guid = Request->Header.DestinationGuid;
        InsertTailList(&Logger->Rules, &Rule->Links);
    }
    Rule->Filter = (ETW_FILTER){
        .Level = Request->Level ? Request->Level : EVENT_MAX_LEVEL,
        .MatchAnyKeyword = Request->MatchAnyKeyword ? Request->MatchAnyKeyword : MAXULONG64,
        .MatchAllKeyword = Request->MatchAllKeyword,
    };
    return STATUS_SUCCESS;
}

NTSTATUS EtwpControlProvider(WMI_LOGGER_CONTEXT *Logger, const ETW_ENABLE_NOTIFICATION *Request)
{
    const BOOLEAN Capture = Request->ControlCode == ETW_CONTROL_CAPTURE_STATE;

    if (Request->ControlCode > ETW_CONTROL_CAPTURE_STATE) {
        return STATUS_INVALID_PARAMETER;
    }
    KiLockMutex(&EtwpProviderLock);
    const NTSTATUS Status = Capture ? STATUS_SUCCESS : EtwpChangeRule(Logger, Request);
    if (NT_SUCCESS(Status)) {
        EtwpUpdateProviders(Logger, &Request->Header.DestinationGuid, &Request->Header.SourceGuid,
                            Capture);
    }
    KiUnlockMutex(&EtwpProviderLock);
    return Status;
}

VOID EtwpDisableProviders(WMI_LOGGER_CONTEXT *Logger)
{
    KiLockMutex(&EtwpProviderLock);
    while (!IsListEmpty(&Logger->Rules)) {
        ExFreePool(CONTAINING_RECORD(RemoveHeadList(&Logger->Rules), ETW_RULE, Links));
    }
    EtwpUpdateProviders(Logger, &EtwpEveryProvider, &(GUID){0}, FALSE);
    KiUnlockMutex(&EtwpProviderLock);
}

VOID EtwpInsertProvider(ETW_REG_ENTRY *Provider)
{
    KiLockMutex(&EtwpProviderLock);
    const KIRQL Irql = KiLock(&EtwpProviderListLock);
    InsertTailList(&EtwpProviders, &Provider->Links);
    KiUnlock(&EtwpProviderListLock, Irql);

    for (ULONG Index = 0; Index < EtwpMaxLoggers; Index++) {
        if (EtwpLoggers[Index].Writers.IsOpen) {
            EtwpApplyRules(&EtwpLoggers[Index], Provider);
        }
    }
    if (Provider->LoggerMask && Provider->Callback) {
        EtwpTellProvider(Provider, &(GUID){0}, FALSE);
    }
    KiUnlockMutex(&EtwpProviderLock);
}

BOOLEAN EtwpRemoveProvider(ETW_REG_ENTRY *Provider)
{
    BOOLEAN IsListed = FALSE;

    KiLockMutex(&EtwpProviderLock);
    FOR_EACH_ENTRY (ETW_REG_ENTRY, Listed, &EtwpProviders, Links) {
        IsListed |= Listed == Provider;
    }
    if (IsListed) {
        const KIRQL Irql = KiLock(&EtwpProviderListLock);

        RemoveEntryList(&Provider->Links);
        KiUnlock(&EtwpProviderListLock, Irql);
    }
    KiUnlockMutex(&EtwpProviderLock);
    return IsListed;
}

VOID EtwpCheckProviders(const VOID *Base, SIZE_T Size)
{
    const KIRQL Irql = KiLock(&EtwpProviderListLock);

    FOR_EACH_ENTRY (ETW_REG_ENTRY, Provider, &EtwpProviders, Links) {
        KeCheckForRoutine(Provider->Callback, Base, Size);
    }
    KiUnlock(&EtwpProviderListLock, Irql);
}
