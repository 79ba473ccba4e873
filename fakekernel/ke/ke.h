/* The kernel proper: CPUs, threads, waits, DPCs, APCs and time. */
#pragma once

#include "fakekernel/arch/arch.h"
#include "fakekernel/boot/boot.h"

#define TIME_UNITS_PER_SECOND      10000000 /* NT counts time in 100 ns */
#define TIME_UNITS_PER_MILLISECOND 10000
#define TIME_UNITS_PER_TICK        156250
#define TIME_NEVER                 MAXULONG64

/* What a post-mortem shows that a thread or a CPU waits for. */
typedef const struct notice_obstacle KOBSTACLE;

/* DISPATCHER_HEADER.Type and its like, with Windows' numbers. */
typedef enum _KOBJECTS {
    EventNotificationObject = 0,
    EventSynchronizationObject = 1,
    MutantObject = 2,
    ProcessObject = 3,
    QueueObject = 4,
    SemaphoreObject = 5,
    ThreadObject = 6,
    TimerNotificationObject = 8,
    TimerSynchronizationObject = 9,
    ApcObject = 18,
    DpcObject = 19,
    ThreadedDpcObject = 26,
} KOBJECTS;

/* A thread that is attached to another process has a second set of APC queues meanwhile. */
typedef enum _KAPC_ENVIRONMENT {
    OriginalApcEnvironment,
    AttachedApcEnvironment,
    CurrentApcEnvironment, /* the thread's when the APC is initialized */
    InsertApcEnvironment,  /* the thread's when the APC is inserted */
} KAPC_ENVIRONMENT;

typedef struct _KSTACK {
    PVOID Base; /* the high end */
    SIZE_T Size;
} KSTACK;

typedef struct _KPROCESS {
    DISPATCHER_HEADER Header;
    ULONG64 RootTable; /* of its address space */
    /* A CPU's bit is set before it loads the root table, and cleared after it has left it. */
    _Atomic KAFFINITY ActiveProcessors;

    /* What its threads start with. */
    KPRIORITY BasePriority;
    KAFFINITY Affinity;

    /* In its ntdll. */
    PVOID UserThreadStart;
    PVOID UserThreadInitializer;
    PVOID UserApcDispatcher;
    PVOID UserExceptionDispatcher;
} KPROCESS;

/* The dispatcher lock guards a thread's fields, except those that only the thread touches. */
typedef struct _KTHREAD {
    DISPATCHER_HEADER Header;
    KSTACK Stack;
    PVOID SavedStack; /* while it is not running */
    LIST_ENTRY ThreadListEntry;
    LIST_ENTRY ReadyListEntry; /* Flink is NULL unless it is ready */
    CLIENT_ID Cid;
    KPRIORITY Priority;
    LONG BaseIncrement;     /* over its process's base priority */
    KAFFINITY Affinity;     /* the one in force */
    KAFFINITY UserAffinity; /* in force unless a driver has set a system affinity */
    BOOLEAN HasSystemAffinity;
    PKPROCESS Process; /* its own, also while it is attached to another */
    ULONG64 RunTime;   /* until it last left a CPU */
    ULONG ContextSwitches;

    BOOLEAN Waiting;
    BOOLEAN Alertable;
    KPROCESSOR_MODE WaitMode;
    KWAIT_REASON WaitReason;
    BOOLEAN Alerted[MaximumMode];
    KIRQL WaitIrql;
    ULONG64 WaitStart;
    NTSTATUS WaitStatus;
    PKWAIT_BLOCK WaitBlocks; /* linked through NextWaitBlock */
    KWAIT_BLOCK OwnWaitBlocks[THREAD_WAIT_OBJECTS];
    KWAIT_BLOCK TimeoutBlock;
    KTIMER Timeout;
    LIST_ENTRY OwnedMutants;
    KOBSTACLE *volatile Obstacle;

    PKQUEUE Queue; /* the one that it last took work from */
    LIST_ENTRY QueueListEntry;
    PLIST_ENTRY QueueEntry; /* what a wait for that queue got */

    KAPC_STATE ApcStates[AttachedApcEnvironment + 1];
    UCHAR ApcEnvironment;
    BOOLEAN RefusesApcs;           /* It has begun to end. */
    volatile LONG CriticalRegions; /* hold back normal APCs */
    volatile LONG GuardedRegions;  /* hold back all APCs */

    ULONG SuspendCount;
    KAPC SuspendApc;
    KEVENT Resumed;
    BOOLEAN MustEnd; /* before it next reaches user mode */
    BOOLEAN ReachedUserMode;
    USHORT Holds; /* see KiHoldThread */

    PVOID Teb;              /* NULL for a system thread */
    PKTRAP_STATE UserState; /* its ring-3 registers, while it runs in the kernel */
    KPROCESSOR_MODE PreviousMode;
    PVOID TracingPrivate[1]; /* the trace extension's */
    struct _IPT_STREAM *IptStream;

    VOID (*Routine)(PKTHREAD Thread);
} KTHREAD;

