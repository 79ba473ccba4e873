/*
 * The probe engine's port: who is running. A probe cannot ask the kernel, whose functions may be
 * probed. So the tracer asks once, and finds where in the thread object the answers are kept.
 */
#include "cores/ports/nt/tracer.h"

#include "cores/probe/quick.h"

enum {
    THREAD_SEARCH_LIMIT = 0x1000,
    X86_CURRENT_THREAD = 0x124, /* in the KPCR */
};

static size_t client_id_offset;
static size_t stack_top_offset;
static uintptr_t stack_size;
static uintptr_t quick_stack_size; /* the same, or 0 to keep every entry on the general path */

/*
 * Interrupts stay off until the thunk restores the flags. That keeps the thread on this CPU, and
 * keeps it from being preempted with a log slot half written.
 */
FBT_INLINE uintptr_t hold_thread(void)
{
    __asm__ volatile("cli" : : : "memory");
#ifdef _WIN64
    return (uintptr_t)KeGetCurrentThread();
#else
    return __readfsdword(X86_CURRENT_THREAD); /* KeGetCurrentThread is an export here. */
#endif
}

FBT_INLINE uintptr_t stack_top_of(uintptr_t thread)
{
    return *(const uintptr_t *)(thread + stack_top_offset);
}

FBT_INLINE const CLIENT_ID *client_id_of(uintptr_t thread)
{
    return (const CLIENT_ID *)(thread + client_id_offset);
}

FBT_INLINE bool is_own_stack(uintptr_t thread, uintptr_t slot)
{
    return stack_top_of(thread) - slot <= quick_stack_size;
}

FBT_INLINE uint32_t current_cpu(void)
{
    return KeGetCurrentProcessorNumber();
}

FBT_INLINE void sign(uintptr_t thread, struct log_slot *slot)
{
    const CLIENT_ID *id = client_id_of(thread);

    slot->pid = HandleToULong(id->UniqueProcess);
    slot->tid = HandleToULong(id->UniqueThread);
    slot->time = __builtin_ia32_rdtsc();
}

static const struct fbt_quick_port quick_port = {hold_thread, is_own_stack, current_cpu, sign};

FBT_THUNK_CALL void fbt_on_entry(struct fbt_entry_frame *frame)
{
    fbt_quick_entry(&fbt_thunk_engine, &quick_port, frame);
}

FBT_THUNK_CALL void fbt_on_return(uintptr_t value, uintptr_t *place)
{
    fbt_quick_return(&fbt_thunk_engine, &quick_port, value, place);
}

void tracer_identify(struct fbt_caller *caller)
{
    const uintptr_t thread = hold_thread();
    const CLIENT_ID *id = client_id_of(thread);

    caller->thread = thread;
    caller->time = __builtin_ia32_rdtsc();
    caller->pid = HandleToULong(id->UniqueProcess);
    caller->tid = HandleToULong(id->UniqueThread);
    caller->cpu = current_cpu();
    caller->stack_top = stack_top_of(thread);
    caller->stack_size = stack_size;
}

void tracer_avoid_quick_path(void)
{
    quick_stack_size = 0;
}

static bool find_in_thread(const void *value, size_t size, size_t *offset)
{
    uint8_t *thread = (uint8_t *)KeGetCurrentThread();

    for (*offset = 0;
         *offset < THREAD_SEARCH_LIMIT && MmIsAddressValid(thread + *offset + size - 1);
         *offset += sizeof(uintptr_t)) {
        if (RtlCompareMemory(thread + *offset, value, size) == size) {
            return true;
        }
    }
    return false;
}

bool tracer_learn_threads(void)
{
    const CLIENT_ID id = {PsGetCurrentProcessId(), PsGetCurrentThreadId()};
    ULONG_PTR bottom;
    ULONG_PTR top;

    IoGetStackLimits(&bottom, &top);
    stack_size = quick_stack_size = top - bottom;
    return find_in_thread(&id, sizeof(id), &client_id_offset) &&
           find_in_thread(&top, sizeof(top), &stack_top_offset);
}
