/* A device's I/O timer, which calls its driver once a second at DISPATCH_LEVEL. */
#include "fakekernel/io/device.h"
#include "fakekernel/io/verifier.h"

struct _IO_TIMER {
    KTIMER Timer;
    KDPC Dpc;
    PIO_TIMER_ROUTINE Routine;
    PVOID Context;
    _Atomic BOOLEAN Started;
};

static VOID NTAPI IopTick(PKDPC Dpc, PVOID Device, PVOID First, PVOID Second)
{
    PIO_TIMER Timer = CONTAINING_RECORD(Dpc, struct _IO_TIMER, Dpc);

    if (Timer->Started) {
        Timer->Routine(Device, Timer->Context);
    }
}

NTSTATUS NTAPI IoInitializeTimer(PDEVICE_OBJECT Device, PIO_TIMER_ROUTINE Routine, PVOID Context)
{
    if (Device->Timer) {
        IOP_VIOLATION(IopTimerInitializedTwice, Device, 0, 0);
    }
    PIO_TIMER Timer = MmAllocateZeroed(sizeof(*Timer), "IoTi");
    if (!Timer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    KeInitializeTimer(&Timer->Timer);
    KeInitializeDpc(&Timer->Dpc, IopTick, Device);
    Timer->Routine = Routine;
    Timer->Context = Context;
    Device->Timer = Timer;
    return STATUS_SUCCESS;
}

VOID NTAPI IoStartTimer(PDEVICE_OBJECT Device)
{
    PIO_TIMER Timer = Device->Timer;

    if (!atomic_exchange(&Timer->Started, TRUE)) {
        KeSetTimerEx(&Timer->Timer, (LARGE_INTEGER){.QuadPart = -TIME_UNITS_PER_SECOND},
                     TIME_UNITS_PER_SECOND / TIME_UNITS_PER_MILLISECOND, &Timer->Dpc);
    }
}

VOID NTAPI IoStopTimer(PDEVICE_OBJECT Device)
{
    Device->Timer->Started = FALSE;
    KeCancelTimer(&Device->Timer->Timer);
}

VOID IopDeleteTimer(PDEVICE_OBJECT Device)
{
    if (Device->Timer) {
        IoStopTimer(Device);
        KeFlushQueuedDpcs();
        ExFreePool(Device->Timer);
        Device->Timer = NULL;
    }
}