struct _KPRCB {
    KPRCB_HEAD;
    BOOLEAN Reschedule; /* under the dispatcher lock: a better thread may be ready */
    PKPROCESS Process;  /* whose address space is loaded */
    ULONG64 SwitchTime; /* when the current thread got the CPU */
    ULONG64 QuantumEnd;
    ULONG64 ClockDue;          /* the interrupt time of the next clock interrupt */
    _Atomic BOOLEAN MustYield; /* Both are for the next dispatch interrupt. */
    _Atomic BOOLEAN MustTrim;
    KOBSTACLE *volatile Obstacle;

    KSPIN_LOCK DpcLock;
    LIST_ENTRY DpcQueue;
    LIST_ENTRY ThreadedDpcQueue;
    KEVENT ThreadedDpcQueued;
    BOOLEAN HasDpcThread;
    KSTACK DpcStack;
    BOOLEAN InDpc;
    KSTACK NmiStack; /* empty where an NMI stays on the stack that it finds */
};

static inline KAFFINITY KiAffinityOf(ULONG Processor)
{
    return (KAFFINITY)1 << Processor;
}

static inline KAFFINITY KiAllProcessors(VOID)
{
    return KiAffinityOf((ULONG)KeNumberProcessors) - 1;
}

static inline PKAPC_STATE KiApcState(const KTHREAD *Thread)
{
    return (PKAPC_STATE)&Thread->ApcStates[Thread->ApcEnvironment];
}

/* The one whose address space the thread sees. */
static inline PKPROCESS KeGetCurrentProcess(VOID)
{
    return KiApcState(KeGetCurrentThread())->Process;
}

/* start.c */
DECLSPEC_NORETURN VOID KiInitializeKernel(ULONG BootInfo);
DECLSPEC_NORETURN VOID KiStartProcessor(VOID);

/* spinlock.c: the kernel's own way to lock, without the checks that drivers get. */
VOID KiAcquireSpinLock(PKSPIN_LOCK Lock);
VOID KiReleaseSpinLock(PKSPIN_LOCK Lock);
KIRQL KiLockAtIrql(PKSPIN_LOCK Lock, KIRQL Irql); /* never lowers the IRQL */
VOID KiUnlock(PKSPIN_LOCK Lock, KIRQL Previous);

static inline KIRQL KiLock(PKSPIN_LOCK Lock)
{
    return KiLockAtIrql(Lock, DISPATCH_LEVEL);
}

/* Returns the obstacle before, to be put back: an interrupt may spin on top of a spin. */
static inline KOBSTACLE *KiSetSpinObstacle(KOBSTACLE *Obstacle)
{
    KOBSTACLE *Before = KeGetCurrentPrcb()->Obstacle;

    KeGetCurrentPrcb()->Obstacle = Obstacle;
    return Before;
}

/* irql.c */
KIRQL FASTCALL KiRaiseIrqlForDriver(KIRQL Irql);
VOID FASTCALL KiLowerIrqlForDriver(KIRQL Irql);
/* Stops the system with a Driver Verifier `Violation` unless the IRQL lies in [Lowest, Highest]. */
VOID KiRequireIrql(KIRQL Lowest, KIRQL Highest, ULONG Violation, const VOID *Object);

/* Rules of Driver Verifier's DDI compliance checking, which serve as a `Violation` too. */
enum {
    VerifierIrqlKeApcLte2 = 0x20010,
    VerifierIrqlKeDispatchLte = 0x20011,
    VerifierIrqlPsPassive = 0x2001c,
};

/* scheduler.c. The dispatcher lock is held across a switch: the next thread releases it. */
extern KSPIN_LOCK KiDispatcherLock;
VOID KiReadyThread(PKTHREAD Thread);
VOID KiSwitchThread(VOID);
VOID KiYieldIfOutranked(BOOLEAN ToEquals);
VOID KiReconsiderThread(PKTHREAD Thread);
PKPRCB KiFindRunningThread(const KTHREAD *Thread);
BOOLEAN KiNoThreadCanRun(VOID);

/* process.c */
VOID KeInitializeProcess(PKPROCESS Process);
/* The boot's address space and the idle threads become this process's. */
VOID KeInitializeSystemProcess(PKPROCESS Process);
VOID KiLoadProcess(PKPROCESS Process); /* needs the dispatcher lock */
BOOLEAN NTAPI KeIsAttachedProcess(VOID);

/* thread.c */
extern LIST_ENTRY KiThreadList;
VOID KeInitializeThread(PKTHREAD Thread, PKPROCESS Process, KSTACK Stack,
                        VOID (*Routine)(PKTHREAD Thread));
