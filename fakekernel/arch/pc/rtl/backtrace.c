/* The exports that list a thread's callers, and find their images. */
#include "fakekernel/arch/rtl.h"

enum {
    WalkUserStack = 1,
    WalkSkipShift = 8,
};

USHORT NTAPI RtlCaptureStackBackTrace(ULONG Skip, ULONG Count, PVOID *Callers, PULONG Hash)
{
    const ULONG Found = RtlpWalkStack(Skip + 1, min(Count, MAXUSHORT), Callers);

    if (Hash) {
        *Hash = 0;
        for (ULONG Index = 0; Index < Found; Index++) {
            *Hash += PtrToUlong(Callers[Index]);
        }
    }
    return (USHORT)Found;
}

/* Finds no frames on the user stack of a thread that is in the kernel. */
ULONG NTAPI RtlWalkFrameChain(PVOID *Callers, ULONG Count, ULONG Flags)
{
    return Flags & WalkUserStack ? 0 : RtlpWalkStack((Flags >> WalkSkipShift) + 1, Count, Callers);
}

PVOID NTAPI RtlPcToFileHeader(PVOID Address, PVOID *Base)
{
    *Base = NULL;
    RtlpImageAt(Address, (PUCHAR *)Base);
    return *Base;
}
