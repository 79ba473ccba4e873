/*
 * A deliberately broken port, for TRACER_UNSAFE_THUNK. It makes the classic mistake of keeping a
 * probe's data in pageable memory. That works until the probe fires on the page-fault path.
 */
#include "cores/ports/nt/caller.h"

static volatile LONG *pageable_hit_count;

static void count_hit_in_pageable_memory(struct fbt_caller *caller)
{
    InterlockedIncrement(pageable_hit_count);
    tracer_identify(caller);
}

NTSTATUS tracer_make_unsafe(void)
{
    pageable_hit_count = ExAllocatePoolWithTag(PagedPool, sizeof(LONG), TRACER_POOL_TAG);
    if (!pageable_hit_count) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    fbt_thunk_engine.identify = count_hit_in_pageable_memory;
    tracer_caller.quick_stack_size = 0;
    return STATUS_SUCCESS;
}

void tracer_free_unsafe(void)
{
    tracer_free((void *)pageable_hit_count);
    pageable_hit_count = NULL;
}
