/* The services of processes and threads, with the types and numbers that the DDK leaves out. */
#pragma once

#include "fakekernel/ntdll/environment.h"

#define PROCESS_TERMINATE                 0x0001
#define PROCESS_CREATE_THREAD             0x0002
#define PROCESS_VM_OPERATION              0x0008
#define PROCESS_VM_READ                   0x0010
#define PROCESS_VM_WRITE                  0x0020
#define PROCESS_CREATE_PROCESS            0x0080
#define PROCESS_SET_QUOTA                 0x0100
#define PROCESS_SET_INFORMATION           0x0200
#define PROCESS_QUERY_INFORMATION         0x0400
#define PROCESS_SUSPEND_RESUME            0x0800
#define PROCESS_QUERY_LIMITED_INFORMATION 0x1000
#define THREAD_QUERY_INFORMATION          0x0040

#define PROCESS_CREATE_FLAGS_INHERIT_HANDLES   0x4
#define THREAD_CREATE_FLAGS_CREATE_SUSPENDED   0x1
#define THREAD_CREATE_FLAGS_HIDE_FROM_DEBUGGER 0x4

#define ProcessCommandLineInformation ((PROCESSINFOCLASS)60)
#define ThreadSuspendCount            ((THREADINFOCLASS)35)

enum {
    PsAttributeClientId = 0x10003,
    PsAttributeTebAddress = 0x10004,
    PsAttributeImageName = 0x20005,
};

typedef struct _PS_ATTRIBUTE {
    ULONG_PTR Attribute;
    SIZE_T Size;
    PVOID Value;
    PSIZE_T ReturnLength;
} PS_ATTRIBUTE;

typedef struct _PS_ATTRIBUTE_LIST {
    SIZE_T TotalLength;
    PS_ATTRIBUTE Attributes[];
} PS_ATTRIBUTE_LIST;

#define PS_ATTRIBUTE_LIST_OF(Count)                                                                \
    struct {                                                                                       \
        SIZE_T TotalLength;                                                                        \
        PS_ATTRIBUTE Attributes[Count];                                                            \
    }

enum {
    PsCreateSuccess = 6
};

/* Windows' goes on with details, which this kernel leaves alone. */
typedef struct _PS_CREATE_INFO {
    SIZE_T Size;
    ULONG State;
} PS_CREATE_INFO;

typedef struct _THREAD_BASIC_INFORMATION {
    NTSTATUS ExitStatus;
    TEB *TebBaseAddress;
    CLIENT_ID ClientId;
    KAFFINITY AffinityMask;
    KPRIORITY Priority;
    LONG BasePriority; /* relative to the process's */
} THREAD_BASIC_INFORMATION;

NTSTATUS NTAPI NtCreateUserProcess(PHANDLE ProcessHandle, PHANDLE ThreadHandle,
                                   ACCESS_MASK ProcessAccess, ACCESS_MASK ThreadAccess,
                                   POBJECT_ATTRIBUTES ProcessAttributes,
                                   POBJECT_ATTRIBUTES ThreadAttributes, ULONG ProcessFlags,
                                   ULONG ThreadFlags, RTL_USER_PROCESS_PARAMETERS *Parameters,
                                   PS_CREATE_INFO *CreateInfo, PS_ATTRIBUTE_LIST *AttributeList);
NTSTATUS NTAPI NtTerminateProcess(HANDLE Handle, NTSTATUS ExitStatus);
NTSTATUS NTAPI NtSuspendProcess(HANDLE Handle);
NTSTATUS NTAPI NtResumeProcess(HANDLE Handle);
NTSTATUS NTAPI NtSetInformationProcess(HANDLE Handle, PROCESSINFOCLASS Class, PVOID Buffer,
                                       ULONG Length);

NTSTATUS NTAPI NtCreateThreadEx(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                                HANDLE ProcessHandle, PVOID Routine, PVOID Argument, ULONG Flags,
                                SIZE_T ZeroBits, SIZE_T StackCommit, SIZE_T StackReserve,
                                PS_ATTRIBUTE_LIST *AttributeList);
NTSTATUS NTAPI NtOpenThread(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                            PCLIENT_ID ClientId);
NTSTATUS NTAPI NtTerminateThread(HANDLE Handle, NTSTATUS ExitStatus);
NTSTATUS NTAPI NtSuspendThread(HANDLE Handle, PULONG PreviousCount);
NTSTATUS NTAPI NtResumeThread(HANDLE Handle, PULONG PreviousCount);
NTSTATUS NTAPI NtGetContextThread(HANDLE Handle, PCONTEXT Context);
NTSTATUS NTAPI NtSetContextThread(HANDLE Handle, PCONTEXT Context);
NTSTATUS NTAPI NtQueryInformationThread(HANDLE Handle, THREADINFOCLASS Class, PVOID Buffer,
                                        ULONG Length, PULONG ReturnLength);
NTSTATUS NTAPI NtQueueApcThread(HANDLE Handle, PKNORMAL_ROUTINE Routine, PVOID Context,
                                PVOID Argument1, PVOID Argument2);
NTSTATUS NTAPI NtAlertThread(HANDLE Handle);

NTSTATUS NTAPI NtTestAlert(VOID);
NTSTATUS NTAPI NtDelayExecution(BOOLEAN Alertable, PLARGE_INTEGER Interval);
NTSTATUS NTAPI NtYieldExecution(VOID);
NTSTATUS NTAPI NtContinue(PCONTEXT Context, BOOLEAN TestAlert);
NTSTATUS NTAPI NtRaiseException(PEXCEPTION_RECORD Record, PCONTEXT Context, BOOLEAN FirstChance);
NTSTATUS NTAPI NtQuerySystemTime(PLARGE_INTEGER Time);
NTSTATUS NTAPI NtQueryPerformanceCounter(PLARGE_INTEGER Counter, PLARGE_INTEGER Frequency);
NTSTATUS NTAPI NtGetCurrentProcessorNumber(VOID);
NTSTATUS NTAPI NtDisplayString(PUNICODE_STRING String);
/* This kernel's own, behind ntdll's DbgPrint. */
NTSTATUS NTAPI NtDebugPrint(PCCH Text, ULONG Length);
