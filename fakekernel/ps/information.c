/* Querying and setting a process's and a thread's information classes. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/ps/psp.h"

/* The buffer of a query. */
typedef struct _PSP_QUERY {
    PVOID Buffer;
    ULONG Length;
    PULONG Needed;
} PSP_QUERY;

#define PspAnswer(Query, Type, ...)                                                                \
    ExReturnExactly((Query)->Buffer, (Query)->Length, &(Type){__VA_ARGS__}, sizeof(Type),          \
                    (Query)->Needed)

static NTSTATUS PspAnswerString(const PSP_QUERY *Query, PCUNICODE_STRING String)
{
    EX_REPLY Reply = ExStartReply(Query->Buffer, Query->Length, sizeof(UNICODE_STRING));
    UNICODE_STRING Copy;

    ExAppendString(&Reply, String, &Copy);
    ExWriteReply(&Reply, 0, &Copy, sizeof(Copy));
    return ExFinishReply(&Reply, STATUS_INFO_LENGTH_MISMATCH, Query->Needed);
}

/* All of a program's time counts as user time. */
static NTSTATUS PspAnswerTimes(const PSP_QUERY *Query, KERNEL_USER_TIMES Times, ULONG64 RunTime,
                               BOOLEAN IsSystem)
{
    (IsSystem ? &Times.KernelTime : &Times.UserTime)->QuadPart = (LONGLONG)RunTime;
    return ExReturnExactly(Query->Buffer, Query->Length, &Times, sizeof(Times), Query->Needed);
}

static ULONG64 PspRunTimeOf(PEPROCESS Process)
{
    const KIRQL Irql = KiLock(&PspLock);
    ULONG64 Time = Process->PastRunTime;

    FOR_EACH_ENTRY (ETHREAD, Thread, &Process->Threads, Links) {
        Time += Thread->HasLeft ? 0 : KeQueryRunTime(&Thread->Tcb);
    }
    KiUnlock(&PspLock, Irql);
    return Time;
}

static NTSTATUS PspQueryProcess(PEPROCESS Process, ULONG Class, const PSP_QUERY *Query)
{
    switch (Class) {
    case ProcessBasicInformation:
        return PspAnswer(Query, PROCESS_BASIC_INFORMATION, Process->ExitStatus, Process->Peb,
                         Process->Pcb.Affinity, Process->Pcb.BasePriority, (ULONG_PTR)Process->Id,
                         (ULONG_PTR)Process->ParentId);
    case ProcessTimes:
        return PspAnswerTimes(
            Query,
            (KERNEL_USER_TIMES){.CreateTime = Process->CreateTime, .ExitTime = Process->ExitTime},
            PspRunTimeOf(Process), Process == PsInitialSystemProcess);
    case ProcessHandleCount:
        return PspAnswer(Query, ULONG, ObCountHandles(Process));
    case ProcessSessionInformation:
        return PspAnswer(Query, PROCESS_SESSION_INFORMATION, 0);
    case ProcessDebugPort:
    case ProcessWow64Information:
        return PspAnswer(Query, PVOID, NULL);
    case ProcessImageFileName:
        return PspAnswerString(Query, &Process->ImagePath);
    case ProcessCommandLineInformation:
        return PspAnswerString(Query, &Process->CommandLine);
    default:
        return STATUS_INVALID_INFO_CLASS;
    }
}

NTSTATUS NTAPI NtQueryInformationProcess(HANDLE Handle, PROCESSINFOCLASS Class, PVOID Buffer,
                                         ULONG Length, PULONG Needed)
{
    PEPROCESS Process;
    NTSTATUS Status =
        ObReferenceForCaller(Handle, PROCESS_QUERY_LIMITED_INFORMATION, &PspProcessType, &Process);

    if (NT_SUCCESS(Status)) {
        Status = PspQueryProcess(Process, Class, &(PSP_QUERY){Buffer, Length, Needed});
        ObDereferenceObject(Process);
    }
    return Status;
}

static NTSTATUS PspQueryThread(PETHREAD Thread, ULONG Class, const PSP_QUERY *Query)
{
    const KTHREAD *Tcb = &Thread->Tcb;

    switch (Class) {
    case ThreadBasicInformation:
        return PspAnswer(Query, THREAD_BASIC_INFORMATION, PsGetThreadExitStatus(Thread), Tcb->Teb,
                         Tcb->Cid, Tcb->UserAffinity, Tcb->Priority, Tcb->BaseIncrement);
    case ThreadTimes:
        return PspAnswerTimes(
            Query,
            (KERNEL_USER_TIMES){.CreateTime = Thread->CreateTime, .ExitTime = Thread->ExitTime},
            KeQueryRunTime(Tcb), PsIsSystemThread(Thread));
    case ThreadQuerySetWin32StartAddress:
        return PspAnswer(Query, PVOID, (PVOID)Thread->StartRoutine);
    case ThreadAmILastThread:
        return PspAnswer(Query, ULONG, PsGetCurrentProcess()->LiveThreads == 1);
    case ThreadIsIoPending:
        return PspAnswer(Query, ULONG, !IsListEmpty(&Thread->IrpList));
    case ThreadIsTerminated:
        return PspAnswer(Query, ULONG, PsIsThreadTerminating(Thread));
    case ThreadSuspendCount:
        return PspAnswer(Query, ULONG, Tcb->SuspendCount);
    default:
        return STATUS_INVALID_INFO_CLASS;
    }
}

