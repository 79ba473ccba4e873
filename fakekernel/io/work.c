/* Work items that keep their device or driver alive until they have run. */
#include "fakekernel/io/verifier.h"
#include "fakekernel/mm/verifier.h"

/* The first parameter of WORKER_INVALID. */
enum {
    ActiveItemFreed = 0,
    ActiveItemQueued = 1,
};

typedef struct _IO_WORKITEM {
    WORK_QUEUE_ITEM Item;
    PVOID Object;
    PIO_WORKITEM_ROUTINE Routine;
    PIO_WORKITEM_ROUTINE_EX RoutineEx;
    PVOID Context;
    _Atomic BOOLEAN Queued;
} IO_WORKITEM;

static VOID NTAPI IopProcessWorkItem(PVOID Parameter)
{
    IO_WORKITEM *Work = Parameter;

    /* From here on, the item may be queued again, or freed. */
    const IO_WORKITEM Call = *Work;
    Work->Queued = FALSE;
    if (Call.RoutineEx) {
        Call.RoutineEx(Call.Object, Call.Context, Work);
    } else {
        Call.Routine(Call.Object, Call.Context);
    }
    ObDereferenceObject(Call.Object);
}

ULONG NTAPI IoSizeofWorkItem(VOID)
{
    return sizeof(IO_WORKITEM);
}

VOID NTAPI IoInitializeWorkItem(PVOID Object, PIO_WORKITEM Work)
{
    *Work = (IO_WORKITEM){.Object = Object};
    ExInitializeWorkItem(&Work->Item, IopProcessWorkItem, Work);
}

VOID NTAPI IoUninitializeWorkItem(PIO_WORKITEM Work)
{
    if (Work->Queued) {
        KeBugCheckEx(WORKER_INVALID, ActiveItemFreed, (ULONG_PTR)Work, (ULONG_PTR)Work,
                     (ULONG_PTR)(Work + 1));
    }
}

PIO_WORKITEM NTAPI IoAllocateWorkItem(PDEVICE_OBJECT Device)
{
    PIO_WORKITEM Work = MmAllocateForCaller(sizeof(*Work), "IoWk", CALLER);

    if (Work) {
        IoInitializeWorkItem(Device, Work);
    }
    return Work;
}

VOID NTAPI IoFreeWorkItem(PIO_WORKITEM Work)
{
    IoUninitializeWorkItem(Work);
    ExFreePool(Work);
}

static VOID IopQueueWorkItem(PIO_WORKITEM Work, PIO_WORKITEM_ROUTINE Routine,
                             PIO_WORKITEM_ROUTINE_EX RoutineEx, WORK_QUEUE_TYPE Queue,
                             PVOID Context)
{
    if (atomic_exchange(&Work->Queued, TRUE)) {
        KeBugCheckEx(WORKER_INVALID, ActiveItemQueued, (ULONG_PTR)Work, Queue, 0);
    }
    ObReferenceObject(Work->Object);
    Work->Routine = Routine;
    Work->RoutineEx = RoutineEx;
    Work->Context = Context;
    ExQueueWorkItem(&Work->Item, Queue);
}

VOID NTAPI IoQueueWorkItem(PIO_WORKITEM Work, PIO_WORKITEM_ROUTINE Routine, WORK_QUEUE_TYPE Queue,
                           PVOID Context)
{
    IopQueueWorkItem(Work, Routine, NULL, Queue, Context);
}

VOID NTAPI IoQueueWorkItemEx(PIO_WORKITEM Work, PIO_WORKITEM_ROUTINE_EX Routine,
                             WORK_QUEUE_TYPE Queue, PVOID Context)
{
    IopQueueWorkItem(Work, NULL, Routine, Queue, Context);
}
