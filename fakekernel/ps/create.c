/* Creating a process from a program's file. */
#include "fakekernel/etw/etw.h"
#include "fakekernel/ex/caller.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ps/psp.h"
#include "fakekernel/se/se.h"

static VOID PspDescribeProgram(PEPROCESS Process)
{
    const PSP_MODULE *Program = PspProgramOf(Process);
    /* The sizes of the stack follow the part of the header that both architectures share. */
    const SIZE_T UNALIGNED *StackSizes = (const SIZE_T UNALIGNED *)(Program->File->optional + 1);
    ANSI_STRING ShortName;

    Process->ImageBase = Program->Base;
    Process->StackReserve = StackSizes[0];
    Process->StackCommit = StackSizes[1];
    RtlInitEmptyAnsiString(&ShortName, Process->ImageFileName, sizeof(Process->ImageFileName));
    RtlUnicodeStringToAnsiString(&ShortName, &Program->Name, FALSE);
}

/* Until the process is listed nothing knows of it, and dereferencing it undoes all this. */
static NTSTATUS PspBuildProcess(PEPROCESS Process, PCUNICODE_STRING Path,
                                PCUNICODE_STRING CommandLine, PETHREAD *Thread)
{
    NTSTATUS Status = ObJoinNames(&Process->CommandLine, CommandLine, NULL);

    if (NT_SUCCESS(Status)) {
        Status = SeCreateProcessToken(Process);
    }
    if (NT_SUCCESS(Status)) {
        Status = MmCreateAddressSpace(Process);
    }
    if (NT_SUCCESS(Status)) {
        Status = PspLoadProgram(Process, Path);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const PSP_MODULE *Program = PspProgramOf(Process);
    PspDescribeProgram(Process);
    Status = ObQueryFullName(MmSectionFile(Program->Section), &Process->ImagePath);
    if (NT_SUCCESS(Status)) {
        Status = PspCreatePeb(Process);
    }
    if (NT_SUCCESS(Status)) {
        Status = PspCreateUserThread(Process, Program->Base + Program->File->optional->entry_point,
                                     Process->Peb, 0, 0, Thread);
    }
    return Status;
}

/* Returns what the drivers make of it. */
static NTSTATUS PspAnnounceProcess(PEPROCESS Process, PETHREAD Thread)
{
    const PSP_MODULE *Program = PspProgramOf(Process);
    PS_CREATE_NOTIFY_INFO Information = {
        .Size = sizeof(Information),
        .FileOpenNameAvailable = TRUE,
        .ParentProcessId = Process->ParentId,
        .CreatingThreadId = KeGetCurrentThread()->Cid,
        .FileObject = MmSectionFile(Program->Section),
        .ImageFileName = &Program->Path,
        .CommandLine = &Process->CommandLine,
    };

    Thread->IsFirst = TRUE;
    PspListProcess(Process, Thread);
    PspNameProcessToHost(Process);
    EtwTraceProcessStart(Process);
    IptNoteEvent(PT_AT_PROCESS_CREATE);
    if (IptIsInUse) {
        IptNoteNewProcess(Process, PsGetCurrentProcess());
    }
    PspNotifyProcess(Process, &Information);
    if (!NT_SUCCESS(Information.CreationStatus)) {
        PsTerminateProcess(Process, Information.CreationStatus);
    }
    PspStartThread(Thread);
    return Information.CreationStatus;
}

/* Gives a reference to the first thread, which is suspended. It keeps the process. */
static NTSTATUS PspCreateProcess(PCUNICODE_STRING Path, PCUNICODE_STRING CommandLine,
                                 BOOLEAN InheritsHandles, PETHREAD *Thread)
{
    PEPROCESS Parent = PsGetCurrentProcess();
    PEPROCESS Process = PspAllocateProcess();

    if (!Process) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Process->ParentId = Parent->Id;
    Process->Pcb.Affinity = Parent->Pcb.Affinity;
    NTSTATUS Status = ObCreateHandleTable(Process, InheritsHandles ? Parent : NULL);
    if (NT_SUCCESS(Status)) {
        Status = PspBuildProcess(Process, Path, CommandLine, Thread);
    }
    if (NT_SUCCESS(Status)) {
        Status = PspAnnounceProcess(Process, *Thread);
        if (!NT_SUCCESS(Status)) {
            KeWaitForSingleObject(Process, Executive, KernelMode, FALSE, NULL);
            ObDereferenceObject(*Thread);
        }
    }
    ObDereferenceObject(Process);
    return Status;
}

NTSTATUS PsCreateUserProcess(PCUNICODE_STRING Path, PCUNICODE_STRING CommandLine,
                             PEPROCESS *Process)
{
    PETHREAD Thread;
    const NTSTATUS Status = PspCreateProcess(Path, CommandLine, FALSE, &Thread);

    if (NT_SUCCESS(Status)) {
        *Process = IoThreadToProcess(Thread);
        ObReferenceObject(*Process);
        KeResumeThread(&Thread->Tcb);
        ObDereferenceObject(Thread);
    }
    return Status;
}

/* Of the parameters, only the command line counts. Without them it is the program's path. */
static NTSTATUS PspCreateForCaller(const PSP_ATTRIBUTES *Attributes,
                                   const RTL_USER_PROCESS_PARAMETERS *Parameters,
                                   BOOLEAN InheritsHandles, PETHREAD *Thread)
{
    UNICODE_STRING CommandLine = {0};
    NTSTATUS Status =
        Parameters ? ExCaptureString(&CommandLine, &Parameters->CommandLine) : STATUS_SUCCESS;

    if (NT_SUCCESS(Status) && !Attributes->ImageName.Buffer) {
        Status = STATUS_INVALID_PARAMETER;
    }
    if (NT_SUCCESS(Status)) {
        Status = PspCreateProcess(&Attributes->ImageName,
                                  Parameters ? &CommandLine : &Attributes->ImageName,
                                  InheritsHandles, Thread);
    }
    RtlFreeUnicodeString(&CommandLine);
    return Status;
}

NTSTATUS NTAPI NtCreateUserProcess(PHANDLE ProcessHandle, PHANDLE ThreadHandle,
                                   ACCESS_MASK ProcessAccess, ACCESS_MASK ThreadAccess,
                                   POBJECT_ATTRIBUTES ProcessAttributes,
                                   POBJECT_ATTRIBUTES ThreadAttributes, ULONG ProcessFlags,
                                   ULONG ThreadFlags, RTL_USER_PROCESS_PARAMETERS *Parameters,
                                   PS_CREATE_INFO *CreateInfo, PS_ATTRIBUTE_LIST *AttributeList)
{
    PSP_ATTRIBUTES Attributes;
    PETHREAD Thread;

    if ((ProcessFlags & ~PROCESS_CREATE_FLAGS_INHERIT_HANDLES) ||
        (ThreadFlags & ~THREAD_CREATE_FLAGS_CREATE_SUSPENDED)) {
        return STATUS_NOT_SUPPORTED;
    }
    NTSTATUS Status = ExProbeCallerForWrite(ProcessHandle, sizeof(HANDLE), 1);
    if (NT_SUCCESS(Status)) {
        Status = PspCaptureAttributes(AttributeList, &Attributes);
    }
    if (NT_SUCCESS(Status)) {
        Status = PspCreateForCaller(&Attributes, Parameters, ProcessFlags != 0, &Thread);
        RtlFreeUnicodeString(&Attributes.ImageName);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PEPROCESS Process = IoThreadToProcess(Thread);
    Status = ExCopyToCaller(&CreateInfo->State, &(ULONG){PsCreateSuccess}, sizeof(ULONG));
    if (NT_SUCCESS(Status)) {
        Status =
            PspHandOutThread(Thread, &Attributes, ThreadAttributes, ThreadAccess, ThreadHandle);
    }
    if (NT_SUCCESS(Status)) {
        ObReferenceObject(Process);
        Status = ObInsertForCaller(Process, ProcessAttributes, ProcessAccess, ProcessHandle);
    }
    if (!NT_SUCCESS(Status)) {
        PsTerminateProcess(Process, Status);
    } else if (ThreadFlags == 0) {
        KeResumeThread(&Thread->Tcb);
    }
    ObDereferenceObject(Thread);
    return Status;
}
