/* What the files of this folder share. */
#pragma once

#include "fakekernel/ntdll/process.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"

/* An image that was mapped into a process at its creation. */
typedef struct _PSP_MODULE {
    LIST_ENTRY Links;
    UNICODE_STRING Path;
    UNICODE_STRING Name; /* the end of `Path` */
    PVOID Section;
    const struct pe_image *File;
    PUCHAR Base;
} PSP_MODULE;

static inline PSP_MODULE *PspProgramOf(const EPROCESS *Process)
{
    return CONTAINING_RECORD(Process->Modules.Flink, PSP_MODULE, Links);
}

/* ids.c. The lock guards the lists, and whether and why a process or a thread is to end. */
extern KSPIN_LOCK PspLock;
/* These give out an id, and make the object known by it. */
VOID PspListProcess(PEPROCESS Process, PETHREAD FirstThread); /* NULL for the system's */
NTSTATUS PspListThread(PETHREAD Thread);
VOID PspUnlist(PLIST_ENTRY Links);

/* process.c */
extern OBJECT_TYPE PspProcessType;
PEPROCESS PspAllocateProcess(VOID);

/* thread.c. Dereferencing a thread undoes its allocation, until it has been listed. */
extern OBJECT_TYPE PspThreadType;
PETHREAD PspAllocateThread(PEPROCESS Process, VOID (*Startup)(PKTHREAD Thread),
                           PKSTART_ROUTINE Routine, PVOID Context);
/* Every listed thread must be started. */
VOID PspStartThread(PETHREAD Thread);

/* attributes.c: what a caller's PS_ATTRIBUTE_LIST asks for. */
typedef struct _PSP_ATTRIBUTES {
    UNICODE_STRING ImageName; /* a copy in pool */
    PCLIENT_ID ClientId;      /* the caller's pointers */
    PVOID *Teb;
} PSP_ATTRIBUTES;
NTSTATUS PspCaptureAttributes(const PS_ATTRIBUTE_LIST *List, PSP_ATTRIBUTES *Attributes);
NTSTATUS PspReturnAttributes(const PSP_ATTRIBUTES *Attributes, const ETHREAD *Thread);

/* user_thread.c */
/* A thread that is not yet listed, and is suspended once. A size of 0 means the program's own. */
NTSTATUS PspCreateUserThread(PEPROCESS Process, PVOID Routine, PVOID Argument, SIZE_T StackReserve,
                             SIZE_T StackCommit, PETHREAD *Thread);
VOID PspFreeUserThreadMemory(PETHREAD Thread);
/* Gives a service's caller a handle, and the results that it has asked for. */
NTSTATUS PspHandOutThread(PETHREAD Thread, const PSP_ATTRIBUTES *Results,
                          const OBJECT_ATTRIBUTES *Attributes, ACCESS_MASK Access, PHANDLE Handle);

/* open.c. As ObReferenceForCaller, but these refuse the system's own. */
NTSTATUS PspReferenceUserProcess(HANDLE Handle, ACCESS_MASK Access, PEPROCESS *Process);
NTSTATUS PspReferenceUserThread(HANDLE Handle, ACCESS_MASK Access, PETHREAD *Thread);

/* exit.c */
VOID PspTerminateThread(PETHREAD Thread, NTSTATUS ExitStatus);

/* loader.c. Maps the program, ntdll.dll and the other DLLs that it needs, and binds them. */
NTSTATUS PspLoadProgram(PEPROCESS Process, PCUNICODE_STRING Path);
/* Tells the host which program the process's id stands for. */
VOID PspNameProcessToHost(PEPROCESS Process);
VOID PspFreeModules(PEPROCESS Process);

/* environment.c. The PEB and all that it leads to. */
NTSTATUS PspCreatePeb(PEPROCESS Process);

/* notify.c. `Information` is NULL when the process ends. */
VOID PspNotifyProcess(PEPROCESS Process, PPS_CREATE_NOTIFY_INFO Information);
VOID PspNotifyThread(const ETHREAD *Thread, BOOLEAN Created);
VOID PspNotifyInUserThread(VOID);
VOID PspCheckNotifyRoutines(const VOID *Base, SIZE_T Size);
