/* Work items that keep their device alive until they have run. */
#include "fakekernel/io/io.h"

typedef struct _IO_WORKITEM {
    WORK_QUEUE_ITEM Item;
    PDEVICE_OBJECT Device;
    PIO_WORKITEM_ROUTINE Routine;
    PVOID Context;
} IO_WORKITEM;

static VOID NTAPI IopProcessWorkItem(PVOID Parameter)
{
    const IO_WORKITEM *Work = Parameter;
    PDEVICE_OBJECT Device = Work->Device; /* The routine may free the item. */

    Work->Routine(Device, Work->Context);
    ObDereferenceObject(Device);
}

PIO_WORKITEM NTAPI IoAllocateWorkItem(PDEVICE_OBJECT Device)
{
    PIO_WORKITEM Work = MmAllocateZeroed(sizeof(*Work), "IoWk");

    if (Work) {
        Work->Device = Device;
        ExInitializeWorkItem(&Work->Item, IopProcessWorkItem, Work);
    }
    return Work;
}

VOID NTAPI IoQueueWorkItem(PIO_WORKITEM Work, PIO_WORKITEM_ROUTINE Routine, WORK_QUEUE_TYPE Queue,
                           PVOID Context)
{
    ObReferenceObject(Work->Device);
    Work->Routine = Routine;
    Work->Context = Context;
    ExQueueWorkItem(&Work->Item, Queue);
}

VOID NTAPI IoFreeWorkItem(PIO_WORKITEM Work)
{
    ExFreePool(Work);
}
