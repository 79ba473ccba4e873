/*
 * Taking back the state of threads that end, and the shadow stacks of those in traced calls.
 *
 * When NT announces a thread's exit, the thread still has traced calls to make and to return from.
 * So it goes on a list, and is cleaned up at a later announcement, once it is signalled. A
 * reference keeps a new thread from getting its address, and with that its stack, in between.
 */
#include "cores/ports/nt/thread_state.h"

struct leaver {
    LIST_ENTRY link;
    PETHREAD thread;
};

static KMUTEX leavers_lock;
static LIST_ENTRY leavers;
static _Atomic bool may_have_traced_calls;

void tracer_expect_traced_calls(void)
{
    may_have_traced_calls = true;
}

static void forget(struct leaver *leaver)
{
    /* The search goes through the whole table, which stays empty unless code is probed. */
    if (may_have_traced_calls) {
        shadow_forget_thread(fbt_thunk_engine.shadow, (uintptr_t)leaver->thread);
    }
    tracer_forget_thread_state(leaver->thread);
    RemoveEntryList(&leaver->link);
    ObDereferenceObject(leaver->thread);
    tracer_free(leaver);
}

static void forget_ended_threads(void)
{
    for (PLIST_ENTRY link = leavers.Flink; link != &leavers;) {
        struct leaver *leaver = CONTAINING_RECORD(link, struct leaver, link);

        link = link->Flink;
        if (tracer_wait_at_most(leaver->thread, 0)) {
            forget(leaver);
        }
    }
}

static void NTAPI on_thread(HANDLE process_id, HANDLE thread_id, BOOLEAN created)
{
    struct leaver *leaver = created ? NULL : tracer_allocate(sizeof(*leaver));

    tracer_acquire(&leavers_lock);
    forget_ended_threads();
    if (leaver) {
        leaver->thread = PsGetCurrentThread();
        ObReferenceObject(leaver->thread);
        InsertTailList(&leavers, &leaver->link);
    }
    tracer_release(&leavers_lock);
}

NTSTATUS tracer_watch_threads(void)
{
    KeInitializeMutex(&leavers_lock, 0);
    InitializeListHead(&leavers);
    return PsSetCreateThreadNotifyRoutine(on_thread);
}

uint32_t tracer_wait_for_leavers(void)
{
    uint32_t busy_thread = 0;

    tracer_acquire(&leavers_lock);
    while (busy_thread == 0 && !IsListEmpty(&leavers)) {
        struct leaver *leaver = CONTAINING_RECORD(leavers.Flink, struct leaver, link);

        if (tracer_wait_at_most(leaver->thread, TRACER_PATIENCE)) {
            forget(leaver);
        } else {
            busy_thread = HandleToULong(PsGetThreadId(leaver->thread));
        }
    }
    tracer_release(&leavers_lock);
    return busy_thread;
}

void tracer_unwatch_threads(void)
{
    PsRemoveCreateThreadNotifyRoutine(on_thread); /* It waits for calls in progress. */
    while (!IsListEmpty(&leavers)) {
        forget(CONTAINING_RECORD(leavers.Flink, struct leaver, link));
    }
}
