/* Table-based exception dispatch and unwinding. */
#include "fakekernel/arch/x64/rtl/registers.h"

#include "cores/pe/unwind.h"
#include "cores/ports/nt/ddk/seh.h"

EXCEPTION_DISPOSITION RtlpCallTerminationHandler(PEXCEPTION_RECORD Record, PVOID Frame,
                                                 PCONTEXT Context, PDISPATCHER_CONTEXT Dispatcher,
                                                 PEXCEPTION_ROUTINE Handler);
EXCEPTION_DISPOSITION RtlpResumeCollidedUnwind(PEXCEPTION_RECORD Record, PVOID Frame,
                                               PCONTEXT Context, PDISPATCHER_CONTEXT Dispatcher);

/* RtlpCallTerminationHandler's frame. */
typedef struct _RTLP_HANDLER_FRAME {
    ULONG64 Home[4];
    PDISPATCHER_CONTEXT Dispatcher;
} RTLP_HANDLER_FRAME;

const struct pe_function *RtlLookupFunctionEntry(ULONG64 ControlPc, PULONG64 ImageBase,
                                                 PVOID HistoryTable)
{
    const struct pe_image *Image = RtlpImageAt((PVOID)ControlPc, (PUCHAR *)ImageBase);

    return Image ? pe_function_at(Image, ControlPc - *ImageBase) : NULL;
}

static bool RtlpReadStack(void *Unused, uint64_t Address, void *Buffer, size_t Size)
{
    if (!RtlpIsReadable((PVOID)Address) || !RtlpIsReadable((PVOID)(Address + Size - 1))) {
        return false;
    }
    RtlCopyMemory(Buffer, (PVOID)Address, Size);
    return true;
}

/* A frame that cannot be unwound leaves rip 0, which ends every walk. */
PEXCEPTION_ROUTINE RtlVirtualUnwind(ULONG HandlerType, ULONG64 ImageBase, ULONG64 ControlPc,
                                    const struct pe_function *FunctionEntry, PCONTEXT Context,
                                    PVOID *HandlerData, PULONG64 EstablisherFrame,
                                    PVOID ContextPointers)
{
    static const struct pe_unwind_port Port = {RtlpReadStack, NULL};
    const struct pe_unwind_registers Registers = {
        &Context->Rip,
        RtlpGeneralRegisters(Context),
        (PVOID)Context->FltSave.XmmRegisters,
    };
    PUCHAR Base;
    const struct pe_image *Image = FunctionEntry ? RtlpImageAt((PVOID)ImageBase, &Base) : NULL;
    struct pe_frame Frame;

    Context->Rip = ControlPc;
    if (pe_unwind(Image, ImageBase, Image ? FunctionEntry : NULL, Registers, &Port, &Frame) !=
        PE_OK) {
        Context->Rip = 0;
        return NULL;
    }
    *EstablisherFrame = Frame.establisher;
    *HandlerData = (PVOID)(ImageBase + Frame.handler_data);
    return Frame.handler_flags & HandlerType ? (PEXCEPTION_ROUTINE)(ImageBase + Frame.handler)
                                             : NULL;
}

/* Describes the frame of `Context` in `Dispatcher`, and turns `Context` into its caller's. */
static VOID RtlpLeaveFrame(ULONG HandlerType, PCONTEXT Context, PDISPATCHER_CONTEXT Dispatcher)
{
    Dispatcher->ControlPc = Context->Rip;
    Dispatcher->ScopeIndex = 0;
    Dispatcher->FunctionEntry = RtlLookupFunctionEntry(Context->Rip, &Dispatcher->ImageBase, NULL);
    Dispatcher->LanguageHandler = RtlVirtualUnwind(
        HandlerType, Dispatcher->ImageBase, Context->Rip, Dispatcher->FunctionEntry, Context,
        &Dispatcher->HandlerData, &Dispatcher->EstablisherFrame, NULL);
}

/* After a handler has pointed `Dispatcher` at another frame: makes `Caller` that frame's caller. */
static VOID RtlpAdoptFrame(PCONTEXT Caller, const DISPATCHER_CONTEXT *Dispatcher)
{
    ULONG64 Establisher;
    PVOID Data;

    *Caller = *Dispatcher->ContextRecord;
    RtlVirtualUnwind(0, Dispatcher->ImageBase, Dispatcher->ControlPc, Dispatcher->FunctionEntry,
                     Caller, &Data, &Establisher, NULL);
}

EXCEPTION_DISPOSITION RtlpResumeCollidedUnwind(PEXCEPTION_RECORD Record, PVOID Frame,
                                               PCONTEXT Context, PDISPATCHER_CONTEXT Dispatcher)
{
    const ULONG64 TargetIp = Dispatcher->TargetIp;

    *Dispatcher = *((RTLP_HANDLER_FRAME *)Frame)->Dispatcher;
    Dispatcher->TargetIp = TargetIp;
    return ExceptionCollidedUnwind;
}

/* Handlers beyond the current stack belong to code that this stack's code merely interrupted. */
static BOOLEAN RtlpIsOnStack(const CONTEXT *Context)
{
    ULONG_PTR Low;
    ULONG_PTR High;

    RtlpGetStackLimits(&Low, &High);
    return Context->Rsp >= Low && Context->Rsp < High;
}

