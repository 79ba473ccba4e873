/* What ntdll.dll offers a program, beyond what the DDK declares. */
#pragma once

#include "fakekernel/arch/rtl.h"
#include "fakekernel/ntdll/process.h"

/* The reason for a call to a DLL's entry point, or to a TLS callback. */
enum {
    DLL_PROCESS_DETACH,
    DLL_PROCESS_ATTACH,
    DLL_THREAD_ATTACH,
    DLL_THREAD_DETACH,
};

typedef struct _RTL_CRITICAL_SECTION {
    PVOID DebugInfo;
    LONG LockCount; /* -1, plus one for each entry and each waiter */
    LONG RecursionCount;
    HANDLE OwningThread;
    HANDLE LockSemaphore; /* an event, once a thread has had to wait */
    ULONG_PTR SpinCount;
} RTL_CRITICAL_SECTION;

typedef struct _RTL_USER_PROCESS_INFORMATION {
    ULONG Length;
    HANDLE Process;
    HANDLE Thread;
    CLIENT_ID ClientId;
    UCHAR ImageInformation[BY_ARCHITECTURE(0x30, 0x40)]; /* zeros */
} RTL_USER_PROCESS_INFORMATION;

typedef NTSTATUS(NTAPI *PUSER_THREAD_START_ROUTINE)(PVOID Argument);
typedef LONG(NTAPI *PVECTORED_EXCEPTION_HANDLER)(PEXCEPTION_POINTERS Exception);

/* A program's entry point. Its result is the process's exit status. */
NTSTATUS NTAPI NtProcessStartup(PEB *Peb);

/* loader.c. `Name` may leave out ".dll". With no name, `Ordinal` counts. */
NTSTATUS NTAPI LdrGetDllHandle(PCWSTR SearchPath, PULONG Characteristics, PCUNICODE_STRING Name,
                               PVOID *Base);
NTSTATUS NTAPI LdrGetProcedureAddress(PVOID Base, const ANSI_STRING *Name, ULONG Ordinal,
                                      PVOID *Address);
NTSTATUS NTAPI LdrFindEntryForAddress(const VOID *Address, LDR_DATA_TABLE_ENTRY **Entry);

/*
 * process.c. A process starts suspended. Of the strings, only the first and the command line count.
 */
NTSTATUS NTAPI RtlCreateProcessParametersEx(
    RTL_USER_PROCESS_PARAMETERS **Parameters, PCUNICODE_STRING ImagePathName,
    PCUNICODE_STRING DllPath, PCUNICODE_STRING CurrentDirectory, PCUNICODE_STRING CommandLine,
    PVOID Environment, PCUNICODE_STRING WindowTitle, PCUNICODE_STRING DesktopInfo,
    PCUNICODE_STRING ShellInfo, PCUNICODE_STRING RuntimeData, ULONG Flags);
NTSTATUS NTAPI RtlDestroyProcessParameters(RTL_USER_PROCESS_PARAMETERS *Parameters);
NTSTATUS NTAPI RtlCreateUserProcess(PCUNICODE_STRING NtPath, ULONG Attributes,
                                    RTL_USER_PROCESS_PARAMETERS *Parameters,
                                    PSECURITY_DESCRIPTOR ProcessSecurity,
                                    PSECURITY_DESCRIPTOR ThreadSecurity, HANDLE Parent,
                                    BOOLEAN InheritHandles, HANDLE DebugPort, HANDLE Token,
                                    RTL_USER_PROCESS_INFORMATION *Information);

/* thread.c */
NTSTATUS NTAPI RtlCreateUserThread(HANDLE Process, PSECURITY_DESCRIPTOR Security, BOOLEAN Suspended,
                                   ULONG ZeroBits, SIZE_T StackReserve, SIZE_T StackCommit,
                                   PUSER_THREAD_START_ROUTINE Routine, PVOID Argument,
                                   PHANDLE Handle, PCLIENT_ID ClientId);
DECLSPEC_NORETURN VOID NTAPI RtlExitUserThread(NTSTATUS ExitStatus);
DECLSPEC_NORETURN VOID NTAPI RtlExitUserProcess(NTSTATUS ExitStatus);
ULONG NTAPI RtlGetLastWin32Error(VOID);
VOID NTAPI RtlSetLastWin32Error(ULONG Error);

/* heap.c */
PVOID NTAPI RtlReAllocateHeap(PVOID Heap, ULONG Flags, PVOID Memory, SIZE_T Size);
SIZE_T NTAPI RtlSizeHeap(PVOID Heap, ULONG Flags, PVOID Memory);
BOOLEAN NTAPI RtlLockHeap(PVOID Heap);
BOOLEAN NTAPI RtlUnlockHeap(PVOID Heap);

/* lock.c */
NTSTATUS NTAPI RtlInitializeCriticalSection(RTL_CRITICAL_SECTION *Section);
NTSTATUS NTAPI RtlDeleteCriticalSection(RTL_CRITICAL_SECTION *Section);
NTSTATUS NTAPI RtlEnterCriticalSection(RTL_CRITICAL_SECTION *Section);
LOGICAL NTAPI RtlTryEnterCriticalSection(RTL_CRITICAL_SECTION *Section);
NTSTATUS NTAPI RtlLeaveCriticalSection(RTL_CRITICAL_SECTION *Section);

/* path.c. The caller frees `NtPath` with RtlFreeUnicodeString. */
BOOLEAN NTAPI RtlDosPathNameToNtPathName_U(PCWSTR DosPath, PUNICODE_STRING NtPath, PWSTR *FilePart,
                                           PVOID Relative);

/* dispatch.c */
PVOID NTAPI RtlAddVectoredExceptionHandler(ULONG First, PVECTORED_EXCEPTION_HANDLER Handler);
ULONG NTAPI RtlRemoveVectoredExceptionHandler(PVOID Handle);
