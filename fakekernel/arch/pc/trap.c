/* What each trap and interrupt means to NT. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/ke/tlb.h"
#include "fakekernel/trace/tracepoint.h"

enum {
    FaultWasWrite = 0x02,
    FaultWasFetch = 0x10,
    IntLength = 2,           /* of `int n` */
    UnexpectedInterrupt = 1, /* for TRAP_CAUSE_UNKNOWN */
};

/* Goes on from whatever context a handler leaves. Not inline, to spare a user thread's stack. */
static __attribute__((noinline)) VOID KiRaiseInKernel(PKTRAP_STATE Trap, EXCEPTION_RECORD *Record)
{
    CONTEXT Context;

    KiContextFromTrap(&Context, Trap);
    KiDispatchException(Record, &Context);
    KiContextToTrap(&Context, Trap);
}

VOID KiRaiseAtTrap(PKTRAP_STATE Trap, EXCEPTION_RECORD *Record)
{
    Record->ExceptionAddress = (PVOID)Trap->Ip;
    KiRestoreInterrupts((Trap->EFlags & EFLAGS_INTERRUPTS) != 0);
    if (KiIsFromUserMode(Trap)) {
        KiDispatchUserException(Record);
    } else {
        KiRaiseInKernel(Trap, Record);
    }
}

static __attribute__((noinline)) VOID KiRaiseBadAccess(PKTRAP_STATE Trap, NTSTATUS Status,
                                                       MM_ACCESS Access, ULONG_PTR Address)
{
    EXCEPTION_RECORD Record = {
        .ExceptionCode = Status,
        .NumberParameters = 2,
        .ExceptionInformation = {Access, Address},
    };
    KiRaiseAtTrap(Trap, &Record);
}

static VOID KiRaiseStatus(PKTRAP_STATE Trap, NTSTATUS Status)
{
    EXCEPTION_RECORD Record = {.ExceptionCode = Status};
    KiRaiseAtTrap(Trap, &Record);
}

static VOID KiPageFault(PKTRAP_STATE Trap)
{
    MM_FAULT Fault = {
        .Address = KiFaultAddress(),
        .Ip = (PVOID)Trap->Ip,
        .Access = Trap->ErrorCode & FaultWasWrite ? MmWriteAccess : MmReadAccess,
        .FromUserMode = KiIsFromUserMode(Trap),
        .InterruptsEnabled = (Trap->EFlags & EFLAGS_INTERRUPTS) != 0,
    };

    if (Trap->ErrorCode & FaultWasFetch) {
        Fault.Access = MmExecuteAccess;
    }
    Fault.MustNotStop = KiIsInTraceAccessMemory(Fault.Ip);
    KiRestoreInterrupts(Fault.InterruptsEnabled);
    const NTSTATUS Status = MmAccessFault(&Fault);
    if (Status != STATUS_SUCCESS) {
        KiRaiseBadAccess(Trap, Status, Fault.Access, (ULONG_PTR)Fault.Address);
    }
}

static VOID KiGeneralProtectionFault(PKTRAP_STATE Trap)
{
    KiRestoreInterrupts(KiIsFromUserMode(Trap));
    if (KiIsFromUserMode(Trap) && KiIsPrivilegedInstruction((PVOID)Trap->Ip)) {
        KiRaiseStatus(Trap, STATUS_PRIVILEGED_INSTRUCTION);
    } else {
        KiRaiseBadAccess(Trap, STATUS_ACCESS_VIOLATION, MmReadAccess, MAXULONG_PTR);
    }
}

static VOID KiDivideErrorFault(PKTRAP_STATE Trap)
{
    KiRaiseStatus(Trap, STATUS_INTEGER_DIVIDE_BY_ZERO);
}

static __attribute__((noinline)) VOID KiStopForDebugger(PKTRAP_STATE Trap, NTSTATUS Code)
{
    CONTEXT Context;

    KiContextFromTrap(&Context, Trap);
    KdStopAtTrap(Code, &Context);
    KiContextToTrap(&Context, Trap);
}

static VOID KiRaiseUnlessDebugged(PKTRAP_STATE Trap, NTSTATUS Code)
{
    if (KdUsesSerialPort && !KiIsFromUserMode(Trap) && KdWantsTrap(Code, Trap->Ip)) {
        KiStopForDebugger(Trap, Code);
    } else {
        KiRaiseStatus(Trap, Code);
    }
}

