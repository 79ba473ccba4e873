/* Callbacks on the entry and the return of system services. */
#include "fakekernel/services.h"
#include "fakekernel/ke/service.h"
#include "fakekernel/trace/trace.h"

enum {
    RegisterArguments = sizeof(PVOID) == sizeof(ULONG64) ? 4 : 0
};

typedef struct _KSERVICE_DESCRIPTION {
    ULONG NameHash;
    ULONG ArgumentCount;
    const VOID *Routine;
} KSERVICE_DESCRIPTION;

typedef struct _KSERVICE_CALLBACK {
    TRACE_SERVICE_CALLBACK *_Atomic Routine;
    ULONG_PTR ProbeId;
    EX_RUNDOWN_REF Calls;
} KSERVICE_CALLBACK;

static const PCSTR KiServiceNames[] = {
#define SERVICE(Name, ...) #Name,
#include "fakekernel/services.inc"
};

KSERVICE_DESCRIPTION KiServicesTab[COUNT_OF(KiServiceNames)];

static struct {
    KSERVICE_CALLBACK Entry;
    KSERVICE_CALLBACK Return;
} KiSystemServiceTraceCallbackTable[COUNT_OF(KiServiceNames)];

static KMUTEX KiSystemServiceTraceCallbackLock;
static ULONG KiSystemServiceTraceCallbackCount;

VOID KiBuildServicesTab(VOID)
{
    KeInitializeMutex(&KiSystemServiceTraceCallbackLock, 0);
    for (ULONG Number = 0; Number < COUNT_OF(KiServicesTab); Number++) {
        KiServicesTab[Number] =
            (KSERVICE_DESCRIPTION){TraceHashServiceName(KiServiceNames[Number]),
                                   KiServiceArgumentCount(Number), KiServiceTable[Number]};
    }
}

static KSERVICE_CALLBACK *KiFindServiceCallback(PCSTR Name, BOOLEAN IsEntry)
{
    const ULONG Hash = TraceHashServiceName(Name);

    for (ULONG Number = 0; Number < COUNT_OF(KiServicesTab); Number++) {
        if (KiServicesTab[Number].NameHash == Hash) {
            return IsEntry ? &KiSystemServiceTraceCallbackTable[Number].Entry
                           : &KiSystemServiceTraceCallbackTable[Number].Return;
        }
    }
    return NULL;
}

static NTSTATUS KiAddServiceCallback(KSERVICE_CALLBACK *Slot, TRACE_SERVICE_CALLBACK *Routine,
                                     ULONG_PTR ProbeId)
{
    if (Slot->Routine) {
        return STATUS_ALREADY_REGISTERED;
    }
    Slot->ProbeId = ProbeId;
    Slot->Routine = Routine;
    KiSystemServiceTraceCallbackCount++;
    KiDynamicTraceMask |= KiTraceSystemServices;
    return STATUS_SUCCESS;
}

static NTSTATUS KiRemoveServiceCallback(KSERVICE_CALLBACK *Slot)
{
    if (!atomic_exchange(&Slot->Routine, NULL)) {
        return STATUS_NOT_FOUND;
    }
    if (--KiSystemServiceTraceCallbackCount == 0) {
        KiDynamicTraceMask &= ~(ULONG)KiTraceSystemServices;
    }
    ExWaitForRundownProtectionRelease(&Slot->Calls);
    ExInitializeRundownProtection(&Slot->Calls);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI KeSetSystemServiceCallback(PCSTR Name, BOOLEAN IsEntry,
                                          TRACE_SERVICE_CALLBACK *Callback, ULONG_PTR ProbeId)
{
    KSERVICE_CALLBACK *Slot = KiFindServiceCallback(Name, IsEntry);

    if (Callback && !KeIsValidTraceCallbackTarget((PVOID)Callback)) {
        return STATUS_ACCESS_DENIED;
    }
    if (!Slot) {
        return STATUS_NOT_FOUND;
    }
    KiLockMutex(&KiSystemServiceTraceCallbackLock);
    const NTSTATUS Status =
        Callback ? KiAddServiceCallback(Slot, Callback, ProbeId) : KiRemoveServiceCallback(Slot);
    KiUnlockMutex(&KiSystemServiceTraceCallbackLock);
    return Status;
}

static DECLSPEC_NOINLINE VOID KiCallServiceCallback(KSERVICE_CALLBACK *Slot, const VOID *Service,
                                                    ULONG Count, PULONG_PTR Registers,
                                                    ULONG RegisterCount, PVOID Stack)
{
    if (!Slot->Routine) {
        return;
    }
    KiHoldThread();
    if (ExAcquireRundownProtection(&Slot->Calls)) {
        TRACE_SERVICE_CALLBACK *Routine = Slot->Routine;

        __try {
            if (Routine) {
                Routine((ULONG_PTR)Service, (ULONG)Slot->ProbeId, Count, Registers, RegisterCount,
                        Stack);
            }
        } __except (KiFatalFilter(GetExceptionInformation())) {
        }
        ExReleaseRundownProtection(&Slot->Calls);
    }
    KiReleaseThread();
}

NTSTATUS KiTrackSystemCall(ULONG Number, const ULONG_PTR *Arguments)
{
    const KSERVICE_DESCRIPTION *Service = &KiServicesTab[Number];
    const ULONG Count = Service->ArgumentCount;
    ULONG_PTR Registers[RegisterArguments + 1];
    ULONG_PTR Copy[SERVICE_MAX_ARGUMENTS];

    RtlCopyMemory(Copy, Arguments, max(Count, RegisterArguments) * sizeof(*Copy));
    RtlCopyMemory(Registers, Copy, RegisterArguments * sizeof(*Copy));
    Registers[RegisterArguments] = (ULONG_PTR)Service->Routine;
    KiCallServiceCallback(&KiSystemServiceTraceCallbackTable[Number].Entry, Service->Routine, Count,
                          Registers, RegisterArguments, Copy + RegisterArguments);
    RtlCopyMemory(Copy, Registers, RegisterArguments * sizeof(*Copy));

    Registers[0] = (ULONG)KiCallService((PVOID)Registers[RegisterArguments], Copy, Count);
    KiCallServiceCallback(&KiSystemServiceTraceCallbackTable[Number].Return, Service->Routine, 1,
                          Registers, 1, Copy + RegisterArguments);
    return (NTSTATUS)Registers[0];
}

VOID KiCheckServiceCallbacks(const VOID *Base, SIZE_T Size)
{
    for (ULONG Number = 0; Number < COUNT_OF(KiServicesTab); Number++) {
        KeCheckForRoutine(KiSystemServiceTraceCallbackTable[Number].Entry.Routine, Base, Size);
        KeCheckForRoutine(KiSystemServiceTraceCallbackTable[Number].Return.Routine, Base, Size);
    }
}
