/*
 * Entering a critical region and taking a lock, in one call. The result would be the thread's Win32
 * data, which no thread has.
 */
#include "fakekernel/nt.h"

static PVOID ExpEnterAndAcquire(PERESOURCE Resource, BOOLEAN(NTAPI *Acquire)(PERESOURCE, BOOLEAN))
{
    KeEnterCriticalRegion();
    Acquire(Resource, TRUE);
    return NULL;
}

PVOID NTAPI ExEnterCriticalRegionAndAcquireResourceExclusive(PERESOURCE Resource)
{
    return ExpEnterAndAcquire(Resource, ExAcquireResourceExclusiveLite);
}

PVOID NTAPI ExEnterCriticalRegionAndAcquireResourceShared(PERESOURCE Resource)
{
    return ExpEnterAndAcquire(Resource, ExAcquireResourceSharedLite);
}

PVOID NTAPI ExEnterCriticalRegionAndAcquireSharedWaitForExclusive(PERESOURCE Resource)
{
    return ExpEnterAndAcquire(Resource, ExAcquireSharedWaitForExclusive);
}

VOID FASTCALL ExReleaseResourceAndLeaveCriticalRegion(PERESOURCE Resource)
{
    ExReleaseResourceLite(Resource);
    KeLeaveCriticalRegion();
}

VOID FASTCALL ExEnterCriticalRegionAndAcquireFastMutexUnsafe(PFAST_MUTEX Mutex)
{
    KeEnterCriticalRegion();
    ExAcquireFastMutexUnsafe(Mutex);
}

VOID FASTCALL ExReleaseFastMutexUnsafeAndLeaveCriticalRegion(PFAST_MUTEX Mutex)
{
    ExReleaseFastMutexUnsafe(Mutex);
    KeLeaveCriticalRegion();
}
