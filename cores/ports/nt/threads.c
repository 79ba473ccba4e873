/*
 * Taking back the shadow stacks of threads that end inside traced calls.
 *
 * When NT announces a thread's exit, the thread still has traced calls to make and to return from.
 * So it goes on a list, and is cleaned up at a later announcement, once it is signalled. A
 * reference keeps a new thread from getting its address, and with that its stack, in between.
 */
#include "cores/ports/nt/tracer.h"

struct leaver {
    LIST_ENTRY link;
    PETHREAD thread;
};

static KMUTEX leavers_lock; /* On x86 a fast mutex would need hal.dll. */
static LIST_ENTRY leavers;

static void forget_ended_threads(void)
{
    LARGE_INTEGER no_wait = {0};

    for (PLIST_ENTRY link = leavers.Flink; link != &leavers;) {
        struct leaver *leaver = CONTAINING_RECORD(link, struct leaver, link);

        link = link->Flink;
        if (KeWaitForSingleObject(leaver->thread, Executive, KernelMode, FALSE, &no_wait) ==
            STATUS_SUCCESS) {
            shadow_forget_thread(fbt_thunk_engine.shadow, (uintptr_t)leaver->thread);
            RemoveEntryList(&leaver->link);
            ObDereferenceObject(leaver->thread);
            ExFreePoolWithTag(leaver, TRACER_POOL_TAG);
        }
    }
}

static void NTAPI on_thread(HANDLE process_id, HANDLE thread_id, BOOLEAN created)
{
    struct leaver *leaver =
        created ? NULL : ExAllocatePoolWithTag(NonPagedPoolNx, sizeof(*leaver), TRACER_POOL_TAG);

    KeWaitForSingleObject(&leavers_lock, Executive, KernelMode, FALSE, NULL);
    forget_ended_threads();
    if (leaver) {
        leaver->thread = PsGetCurrentThread();
        ObReferenceObject(leaver->thread);
        InsertTailList(&leavers, &leaver->link);
    }
    KeReleaseMutex(&leavers_lock, FALSE);
}

NTSTATUS tracer_watch_threads(void)
{
    KeInitializeMutex(&leavers_lock, 0);
    InitializeListHead(&leavers);
    return PsSetCreateThreadNotifyRoutine(on_thread);
}
