/* Raising an exception in software. */
#include "fakekernel/arch/rtl.h"

VOID NTAPI RtlRaiseException(PEXCEPTION_RECORD Record)
{
    volatile BOOLEAN Handled = FALSE;
    CONTEXT Context;

    /* A handler that says to go on makes this return a second time. */
    RtlCaptureContext(&Context);
    if (!Handled) {
        Record->ExceptionAddress = __builtin_return_address(0);
        RtlpDispatchOrDie(Record, &Context);
        Handled = TRUE;
        RtlRestoreContext(&Context, Record);
    }
}

VOID NTAPI RtlRaiseStatus(NTSTATUS Status)
{
    EXCEPTION_RECORD Record = {.ExceptionCode = Status, .ExceptionFlags = EXCEPTION_NONCONTINUABLE};
    CONTEXT Context;

    RtlCaptureContext(&Context);
    Record.ExceptionAddress = (PVOID)CONTEXT_IP(&Context);
    RtlpDispatchOrDie(&Record, &Context);
    __builtin_unreachable(); /* No handler can continue from this. */
}