VOID KeStartThread(PKTHREAD Thread);
/* Returns whether another thread ran. */
BOOLEAN KeYieldExecution(VOID);
DECLSPEC_NORETURN VOID KiThreadStartup(VOID);
VOID KeCheckThreadCanEnd(const VOID *StartRoutine);
/* `Reaper` is queued to run once the thread has left its stack. */
DECLSPEC_NORETURN VOID KeTerminateThread(PKDPC Reaper, BOOLEAN EndsProcess);
/* How long a thread has had a CPU. */
ULONG64 KeQueryRunTime(const KTHREAD *Thread);

/* affinity.c. Returns the thread's user affinity before. */
KAFFINITY NTAPI KeSetAffinityThread(PKTHREAD Thread, KAFFINITY Affinity);

/* alert.c */
/* These two return whether the thread was alerted before. */
BOOLEAN NTAPI KeAlertThread(PKTHREAD Thread, KPROCESSOR_MODE Mode);
BOOLEAN NTAPI KeTestAlertThread(KPROCESSOR_MODE Mode);
/* Under the dispatcher lock: the status that ends a wait before it begins, or STATUS_SUCCESS. */
NTSTATUS KiTakeAlert(PKTHREAD Thread, KPROCESSOR_MODE Mode, BOOLEAN Alertable);
/* These two return the count before, or -1 if it cannot rise. */
LONG KeSuspendThread(PKTHREAD Thread);
LONG KeResumeThread(PKTHREAD Thread);
/* Ends the thread's suspension and its user-mode waits, and keeps it out of user mode. */
VOID KeRequestThreadEnd(PKTHREAD Thread);

/* The kernel's own way to use a KMUTEX, which its holder may take again. */
static inline VOID KiLockMutex(PKMUTEX Mutex)
{
    KeWaitForSingleObject(Mutex, WrMutex, KernelMode, FALSE, NULL);
}

static inline VOID KiUnlockMutex(PKMUTEX Mutex)
{
    KeReleaseMutex(Mutex, FALSE);
}

/* mutant.c; these need the dispatcher lock */
NTSTATUS KiAcquireMutant(PKMUTANT Mutant, PKTHREAD Thread);
VOID KiAbandonMutants(PKTHREAD Thread);

/* queue.c */
ULONG NTAPI KiRemoveQueueEx(PKQUEUE Queue, KPROCESSOR_MODE Mode, BOOLEAN Alertable,
                            PLARGE_INTEGER Timeout, PLIST_ENTRY *Entries, ULONG Limit);
/* These need the dispatcher lock. */
VOID KiTakeFromQueue(PKQUEUE Queue, PKTHREAD Thread);
VOID KiPauseQueueWorker(const KTHREAD *Thread);
VOID KiLeaveQueue(PKTHREAD Thread);

/* idle.c */
DECLSPEC_NORETURN VOID KiIdleLoop(VOID);
/* Sleeps for `Duration`, or until nothing else will happen before it is over. */
VOID KeWaitForQuiet(ULONG64 Duration);

/* wait.c; the Ki functions need the dispatcher lock */
VOID KiInitializeHeader(DISPATCHER_HEADER *Header, KOBJECTS Type, SIZE_T Size, LONG State);
VOID KiWakeWaiters(DISPATCHER_HEADER *Object);
VOID KiEndWait(PKTHREAD Thread, NTSTATUS Status);
/* Waits for an event that stands for a lock. */
VOID KeWaitForLock(PKEVENT Event, KWAIT_REASON Reason, KOBSTACLE *Obstacle);

/* One round of polling for another thread, which may need this CPU to get on. */
static inline VOID KiSleepBriefly(VOID)
{
    KeDelayExecutionThread(KernelMode, FALSE,
                           &(LARGE_INTEGER){.QuadPart = -TIME_UNITS_PER_MILLISECOND});
}

/* dpc.c */
extern _Atomic ULONG KiUnfinishedDpcs;
VOID KiDpcInterrupt(KIRQL Interrupted);
/* Runs the DPCs of one of the current CPU's queues, at the current IRQL. */
VOID KiRunDpcs(PKPRCB Prcb, PLIST_ENTRY Queue);

/* generic_call.c */
VOID NTAPI KeGenericCallDpc(PKDEFERRED_ROUTINE Routine, PVOID Context);
VOID NTAPI KeSignalCallDpcDone(PVOID Unfinished);

