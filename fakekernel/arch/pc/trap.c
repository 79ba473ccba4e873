/* What each trap and interrupt means to NT. */
#include "fakekernel/arch/x64/x64.h"
#include "fakekernel/mm/mm.h"

enum {
    FaultWasWrite = 0x02,
    FaultWasUser = 0x04,
    FaultWasFetch = 0x10,
    EFlagsTrap = 0x100,
};

/* Raises the exception as if at the trap, and goes on from whatever context a handler leaves. */
static VOID KiRaiseAtTrap(PKTRAP_STATE Trap, EXCEPTION_RECORD *Record)
{
    CONTEXT Context;

    RtlCaptureContext(&Context);
    RtlCopyMemory(KiContextRegisters(&Context), Trap->General, sizeof(Trap->General));
    RtlCopyMemory(Context.FltSave.XmmRegisters, Trap->Xmm, sizeof(Trap->Xmm));
    Context.Rip = Trap->Rip;
    Context.Rsp = Trap->Rsp;
    Context.EFlags = (ULONG)Trap->EFlags;
    Record->ExceptionAddress = (PVOID)Trap->Rip;

    KiRestoreInterrupts((Trap->EFlags & EFLAGS_INTERRUPTS) != 0);
    KiDispatchException(Record, &Context);

    RtlCopyMemory(Trap->General, KiContextRegisters(&Context), sizeof(Trap->General));
    RtlCopyMemory(Trap->Xmm, Context.FltSave.XmmRegisters, sizeof(Trap->Xmm));
    Trap->Rip = Context.Rip;
    Trap->Rsp = Context.Rsp;
    Trap->EFlags = Context.EFlags;
}

static VOID KiRaiseAccessViolation(PKTRAP_STATE Trap, MM_ACCESS Access, ULONG_PTR Address)
{
    EXCEPTION_RECORD Record = {
        .ExceptionCode = STATUS_ACCESS_VIOLATION,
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
        .Address = (PVOID)__readcr2(),
        .Ip = (PVOID)Trap->Rip,
        .Access = Trap->ErrorCode & FaultWasWrite ? MmWriteAccess : MmReadAccess,
        .FromUserMode = (Trap->ErrorCode & FaultWasUser) != 0,
        .InterruptsEnabled = (Trap->EFlags & EFLAGS_INTERRUPTS) != 0,
    };

    if (Trap->ErrorCode & FaultWasFetch) {
        Fault.Access = MmExecuteAccess;
    }
    KiRestoreInterrupts(Fault.InterruptsEnabled);
    if (!MmAccessFault(&Fault)) {
        KiRaiseAccessViolation(Trap, Fault.Access, (ULONG_PTR)Fault.Address);
    }
}

static VOID KiGeneralProtectionFault(PKTRAP_STATE Trap)
{
    KiRaiseAccessViolation(Trap, MmReadAccess, MAXULONG_PTR);
}

static VOID KiDivideErrorFault(PKTRAP_STATE Trap)
{
    KiRaiseStatus(Trap, STATUS_INTEGER_DIVIDE_BY_ZERO);
}

static VOID KiDebugTrap(PKTRAP_STATE Trap)
{
    Trap->EFlags &= ~(ULONG64)EFlagsTrap;
    KiRaiseStatus(Trap, STATUS_SINGLE_STEP);
}

static VOID KiBreakpointTrap(PKTRAP_STATE Trap)
{
    Trap->Rip -= 1; /* NT reports the int3 itself. */
    KiRaiseStatus(Trap, STATUS_BREAKPOINT);
}

static VOID KiOverflowTrap(PKTRAP_STATE Trap)
{
    KiRaiseStatus(Trap, STATUS_INTEGER_OVERFLOW);
}

static VOID KiInvalidOpcodeFault(PKTRAP_STATE Trap)
{
    KiRaiseStatus(Trap, STATUS_ILLEGAL_INSTRUCTION);
}

static VOID KiAssertionTrap(PKTRAP_STATE Trap)
{
    Trap->Rip -= 2;
    KiRaiseStatus(Trap, STATUS_ASSERTION_FAILURE);
}

static VOID KiFastFailTrap(PKTRAP_STATE Trap)
{
    KeBugCheckEx(KERNEL_SECURITY_CHECK_FAILURE, (ULONG)Trap->General[X86_RCX], (ULONG_PTR)Trap, 0,
                 0);
}

static VOID KiDoubleFault(PKTRAP_STATE Trap)
{
    KeBugCheckEx(UNEXPECTED_KERNEL_MODE_TRAP, VectorDoubleFault, 0, 0, 0);
}

static VOID KiUnexpectedTrap(PKTRAP_STATE Trap)
{
    KeBugCheckEx(UNEXPECTED_KERNEL_MODE_TRAP, Trap->Vector, 0, 0, 0);
}

static VOID KiDispatchInterrupt(PKTRAP_STATE Trap, VOID (*Routine)(KIRQL Interrupted))
{
    const KIRQL Interrupted = KiSetIrql((KIRQL)(Trap->Vector >> 4));

    /* The IRQL now masks this vector. Acknowledge first, since the routine may switch threads. */
    KiEndInterrupt();
    KiRestoreInterrupts(TRUE);
    Routine(Interrupted);
    KiDisableInterrupts();
    KiSetIrql(Interrupted);
}

VOID KiDispatchTrap(PKTRAP_STATE Trap)
{
    static VOID (*const Interrupts[VectorCount])(KIRQL Interrupted) = {
        [VectorApc] = KiApcInterrupt,
        [VectorDispatch] = KiDpcInterrupt,
        [VectorClock] = KiClockInterrupt,
        [VectorIpi] = KiIpiInterrupt,
    };
    static VOID (*const Exceptions[VectorCount])(PKTRAP_STATE Trap) = {
        [VectorDivide] = KiDivideErrorFault,
        [VectorDebug] = KiDebugTrap,
        [VectorBreakpoint] = KiBreakpointTrap,
        [VectorOverflow] = KiOverflowTrap,
        [VectorInvalidOpcode] = KiInvalidOpcodeFault,
        [VectorDoubleFault] = KiDoubleFault,
        [VectorStackFault] = KiGeneralProtectionFault,
        [VectorGeneralProtection] = KiGeneralProtectionFault,
        [VectorPageFault] = KiPageFault,
        [VectorFastFail] = KiFastFailTrap,
        [VectorAssertion] = KiAssertionTrap,
    };
    const UCHAR Vector = (UCHAR)Trap->Vector;

    if (Interrupts[Vector]) {
        KiDispatchInterrupt(Trap, Interrupts[Vector]);
    } else if (Exceptions[Vector]) {
        Exceptions[Vector](Trap);
    } else if (Vector == VectorNmi) {
        KiNmiInterrupt();
    } else if (Vector != VectorSpurious) {
        KiUnexpectedTrap(Trap);
    }
}
