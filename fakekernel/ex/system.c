/* What the system says about itself. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/mm/mm.h"

#include "cores/ports/nt/ddk/modules.h"

#define FREE_BUILD 0xf0000000U

const ULONG NtBuildNumber = FREE_BUILD | NtBuild;

VOID ExpDescribeSystem(VOID)
{
    static const WCHAR Root[] = L"C:\\Windows";

    SharedUserData->NtMajorVersion = NtMajorVersion;
    SharedUserData->NtMinorVersion = NtMinorVersion;
    SharedUserData->NtProductType = NtProductWinNt;
    SharedUserData->ProductTypeIsValid = TRUE;
    SharedUserData->ImageNumberLow = ARCH_MACHINE;
    SharedUserData->ImageNumberHigh = ARCH_MACHINE;
    SharedUserData->KdDebuggerEnabled = TRUE;
    RtlCopyMemory(SharedUserData->NtSystemRoot, Root, sizeof(Root));
}

NTSTATUS NTAPI RtlGetVersion(PRTL_OSVERSIONINFOW Version)
{
    const ULONG Size = Version->dwOSVersionInfoSize;

    if (Size == sizeof(RTL_OSVERSIONINFOEXW)) {
        *(PRTL_OSVERSIONINFOEXW)Version = (RTL_OSVERSIONINFOEXW){.wProductType = NtProductWinNt};
    }
    *Version = (RTL_OSVERSIONINFOW){Size,    NtMajorVersion,        NtMinorVersion,
                                    NtBuild, VER_PLATFORM_WIN32_NT, {0}};
    return STATUS_SUCCESS;
}

/* Returns whether this is a checked build. */
BOOLEAN NTAPI PsGetVersion(PULONG Major, PULONG Minor, PULONG Build, PUNICODE_STRING ServicePack)
{
    if (Major) {
        *Major = NtMajorVersion;
    }
    if (Minor) {
        *Minor = NtMinorVersion;
    }
    if (Build) {
        *Build = NtBuild;
    }
    if (ServicePack) {
        ServicePack->Length = 0;
    }
    return FALSE;
}

static VOID ExpDescribeModule(const MM_IMAGE *Image, ULONG Index, SYSTEM_MODULE *Module)
{
    ANSI_STRING Path;

    *Module = (SYSTEM_MODULE){
        .Base = Image->Base,
        .Size = Image->Size,
        .LoadOrder = (USHORT)Index,
        .LoadCount = 1,
        .NameOffset = (USHORT)(Image->BaseName.Buffer - Image->FullName.Buffer),
    };
    RtlInitEmptyAnsiString(&Path, Module->Path, sizeof(Module->Path));
    RtlUnicodeStringToAnsiString(&Path, &Image->FullName, FALSE);
}

NTSTATUS NTAPI NtQuerySystemInformation(ULONG Class, PVOID Buffer, ULONG Size, PULONG Needed)
{
    SYSTEM_MODULES *Modules = Buffer;
    ULONG Used = offsetof(SYSTEM_MODULES, Modules);
    ULONG Count = 0;

    if (Class != SystemModuleInformation) {
        return STATUS_INVALID_INFO_CLASS;
    }
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        Used += sizeof(SYSTEM_MODULE);
        if (Used <= Size) {
            ExpDescribeModule(Image, Count, &Modules->Modules[Count]);
            Modules->Count = ++Count;
        }
    }
    if (Needed) {
        *Needed = Used;
    }
    return Used <= Size ? STATUS_SUCCESS : STATUS_INFO_LENGTH_MISMATCH;
}
