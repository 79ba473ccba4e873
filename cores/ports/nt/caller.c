#include "cores/ports/nt/caller.h"

#include "cores/ports/nt/quick.h"

enum {
    THREAD_SEARCH_LIMIT = 0x1000
};

struct tracer_caller tracer_caller;

/* On x86 KeGetCurrentThread is an export, which may be probed. */
static uint8_t *current_thread(void)
{
#ifdef _WIN64
    return (uint8_t *)KeGetCurrentThread();
#else
    return (uint8_t *)__readfsdword(PCR_CURRENT_THREAD);
#endif
}

void tracer_identify(struct fbt_caller *caller)
{
    __asm__ volatile("cli" : : : "memory");

    const uint8_t *thread = current_thread();
    const CLIENT_ID *id = (const CLIENT_ID *)(thread + tracer_caller.client_id_offset);

    caller->thread = (uintptr_t)thread;
    caller->time = __builtin_ia32_rdtsc();
    caller->pid = HandleToULong(id->UniqueProcess);
    caller->tid = HandleToULong(id->UniqueThread);
    caller->cpu = KeGetCurrentProcessorNumber();
    caller->stack_top = *(const uintptr_t *)(thread + tracer_caller.stack_top_offset);
    caller->stack_size = tracer_caller.stack_size;
}

static bool find_in_thread(const void *value, size_t size, uintptr_t *offset)
{
    uint8_t *thread = current_thread();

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
    tracer_caller.stack_size = tracer_caller.quick_stack_size = top - bottom;
    return find_in_thread(&id, sizeof(id), &tracer_caller.client_id_offset) &&
           find_in_thread(&top, sizeof(top), &tracer_caller.stack_top_offset);
}
