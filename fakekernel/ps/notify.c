/* Telling drivers of processes, threads and images. */
#include "fakekernel/ps/psp.h"

enum {
    RoutineLimit = 64,
    PsCreateProcessNotifySubsystems = 0,
    PsCreateThreadNotifyNonSystem = 0,
    PsCreateThreadNotifySubsystems = 1,
    PsImageNotifyConflictingArchitecture = 0x1,
};

typedef enum _PSP_NOTIFY_KIND {
    NotifyProcess,
    NotifyProcessEx,
    NotifyThread,
    NotifyUserThread, /* called in the new thread */
    NotifyImage,
    NotifyKindCount,
} PSP_NOTIFY_KIND;

/* Removing a routine waits for calls to it, through the slot's count. */
typedef struct _PSP_NOTIFY_SLOT {
    _Atomic(PVOID) Routine;
    _Atomic ULONG Callers;
} PSP_NOTIFY_SLOT;

typedef struct _PSP_NOTIFY_TABLE {
    _Atomic ULONG Used; /* No later slot has ever held a routine. */
    PSP_NOTIFY_SLOT Slots[RoutineLimit];
} PSP_NOTIFY_TABLE;

static PSP_NOTIFY_TABLE PspNotifyTables[NotifyKindCount];
static KSPIN_LOCK PspNotifyLock;

static PSP_NOTIFY_SLOT *PspFindRoutine(PSP_NOTIFY_TABLE *Table, const VOID *Routine)
{
    for (ULONG Index = 0; Index < Table->Used; Index++) {
        if (Table->Slots[Index].Routine == Routine) {
            return &Table->Slots[Index];
        }
    }
    return NULL;
}

static PSP_NOTIFY_SLOT *PspReplaceRoutine(PSP_NOTIFY_KIND Kind, const VOID *Old, PVOID New)
{
    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlPsPassive, NULL);
    const KIRQL Irql = KiLock(&PspNotifyLock);
    PSP_NOTIFY_TABLE *Table = &PspNotifyTables[Kind];
    PSP_NOTIFY_SLOT *Slot = PspFindRoutine(Table, Old);

    if (!Slot && !Old && Table->Used < RoutineLimit) {
        Slot = &Table->Slots[Table->Used++];
    }
    if (Slot) {
        Slot->Routine = New;
    }
    KiUnlock(&PspNotifyLock, Irql);
    return Slot;
}

