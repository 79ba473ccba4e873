/*
 * Getting exceptions past a swapped return address.
 *
 * The kernel's unwinder takes the return thunk for the traced function's caller, and calls this as
 * that frame's handler. It points the dispatcher at the real caller instead, in the way that lets
 * one unwind take over from another.
 */
#include "cores/ports/nt/tracer.h"

#include "cores/ports/nt/ddk/seh.h"

EXCEPTION_DISPOSITION fbt_unwind_handler(PEXCEPTION_RECORD record, void *frame, PCONTEXT context,
                                         PDISPATCHER_CONTEXT dispatcher);

static EXCEPTION_DISPOSITION NTAPI no_handler(PEXCEPTION_RECORD record, void *frame,
                                              PCONTEXT context, void *dispatcher)
{
    return ExceptionContinueSearch;
}

static uintptr_t real_caller(const EXCEPTION_RECORD *record, uintptr_t slot)
{
    const uint64_t flags = __builtin_ia32_readeflags_u64();
    const uintptr_t address =
        record->ExceptionFlags & EXCEPTION_UNWINDING
            ? fbt_unwind(&fbt_thunk_engine, slot, (uint32_t)record->ExceptionCode)
            : fbt_real_return_address(&fbt_thunk_engine, slot);

    /* The port may have turned interrupts off. Unlike sti, this is also allowed in user mode. */
    __builtin_ia32_writeeflags_u64(flags);
    return address;
}

static void describe_frame(PDISPATCHER_CONTEXT dispatcher, ULONG handler_type)
{
    CONTEXT scratch = *dispatcher->ContextRecord;

    dispatcher->ControlPc = scratch.Rip;
    dispatcher->ScopeIndex = 0;
    dispatcher->FunctionEntry = RtlLookupFunctionEntry(scratch.Rip, &dispatcher->ImageBase, NULL);
    dispatcher->LanguageHandler = RtlVirtualUnwind(
        handler_type, dispatcher->ImageBase, scratch.Rip, dispatcher->FunctionEntry, &scratch,
        &dispatcher->HandlerData, &dispatcher->EstablisherFrame, NULL);
    if (!dispatcher->LanguageHandler) {
        dispatcher->LanguageHandler = no_handler;
    }
}

EXCEPTION_DISPOSITION fbt_unwind_handler(PEXCEPTION_RECORD record, void *frame, PCONTEXT context,
                                         PDISPATCHER_CONTEXT dispatcher)
{
    /* The thunk has no frame of its own, so `frame` is the real caller's stack pointer. */
    dispatcher->ContextRecord->Rip = real_caller(record, (uintptr_t)frame - sizeof(uintptr_t));
    dispatcher->ContextRecord->Rsp = (uintptr_t)frame;

    /* While searching, the dispatcher goes on from this very context. */
    if (!(record->ExceptionFlags & EXCEPTION_UNWINDING)) {
        return ExceptionContinueSearch;
    }
    describe_frame(dispatcher, PE_UNWIND_TERMINATION_HANDLER);
    return ExceptionCollidedUnwind;
}