NTSTATUS NTAPI NtQueryInformationThread(HANDLE Handle, THREADINFOCLASS Class, PVOID Buffer,
                                        ULONG Length, PULONG Needed)
{
    PETHREAD Thread;
    NTSTATUS Status =
        ObReferenceForCaller(Handle, THREAD_QUERY_LIMITED_INFORMATION, &PspThreadType, &Thread);

    if (NT_SUCCESS(Status)) {
        Status = PspQueryThread(Thread, Class, &(PSP_QUERY){Buffer, Length, Needed});
        ObDereferenceObject(Thread);
    }
    return Status;
}

/* The buffer of a class that can be set. */
typedef union _PSP_SETTING {
    KPRIORITY Priority;
    KAFFINITY Affinity;
} PSP_SETTING;

static NTSTATUS PspCaptureSetting(PSP_SETTING *Setting, const VOID *Buffer, ULONG Length,
                                  BOOLEAN IsAffinity)
{
    if (Length != (IsAffinity ? sizeof(KAFFINITY) : sizeof(KPRIORITY))) {
        return STATUS_INFO_LENGTH_MISMATCH;
    }
    return ExCopyFromCaller(Setting, Buffer, Length);
}

static BOOLEAN PspIsSubset(KAFFINITY Affinity, KAFFINITY Allowed)
{
    return Affinity != 0 && (Affinity & ~Allowed) == 0;
}

static BOOLEAN PspIsPriority(KPRIORITY Priority)
{
    return Priority > LOW_PRIORITY && Priority <= HIGH_PRIORITY;
}

static NTSTATUS PspSetThread(PKTHREAD Thread, THREADINFOCLASS Class, PSP_SETTING Setting)
{
    if (Class == ThreadAffinityMask && PspIsSubset(Setting.Affinity, Thread->Process->Affinity)) {
        KeSetAffinityThread(Thread, Setting.Affinity);
    } else if (Class == ThreadPriority && PspIsPriority(Setting.Priority)) {
        KeSetPriorityThread(Thread, Setting.Priority);
    } else if (Class == ThreadBasePriority) {
        KeSetBasePriorityThread(Thread, Setting.Priority);
    } else {
        return STATUS_INVALID_PARAMETER;
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtSetInformationThread(HANDLE Handle, THREADINFOCLASS Class, PVOID Buffer,
                                      ULONG Length)
{
    PSP_SETTING Setting = {0};
    PETHREAD Thread;

    if (Class != ThreadPriority && Class != ThreadBasePriority && Class != ThreadAffinityMask) {
        return STATUS_INVALID_INFO_CLASS;
    }
    NTSTATUS Status = PspCaptureSetting(&Setting, Buffer, Length, Class == ThreadAffinityMask);
    if (NT_SUCCESS(Status)) {
        Status =
            ObReferenceForCaller(Handle, THREAD_SET_LIMITED_INFORMATION, &PspThreadType, &Thread);
    }
    if (NT_SUCCESS(Status)) {
        Status = PspSetThread(&Thread->Tcb, Class, Setting);
        ObDereferenceObject(Thread);
    }
    return Status;
}

static NTSTATUS PspSetProcess(PEPROCESS Process, BOOLEAN IsAffinity, PSP_SETTING Setting)
{
    if (IsAffinity ? !PspIsSubset(Setting.Affinity, KiAllProcessors())
                   : !PspIsPriority(Setting.Priority)) {
        return STATUS_INVALID_PARAMETER;
    }
    const KIRQL Irql = KiLock(&PspLock);
    if (IsAffinity) {
        Process->Pcb.Affinity = Setting.Affinity;
    } else {
        Process->Pcb.BasePriority = Setting.Priority;
    }
    FOR_EACH_ENTRY (ETHREAD, Thread, &Process->Threads, Links) {
        if (IsAffinity) {
            KeSetAffinityThread(&Thread->Tcb, Setting.Affinity);
        } else {
            KeSetBasePriorityThread(&Thread->Tcb, Thread->Tcb.BaseIncrement);
        }
    }
    KiUnlock(&PspLock, Irql);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtSetInformationProcess(HANDLE Handle, PROCESSINFOCLASS Class, PVOID Buffer,
                                       ULONG Length)
{
    PSP_SETTING Setting = {0};
    PEPROCESS Process;

    if (Class != ProcessBasePriority && Class != ProcessAffinityMask) {
        return STATUS_INVALID_INFO_CLASS;
    }
    NTSTATUS Status = PspCaptureSetting(&Setting, Buffer, Length, Class == ProcessAffinityMask);
    if (NT_SUCCESS(Status)) {
        Status = PspReferenceUserProcess(Handle, PROCESS_SET_INFORMATION, &Process);
    }
    if (NT_SUCCESS(Status)) {
        Status = PspSetProcess(Process, Class == ProcessAffinityMask, Setting);
        ObDereferenceObject(Process);
    }
    return Status;
}
