/*
 * Mutants, and mutexes. A mutex is a mutant that holds back its owner's normal APCs, and that its
 * owner may not abandon by ending.
 */
#include "fakekernel/ke/ke.h"

NTSTATUS KiAcquireMutant(PKMUTANT Mutant, PKTHREAD Thread)
{
    const BOOLEAN WasAbandoned = Mutant->Abandoned;

    if (Mutant->Header.SignalState-- == 1) {
        Mutant->OwnerThread = Thread;
        Mutant->Abandoned = FALSE;
        Thread->CriticalRegions += Mutant->ApcDisable;
        InsertTailList(&Thread->OwnedMutants, &Mutant->MutantListEntry);
    }
    return WasAbandoned ? STATUS_ABANDONED_WAIT_0 : STATUS_WAIT_0;
}

static VOID KiFreeMutant(PKMUTANT Mutant)
{
    if (Mutant->OwnerThread) {
        RemoveEntryList(&Mutant->MutantListEntry);
        Mutant->OwnerThread->CriticalRegions -= Mutant->ApcDisable;
        Mutant->OwnerThread = NULL;
        KiRequestApcIfPending();
    }
    Mutant->Header.SignalState = 1;
    KiWakeWaiters(&Mutant->Header);
}

VOID KiAbandonMutants(PKTHREAD Thread)
{
    while (!IsListEmpty(&Thread->OwnedMutants)) {
        PKMUTANT Mutant = CONTAINING_RECORD(Thread->OwnedMutants.Flink, KMUTANT, MutantListEntry);

        Mutant->Abandoned = TRUE;
        KiFreeMutant(Mutant);
    }
}

VOID NTAPI KeInitializeMutant(PRKMUTANT Mutant, BOOLEAN InitialOwner)
{
    *Mutant = (KMUTANT){0};
    KiInitializeHeader(&Mutant->Header, MutantObject, sizeof(*Mutant), 1);
    if (InitialOwner) {
        const KIRQL Irql = KiLock(&KiDispatcherLock);

        KiAcquireMutant(Mutant, KeGetCurrentThread());
        KiUnlock(&KiDispatcherLock, Irql);
    }
}

VOID NTAPI KeInitializeMutex(PRKMUTEX Mutex, ULONG Level)
{
    KeInitializeMutant(Mutex, FALSE);
    Mutex->ApcDisable = 1;
}

/* Any thread may abandon a mutant, whoever owns it. */
LONG NTAPI KeReleaseMutant(PRKMUTANT Mutant, KPRIORITY Increment, BOOLEAN Abandon, BOOLEAN Wait)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierIrqlKeDispatchLte, Mutant);
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const LONG Previous = Mutant->Header.SignalState;

    if (Abandon) {
        Mutant->Abandoned = TRUE;
        KiFreeMutant(Mutant);
    } else if (Mutant->OwnerThread != KeGetCurrentThread()) {
        const NTSTATUS Status = Mutant->Abandoned ? STATUS_ABANDONED : STATUS_MUTANT_NOT_OWNED;

        KiUnlock(&KiDispatcherLock, Irql);
        ExRaiseStatus(Status);
    } else if (++Mutant->Header.SignalState == 1) {
        KiFreeMutant(Mutant);
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

LONG NTAPI KeReleaseMutex(PRKMUTEX Mutex, BOOLEAN Wait)
{
    return KeReleaseMutant(Mutex, 0, FALSE, Wait);
}

LONG NTAPI KeReadStateMutex(PRKMUTEX Mutex)
{
    return Mutex->Header.SignalState;
}