static VOID KiDebugTrap(PKTRAP_STATE Trap)
{
    Trap->EFlags &= ~(ULONG_PTR)EFlagsTrap;
    KiRaiseUnlessDebugged(Trap, STATUS_SINGLE_STEP);
}

static VOID KiBreakpointTrap(PKTRAP_STATE Trap)
{
    Trap->Ip -= 1; /* NT reports the int3 itself. */

    /* A trap may still be on its way after the last tracepoint has gone. */
    if (KiIsFromUserMode(Trap) || KiTpEngine.registrations == 0 || !KiTpHandleTrap(Trap)) {
        KiRaiseUnlessDebugged(Trap, STATUS_BREAKPOINT);
    }
}

static VOID KiOverflowTrap(PKTRAP_STATE Trap)
{
    KiRaiseStatus(Trap, STATUS_INTEGER_OVERFLOW);
}

static VOID KiBoundFault(PKTRAP_STATE Trap)
{
    KiRaiseStatus(Trap, STATUS_ARRAY_BOUNDS_EXCEEDED);
}

static VOID KiInvalidOpcodeFault(PKTRAP_STATE Trap)
{

#ifdef _WIN64
    if (KiEmulateIrqlWrite(Trap)) {
        return;
    }
#endif
    KiRaiseStatus(Trap, STATUS_ILLEGAL_INSTRUCTION);
}

static VOID KiUnexpectedTrap(PKTRAP_STATE Trap)
{
    KeBugCheckEx(UNEXPECTED_KERNEL_MODE_TRAP, Trap->Vector, 0, 0, 0);
}

/* The x87 and SSE have their flags in the same order, and masks in that order too. */
static VOID KiFloatingErrorFault(PKTRAP_STATE Trap)
{
    enum {
        MxCsrMaskShift = 7
    };
    static const NTSTATUS Statuses[] = {
        STATUS_FLOAT_INVALID_OPERATION, STATUS_FLOAT_DENORMAL_OPERAND, STATUS_FLOAT_DIVIDE_BY_ZERO,
        STATUS_FLOAT_OVERFLOW,          STATUS_FLOAT_UNDERFLOW,        STATUS_FLOAT_INEXACT_RESULT,
    };

    if (!KiIsFromUserMode(Trap)) {
        KiUnexpectedTrap(Trap);
    }
    const XSAVE_FORMAT *Float = &KiCurrentUserState()->Float;
    const ULONG Unmasked = Trap->Vector == VectorSimd
                               ? Float->MxCsr & ~(Float->MxCsr >> MxCsrMaskShift)
                               : (ULONG)(Float->StatusWord & ~Float->ControlWord);

    KiRaiseStatus(Trap, Statuses[__builtin_ctz(Unmasked | 1U << (COUNT_OF(Statuses) - 1))]);
}

static VOID KiAssertionTrap(PKTRAP_STATE Trap)
{
    Trap->Ip -= IntLength;
    KiRaiseStatus(Trap, STATUS_ASSERTION_FAILURE);
}

static VOID KiFastFailTrap(PKTRAP_STATE Trap)
{
    if (!KiIsFromUserMode(Trap)) {
        KeBugCheckEx(KERNEL_SECURITY_CHECK_FAILURE, Trap->General[X86_RCX] & MAXULONG,
                     (ULONG_PTR)Trap, 0, 0);
    }
    Trap->Ip -= IntLength;
    KiRaiseStatus(Trap, STATUS_STACK_BUFFER_OVERRUN);
}

static VOID KiDoubleFault(PKTRAP_STATE Trap)
{
    KeBugCheckEx(UNEXPECTED_KERNEL_MODE_TRAP, VectorDoubleFault, 0, 0, 0);
}

static VOID KiSpuriousInterrupt(PKTRAP_STATE Trap)
{
    /* The APIC wants no acknowledgement. */
}

