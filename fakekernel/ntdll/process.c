/* Starting another program. */
#include "fakekernel/ntdll/internal.h"

static UNICODE_STRING RtlpPlaceParameter(PWCHAR Buffer, PCUNICODE_STRING String)
{
    RtlCopyMemory(Buffer, String->Buffer, String->Length);
    return (UNICODE_STRING){String->Length, String->Length, Buffer};
}

/* The result is normalized, whatever the flags say. */
NTSTATUS NTAPI RtlCreateProcessParametersEx(
    RTL_USER_PROCESS_PARAMETERS **Result, PCUNICODE_STRING ImagePathName, PCUNICODE_STRING DllPath,
    PCUNICODE_STRING CurrentDirectory, PCUNICODE_STRING CommandLine, PVOID Environment,
    PCUNICODE_STRING WindowTitle, PCUNICODE_STRING DesktopInfo, PCUNICODE_STRING ShellInfo,
    PCUNICODE_STRING RuntimeData, ULONG Flags)
{
    CommandLine = CommandLine ? CommandLine : ImagePathName;
    const ULONG Size =
        sizeof(**Result) + ImagePathName->Length + CommandLine->Length + 2 * sizeof(WCHAR);
    RTL_USER_PROCESS_PARAMETERS *Parameters =
        RtlAllocateHeap(&RtlpProcessHeap, HEAP_ZERO_MEMORY, Size);

    if (!Parameters) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    PWCHAR Text = (PWCHAR)(Parameters + 1);
    Parameters->MaximumLength = Size;
    Parameters->Length = Size;
    Parameters->Flags = RTL_USER_PROCESS_PARAMETERS_NORMALIZED;
    Parameters->ImagePathName = RtlpPlaceParameter(Text, ImagePathName);
    Parameters->CommandLine =
        RtlpPlaceParameter(Text + ImagePathName->Length / sizeof(WCHAR) + 1, CommandLine);
    *Result = Parameters;
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlCreateProcessParameters(RTL_USER_PROCESS_PARAMETERS **Result,
                                          PCUNICODE_STRING ImagePathName, PCUNICODE_STRING DllPath,
                                          PCUNICODE_STRING CurrentDirectory,
                                          PCUNICODE_STRING CommandLine, PVOID Environment,
                                          PCUNICODE_STRING WindowTitle,
                                          PCUNICODE_STRING DesktopInfo, PCUNICODE_STRING ShellInfo,
                                          PCUNICODE_STRING RuntimeData)
{
    return RtlCreateProcessParametersEx(Result, ImagePathName, DllPath, CurrentDirectory,
                                        CommandLine, Environment, WindowTitle, DesktopInfo,
                                        ShellInfo, RuntimeData, 0);
}

/* Native programs start with this call. Here all parameters are normalized from the start. */
RTL_USER_PROCESS_PARAMETERS *NTAPI
RtlNormalizeProcessParams(RTL_USER_PROCESS_PARAMETERS *Parameters)
{
    return Parameters;
}

NTSTATUS NTAPI RtlDestroyProcessParameters(RTL_USER_PROCESS_PARAMETERS *Parameters)
{
    RtlFreeHeap(&RtlpProcessHeap, 0, Parameters);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlCreateUserProcess(PCUNICODE_STRING NtPath, ULONG Attributes,
                                    RTL_USER_PROCESS_PARAMETERS *Parameters,
                                    PSECURITY_DESCRIPTOR ProcessSecurity,
                                    PSECURITY_DESCRIPTOR ThreadSecurity, HANDLE Parent,
                                    BOOLEAN InheritHandles, HANDLE DebugPort, HANDLE Token,
                                    RTL_USER_PROCESS_INFORMATION *Information)
{
    OBJECT_ATTRIBUTES Process = {.Length = sizeof(Process), .SecurityDescriptor = ProcessSecurity};
    OBJECT_ATTRIBUTES Thread = {.Length = sizeof(Thread), .SecurityDescriptor = ThreadSecurity};
    PS_CREATE_INFO CreateInfo = {.Size = sizeof(CreateInfo)};
    PS_ATTRIBUTE_LIST_OF(2)
    List = {
        sizeof(List),
        {
            {PsAttributeImageName, NtPath->Length, NtPath->Buffer, NULL},
            {PsAttributeClientId, sizeof(CLIENT_ID), &Information->ClientId, NULL},
        },
    };

    if ((Parent && Parent != NtCurrentProcess()) || DebugPort || Token) {
        return STATUS_NOT_SUPPORTED;
    }
    *Information = (RTL_USER_PROCESS_INFORMATION){.Length = sizeof(*Information)};
    return NtCreateUserProcess(
        &Information->Process, &Information->Thread, PROCESS_ALL_ACCESS, THREAD_ALL_ACCESS,
        &Process, &Thread, InheritHandles ? PROCESS_CREATE_FLAGS_INHERIT_HANDLES : 0,
        THREAD_CREATE_FLAGS_CREATE_SUSPENDED, Parameters, &CreateInfo, (PS_ATTRIBUTE_LIST *)&List);
}
