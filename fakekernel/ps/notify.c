/* Telling drivers of new threads and images. */
#include "fakekernel/ps/ps.h"

enum {
    RoutineLimit = 8
};

/* Removing a routine waits for calls to it, through the slot's count. */
typedef struct _PS_NOTIFY_SLOT {
    _Atomic(PVOID) Routine;
    _Atomic ULONG Callers;
} PS_NOTIFY_SLOT;

static PS_NOTIFY_SLOT PspThreadRoutines[RoutineLimit];
static PS_NOTIFY_SLOT PspImageRoutines[RoutineLimit];

static PS_NOTIFY_SLOT *PspReplaceRoutine(PS_NOTIFY_SLOT *Slots, PVOID Old, PVOID New)
{
    for (PS_NOTIFY_SLOT *Slot = Slots; Slot < Slots + RoutineLimit; Slot++) {
        PVOID Expected = Old;

        if (atomic_compare_exchange_strong(&Slot->Routine, &Expected, New)) {
            return Slot;
        }
    }
    return NULL;
}

static NTSTATUS PspAddRoutine(PS_NOTIFY_SLOT *Slots, PVOID Routine)
{
    return PspReplaceRoutine(Slots, NULL, Routine) ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

static NTSTATUS PspRemoveRoutine(PS_NOTIFY_SLOT *Slots, PVOID Routine)
{
    const PS_NOTIFY_SLOT *Slot = PspReplaceRoutine(Slots, Routine, NULL);
    LARGE_INTEGER Interval = {.QuadPart = -TIME_UNITS_PER_MILLISECOND};

    while (Slot && Slot->Callers != 0) {
        KeDelayExecutionThread(KernelMode, FALSE, &Interval);
    }
    return Slot ? STATUS_SUCCESS : STATUS_PROCEDURE_NOT_FOUND;
}

NTSTATUS NTAPI PsSetCreateThreadNotifyRoutine(PCREATE_THREAD_NOTIFY_ROUTINE Routine)
{
    return PspAddRoutine(PspThreadRoutines, (PVOID)Routine);
}

NTSTATUS NTAPI PsRemoveCreateThreadNotifyRoutine(PCREATE_THREAD_NOTIFY_ROUTINE Routine)
{
    return PspRemoveRoutine(PspThreadRoutines, (PVOID)Routine);
}

NTSTATUS NTAPI PsSetLoadImageNotifyRoutine(PLOAD_IMAGE_NOTIFY_ROUTINE Routine)
{
    return PspAddRoutine(PspImageRoutines, (PVOID)Routine);
}

NTSTATUS NTAPI PsRemoveLoadImageNotifyRoutine(PLOAD_IMAGE_NOTIFY_ROUTINE Routine)
{
    return PspRemoveRoutine(PspImageRoutines, (PVOID)Routine);
}

VOID PsNotifyThread(HANDLE ThreadId, BOOLEAN Created)
{
    for (PS_NOTIFY_SLOT *Slot = PspThreadRoutines; Slot < PspThreadRoutines + RoutineLimit;
         Slot++) {
        Slot->Callers++;
        const PCREATE_THREAD_NOTIFY_ROUTINE Routine = Slot->Routine;
        if (Routine) {
            Routine(PsGetProcessId(PsInitialSystemProcess), ThreadId, Created);
        }
        Slot->Callers--;
    }
}

VOID PsNotifyImageLoad(PUNICODE_STRING Name, PVOID Base, SIZE_T Size)
{
    IMAGE_INFO Information = {
        .ImageAddressingMode = IMAGE_ADDRESSING_MODE_32BIT, /* also on x64 */
        .SystemModeImage = TRUE,
        .ImageBase = Base,
        .ImageSize = Size,
    };

    for (PS_NOTIFY_SLOT *Slot = PspImageRoutines; Slot < PspImageRoutines + RoutineLimit; Slot++) {
        Slot->Callers++;
        const PLOAD_IMAGE_NOTIFY_ROUTINE Routine = Slot->Routine;
        if (Routine) {
            Routine(Name, NULL, &Information);
        }
        Slot->Callers--;
    }
}
