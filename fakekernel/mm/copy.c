/* Copying memory that may be in another process, or may not be there at all, without a fault. */
#include "fakekernel/mm/region.h"

enum {
    CopyPhysical = 1,
    CopyVirtual = 2,
};

/* Reading a device's registers could have any effect, so only memory is copied. */
static NTSTATUS MiLockForCopy(PEPROCESS Process, const VOID *Address, MM_ACCESS Access, ULONG Flags,
                              PULONG Frame)
{
    const NTSTATUS Status = MiTouch(Process, Address, Access, Flags | MiLockBriefly, Frame);
    return NT_SUCCESS(Status) && *Frame >= MiFrameCount ? STATUS_INVALID_ADDRESS : Status;
}

NTSTATUS MiCopyBetween(PEPROCESS ToProcess, PVOID To, PEPROCESS FromProcess, const VOID *From,
                       SIZE_T Size, ULONG Flags, PSIZE_T Copied)
{
    NTSTATUS Status = STATUS_SUCCESS;

    for (*Copied = 0; *Copied < Size && NT_SUCCESS(Status);) {
        const UCHAR *Source = (const UCHAR *)From + *Copied;
        const UCHAR *Target = (PUCHAR)To + *Copied;
        const SIZE_T Room = PAGE_SIZE - max(BYTE_OFFSET(Source), BYTE_OFFSET(Target));
        const SIZE_T Piece = min(Room, Size - *Copied);
        ULONG SourceFrame;
        ULONG TargetFrame;

        Status = MiLockForCopy(FromProcess, Source, MmReadAccess, 0, &SourceFrame);
        if (!NT_SUCCESS(Status)) {
            break;
        }
        Status = MiLockForCopy(ToProcess, Target, MmWriteAccess, Flags, &TargetFrame);
        if (NT_SUCCESS(Status)) {
            RtlMoveMemory(MiFrameAddress(TargetFrame) + BYTE_OFFSET(Target),
                          MiFrameAddress(SourceFrame) + BYTE_OFFSET(Source), Piece);
            MiUnlockFrame(TargetFrame);
            *Copied += Piece;
        }
        MiUnlockFrame(SourceFrame);
    }
    return Status;
}

NTSTATUS MmReadUserMemory(PEPROCESS Process, PVOID To, const VOID *From, SIZE_T Size)
{
    SIZE_T Copied;

    return MiIsUserRange(From, Size) ? MiCopyBetween(NULL, To, Process, From, Size, 0, &Copied)
                                     : STATUS_ACCESS_VIOLATION;
}

NTSTATUS MmWriteUserMemory(PEPROCESS Process, PVOID To, const VOID *From, SIZE_T Size)
{
    SIZE_T Copied;

    return MiIsUserRange(To, Size)
               ? MiCopyBetween(Process, To, NULL, From, Size, MiIgnoreProtection, &Copied)
               : STATUS_ACCESS_VIOLATION;
}

NTSTATUS NTAPI MmCopyVirtualMemory(PEPROCESS FromProcess, const VOID *From, PEPROCESS ToProcess,
                                   PVOID To, SIZE_T Size, KPROCESSOR_MODE Mode, PSIZE_T Copied)
{
    *Copied = 0;
    if (Mode != KernelMode && !(MiIsUserRange(From, Size) && MiIsUserRange(To, Size))) {
        return STATUS_ACCESS_VIOLATION;
    }
    return NT_SUCCESS(MiCopyBetween(ToProcess, To, FromProcess, From, Size, 0, Copied))
               ? STATUS_SUCCESS
               : STATUS_PARTIAL_COPY;
}

/* `Source` is an MM_COPY_ADDRESS: a pointer, or a physical address. */
NTSTATUS NTAPI MmCopyMemory(PVOID Target, ULONG64 Source, SIZE_T Size, ULONG Flags, PSIZE_T Copied)
{
    const ULONG64 MemoryEnd = (ULONG64)MiFrameCount << PAGE_SHIFT;
    PEPROCESS Process = PsGetCurrentProcess();
    const VOID *From = (PVOID)(ULONG_PTR)Source;

    *Copied = 0;
    if (Flags == CopyPhysical) {
        if (!range_fits(Source, Size, MemoryEnd)) {
            return STATUS_INVALID_ADDRESS;
        }
        From = MiDirectAddress(Source);
    } else if (Flags != CopyVirtual) {
        return STATUS_INVALID_PARAMETER_4;
    }
    if (NT_SUCCESS(MiCopyBetween(Process, Target, Process, From, Size, 0, Copied))) {
        return STATUS_SUCCESS;
    }
    return *Copied != 0 ? STATUS_PARTIAL_COPY : STATUS_INVALID_ADDRESS;
}
