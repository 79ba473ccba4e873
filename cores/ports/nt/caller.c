#include "cores/ports/nt/caller.h"

enum {
    THREAD_SEARCH_LIMIT = 0x1000
};

struct tracer_caller tracer_caller;

void tracer_identify(struct fbt_caller *caller)
{
    __asm__ volatile("cli" : : : "memory");

    const uint8_t *thread = tracer_current_thread();
    const CLIENT_ID *id = (const CLIENT_ID *)(thread + tracer_caller.client_id_offset);

    caller->thread = (uintptr_t)thread;
    caller->time = __builtin_ia32_rdtsc();
    caller->pid = HandleToULong(id->UniqueProcess);
    caller->tid = HandleToULong(id->UniqueThread);
    caller->cpu = KeGetCurrentProcessorNumber();
    caller->stack_top = *(const uintptr_t *)(thread + tracer_caller.stack_top_offset);
    caller->stack_size = tracer_caller.stack_size;
}

void tracer_identify_hosted(struct fbt_caller *caller)
{
    *caller = (struct fbt_caller){.time = __builtin_ia32_rdtsc(),
                                  .pid = HandleToULong(PsGetCurrentProcessId()),
                                  .tid = HandleToULong(PsGetCurrentThreadId())};
}

static bool find_in_thread(const void *value, size_t size, uintptr_t *offset)
{
    uint8_t *thread = tracer_current_thread();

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
