/* Process objects, and what drivers can ask about one. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ps/psp.h"

static VOID PspDeleteProcess(PVOID Object)
{
    PEPROCESS Process = Object;

    PspUnlist(&Process->Links);
    ObDeleteHandleTable(Process);
    MmDeleteAddressSpace(Process);
    PspFreeModules(Process);
    if (Process->Token) {
        ObDereferenceObject(Process->Token);
    }
    RtlFreeUnicodeString(&Process->ImagePath);
    RtlFreeUnicodeString(&Process->CommandLine);
}

static ACCESS_MASK PspImpliedProcessAccess(ACCESS_MASK Granted)
{
    return Granted & PROCESS_QUERY_INFORMATION ? PROCESS_QUERY_LIMITED_INFORMATION : 0;
}

OBJECT_TYPE PspProcessType = {
    .Self = &PspProcessType,
    .Name = L"Process",
    .Mapping =
        {
            STANDARD_RIGHTS_READ | PROCESS_VM_READ | PROCESS_QUERY_INFORMATION |
                PROCESS_QUERY_LIMITED_INFORMATION,
            STANDARD_RIGHTS_WRITE | PROCESS_CREATE_THREAD | PROCESS_VM_OPERATION |
                PROCESS_VM_WRITE | PROCESS_DUP_HANDLE | PROCESS_CREATE_PROCESS | PROCESS_SET_QUOTA |
                PROCESS_SET_INFORMATION | PROCESS_SUSPEND_RESUME,
            STANDARD_RIGHTS_EXECUTE | SYNCHRONIZE | PROCESS_TERMINATE |
                PROCESS_QUERY_LIMITED_INFORMATION,
            PROCESS_ALL_ACCESS,
        },
    .ValidAccess = PROCESS_ALL_ACCESS,
    .ImpliedAccess = PspImpliedProcessAccess,
    .IsWaitable = TRUE,
    .DeleteMayWait = TRUE,
    .Delete = PspDeleteProcess,
};

/* exports.inc names this PsProcessType. */
POBJECT_TYPE PspProcessTypePointer = &PspProcessType;
PEPROCESS PsInitialSystemProcess;

PEPROCESS PspAllocateProcess(VOID)
{
    PEPROCESS Process = ObAllocateObject(&PspProcessType, sizeof(*Process));

    if (Process) {
        KeInitializeProcess(&Process->Pcb);
        InitializeListHead(&Process->Links);
        InitializeListHead(&Process->Threads);
        InitializeListHead(&Process->Modules);
        KeQuerySystemTimePrecise(&Process->CreateTime);
        Process->ExitStatus = STATUS_PENDING;
    }
    return Process;
}

VOID PsInitialize(VOID)
{
    static const CHAR Name[] = "System";
    PEPROCESS Process = PspAllocateProcess();

    KeInitializeSystemProcess(&Process->Pcb);
    RtlCopyMemory(Process->ImageFileName, Name, sizeof(Name));
    PspListProcess(Process, NULL);
    PsInitialSystemProcess = Process;
}

PEPROCESS NTAPI IoGetCurrentProcess(VOID)
{
    return (PEPROCESS)KeGetCurrentProcess();
}

HANDLE NTAPI PsGetProcessId(PEPROCESS Process)
{
    return Process->Id;
}

HANDLE NTAPI PsGetProcessInheritedFromUniqueProcessId(PEPROCESS Process)
{
    return Process->ParentId;
}

PCHAR NTAPI PsGetProcessImageFileName(PEPROCESS Process)
{
    return Process->ImageFileName;
}

PPEB NTAPI PsGetProcessPeb(PEPROCESS Process)
{
    return Process->Peb;
}

PVOID NTAPI PsGetProcessSectionBaseAddress(PEPROCESS Process)
{
    return Process->ImageBase;
}

NTSTATUS NTAPI PsReferenceProcessFilePointer(PEPROCESS Process, PFILE_OBJECT *File)
{
    if (!Process->ImageBase || !ExAcquireRundownProtection(&Process->ExitDelay)) {
        return STATUS_UNSUCCESSFUL;
    }
    *File = MmSectionFile(PspProgramOf(Process)->Section);
    ObReferenceObject(*File);
    ExReleaseRundownProtection(&Process->ExitDelay);
    return STATUS_SUCCESS;
}

/* The name and its text are one block of pool. */
NTSTATUS NTAPI SeLocateProcessImageName(PEPROCESS Process, PUNICODE_STRING *Name)
{
    const USHORT Size = (USHORT)(Process->ImagePath.Length + sizeof(WCHAR));

    *Name = MmAllocateZeroed(sizeof(**Name) + Size, "SePa");
    if (!*Name) {
        return STATUS_NO_MEMORY;
    }
    RtlInitEmptyUnicodeString(*Name, (PWCHAR)(*Name + 1), Size);
    RtlCopyUnicodeString(*Name, &Process->ImagePath);
    return STATUS_SUCCESS;
}

LONGLONG NTAPI PsGetProcessCreateTimeQuadPart(PEPROCESS Process)
{
    return Process->CreateTime.QuadPart;
}

LARGE_INTEGER NTAPI PsGetProcessExitTime(VOID)
{
    return PsGetCurrentProcess()->ExitTime;
}

NTSTATUS NTAPI PsGetProcessExitStatus(PEPROCESS Process)
{
    return Process->ExitStatus;
}

BOOLEAN NTAPI PsGetProcessExitProcessCalled(PEPROCESS Process)
{
    return Process->Ending;
}

/* Until it is released, the process keeps its handles and its memory. */
NTSTATUS NTAPI PsAcquireProcessExitSynchronization(PEPROCESS Process)
{
    return ExAcquireRundownProtection(&Process->ExitDelay) ? STATUS_SUCCESS
                                                           : STATUS_PROCESS_IS_TERMINATING;
}

VOID NTAPI PsReleaseProcessExitSynchronization(PEPROCESS Process)
{
    ExReleaseRundownProtection(&Process->ExitDelay);
}

/* The answer about a process's job, debugger and 32-bit subsystem, since no process has one. */
PVOID NTAPI PspGetAbsentPart(PEPROCESS Process)
{
    return NULL;
}
