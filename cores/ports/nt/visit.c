#include "cores/ports/nt/visit.h"

#include "cores/ports/nt/ddk/apc.h"
#include "cores/ports/nt/ddk/threads.h"

enum {
    INSERT_APC_ENVIRONMENT = 3,
    PAUSE_STEP = 100, /* in units of 100 ns */
};

/* A visit that was given up stays queued, and the next must wait for it. */
static struct {
    KAPC apc;
    KEVENT done;
    PETHREAD thread; /* while it is queued */
    uint32_t thread_id;
    tracer_thread_check *_Atomic check; /* whoever takes it out decides whether it runs */
    bool has_passed;
    bool is_given_up;
} visit;

/* visit_ARCH.S. It calls tracer_on_visit, and leaves the tracer before the event is set. */
VOID NTAPI tracer_visit_routine(PKAPC apc, PKNORMAL_ROUTINE *routine, PVOID *context,
                                PVOID *argument1, PVOID *argument2);
PKEVENT tracer_on_visit(void);

PKEVENT tracer_on_visit(void)
{
    tracer_thread_check *check = atomic_exchange(&visit.check, NULL);

    visit.has_passed = check && check();
    return &visit.done;
}

static bool wait_until(void *object, ULONGLONG deadline)
{
    const LONGLONG left = (LONGLONG)(deadline - KeQueryInterruptTime());

    return tracer_wait_at_most(object, max(left, 0));
}

static bool finish_visit(ULONGLONG deadline)
{
    if (!visit.thread) {
        return true;
    }
    if (!wait_until(&visit.done, deadline)) {
        if (atomic_exchange(&visit.check, NULL) || visit.is_given_up) {
            visit.is_given_up = true;
            return false;
        }
        /* The check has just begun, and relies on our caller's lock. */
        tracer_wait(&visit.done);
    }
    ObDereferenceObject(visit.thread);
    visit.thread = NULL;
    visit.is_given_up = false;
    return true;
}

/* False if the thread has begun to end. */
static bool begin_visit(PETHREAD thread, tracer_thread_check *check)
{
    KeInitializeEvent(&visit.done, NotificationEvent, FALSE);
    KeInitializeApc(&visit.apc, (PKTHREAD)thread, INSERT_APC_ENVIRONMENT, tracer_visit_routine,
                    NULL, NULL, KernelMode, NULL);
    visit.check = check;
    if (!KeInsertQueueApc(&visit.apc, NULL, NULL, IO_NO_INCREMENT)) {
        return false;
    }
    ObReferenceObject(thread);
    visit.thread = thread;
    visit.thread_id = HandleToULong(PsGetThreadId(thread));
    return true;
}

static bool visit_until_passed(PETHREAD thread, tracer_thread_check *check)
{
    const ULONGLONG deadline = KeQueryInterruptTime() + TRACER_PATIENCE;
    LONGLONG pause = 0;

    while (KeQueryInterruptTime() < deadline) {
        if (!begin_visit(thread, check)) {
            return wait_until(thread, deadline);
        }
        if (!finish_visit(deadline)) {
            return false;
        }
        if (visit.has_passed) {
            return true;
        }
        /* It may share our CPU, and must get out of the APC and move on before the next. */
        pause += PAUSE_STEP;
        tracer_sleep(pause);
    }
    return false;
}

/* Returns the id of a thread that took too long, or 0. */
static uint32_t visit_process(const SYSTEM_PROCESS_INFORMATION *process, tracer_thread_check *check)
{
    const SYSTEM_THREAD_INFORMATION *threads = (const void *)(process + 1);

    for (ULONG i = 0; i < process->NumberOfThreads; i++) {
        HANDLE id = threads[i].ClientId.UniqueThread;
        PETHREAD thread;

        /* Idle threads have no id. */
        if (id != PsGetCurrentThreadId() && NT_SUCCESS(PsLookupThreadByThreadId(id, &thread))) {
            const bool has_passed = visit_until_passed(thread, check);

            ObDereferenceObject(thread);
            if (!has_passed) {
                return HandleToULong(id);
            }
        }
    }
    return 0;
}

static uint32_t visit_processes(const SYSTEM_PROCESS_INFORMATION *process,
                                tracer_thread_check *check)
{
    if (!finish_visit(KeQueryInterruptTime() + TRACER_PATIENCE)) {
        return visit.thread_id;
    }
    for (;; process = (const void *)((const char *)process + process->NextEntryOffset)) {
        const uint32_t busy_thread = visit_process(process, check);

        if (busy_thread != 0) {
            return busy_thread;
        }
        if (process->NextEntryOffset == 0) {
            return tracer_wait_for_leavers();
        }
    }
}

static void run_on_each_cpu(void)
{
    const KPRIORITY priority = KeSetPriorityThread(KeGetCurrentThread(), HIGH_PRIORITY);

    for (KAFFINITY left = KeQueryActiveProcessors(); left != 0; left &= left - 1) {
        KeSetSystemAffinityThread(left & -left);
    }
    KeRevertToUserAffinityThread();
    KeSetPriorityThread(KeGetCurrentThread(), priority);
}

NTSTATUS tracer_visit_threads(tracer_thread_check *check, uint32_t *busy_thread)
{
    /* A thread that starts after this cannot come into the code that is going. */
    SYSTEM_PROCESS_INFORMATION *processes = tracer_query_system(SystemProcessInformation);

    if (!processes) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *busy_thread = visit_processes(processes, check);
    tracer_free(processes);
    if (*busy_thread != 0) {
        return STATUS_DEVICE_BUSY;
    }
    run_on_each_cpu();
    return STATUS_SUCCESS;
}
