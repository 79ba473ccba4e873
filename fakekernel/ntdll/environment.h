/* The PEB, the TEB and what they lead to. Every field that has a name is at Windows' offset. */
#pragma once

#include <ntifs.h>

#include <stddef.h>

#ifdef _WIN64
#define BY_ARCHITECTURE(X86, X64) (X64)
#else
#define BY_ARCHITECTURE(X86, X64) (X86)
#endif

#define ASSERT_OFFSET(Type, Field, X86, X64)                                                       \
    _Static_assert(offsetof(Type, Field) == BY_ARCHITECTURE(X86, X64), #Type "." #Field)

#define RTL_USER_PROCESS_PARAMETERS_NORMALIZED 0x1 /* Its strings have pointers, not offsets. */

typedef struct _RTL_USER_PROCESS_PARAMETERS {
    ULONG MaximumLength;
    ULONG Length;
    ULONG Flags;
    ULONG DebugFlags;
    HANDLE ConsoleHandle;
    ULONG ConsoleFlags;
    HANDLE StandardInput;
    HANDLE StandardOutput;
    HANDLE StandardError;
    UNICODE_STRING CurrentDirectory; /* a DOS path that ends in a backslash */
    HANDLE CurrentDirectoryHandle;
    UNICODE_STRING DllPath;
    UNICODE_STRING ImagePathName;
    UNICODE_STRING CommandLine;
    PWSTR Environment;
    UCHAR Reserved[BY_ARCHITECTURE(0x258, 0x388)];
} RTL_USER_PROCESS_PARAMETERS;
ASSERT_OFFSET(RTL_USER_PROCESS_PARAMETERS, ImagePathName, 0x38, 0x60);

typedef struct _LDR_DATA_TABLE_ENTRY {
    LIST_ENTRY InLoadOrderLinks;
    LIST_ENTRY InMemoryOrderLinks;
    LIST_ENTRY InInitializationOrderLinks;
    PUCHAR DllBase;
    PVOID EntryPoint;
    ULONG SizeOfImage;
    UNICODE_STRING FullDllName;
    UNICODE_STRING BaseDllName;
    ULONG Flags;
    USHORT LoadCount;
    USHORT TlsIndex;
    LIST_ENTRY HashLinks;
    ULONG TimeDateStamp;
} LDR_DATA_TABLE_ENTRY;
ASSERT_OFFSET(LDR_DATA_TABLE_ENTRY, TimeDateStamp, 0x44, 0x80);

enum {
    LdrModuleLimit = 64 /* in a process */
};

typedef struct _PEB_LDR_DATA {
    ULONG Length;
    BOOLEAN Initialized;
    HANDLE SsHandle;
    LIST_ENTRY InLoadOrderModuleList;
    LIST_ENTRY InMemoryOrderModuleList;
    LIST_ENTRY InInitializationOrderModuleList;
} PEB_LDR_DATA;
ASSERT_OFFSET(PEB_LDR_DATA, InMemoryOrderModuleList, 0x14, 0x20);

typedef struct _PEB {
    BOOLEAN InheritedAddressSpace;
    BOOLEAN ReadImageFileExecOptions;
    BOOLEAN BeingDebugged;
    HANDLE Mutant;
    PVOID ImageBaseAddress;
    PEB_LDR_DATA *Ldr;
    RTL_USER_PROCESS_PARAMETERS *ProcessParameters;
    PVOID SubSystemData;
    PVOID ProcessHeap;
    UCHAR Reserved1[BY_ARCHITECTURE(0x48, 0x80)];
    ULONG NumberOfProcessors;
    ULONG NtGlobalFlag;
    UCHAR Reserved2[BY_ARCHITECTURE(0x38, 0x58)];
    ULONG OSMajorVersion;
    ULONG OSMinorVersion;
    USHORT OSBuildNumber;
    USHORT OSCSDVersion;
    ULONG OSPlatformId;
    ULONG ImageSubsystem;
    UCHAR Reserved3[BY_ARCHITECTURE(0x3c8, 0x69c)];
} PEB;
ASSERT_OFFSET(PEB, ProcessParameters, 0x10, 0x20);
ASSERT_OFFSET(PEB, NumberOfProcessors, 0x64, 0xb8);
ASSERT_OFFSET(PEB, OSMajorVersion, 0xa4, 0x118);

typedef struct _TEB {
    NT_TIB NtTib;
    PVOID EnvironmentPointer;
    CLIENT_ID ClientId;
    PVOID ActiveRpcHandle;
    PVOID *ThreadLocalStoragePointer;
    PEB *ProcessEnvironmentBlock;
    ULONG LastErrorValue;
    UCHAR Reserved1[BY_ARCHITECTURE(0xdd4, 0x140c)];
    PVOID DeallocationStack;
    PVOID TlsSlots[64];
} TEB;
ASSERT_OFFSET(TEB, ProcessEnvironmentBlock, 0x30, 0x60);
ASSERT_OFFSET(TEB, TlsSlots, 0xe10, 0x1480);

/* In user mode only. */
static inline TEB *RtlCurrentTeb(VOID)
{
#ifdef _WIN64
    return (TEB *)__readgsqword(offsetof(NT_TIB, Self));
#else
    return (TEB *)__readfsdword(offsetof(NT_TIB, Self));
#endif
}

static inline PEB *RtlCurrentPeb(VOID)
{
    return RtlCurrentTeb()->ProcessEnvironmentBlock;
}
