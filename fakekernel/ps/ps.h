/* Processes and threads as objects. */
#pragma once

#include "fakekernel/ke/ke.h"

typedef struct _EPROCESS {
    KPROCESS Pcb;
    struct _OB_HANDLE_TABLE *Handles; /* the object manager's */
    struct _MM_SPACE *Space;          /* the memory manager's */
    PVOID Token;                      /* the security monitor's */
    struct _IPT_SESSION *IptSession;

    HANDLE Id;
    HANDLE ParentId;
    LIST_ENTRY Links;
    LIST_ENTRY Threads; /* also those that have ended, until they are deleted */
    ULONG LiveThreads;
    BOOLEAN Ending; /* It accepts no more threads. */
    NTSTATUS ExitStatus;
    EX_RUNDOWN_REF ExitDelay;
    LARGE_INTEGER CreateTime;
    LARGE_INTEGER ExitTime;
    ULONG64 PastRunTime; /* of the threads that have left it */

    /* The system process has a short name, and none of the rest. */
    CHAR ImageFileName[15];
    UNICODE_STRING ImagePath;
    UNICODE_STRING CommandLine;
    LIST_ENTRY Modules; /* the program first; empty once it has ended */
    PVOID ImageBase;
    SIZE_T StackReserve; /* the program's defaults */
    SIZE_T StackCommit;
    PPEB Peb;
} EPROCESS;

typedef struct _ETHREAD {
    KTHREAD Tcb;
    PKSTART_ROUTINE StartRoutine; /* a user address, if the thread has a TEB */
    PVOID StartContext;
    LIST_ENTRY Links; /* in its process */
    BOOLEAN IsFirst;
    BOOLEAN IsKernelsOwn; /* A driver's code may run on it, but must not end it. */
    BOOLEAN Exiting;
    BOOLEAN HasLeft; /* It no longer counts among its process's live threads. */
    NTSTATUS ExitStatus;
    KDPC Reaper;
    LARGE_INTEGER CreateTime;
    LARGE_INTEGER ExitTime;
    PVOID UserStack; /* the high end */
    PVOID UserStackAllocation;

    struct _SE_IMPERSONATION *Impersonation; /* the security monitor's */

    GUID ActivityId; /* event tracing's */

    /* The I/O manager's. */
    LIST_ENTRY IrpList;
    PIRP TopLevelIrp;
} ETHREAD;

/* Drivers know these as PsProcessType and PsThreadType. */
extern POBJECT_TYPE PspProcessTypePointer;
extern POBJECT_TYPE PspThreadTypePointer;

VOID PsInitialize(VOID);

/* A whole object that is never deleted: a driver's DPC may find it as the current thread. */
PKTHREAD PsAllocateIdleThread(VOID);

/* Creates and starts a system thread, and gives the caller a reference to it. */
NTSTATUS PsStartThread(PKSTART_ROUTINE Routine, PVOID Context, PKTHREAD *Thread);

/* Starts the program at an NT path, and gives the caller a reference to its process. */
NTSTATUS PsCreateUserProcess(PCUNICODE_STRING Path, PCUNICODE_STRING CommandLine,
                             PEPROCESS *Process);

/* NULL gives the first. These reference their result, and dereference `Previous`. */
PEPROCESS PsGetNextProcess(PEPROCESS Previous);
PETHREAD PsGetNextProcessThread(PEPROCESS Process, PETHREAD Previous);

/* A body that leaves the loop early is left with a reference to `Thread`. */
#define FOR_EACH_THREAD(Thread, Process)                                                           \
    for (PETHREAD Thread = NULL; ((Thread) = PsGetNextProcessThread(Process, Thread)) != NULL;)

NTSTATUS NTAPI PsGetProcessExitStatus(PEPROCESS Process);
NTSTATUS NTAPI PsGetThreadExitStatus(PETHREAD Thread);
PCHAR NTAPI PsGetProcessImageFileName(PEPROCESS Process);
HANDLE NTAPI PsGetProcessInheritedFromUniqueProcessId(PEPROCESS Process);

/* Tells a program's threads to end, but for the current one, and does not wait for them. */
VOID PsTerminateProcess(PEPROCESS Process, NTSTATUS ExitStatus);
/* Ends the current thread, whose exit status has been set. */
DECLSPEC_NORETURN VOID PsExitCurrentThread(VOID);
/* Ends the current process, for an exception that it did not handle. */
DECLSPEC_NORETURN VOID PsEndProcessByException(const EXCEPTION_RECORD *Record);

VOID PsNotifyImageLoad(PUNICODE_STRING Name, PVOID Base, SIZE_T Size);
/* `File` may be NULL. */
VOID PsNotifyUserImage(PEPROCESS Process, PFILE_OBJECT File, PVOID Base, SIZE_T Size);
/*
 * Stops the system if a thread, a notify routine or a callback needs an image that is going away.
 */
VOID PsCheckUnloadedImage(const VOID *Base, SIZE_T Size);