static VOID KiDispatchInterrupt(KIRQL Irql, VOID (*Routine)(KIRQL Interrupted))
{
    const KIRQL Interrupted = KiSetIrql(Irql);

    KiFlushStaleTb();

    /* The IRQL now masks this vector. Acknowledge first, since the routine may switch threads. */
    KiEndInterrupt();
    KiRestoreInterrupts(TRUE);
    Routine(Interrupted);
    KiDisableInterrupts();
    KiSetIrql(Interrupted);
}

/* An exception has the first two members, and an interrupt the last two. */
static const struct {
    VOID (*Exception)(PKTRAP_STATE Trap);
    BOOLEAN UserCallable;
    KIRQL Irql;
    VOID (*Interrupt)(KIRQL Interrupted);
} KiTraps[VectorCount] = {
    [VectorDivide] = {.Exception = KiDivideErrorFault},
    [VectorDebug] = {.Exception = KiDebugTrap},
    [VectorBreakpoint] = {.Exception = KiBreakpointTrap, .UserCallable = TRUE},
    [VectorOverflow] = {.Exception = KiOverflowTrap, .UserCallable = TRUE},
    [VectorBound] = {.Exception = KiBoundFault},
    [VectorInvalidOpcode] = {.Exception = KiInvalidOpcodeFault},
    [VectorDoubleFault] = {.Exception = KiDoubleFault},
    [VectorNotPresent] = {.Exception = KiGeneralProtectionFault},
    [VectorStackFault] = {.Exception = KiGeneralProtectionFault},
    [VectorGeneralProtection] = {.Exception = KiGeneralProtectionFault},
    [VectorPageFault] = {.Exception = KiPageFault},
    [VectorFloat] = {.Exception = KiFloatingErrorFault},
    [VectorSimd] = {.Exception = KiFloatingErrorFault},
    [VectorApc] = {.Irql = APC_LEVEL, .Interrupt = KiApcInterrupt},
    [VectorFastFail] = {.Exception = KiFastFailTrap, .UserCallable = TRUE},
    [VectorAssertion] = {.Exception = KiAssertionTrap, .UserCallable = TRUE},
    [VectorSystemCall] = {.Exception = KiSystemService, .UserCallable = TRUE},
    [VectorDispatch] = {.Irql = DISPATCH_LEVEL, .Interrupt = KiDpcInterrupt},
    [VectorClock] = {.Irql = CLOCK_LEVEL, .Interrupt = KiClockInterrupt},
    [DISTURBANCE_THREADS_VECTOR] = {.Irql = CLOCK_LEVEL, .Interrupt = KiPreemptionInterrupt},
    [DISTURBANCE_PAGING_VECTOR] = {.Irql = CLOCK_LEVEL, .Interrupt = KiTrimInterrupt},
    [VectorPerformance] = {.Irql = CLOCK_LEVEL, .Interrupt = IptInterrupt},
    [VectorSpurious] = {.Exception = KiSpuriousInterrupt},
    [VectorIpi] = {.Irql = IPI_LEVEL, .Interrupt = KiIpiInterrupt},
};

UCHAR KiGateAttributes(ULONG Vector)
{
    return KiTraps[Vector].UserCallable ? GateInterrupt | GateUserCallable : GateInterrupt;
}

VOID FASTCALL KiDispatchTrap(PKTRAP_STATE Trap)
{
    const UCHAR Vector = (UCHAR)Trap->Vector;
    const BOOLEAN FromUserMode = KiIsFromUserMode(Trap);

    if (Vector == VectorNmi) {
        KiNmiInterrupt(); /* It may come on a stack of its own, and must not switch threads. */
        return;
    }
    if (FromUserMode && !KeGetCurrentThread()->UserState) {
        KeBugCheckEx(TRAP_CAUSE_UNKNOWN, UnexpectedInterrupt, Vector, Trap->Ip, 0);
    }
    if (FromUserMode) {
        KiSaveAndResetFloat(&KiCurrentUserState()->Float);
    }
    if (KiTraps[Vector].Interrupt) {
        KiDispatchInterrupt(KiTraps[Vector].Irql, KiTraps[Vector].Interrupt);
    } else if (KiTraps[Vector].Exception) {
        KiTraps[Vector].Exception(Trap);
    } else {
        KiUnexpectedTrap(Trap);
    }
    if (FromUserMode) {
        KiReturnToUserMode();
    }
}