static BOOLEAN RtlpIsInReach(const CONTEXT *Context)
{
    return RtlpIsReadable((PVOID)Context->Rip) && RtlpIsOnStack(Context);
}

BOOLEAN RtlDispatchException(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    CONTEXT Caller = *Context;
    DISPATCHER_CONTEXT Dispatcher = {0};

    /* The first frame's rip may be anything, after a call through a bad pointer. */
    do {
        Dispatcher.ContextRecord = &Caller;
        RtlpLeaveFrame(PE_UNWIND_EXCEPTION_HANDLER, &Caller, &Dispatcher);

        while (Dispatcher.LanguageHandler) {
            const EXCEPTION_DISPOSITION Disposition = Dispatcher.LanguageHandler(
                Record, (PVOID)Dispatcher.EstablisherFrame, Context, &Dispatcher);

            if (Disposition == ExceptionContinueExecution) {
                if (Record->ExceptionFlags & EXCEPTION_NONCONTINUABLE) {
                    RtlRaiseStatus(STATUS_NONCONTINUABLE_EXCEPTION);
                }
                return TRUE;
            }
            if (Disposition != ExceptionCollidedUnwind) {
                break;
            }
            RtlpAdoptFrame(&Caller, &Dispatcher);
            Dispatcher.ContextRecord = &Caller;
        }
    } while (RtlpIsInReach(&Caller));
    return FALSE;
}

/* Runs the termination handlers of one frame, or of the frame that a collision moves on to. */
static VOID RtlpTerminateFrame(PVOID TargetFrame, PEXCEPTION_RECORD Record, PCONTEXT Current,
                               PCONTEXT Caller, PDISPATCHER_CONTEXT Dispatcher)
{
    while (Dispatcher->LanguageHandler) {
        if (Dispatcher->EstablisherFrame == (ULONG64)TargetFrame) {
            Record->ExceptionFlags |= EXCEPTION_TARGET_UNWIND;
        }
        const EXCEPTION_DISPOSITION Disposition =
            RtlpCallTerminationHandler(Record, (PVOID)Dispatcher->EstablisherFrame, Current,
                                       Dispatcher, Dispatcher->LanguageHandler);

        Record->ExceptionFlags &= ~(ULONG)(EXCEPTION_TARGET_UNWIND | EXCEPTION_COLLIDED_UNWIND);
        if (Disposition != ExceptionCollidedUnwind) {
            return;
        }
        Record->ExceptionFlags |= EXCEPTION_COLLIDED_UNWIND;
        *Current = *Dispatcher->ContextRecord;
        Dispatcher->ContextRecord = Current;
        RtlpAdoptFrame(Caller, Dispatcher);
    }
}

VOID RtlUnwindEx(PVOID TargetFrame, PVOID TargetIp, PEXCEPTION_RECORD Record, PVOID ReturnValue,
                 PCONTEXT Context, PVOID HistoryTable)
{
    EXCEPTION_RECORD OwnRecord = {.ExceptionCode = STATUS_UNWIND};
    DISPATCHER_CONTEXT Dispatcher = {.TargetIp = (ULONG64)TargetIp, .ContextRecord = Context};
    CONTEXT Caller;

    if (!Record) {
        Record = &OwnRecord;
    }
    Record->ExceptionFlags |= EXCEPTION_UNWINDING;
    for (RtlCaptureContext(Context);; *Context = Caller) {
        Caller = *Context;
        RtlpLeaveFrame(PE_UNWIND_TERMINATION_HANDLER, &Caller, &Dispatcher);
        RtlpTerminateFrame(TargetFrame, Record, Context, &Caller, &Dispatcher);
        if (Dispatcher.EstablisherFrame == (ULONG64)TargetFrame) {
            break;
        }
        /* The way may lead through a frame whose rip is the bad pointer that it called. */
        if (Caller.Rsp <= Context->Rsp || !RtlpIsOnStack(&Caller)) {
            RtlRaiseStatus(STATUS_INVALID_UNWIND_TARGET);
        }
    }
    Context->Rax = (ULONG64)ReturnValue;
    Context->Rip = (ULONG64)TargetIp;
    RtlRestoreContext(Context, Record);
}

VOID NTAPI RtlUnwind(PVOID TargetFrame, PVOID TargetIp, PEXCEPTION_RECORD Record, PVOID ReturnValue)
{
    CONTEXT Context;
    RtlUnwindEx(TargetFrame, TargetIp, Record, ReturnValue, &Context, NULL);
}

/* Microsoft's compiler calls this to leave a __try by goto or return, past its __finally. */
VOID _local_unwind(PVOID Frame, PVOID TargetIp);
VOID _local_unwind(PVOID Frame, PVOID TargetIp)
{
    RtlUnwind(Frame, TargetIp, NULL, NULL);
}

ULONG RtlpWalkStack(ULONG Skip, ULONG Count, PVOID *Callers)
{
    DISPATCHER_CONTEXT Frame;
    CONTEXT Context;
    ULONG Found = 0;

    RtlCaptureContext(&Context);
    for (ULONG Depth = 0; Found < Count; Depth++) {
        RtlpLeaveFrame(0, &Context, &Frame);
        if (!RtlpIsInReach(&Context)) {
            break;
        }
        if (Depth >= Skip) {
            Callers[Found++] = (PVOID)Context.Rip;
        }
    }
    return Found;
}
