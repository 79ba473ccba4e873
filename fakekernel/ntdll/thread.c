/* How threads start and end, and what they know of themselves. */
#include "fakekernel/ntdll/internal.h"

/* A return from the program's entry point ends the whole process. */
DECLSPEC_NORETURN VOID FASTCALL RtlUserThreadStart(PUSER_THREAD_START_ROUTINE Routine,
                                                   PVOID Argument)
{
    const PEB *Peb = RtlCurrentPeb();
    const LDR_DATA_TABLE_ENTRY *Program = CONTAINING_RECORD(Peb->Ldr->InLoadOrderModuleList.Flink,
                                                            LDR_DATA_TABLE_ENTRY, InLoadOrderLinks);
    const NTSTATUS Status = Routine(Argument);

    if ((PVOID)Routine == Program->EntryPoint) {
        RtlExitUserProcess(Status);
    }
    RtlExitUserThread(Status);
}

VOID NTAPI RtlExitUserThread(NTSTATUS ExitStatus)
{
    ULONG IsLast = FALSE;

    NtQueryInformationThread(NtCurrentThread(), ThreadAmILastThread, &IsLast, sizeof(IsLast), NULL);
    if (IsLast) {
        RtlExitUserProcess(ExitStatus);
    }
    LdrShutdownThread();
    NtTerminateThread(NtCurrentThread(), ExitStatus);
    __builtin_unreachable();
}

VOID NTAPI RtlExitUserProcess(NTSTATUS ExitStatus)
{
    LdrShutdownProcess(ExitStatus);
    NtTerminateProcess(NtCurrentProcess(), ExitStatus);
    __builtin_unreachable();
}

NTSTATUS NTAPI RtlCreateUserThread(HANDLE Process, PSECURITY_DESCRIPTOR Security, BOOLEAN Suspended,
                                   ULONG ZeroBits, SIZE_T StackReserve, SIZE_T StackCommit,
                                   PUSER_THREAD_START_ROUTINE Routine, PVOID Argument,
                                   PHANDLE Handle, PCLIENT_ID ClientId)
{
    OBJECT_ATTRIBUTES Attributes = {.Length = sizeof(Attributes), .SecurityDescriptor = Security};
    CLIENT_ID Id;
    HANDLE Thread;
    PS_ATTRIBUTE_LIST_OF(1) List = {sizeof(List), {{PsAttributeClientId, sizeof(Id), &Id, NULL}}};
    const NTSTATUS Status =
        NtCreateThreadEx(&Thread, THREAD_ALL_ACCESS, &Attributes, Process, (PVOID)Routine, Argument,
                         Suspended ? THREAD_CREATE_FLAGS_CREATE_SUSPENDED : 0, ZeroBits,
                         StackCommit, StackReserve, (PS_ATTRIBUTE_LIST *)&List);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (ClientId) {
        *ClientId = Id;
    }
    if (Handle) {
        *Handle = Thread;
    } else {
        NtClose(Thread);
    }
    return Status;
}

#ifndef _WIN64
TEB *NTAPI RtlpExportedCurrentTeb(VOID)
{
    return RtlCurrentTeb();
}
#endif

PEB *NTAPI RtlGetCurrentPeb(VOID)
{
    return RtlCurrentPeb();
}

ULONG NTAPI RtlGetLastWin32Error(VOID)
{
    return RtlCurrentTeb()->LastErrorValue;
}

VOID NTAPI RtlSetLastWin32Error(ULONG Error)
{
    RtlCurrentTeb()->LastErrorValue = Error;
}
