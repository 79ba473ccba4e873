/* A provider's registration, what it may set and ask, and threads' activities. */
#include "fakekernel/etw/internal.h"

NTSTATUS EtwpRegisterProvider(const GUID *Guid, BOOLEAN IsClassic, PVOID Callback, PVOID Context,
                              PREGHANDLE Handle)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierWaitIrql, Guid);
    ETW_REG_ENTRY *Provider = MmAllocateZeroed(sizeof(*Provider), "EtwR");

    /* The callback may run before this returns, and use the handle. */
    *Handle = (ULONG_PTR)Provider;
    if (!Provider) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Provider->Guid = *Guid;
    Provider->IsClassic = IsClassic;
    Provider->Callback = Callback;
    Provider->CallbackContext = Context;
    EtwpInsertProvider(Provider);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI EtwRegister(LPCGUID ProviderId, PETWENABLECALLBACK EnableCallback,
                           PVOID CallbackContext, PREGHANDLE RegHandle)
{
    return EtwpRegisterProvider(ProviderId, FALSE, (PVOID)EnableCallback, CallbackContext,
                                RegHandle);
}

NTSTATUS NTAPI EtwUnregister(REGHANDLE RegHandle)
{
    ETW_REG_ENTRY *Provider = EtwpProviderOf(RegHandle);

    if (!EtwpRemoveProvider(Provider)) {
        return STATUS_INVALID_HANDLE;
    }
    if (Provider->Traits) {
        ExFreePool((PVOID)Provider->Traits);
    }
    ExFreePool(Provider);
    return STATUS_SUCCESS;
}

/* They are their own size in 16 bits, a name, and then traits that only a reader looks into. */
static NTSTATUS EtwpSetTraits(ETW_REG_ENTRY *Provider, const UCHAR *Traits, ULONG Size)
{
    const USHORT *None = NULL;

    if (!Traits || Size <= sizeof(USHORT) || load16(Traits) != Size) {
        return STATUS_INVALID_PARAMETER;
    }
    PUSHORT Copy = MmAllocateZeroed(Size, "EtwT");
    if (!Copy) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    RtlCopyMemory(Copy, Traits, Size);
    if (!atomic_compare_exchange_strong(&Provider->Traits, &None, Copy)) {
        ExFreePool(Copy);
        return STATUS_ALREADY_REGISTERED;
    }
    Provider->UsesDescriptorType = TRUE;
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI EtwSetInformation(REGHANDLE RegHandle, EVENT_INFO_CLASS InformationClass,
                                 PVOID EventInformation, ULONG InformationLength)
{
    ETW_REG_ENTRY *Provider = EtwpProviderOf(RegHandle);

    if (!Provider) {
        return STATUS_INVALID_HANDLE;
    }
    switch (InformationClass) {
    case EventProviderSetTraits:
        return EtwpSetTraits(Provider, EventInformation, InformationLength);
    case EventProviderUseDescriptorType:
        if (!EventInformation || InformationLength != sizeof(BOOLEAN)) {
            return STATUS_INVALID_PARAMETER;
        }
        Provider->UsesDescriptorType = *(PBOOLEAN)EventInformation != FALSE;
        return STATUS_SUCCESS;
    default:
        return STATUS_INVALID_DEVICE_REQUEST;
    }
}

BOOLEAN EtwpLoggerWants(const ETW_REG_ENTRY *Provider, ULONG Index, UCHAR Level, ULONG64 Keyword)
{
    const ETW_FILTER *Filter = &Provider->Filters[Index];

    return (Provider->LoggerMask & 1U << Index) && Level <= Filter->Level &&
           (Keyword == 0 || ((Keyword & Filter->MatchAnyKeyword) &&
                             (Keyword & Filter->MatchAllKeyword) == Filter->MatchAllKeyword));
}

BOOLEAN NTAPI EtwProviderEnabled(REGHANDLE RegHandle, UCHAR Level, ULONGLONG Keyword)
{
    const ETW_REG_ENTRY *Provider = EtwpProviderOf(RegHandle);

    for (ULONG Index = 0; Provider && Provider->LoggerMask >> Index; Index++) {
        if (EtwpLoggerWants(Provider, Index, Level, Keyword)) {
            return TRUE;
        }
    }
    return FALSE;
}

BOOLEAN NTAPI EtwEventEnabled(REGHANDLE RegHandle, PCEVENT_DESCRIPTOR EventDescriptor)
{
    return EtwProviderEnabled(RegHandle, EventDescriptor->Level, EventDescriptor->Keyword);
}

/* As on Windows, it is unique only until the next boot. */
static GUID EtwpCreateActivityId(VOID)
{
    static _Atomic ULONG Count;
    GUID Id = {.Data1 = ++Count};
    LARGE_INTEGER Time;

    KeQuerySystemTimePrecise(&Time);
    RtlCopyMemory(Id.Data4, &Time, sizeof(Id.Data4));
    return Id;
}

NTSTATUS NTAPI EtwActivityIdControl(ULONG ControlCode, LPGUID ActivityId)
{
    GUID *Current = &PsGetCurrentThread()->ActivityId;
    const GUID Before = *Current;

    switch (ControlCode) {
    case EVENT_ACTIVITY_CTRL_CREATE_ID:
        *ActivityId = EtwpCreateActivityId();
        return STATUS_SUCCESS;
    case EVENT_ACTIVITY_CTRL_SET_ID:
        *Current = *ActivityId;
        return STATUS_SUCCESS;
    case EVENT_ACTIVITY_CTRL_GET_ID:
        break;
    case EVENT_ACTIVITY_CTRL_GET_SET_ID:
        *Current = *ActivityId;
        break;
    case EVENT_ACTIVITY_CTRL_CREATE_SET_ID:
        *Current = EtwpCreateActivityId();
        break;
    default:
        return STATUS_INVALID_PARAMETER;
    }
    *ActivityId = Before;
    return STATUS_SUCCESS;
}
