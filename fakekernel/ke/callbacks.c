/* Drivers' routines for NMIs and bugchecks. Both run when no lock can be taken. */
#include "fakekernel/ke/ke.h"

enum {
    NmiCallbackLimit = 32,
    GroupLimit = sizeof(PVOID) == 8 ? 20 : 1,
};

typedef struct _KNMI_CALLBACK {
    _Atomic(PNMI_CALLBACK) Routine; /* set last, and cleared first */
    PVOID Context;
} KNMI_CALLBACK;

/* A set of CPUs, with a word for each group. */
typedef struct _KAFFINITY_EX {
    USHORT Count;
    USHORT Size;
    ULONG Reserved;
    KAFFINITY Bitmap[GroupLimit];
} KAFFINITY_EX;

static KSPIN_LOCK KiCallbackLock; /* for those who change the callbacks */
static KNMI_CALLBACK KiNmiCallbacks[NmiCallbackLimit];
static _Atomic ULONG KiProcessorsInNmi;
static STATIC_LIST(KiBugCheckCallbacks);

PVOID NTAPI KeRegisterNmiCallback(PNMI_CALLBACK Routine, PVOID Context)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlKeApcLte2, NULL);
    const KIRQL Irql = KiLock(&KiCallbackLock);
    KNMI_CALLBACK *Free = NULL;

    for (ULONG Index = 0; !Free && Index < NmiCallbackLimit; Index++) {
        if (!KiNmiCallbacks[Index].Routine) {
            Free = &KiNmiCallbacks[Index];
            Free->Context = Context;
            Free->Routine = Routine;
        }
    }
    KiUnlock(&KiCallbackLock, Irql);
    return Free;
}

NTSTATUS NTAPI KeDeregisterNmiCallback(PVOID Handle)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlKeApcLte2, Handle);
    const KIRQL Irql = KiLock(&KiCallbackLock);
    NTSTATUS Status = STATUS_INVALID_HANDLE;

    for (ULONG Index = 0; Index < NmiCallbackLimit; Index++) {
        if (Handle == &KiNmiCallbacks[Index] && KiNmiCallbacks[Index].Routine) {
            KiNmiCallbacks[Index].Routine = NULL;
            Status = STATUS_SUCCESS;
        }
    }
    while (KiProcessorsInNmi != 0) {
        KiPause();
    }
    KiUnlock(&KiCallbackLock, Irql);
    return Status;
}

BOOLEAN KiCallNmiCallbacks(VOID)
{
    BOOLEAN Handled = FALSE;

    KiProcessorsInNmi++;
    for (ULONG Index = NmiCallbackLimit; Index-- > 0;) {
        const PNMI_CALLBACK Routine = KiNmiCallbacks[Index].Routine;

        if (Routine && Routine(KiNmiCallbacks[Index].Context, Handled)) {
            Handled = TRUE;
        }
    }
    KiProcessorsInNmi--;
    return Handled;
}

VOID NTAPI KeInitializeAffinityEx(KAFFINITY_EX *Affinity)
{
    *Affinity = (KAFFINITY_EX){.Count = 1, .Size = GroupLimit};
}

VOID NTAPI KeAddProcessorAffinityEx(KAFFINITY_EX *Affinity, ULONG Index)
{
    if (Index < (ULONG)KeNumberProcessors) {
        Affinity->Bitmap[0] |= KiAffinityOf(Index);
    }
}

VOID NTAPI HalSendNMI(const KAFFINITY_EX *Affinity)
{
    KiInterruptProcessors(Affinity->Bitmap[0] & KiAllProcessors(), KiRequestNmi);
}

BOOLEAN NTAPI KeRegisterBugCheckCallback(PKBUGCHECK_CALLBACK_RECORD Record,
                                         PKBUGCHECK_CALLBACK_ROUTINE Routine, PVOID Buffer,
                                         ULONG Length, PUCHAR Component)
{
    const KIRQL Irql = KiLockAtIrql(&KiCallbackLock, HIGH_LEVEL);
    const BOOLEAN IsNew = Record->State == BufferEmpty;

    if (IsNew) {
        *Record = (KBUGCHECK_CALLBACK_RECORD){
            .CallbackRoutine = Routine,
            .Buffer = Buffer,
            .Length = Length,
            .Component = Component,
            .State = BufferInserted,
        };
        InsertHeadList(&KiBugCheckCallbacks, &Record->Entry);
    }
    KiUnlock(&KiCallbackLock, Irql);
    return IsNew;
}

BOOLEAN NTAPI KeDeregisterBugCheckCallback(PKBUGCHECK_CALLBACK_RECORD Record)
{
    const KIRQL Irql = KiLockAtIrql(&KiCallbackLock, HIGH_LEVEL);
    const BOOLEAN WasRegistered = Record->State == BufferInserted;

    if (WasRegistered) {
        Record->State = BufferEmpty;
        RemoveEntryList(&Record->Entry);
    }
    KiUnlock(&KiCallbackLock, Irql);
    return WasRegistered;
}

VOID KiCallBugCheckCallbacks(VOID)
{
    FOR_EACH_ENTRY (KBUGCHECK_CALLBACK_RECORD, Record, &KiBugCheckCallbacks, Entry) {
        KiSetIrql(HIGH_LEVEL);
        Record->State = BufferStarted;
        Record->CallbackRoutine(Record->Buffer, Record->Length);
        Record->State = BufferFinished;
    }
}

VOID KeCheckForCallbacks(const VOID *Start, SIZE_T Size)
{
    const KIRQL Irql = KiLockAtIrql(&KiCallbackLock, HIGH_LEVEL);

    for (ULONG Index = 0; Index < NmiCallbackLimit; Index++) {
        KeCheckForRoutine((PVOID)KiNmiCallbacks[Index].Routine, Start, Size);
    }
    FOR_EACH_ENTRY (KBUGCHECK_CALLBACK_RECORD, Record, &KiBugCheckCallbacks, Entry) {
        KeCheckForRoutine((PVOID)Record->CallbackRoutine, Start, Size);
    }
    KiUnlock(&KiCallbackLock, Irql);
}
