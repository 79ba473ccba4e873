/* Device queues. An entry waits in one only while the device is busy with another. */
#include "fakekernel/ke/ke.h"

enum {
    DeviceQueueObject = 20
};

VOID NTAPI KeInitializeDeviceQueue(PKDEVICE_QUEUE Queue)
{
    *Queue = (KDEVICE_QUEUE){.Type = DeviceQueueObject, .Size = sizeof(*Queue)};
    InitializeListHead(&Queue->DeviceListHead);
}

/* The first entry whose key is at least `Key`, or else the head. */
static PLIST_ENTRY KiFindDeviceQueueKey(PKDEVICE_QUEUE Queue, ULONG64 Key)
{
    FOR_EACH_ENTRY (KDEVICE_QUEUE_ENTRY, Entry, &Queue->DeviceListHead, DeviceListEntry) {
        if (Entry->SortKey >= Key) {
            return &Entry->DeviceListEntry;
        }
    }
    return &Queue->DeviceListHead;
}

static BOOLEAN KiInsertDeviceQueue(PKDEVICE_QUEUE Queue, PKDEVICE_QUEUE_ENTRY Entry, BOOLEAN ByKey)
{
    const KIRQL Irql = KiLock(&Queue->Lock);
    const BOOLEAN Waits = Queue->Busy;

    if (Waits) {
        InsertTailList(ByKey ? KiFindDeviceQueueKey(Queue, Entry->SortKey + 1ULL)
                             : &Queue->DeviceListHead,
                       &Entry->DeviceListEntry);
    }
    Entry->Inserted = Waits;
    Queue->Busy = TRUE;
    KiUnlock(&Queue->Lock, Irql);
    return Waits;
}

BOOLEAN NTAPI KeInsertDeviceQueue(PKDEVICE_QUEUE Queue, PKDEVICE_QUEUE_ENTRY Entry)
{
    return KiInsertDeviceQueue(Queue, Entry, FALSE);
}

BOOLEAN NTAPI KeInsertByKeyDeviceQueue(PKDEVICE_QUEUE Queue, PKDEVICE_QUEUE_ENTRY Entry, ULONG Key)
{
    Entry->SortKey = Key;
    return KiInsertDeviceQueue(Queue, Entry, TRUE);
}

/* Past the largest key it starts again at the front, as an elevator does. */
PKDEVICE_QUEUE_ENTRY NTAPI KeRemoveByKeyDeviceQueue(PKDEVICE_QUEUE Queue, ULONG Key)
{
    const KIRQL Irql = KiLock(&Queue->Lock);
    PKDEVICE_QUEUE_ENTRY Entry = NULL;

    if (IsListEmpty(&Queue->DeviceListHead)) {
        Queue->Busy = FALSE;
    } else {
        PLIST_ENTRY Link = KiFindDeviceQueueKey(Queue, Key);

        Link = Link == &Queue->DeviceListHead ? Link->Flink : Link;
        Entry = CONTAINING_RECORD(Link, KDEVICE_QUEUE_ENTRY, DeviceListEntry);
        RemoveEntryList(&Entry->DeviceListEntry);
        Entry->Inserted = FALSE;
    }
    KiUnlock(&Queue->Lock, Irql);
    return Entry;
}

PKDEVICE_QUEUE_ENTRY NTAPI KeRemoveDeviceQueue(PKDEVICE_QUEUE Queue)
{
    return KeRemoveByKeyDeviceQueue(Queue, 0);
}

BOOLEAN NTAPI KeRemoveEntryDeviceQueue(PKDEVICE_QUEUE Queue, PKDEVICE_QUEUE_ENTRY Entry)
{
    const KIRQL Irql = KiLock(&Queue->Lock);
    const BOOLEAN Waited = Entry->Inserted;

    if (Waited) {
        RemoveEntryList(&Entry->DeviceListEntry);
        Entry->Inserted = FALSE;
    }
    KiUnlock(&Queue->Lock, Irql);
    return Waited;
}
