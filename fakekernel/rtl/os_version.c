/* Which Windows this claims to be. */
#include "fakekernel/rtl/os_version.h"

typedef struct _RTL_VERSION_PART {
    ULONG Field; /* a VER_ bit */
    ULONG Actual;
    ULONG Wanted;
} RTL_VERSION_PART;

NTSTATUS NTAPI RtlGetVersion(PRTL_OSVERSIONINFOW Version)
{
    const ULONG Size = Version->dwOSVersionInfoSize;

    if (Size == sizeof(RTL_OSVERSIONINFOEXW)) {
        *(PRTL_OSVERSIONINFOEXW)Version = (RTL_OSVERSIONINFOEXW){
            .wSuiteMask = RtlSuiteMask,
            .wProductType = VER_NT_WORKSTATION,
        };
    }
    *Version = (RTL_OSVERSIONINFOW){Size,    NtMajorVersion,        NtMinorVersion,
                                    NtBuild, VER_PLATFORM_WIN32_NT, {0}};
    return STATUS_SUCCESS;
}

/* Each bit of a type mask has a few bits of a condition mask. */
static ULONG RtlpConditionShift(ULONG Field)
{
    return (ULONG)(31 - __builtin_clz(Field)) * VER_NUM_BITS_PER_CONDITION_MASK;
}

ULONGLONG NTAPI VerSetConditionMask(ULONGLONG Conditions, ULONG Fields, UCHAR Condition)
{
    return (UCHAR)Fields == 0 ? Conditions
                              : Conditions | (ULONGLONG)(Condition & VER_CONDITION_MASK)
                                                 << RtlpConditionShift((UCHAR)Fields);
}

static ULONG RtlpConditionOf(ULONGLONG Conditions, ULONG Field)
{
    return Conditions >> RtlpConditionShift(Field) & VER_CONDITION_MASK;
}

static BOOLEAN RtlpSatisfies(ULONG Actual, ULONG Condition, ULONG Wanted)
{
    if (Actual == Wanted) {
        return Condition == VER_EQUAL || Condition == VER_GREATER_EQUAL ||
               Condition == VER_LESS_EQUAL;
    }
    return Actual > Wanted ? Condition == VER_GREATER || Condition == VER_GREATER_EQUAL
                           : Condition == VER_LESS || Condition == VER_LESS_EQUAL;
}

/* The four parts are one number. The first that differs decides, by the first inequality so far. */
static BOOLEAN RtlpVersionSatisfies(const RTL_OSVERSIONINFOEXW *Wanted, ULONG Fields,
                                    ULONGLONG Conditions)
{
    const RTL_VERSION_PART Parts[] = {
        {VER_MAJORVERSION, NtMajorVersion, Wanted->dwMajorVersion},
        {VER_MINORVERSION, NtMinorVersion, Wanted->dwMinorVersion},
        {VER_SERVICEPACKMAJOR, 0, Wanted->wServicePackMajor},
        {VER_SERVICEPACKMINOR, 0, Wanted->wServicePackMinor},
    };
    ULONG Condition = VER_EQUAL;

    for (ULONG Index = 0; Index < COUNT_OF(Parts); Index++) {
        const RTL_VERSION_PART *Part = &Parts[Index];

        if (!(Fields & Part->Field)) {
            continue;
        }
        if (Condition == VER_EQUAL && RtlpConditionOf(Conditions, Part->Field) != 0) {
            Condition = RtlpConditionOf(Conditions, Part->Field);
        }
        if (Part->Actual != Part->Wanted) {
            return RtlpSatisfies(Part->Actual, Condition, Part->Wanted);
        }
    }
    return RtlpSatisfies(0, Condition, 0);
}

NTSTATUS NTAPI RtlVerifyVersionInfo(PRTL_OSVERSIONINFOEXW Wanted, ULONG Fields,
                                    ULONGLONG Conditions)
{
    const RTL_VERSION_PART Others[] = {
        {VER_BUILDNUMBER, NtBuild, Wanted->dwBuildNumber},
        {VER_PLATFORMID, VER_PLATFORM_WIN32_NT, Wanted->dwPlatformId},
        {VER_PRODUCT_TYPE, VER_NT_WORKSTATION, Wanted->wProductType},
    };
    const ULONG Suites = Wanted->wSuiteMask & RtlSuiteMask;
    BOOLEAN Matches = RtlpVersionSatisfies(Wanted, Fields, Conditions);

    if (Fields == 0 || Conditions == 0) {
        return STATUS_INVALID_PARAMETER;
    }
    for (ULONG Index = 0; Index < COUNT_OF(Others); Index++) {
        const RTL_VERSION_PART *Other = &Others[Index];

        Matches &=
            !(Fields & Other->Field) ||
            RtlpSatisfies(Other->Actual, RtlpConditionOf(Conditions, Other->Field), Other->Wanted);
    }
    if ((Fields & VER_SUITENAME) && Suites != Wanted->wSuiteMask) {
        Matches &= RtlpConditionOf(Conditions, VER_SUITENAME) == VER_OR && Suites != 0;
    }
    return Matches ? STATUS_SUCCESS : STATUS_REVISION_MISMATCH;
}
