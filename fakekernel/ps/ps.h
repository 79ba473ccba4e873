/* Threads as objects, and the one process that they belong to. */
#pragma once

#include "fakekernel/ke/ke.h"

typedef struct _EPROCESS {
    KPROCESS Pcb;
    struct _OB_HANDLE_TABLE *Handles; /* the object manager's */
    struct _MM_SPACE *Space;          /* the memory manager's */
    PVOID Token;                      /* the security monitor's */
    HANDLE Id;
    HANDLE ParentId;
    PVOID Peb;
    UNICODE_STRING ImagePath;
    CHAR ImageFileName[15];
} EPROCESS;

typedef struct _ETHREAD {
    KTHREAD Tcb;
    PKSTART_ROUTINE StartRoutine;
    PVOID StartContext;
    NTSTATUS ExitStatus;
    KDPC Reaper;
    LIST_ENTRY IdListEntry;

    /* The I/O manager's. */
    LIST_ENTRY IrpList;
    PIRP TopLevelIrp;
} ETHREAD;

VOID PsInitialize(VOID);

/* Creates and starts a system thread, and gives the caller a reference to it. */
NTSTATUS PsStartThread(PKSTART_ROUTINE Routine, PVOID Context, PKTHREAD *Thread);

VOID PsNotifyThread(HANDLE ThreadId, BOOLEAN Created);
VOID PsNotifyImageLoad(PUNICODE_STRING Name, PVOID Base, SIZE_T Size);

/* Ends the current thread, whose exit status has been set. */
DECLSPEC_NORETURN VOID PsExitCurrentThread(VOID);
/* Ends the current process, for an exception that it did not handle. */
DECLSPEC_NORETURN VOID PsEndProcessByException(const EXCEPTION_RECORD *Record);
