/* Remove locks. The count starts at 1, for the removal itself. */
#include "fakekernel/io/verifier.h"

VOID NTAPI IoInitializeRemoveLockEx(PIO_REMOVE_LOCK Lock, ULONG Tag, ULONG MaxMinutes,
                                    ULONG HighWatermark, ULONG Size)
{
    Lock->Common.Removed = FALSE;
    Lock->Common.IoCount = 1;
    KeInitializeEvent(&Lock->Common.RemoveEvent, NotificationEvent, FALSE);
}

VOID NTAPI IoReleaseRemoveLockEx(PIO_REMOVE_LOCK Lock, PVOID Tag, ULONG Size)
{
    const LONG Left = InterlockedDecrement(&Lock->Common.IoCount);

    if (Left < 0 || (Left == 0 && !Lock->Common.Removed)) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, IopRemoveLockReleasedTwice,
                     (ULONG_PTR)Lock, (ULONG_PTR)Tag, 0);
    }
    if (Left == 0) {
        KeSetEvent(&Lock->Common.RemoveEvent, IO_NO_INCREMENT, FALSE);
    }
}

NTSTATUS NTAPI IoAcquireRemoveLockEx(PIO_REMOVE_LOCK Lock, PVOID Tag, PCSTR File, ULONG Line,
                                     ULONG Size)
{
    InterlockedIncrement(&Lock->Common.IoCount);
    if (Lock->Common.Removed) {
        IoReleaseRemoveLockEx(Lock, Tag, Size);
        return STATUS_DELETE_PENDING;
    }
    return STATUS_SUCCESS;
}

VOID NTAPI IoReleaseRemoveLockAndWaitEx(PIO_REMOVE_LOCK Lock, PVOID Tag, ULONG Size)
{
    Lock->Common.Removed = TRUE;
    InterlockedDecrement(&Lock->Common.IoCount);
    IoReleaseRemoveLockEx(Lock, Tag, Size);
    KeWaitForSingleObject(&Lock->Common.RemoveEvent, Executive, KernelMode, FALSE, NULL);
}
