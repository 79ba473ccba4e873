/* What the system says about itself in KUSER_SHARED_DATA, and the executive's odds and ends. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/ex/verifier.h"
#include "fakekernel/rtl/os_version.h"

/* Windows 10 has fields where the DDK headers have padding. */
#define SHARED_FIELD(Type, Offset) (*(Type *)((PUCHAR)SharedUserData + (Offset)))
#define SHARED_BUILD_NUMBER        SHARED_FIELD(ULONG, 0x260)
#define SHARED_ARCHITECTURE        SHARED_FIELD(USHORT, 0x26a)
#define SHARED_BOOT_ID             SHARED_FIELD(ULONG, 0x2c4)
_Static_assert(offsetof(KUSER_SHARED_DATA, AltArchitecturePad) == 0x2c4, "BootId");
_Static_assert(offsetof(KUSER_SHARED_DATA, ActiveProcessorCount) == 0x3c0, "ActiveProcessorCount");

#define FREE_BUILD 0xf0000000U

const ULONG NtBuildNumber = FREE_BUILD | NtBuild;

static VOID ExpDescribeFeatures(VOID)
{
    enum {
        Ecx = 2,
        Edx = 3,
    };
    /* Where CPUID's first leaf announces each. */
    static const struct {
        UCHAR Feature;
        UCHAR Register;
        UCHAR Bit;
    } Features[] = {
        {PF_RDTSC_INSTRUCTION_AVAILABLE, Edx, 4},  {PF_PAE_ENABLED, Edx, 6},
        {PF_COMPARE_EXCHANGE_DOUBLE, Edx, 8},      {PF_MMX_INSTRUCTIONS_AVAILABLE, Edx, 23},
        {PF_XMMI_INSTRUCTIONS_AVAILABLE, Edx, 25}, {PF_XMMI64_INSTRUCTIONS_AVAILABLE, Edx, 26},
        {PF_SSE3_INSTRUCTIONS_AVAILABLE, Ecx, 0},  {PF_COMPARE_EXCHANGE128, Ecx, 13},
    };
    int Registers[4];

    __cpuid(Registers, 1);
    for (ULONG Index = 0; Index < COUNT_OF(Features); Index++) {
        SharedUserData->ProcessorFeatures[Features[Index].Feature] =
            Registers[Features[Index].Register] >> Features[Index].Bit & 1;
    }
    SharedUserData->ProcessorFeatures[PF_COMPARE_EXCHANGE128] &= sizeof(PVOID) == sizeof(ULONG64);
    SharedUserData->ProcessorFeatures[PF_NX_ENABLED] = TRUE;
}

VOID ExpDescribeSystem(VOID)
{
    static const WCHAR Root[] = L"C:\\Windows";

    SharedUserData->NtMajorVersion = NtMajorVersion;
    SharedUserData->NtMinorVersion = NtMinorVersion;
    SharedUserData->NtProductType = NtProductWinNt;
    SharedUserData->ProductTypeIsValid = TRUE;
    SharedUserData->SuiteMask = RtlSuiteMask;
    SharedUserData->ImageNumberLow = ARCH_MACHINE;
    SharedUserData->ImageNumberHigh = ARCH_MACHINE;
    SharedUserData->KdDebuggerEnabled = TRUE;
    SharedUserData->ActiveProcessorCount = (ULONG)KeNumberProcessors;
    SharedUserData->ActiveGroupCount = 1;
    SHARED_BUILD_NUMBER = NtBuild;
    SHARED_ARCHITECTURE = EX_PROCESSOR_ARCHITECTURE;
    SHARED_BOOT_ID = 1;
    RtlCopyMemory(SharedUserData->NtSystemRoot, Root, sizeof(Root));
    ExpDescribeFeatures();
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

BOOLEAN NTAPI ExVerifySuite(SUITE_TYPE Suite)
{
    return (ULONG)Suite < MaxSuiteType && (RtlSuiteMask >> Suite & 1);
}

BOOLEAN NTAPI ExIsProcessorFeaturePresent(ULONG Feature)
{
    return Feature < PROCESSOR_FEATURE_MAX && SharedUserData->ProcessorFeatures[Feature];
}

/* Version 1, with a count for its time and a made-up node, so that every run gets the same. */
NTSTATUS NTAPI ExUuidCreate(UUID *Uuid)
{
    static _Atomic ULONG Count;

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlExPassive, NULL);
    *Uuid = (UUID){++Count, 0xa839, 0x11ee, {0x80, 0x00, 0x03, 'n', 't', 's', 'i', 'm'}};
    return STATUS_SUCCESS;
}

VOID NTAPI ExRaiseAccessViolation(VOID)
{
    ExRaiseStatus(STATUS_ACCESS_VIOLATION);
}

VOID NTAPI ExRaiseDatatypeMisalignment(VOID)
{
    ExRaiseStatus(STATUS_DATATYPE_MISALIGNMENT);
}
