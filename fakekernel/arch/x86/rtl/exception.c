/* Dispatching and unwinding along the chain of handlers. */
#include "fakekernel/arch/x86/rtl/chain.h"

/* Stands in the chain while a handler runs, to notice an exception or an unwind from inside it. */
typedef struct _RTLP_GUARD {
    RTLP_REGISTRATION Registration;
    RTLP_REGISTRATION *Guarded;
    BOOLEAN InUnwind;
} RTLP_GUARD;

typedef struct _RTLP_FRAME {
    const struct _RTLP_FRAME *Caller;
    PVOID ReturnAddress;
} RTLP_FRAME;

static EXCEPTION_DISPOSITION __cdecl RtlpGuardHandler(PEXCEPTION_RECORD Record,
                                                      RTLP_REGISTRATION *Frame, PCONTEXT Context,
                                                      RTLP_REGISTRATION **Dispatcher)
{
    const RTLP_GUARD *Guard = (RTLP_GUARD *)Frame;

    if (RtlpIsUnwinding(Record) != Guard->InUnwind) {
        return ExceptionContinueSearch;
    }
    *Dispatcher = Guard->Guarded;
    return Guard->InUnwind ? ExceptionCollidedUnwind : ExceptionNestedException;
}

static EXCEPTION_DISPOSITION RtlpCallHandler(PEXCEPTION_RECORD Record, RTLP_REGISTRATION *Frame,
                                             PCONTEXT Context, RTLP_REGISTRATION **Dispatcher)
{
    RTLP_GUARD Guard = {
        {RtlpFirstRegistration(), RtlpGuardHandler}, Frame, RtlpIsUnwinding(Record)};

    RtlpSetFirstRegistration(&Guard.Registration);
    const EXCEPTION_DISPOSITION Disposition =
        RtlpExecuteHandler(Record, Frame, Context, Dispatcher);
    RtlpSetFirstRegistration(Guard.Registration.Next);
    return Disposition;
}

/* Handlers beyond the current stack belong to code that this stack's code merely interrupted. */
static BOOLEAN RtlpIsOnStack(const VOID *Address, SIZE_T Size)
{
    ULONG_PTR Low;
    ULONG_PTR High;

    RtlpGetStackLimits(&Low, &High);
    return Address && (ULONG_PTR)Address % sizeof(ULONG) == 0 && (ULONG_PTR)Address >= Low &&
           range_fits((ULONG_PTR)Address, Size, High);
}

BOOLEAN RtlDispatchException(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    const RTLP_REGISTRATION *NestedUpTo = NULL;

    for (RTLP_REGISTRATION *Frame = RtlpFirstRegistration(); Frame != EXCEPTION_CHAIN_END;
         Frame = Frame->Next) {
        RTLP_REGISTRATION *Named = NULL;

        if (!RtlpIsOnStack(Frame, sizeof(*Frame))) {
            Record->ExceptionFlags |= EXCEPTION_STACK_INVALID;
            return FALSE;
        }
        const EXCEPTION_DISPOSITION Disposition = RtlpCallHandler(Record, Frame, Context, &Named);
        if (Frame == NestedUpTo) {
            Record->ExceptionFlags &= ~(ULONG)EXCEPTION_NESTED_CALL;
        }
        if (Disposition == ExceptionContinueExecution) {
            if (Record->ExceptionFlags & EXCEPTION_NONCONTINUABLE) {
                RtlRaiseStatus(STATUS_NONCONTINUABLE_EXCEPTION);
            }
            return TRUE;
        }
        if (Disposition == ExceptionNestedException) {
            Record->ExceptionFlags |= EXCEPTION_NESTED_CALL;
            NestedUpTo = max(NestedUpTo, Named);
        } else if (Disposition != ExceptionContinueSearch) {
            RtlRaiseStatus(STATUS_INVALID_DISPOSITION);
        }
    }
    return FALSE;
}

/* Unlike on x64, this returns to its caller, whatever `TargetIp` is. */
VOID NTAPI RtlUnwind(PVOID TargetFrame, PVOID TargetIp, PEXCEPTION_RECORD Record, PVOID ReturnValue)
{
    EXCEPTION_RECORD OwnRecord = {.ExceptionCode = STATUS_UNWIND, .ExceptionAddress = TargetIp};
    RTLP_REGISTRATION *Frame;
    CONTEXT Context;

    if (!Record) {
        Record = &OwnRecord;
    }
    Record->ExceptionFlags |= EXCEPTION_UNWINDING | (TargetFrame ? 0 : EXCEPTION_EXIT_UNWIND);
    RtlCaptureContext(&Context);
    Context.Eax = (ULONG)ReturnValue;

    while ((Frame = RtlpFirstRegistration()) != TargetFrame && Frame != EXCEPTION_CHAIN_END) {
        RTLP_REGISTRATION *Named = NULL;

        if (TargetFrame && (PVOID)Frame > TargetFrame) {
            RtlRaiseStatus(STATUS_INVALID_UNWIND_TARGET);
        }
        if (!RtlpIsOnStack(Frame, sizeof(*Frame))) {
            RtlRaiseStatus(STATUS_BAD_STACK);
        }
        const EXCEPTION_DISPOSITION Disposition = RtlpCallHandler(Record, Frame, &Context, &Named);
        if (Disposition == ExceptionCollidedUnwind) {
            Frame = Named;
        } else if (Disposition != ExceptionContinueSearch) {
            RtlRaiseStatus(STATUS_INVALID_DISPOSITION);
        }
        if (Frame == TargetFrame) { /* Its own unwinding was cut short, and it lives on. */
            RtlpSetFirstRegistration(Frame);
        } else {
            RtlpSetFirstRegistration(Frame->Next);
        }
    }
}

ULONG RtlpWalkStack(ULONG Skip, ULONG Count, PVOID *Callers)
{
    const RTLP_FRAME *Frame = __builtin_frame_address(0);
    ULONG Found = 0;

    for (ULONG Depth = 0; Found < Count && RtlpIsReadable(Frame->ReturnAddress); Depth++) {
        if (Depth >= Skip) {
            Callers[Found++] = Frame->ReturnAddress;
        }
        if (Frame->Caller <= Frame || !RtlpIsOnStack(Frame->Caller, sizeof(*Frame))) {
            break;
        }
        Frame = Frame->Caller;
    }
    return Found;
}
