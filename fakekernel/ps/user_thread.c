/* Threads that run in user mode, with their stacks and TEBs. */
#include "fakekernel/etw/etw.h"
#include "fakekernel/ex/caller.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ps/psp.h"

enum {
    ThreadLimit = 2048 /* in a process */
};

static NTSTATUS PspCreateTeb(PEPROCESS Process, PETHREAD Thread, const MM_USER_STACK *Stack)
{
    SIZE_T Size = sizeof(TEB);
    NTSTATUS Status = MmAllocateUserMemory(Process, &Thread->Tcb.Teb, &Size,
                                           MEM_RESERVE | MEM_COMMIT | MEM_TOP_DOWN, PAGE_READWRITE);
    TEB *Teb = Thread->Tcb.Teb;

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const NT_TIB Tib = {
#ifndef _WIN64
        .ExceptionList = EXCEPTION_CHAIN_END,
#endif
        .StackBase = Stack->Base,
        .StackLimit = Stack->Limit,
        .Self = &Teb->NtTib,
    };
    Status = MmWriteUserMemory(Process, &Teb->NtTib, &Tib, sizeof(Tib));
    if (NT_SUCCESS(Status)) {
        Status =
            MmWriteUserMemory(Process, &Teb->ProcessEnvironmentBlock, &Process->Peb, sizeof(PVOID));
    }
    if (NT_SUCCESS(Status)) {
        Status = MmWriteUserMemory(Process, &Teb->DeallocationStack, &Stack->Deallocation,
                                   sizeof(PVOID));
    }
    return Status;
}

VOID PspFreeUserThreadMemory(PETHREAD Thread)
{
    PVOID Allocations[] = {Thread->UserStackAllocation, Thread->Tcb.Teb};

    for (ULONG Index = 0; Index < COUNT_OF(Allocations); Index++) {
        if (Allocations[Index]) {
            MmFreeUserMemory(IoThreadToProcess(Thread), Allocations[Index]);
        }
    }
}

static VOID PspUserThreadStartup(PKTHREAD Tcb)
{
    PETHREAD Thread = (PETHREAD)Tcb;
    PEPROCESS Process = IoThreadToProcess(Thread);
    CONTEXT Context;

    MmWriteUserMemory(Process, &((TEB *)Tcb->Teb)->ClientId, &Tcb->Cid, sizeof(Tcb->Cid));
    PspNotifyInUserThread();
    if (Thread->IsFirst && !Tcb->MustEnd) {
        FOR_EACH_ENTRY (PSP_MODULE, Module, &Process->Modules, Links) {
            EtwTraceUserImage(Process, Module->Section, Module->Base, TRUE);
            PsNotifyUserImage(Process, MmSectionFile(Module->Section), Module->Base,
                              Module->File->optional->image_size);
        }
    }
    KiInitializeUserContext(&Context);
    KiSetContextToCall(&Context, Process->Pcb.UserThreadStart, (PVOID)Thread->StartRoutine,
                       Thread->StartContext, Thread->UserStack);
    KiEnterUserMode(&Context);
}

NTSTATUS PspCreateUserThread(PEPROCESS Process, PVOID Routine, PVOID Argument, SIZE_T StackReserve,
                             SIZE_T StackCommit, PETHREAD *Created)
{
    PETHREAD Thread =
        PspAllocateThread(Process, PspUserThreadStartup, (PKSTART_ROUTINE)Routine, Argument);
    MM_USER_STACK Stack;

    if (!Thread) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    StackCommit = StackCommit ? StackCommit : Process->StackCommit;
    StackReserve = StackReserve ? StackReserve : Process->StackReserve;
    NTSTATUS Status = MmCreateUserStack(Process, StackReserve, StackCommit, &Stack);
    if (NT_SUCCESS(Status)) {
        Thread->UserStack = Stack.Base;
        Thread->UserStackAllocation = Stack.Deallocation;
        Status = PspCreateTeb(Process, Thread, &Stack);
    }
    if (!NT_SUCCESS(Status)) {
        PspFreeUserThreadMemory(Thread);
        ObDereferenceObject(Thread);
        return Status;
    }
    Thread->Tcb.CriticalRegions = 1; /* for KiPrepareUserReturn to leave */
    KeSuspendThread(&Thread->Tcb);
    *Created = Thread;
    return STATUS_SUCCESS;
}

NTSTATUS PspHandOutThread(PETHREAD Thread, const PSP_ATTRIBUTES *Results,
                          const OBJECT_ATTRIBUTES *Attributes, ACCESS_MASK Access, PHANDLE Handle)
{
    const NTSTATUS Status = PspReturnAttributes(Results, Thread);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    ObReferenceObject(Thread);
    return ObInsertForCaller(Thread, Attributes, Access, Handle);
}

static NTSTATUS PspStartUserThread(HANDLE ProcessHandle, PVOID Routine, PVOID Argument,
                                   SIZE_T StackReserve, SIZE_T StackCommit, PETHREAD *Thread)
{
    PEPROCESS Process;
    NTSTATUS Status = PspReferenceUserProcess(ProcessHandle, PROCESS_CREATE_THREAD, &Process);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Process->Ending) {
        Status = STATUS_PROCESS_IS_TERMINATING;
    } else if (Process->LiveThreads >= ThreadLimit) {
        Status = STATUS_TOO_MANY_THREADS;
    } else {
        Status = PspCreateUserThread(Process, Routine, Argument, StackReserve, StackCommit, Thread);
    }
    ObDereferenceObject(Process);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = PspListThread(*Thread);
    if (NT_SUCCESS(Status)) {
        PspStartThread(*Thread);
    } else {
        ObDereferenceObject(*Thread); /* Its memory goes with the process's. */
    }
    return Status;
}

NTSTATUS NTAPI NtCreateThreadEx(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                                HANDLE ProcessHandle, PVOID Routine, PVOID Argument, ULONG Flags,
                                SIZE_T ZeroBits, SIZE_T StackCommit, SIZE_T StackReserve,
                                PS_ATTRIBUTE_LIST *AttributeList)
{
    PSP_ATTRIBUTES Results;
    PETHREAD Thread;

    if ((Flags &
         ~(THREAD_CREATE_FLAGS_CREATE_SUSPENDED | THREAD_CREATE_FLAGS_HIDE_FROM_DEBUGGER)) ||
        ZeroBits != 0) {
        return STATUS_NOT_SUPPORTED;
    }
    NTSTATUS Status = PspCaptureAttributes(AttributeList, &Results);
    RtlFreeUnicodeString(&Results.ImageName);
    if (NT_SUCCESS(Status)) {
        Status = PspStartUserThread(ProcessHandle, Routine, Argument, StackReserve, StackCommit,
                                    &Thread);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = PspHandOutThread(Thread, &Results, Attributes, Access, Handle);
    if (!NT_SUCCESS(Status)) {
        PspTerminateThread(Thread, Status);
    } else if (!(Flags & THREAD_CREATE_FLAGS_CREATE_SUSPENDED)) {
        KeResumeThread(&Thread->Tcb);
    }
    ObDereferenceObject(Thread);
    return Status;
}