static NTSTATUS PspAddRoutine(PSP_NOTIFY_KIND Kind, PVOID Routine)
{
    return PspReplaceRoutine(Kind, NULL, Routine) ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

static NTSTATUS PspRemoveRoutine(PSP_NOTIFY_KIND Kind, PVOID Routine)
{
    const PSP_NOTIFY_SLOT *Slot = PspReplaceRoutine(Kind, Routine, NULL);

    while (Slot && Slot->Callers != 0) {
        KiSleepBriefly();
    }
    return Slot ? STATUS_SUCCESS : STATUS_PROCEDURE_NOT_FOUND;
}

static NTSTATUS PspSetProcessRoutine(PSP_NOTIFY_KIND Kind, PVOID Routine, BOOLEAN Remove)
{
    if (Remove) {
        return PspRemoveRoutine(Kind, Routine);
    }
    if (PspFindRoutine(&PspNotifyTables[Kind], Routine) ||
        !NT_SUCCESS(PspAddRoutine(Kind, Routine))) {
        return STATUS_INVALID_PARAMETER;
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI PsSetCreateProcessNotifyRoutine(PCREATE_PROCESS_NOTIFY_ROUTINE Routine,
                                               BOOLEAN Remove)
{
    return PspSetProcessRoutine(NotifyProcess, (PVOID)Routine, Remove);
}

NTSTATUS NTAPI PsSetCreateProcessNotifyRoutineEx(PCREATE_PROCESS_NOTIFY_ROUTINE_EX Routine,
                                                 BOOLEAN Remove)
{
    return PspSetProcessRoutine(NotifyProcessEx, (PVOID)Routine, Remove);
}

NTSTATUS NTAPI PsSetCreateProcessNotifyRoutineEx2(ULONG Type, PVOID Routine, BOOLEAN Remove)
{
    return Type == PsCreateProcessNotifySubsystems
               ? PspSetProcessRoutine(NotifyProcessEx, Routine, Remove)
               : STATUS_INVALID_PARAMETER;
}

NTSTATUS NTAPI PsSetCreateThreadNotifyRoutine(PCREATE_THREAD_NOTIFY_ROUTINE Routine)
{
    return PspAddRoutine(NotifyThread, (PVOID)Routine);
}

NTSTATUS NTAPI PsSetCreateThreadNotifyRoutineEx(ULONG Type, PVOID Routine)
{
    if (Type > PsCreateThreadNotifySubsystems) {
        return STATUS_INVALID_PARAMETER;
    }
    return PspAddRoutine(Type == PsCreateThreadNotifyNonSystem ? NotifyUserThread : NotifyThread,
                         Routine);
}

NTSTATUS NTAPI PsRemoveCreateThreadNotifyRoutine(PCREATE_THREAD_NOTIFY_ROUTINE Routine)
{
    const NTSTATUS Status = PspRemoveRoutine(NotifyThread, (PVOID)Routine);

    return NT_SUCCESS(Status) ? Status : PspRemoveRoutine(NotifyUserThread, (PVOID)Routine);
}

NTSTATUS NTAPI PsSetLoadImageNotifyRoutine(PLOAD_IMAGE_NOTIFY_ROUTINE Routine)
{
    return PspAddRoutine(NotifyImage, (PVOID)Routine);
}

NTSTATUS NTAPI PsSetLoadImageNotifyRoutineEx(PLOAD_IMAGE_NOTIFY_ROUTINE Routine, ULONG_PTR Flags)
{
    return Flags & ~(ULONG_PTR)PsImageNotifyConflictingArchitecture
               ? STATUS_INVALID_PARAMETER_2
               : PspAddRoutine(NotifyImage, (PVOID)Routine);
}

NTSTATUS NTAPI PsRemoveLoadImageNotifyRoutine(PLOAD_IMAGE_NOTIFY_ROUTINE Routine)
{
    return PspRemoveRoutine(NotifyImage, (PVOID)Routine);
}

/* Every kind of routine takes three arguments of a word or less. */
static VOID PspCallRoutines(PSP_NOTIFY_KIND Kind, PVOID First, PVOID Second, PVOID Third)
{
    PSP_NOTIFY_TABLE *Table = &PspNotifyTables[Kind];

    for (ULONG Index = 0; Index < Table->Used; Index++) {
        PSP_NOTIFY_SLOT *Slot = &Table->Slots[Index];

        KeEnterCriticalRegion();
        Slot->Callers++;
        const PKNORMAL_ROUTINE Routine = Slot->Routine;
        if (Routine) {
            Routine(First, Second, Third);
        }
        Slot->Callers--;
        KeLeaveCriticalRegion();
    }
}

VOID PspNotifyProcess(PEPROCESS Process, PPS_CREATE_NOTIFY_INFO Information)
{
    PspCallRoutines(NotifyProcess, Process->ParentId, Process->Id,
                    (PVOID)(ULONG_PTR)(Information != NULL));
    PspCallRoutines(NotifyProcessEx, Process, Process->Id, Information);
}

static VOID PspCallThreadRoutines(PSP_NOTIFY_KIND Kind, const KTHREAD *Thread, BOOLEAN Created)
{
    PspCallRoutines(Kind, Thread->Cid.UniqueProcess, Thread->Cid.UniqueThread,
                    (PVOID)(ULONG_PTR)Created);
}

VOID PspNotifyThread(const ETHREAD *Thread, BOOLEAN Created)
{
    PspCallThreadRoutines(NotifyThread, &Thread->Tcb, Created);
    if (!Created && Thread->Tcb.Teb) {
        PspCallThreadRoutines(NotifyUserThread, &Thread->Tcb, FALSE);
    }
}

VOID PspNotifyInUserThread(VOID)
{
    PspCallThreadRoutines(NotifyUserThread, KeGetCurrentThread(), TRUE);
}

static VOID PspNotifyImage(PUNICODE_STRING Name, HANDLE ProcessId, PFILE_OBJECT File, PVOID Base,
                           SIZE_T Size)
{
    IMAGE_INFO_EX Information = {
        .Size = sizeof(Information),
        .ImageInfo =
            {
                .ImageAddressingMode = IMAGE_ADDRESSING_MODE_32BIT, /* also on x64 */
                .SystemModeImage = ProcessId == NULL,
                .ExtendedInfoPresent = File != NULL,
                .ImageBase = Base,
                .ImageSize = Size,
            },
        .FileObject = File,
    };

    PspCallRoutines(NotifyImage, Name, ProcessId, &Information.ImageInfo);
}

VOID PsNotifyImageLoad(PUNICODE_STRING Name, PVOID Base, SIZE_T Size)
{
    PspNotifyImage(Name, NULL, NULL, Base, Size);
}

VOID PsNotifyUserImage(PEPROCESS Process, PFILE_OBJECT File, PVOID Base, SIZE_T Size)
{
    UNICODE_STRING Name = {0};

    if (PspNotifyTables[NotifyImage].Used != 0) {
        const BOOLEAN HasName = File && NT_SUCCESS(ObQueryFullName(File, &Name));

        PspNotifyImage(HasName ? &Name : NULL, Process->Id, File, Base, Size);
        RtlFreeUnicodeString(&Name);
    }
}

VOID PspCheckNotifyRoutines(const VOID *Base, SIZE_T Size)
{
    for (ULONG Kind = 0; Kind < NotifyKindCount; Kind++) {
        for (ULONG Index = 0; Index < PspNotifyTables[Kind].Used; Index++) {
            KeCheckForRoutine(PspNotifyTables[Kind].Slots[Index].Routine, Base, Size);
        }
    }
}