/* apc.c */
VOID KiApcInterrupt(KIRQL Interrupted);
BOOLEAN KiHasDeliverableApc(const KTHREAD *Thread);
VOID KiRequestApcIfPending(VOID);
VOID KiInitializeApcState(PKAPC_STATE State, PKPROCESS Process);
BOOLEAN KiInsertApc(PKAPC Apc); /* needs the dispatcher lock */
/* Takes the current thread's first APC of `Mode` off its queue, and runs its kernel routine. */
BOOLEAN KiTakeApc(KPROCESSOR_MODE Mode, KAPC *Call);
/*
 * Between these two, the current thread is not suspended and does not end, since somebody may be
 * waiting for it to leave a callback. Call both at the same IRQL, which may be any.
 */
VOID KiHoldThread(VOID);
VOID KiReleaseThread(VOID);
/* From now on the current thread accepts no APCs. Those that are queued run, or are run down. */
VOID KeRunDownApcs(VOID);
BOOLEAN NTAPI KeRemoveQueueApc(PKAPC Apc);
VOID NTAPI KeInitializeApc(PKAPC Apc, PKTHREAD Thread, ULONG Environment,
                           PKKERNEL_ROUTINE KernelRoutine, PKRUNDOWN_ROUTINE RundownRoutine,
                           PKNORMAL_ROUTINE NormalRoutine, KPROCESSOR_MODE Mode, PVOID Context);
BOOLEAN NTAPI KeInsertQueueApc(PKAPC Apc, PVOID Argument1, PVOID Argument2, KPRIORITY Increment);

/* clock.c */
extern ULONG64 KiTimeStampFrequency;
VOID KiInitializeClock(VOID);
ULONG64 KiQueryTime(VOID); /* the exact interrupt time */
VOID NTAPI KeQuerySystemTimePrecise(PLARGE_INTEGER Time);
ULONG64 KiDueTime(LARGE_INTEGER Timeout);
VOID KiRequestClockBy(ULONG64 Due);
/* Makes sure that the time in KUSER_SHARED_DATA has reached `Due`, which is past. */
VOID KiPublishTimeBy(ULONG64 Due);
VOID KiClockInterrupt(KIRQL Interrupted);

/* disturbance.c */
VOID KiPreemptionInterrupt(KIRQL Interrupted);
VOID KiTrimInterrupt(KIRQL Interrupted);
BOOLEAN KiClaimNmiOfSeed(VOID);
BOOLEAN KeShouldUnloadInHaste(VOID);

/* timer.c; these need the dispatcher lock */
VOID KiInsertTimer(PKTIMER Timer, ULONG64 Due);
BOOLEAN KiRemoveTimer(PKTIMER Timer);
PKTIMER KiNextTimer(VOID);
VOID KiExpireTimers(VOID);
extern LIST_ENTRY KiTimerList;

/* leftovers.c. These stop the system if it still depends on memory that is going away. */
VOID KeCheckForTimer(const VOID *Start, SIZE_T Size); /* or for a queued DPC */
VOID KiCheckDpcIsNotQueued(const KDPC *Dpc);          /* which may be junk */
VOID KeCheckForRoutine(const VOID *Routine, const VOID *Start, SIZE_T Size);

/* callbacks.c */
VOID KiCallBugCheckCallbacks(VOID);
BOOLEAN KiCallNmiCallbacks(VOID); /* Returns whether one of them handled the NMI. */
VOID KeCheckForCallbacks(const VOID *Start, SIZE_T Size);

/* ipi.c */
KAFFINITY KiOtherProcessors(VOID);
VOID KiInterruptProcessors(KAFFINITY Processors, KINTERRUPT_REQUEST Request);
VOID KiIpiInterrupt(KIRQL Interrupted);
VOID KeFlushEntireTb(VOID);
/* Halts them for good, at the orderly end of a run. */
VOID KiParkOtherProcessors(VOID);

/* user.c: what the architecture calls on a thread that has come from user mode. */
/* Returns once the thread's user context leads to ntdll's dispatcher, or ends the process. */
VOID KiDispatchUserException(PEXCEPTION_RECORD Record);
/*
 * Runs at PASSIVE_LEVEL before each return to user mode. It may change the context, or end the
 * thread. It returns with interrupts disabled.
 */
VOID KiPrepareUserReturn(VOID);
/* Stops the system if a service leaves the thread unfit for user mode. */
VOID KiCheckServiceReturn(const VOID *Service);

/* bugcheck.c */
VOID KiNmiInterrupt(VOID);
VOID KiFreezeOtherProcessors(VOID);
DECLSPEC_NORETURN VOID KiStopSystem(enum notice_stop_reason Reason, ULONG_PTR Parameter);
/* Returns only if a handler says to go on from `Context`. */
VOID KiDispatchException(PEXCEPTION_RECORD Record, PCONTEXT Context);
/* For a __try that no exception may leave. It is a bugcheck, as if nothing had handled it. */
LONG KiFatalFilter(const EXCEPTION_POINTERS *Exception);
