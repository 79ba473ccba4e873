#include "fakekernel/mm/caller.h"

#include "cores/probe/returns.h"
#include "cores/probe/shadow.h"
#include "fakekernel/ke/ke.h"

static struct shadow_table *MiShadowTable;
static ULONG_PTR MiFirstReturnThunk;

VOID MmNoteTracer(const struct tracer_layout *Layout)
{
    MiShadowTable = (struct shadow_table *)(ULONG_PTR)Layout->shadow_table;
    MiFirstReturnThunk = (ULONG_PTR)Layout->return_address;
}

static bool MiIsReturnThunk(ULONG_PTR Address)
{
    return fbt_is_return_thunk((struct fbt_returns){MiFirstReturnThunk, sizeof(PVOID)}, Address);
}

/*
 * A traced tail call shares its slot with the call before it, and has saved only that one's thunk.
 */
static bool MiHasRealCaller(const struct shadow_frame *Frame, uintptr_t Slot)
{
    return Frame->slot == Slot && !MiIsReturnThunk(Frame->return_address);
}

/* With interrupts off, so that the tracer cannot stop and free its table during the search. */
const VOID *MiCallerAt(const ULONG_PTR *Slot)
{
    const BOOLEAN InterruptsEnabled = KiDisableInterrupts();
    const struct shadow_frame *Frame =
        MiIsReturnThunk(*Slot)
            ? shadow_search_slot(MiShadowTable, (ULONG_PTR)KeGetCurrentThread(),
                                 !KeIsExecutingDpc(), MiHasRealCaller, (ULONG_PTR)Slot)
                  .frame
            : NULL;
    const ULONG_PTR Caller = Frame ? Frame->return_address : *Slot;

    KiRestoreInterrupts(InterruptsEnabled);
    return (const VOID *)Caller;
}
