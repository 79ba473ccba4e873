/*
 * The trap of one of the kernel's own tracepoints. The instruction is emulated at the IRQL and with
 * the interrupt flag that it would have run with, so its page faults are served as usual.
 */
#include "fakekernel/trace/tracepoint.h"

#include "fakekernel/arch/pc/pc.h"

enum {
    FxsaveXmmOffset = 160,
    BelowNewestLocal = 1024, /* the stack that an access may need */
};

typedef struct _KTP_TRAP {
    struct tp_trap Core;
    struct x86_cpu Cpu;
    /* A copy. The instruction may push over the frame that the CPU has made. */
    KTRAP_STATE State;
    const KTRAP_STATE *Original;
    BOOLEAN IsRaised; /* by the callback */
    BOOLEAN HasVectors;
    EXCEPTION_RECORD Exception; /* of an access */
} KTP_TRAP;

/* ---- Registers ---- */

static VOID KiTpLoadRegisters(KTP_TRAP *Trap)
{
    for (ULONG Number = 0; Number < COUNT_OF(Trap->State.General); Number++) {
        Trap->Cpu.registers[Number] = KiGetTrapFrameRegister(&Trap->State, Number);
    }
    Trap->Cpu.flags = Trap->State.EFlags & MAXULONG;
}

static VOID KiTpStoreRegisters(KTP_TRAP *Trap)
{
    for (ULONG Number = 0; Number < COUNT_OF(Trap->State.General); Number++) {
        *KiTrapRegister(&Trap->State, Number) = (ULONG_PTR)Trap->Cpu.registers[Number];
    }
    Trap->State.Ip = (ULONG_PTR)Trap->Cpu.ip;
    Trap->State.EFlags = Trap->Cpu.flags;
}

/* The kernel's C code leaves them alone. On x64 a trap saves the volatile ones, for drivers. */
static __attribute__((noinline)) VOID KiTpMoveVectors(KTP_TRAP *Trap, BOOLEAN IsFetch)
{
    XSAVE_FORMAT Float;
    PUCHAR Live = (PUCHAR)&Float + FxsaveXmmOffset;

    __asm__ volatile("fxsave %0" : "=m"(Float));
    RtlCopyMemory(IsFetch ? (PUCHAR)Trap->Cpu.xmm : Live, IsFetch ? Live : (PUCHAR)Trap->Cpu.xmm,
                  sizeof(Trap->Cpu.xmm));
    KiRestoreFloat(&Float);
#ifdef _WIN64
    RtlCopyMemory(IsFetch ? (PVOID)Trap->Cpu.xmm : Trap->State.Xmm,
                  IsFetch ? (PVOID)Trap->State.Xmm : Trap->Cpu.xmm, sizeof(Trap->State.Xmm));
#endif
}

bool KiTpFetchVectors(struct tp_trap *Trap)
{
    KTP_TRAP *Whole = Trap->memory.context;

    KiTpMoveVectors(Whole, TRUE);
    Whole->HasVectors = TRUE;
    return true;
}

bool KiTpCallCallback(struct tracepoint *Point, struct tp_trap *Trap, bool IsRetry)
{
    const KTRACEPOINT *Own = CONTAINING_RECORD(Point, KTRACEPOINT, Core);
    KTP_TRAP *Whole = Trap->memory.context;
    CONTEXT Context;

    if (!IsRetry) {
        KiContextFromTrap(&Context, &Whole->State);
        Whole->IsRaised = Own->Callback((PVOID)Point->address, &Context, Own->Context);
        KiContextToTrap(&Context, &Whole->State);
        KiTpLoadRegisters(Whole);
    }
    return Whole->IsRaised;
}

/* ---- Memory ---- */

/*
 * With `Desired`, it is an exchange that expects what is at `To`, and leaves there what it found.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): it takes a type. */
#define KI_TP_MOVE(Type)                                                                           \
    case sizeof(Type):                                                                             \
        *(volatile Type *)To = Desired ? __sync_val_compare_and_swap((Type *)From, *(Type *)To,    \
                                                                     *(const Type *)Desired)       \
                                       : *(const volatile Type *)From;                             \
        break
/* NOLINTEND(bugprone-macro-parentheses) */

static MAY_FAULT VOID KiTpMove(PVOID To, const VOID *From, const VOID *Desired, ULONG Size)
{
    switch (Size) {
        KI_TP_MOVE(UCHAR);
        KI_TP_MOVE(USHORT);
        KI_TP_MOVE(ULONG);
        KI_TP_MOVE(ULONG64);
    default:
#ifdef _WIN64
        if (Desired) {
            const ULONG64 *New = Desired;
            PULONG64 Old = To;

            __asm__ volatile("lock cmpxchg16b (%2)"
                             : "+a"(Old[0]), "+d"(Old[1])
                             : "r"(From), "b"(New[0]), "c"(New[1])
                             : "memory");
            break;
        }
#endif
        RtlCopyMemory(To, From, Size);
    }
}

static LONG KiTpCatch(KTP_TRAP *Trap, const EXCEPTION_POINTERS *Pointers)
{
    Trap->Exception = *Pointers->ExceptionRecord;
    return EXCEPTION_EXECUTE_HANDLER;
}

static BOOLEAN KiTpTryMove(KTP_TRAP *Trap, PVOID To, const VOID *From, const VOID *Desired,
                           ULONG Size)
{
    __try {
        KiTpMove(To, From, Desired, Size);
    } __except (KiTpCatch(Trap, GetExceptionInformation())) {
        return FALSE;
    }
    return TRUE;
}

/* An access to the KPCR must stay on its CPU, and on x86 must not see a handler of ours. */
static bool KiTpAccess(KTP_TRAP *Trap, const struct x86_access *Access, PVOID Own,
                       const VOID *Desired, BOOLEAN IsStore, struct x86_fault *Fault)
{
    const BOOLEAN IsInPcr = Access->segment == ARCH_PCR_SEGMENT;
    const BOOLEAN InterruptsEnabled = IsInPcr && KiDisableInterrupts();
    PVOID Address = (PVOID)((ULONG_PTR)Access->address + (IsInPcr ? KiCurrentPcr() : 0));
    PVOID To = IsStore ? Address : Own;
    PVOID From = IsStore ? Own : Address;

    Fault->vector = X86_VECTOR_GP; /* The core would expect a page fault to come back. */
    if (!IsInPcr) {
        return KiTpTryMove(Trap, To, From, Desired, Access->size);
    }
    KiTpMove(To, From, Desired, Access->size);
    KiRestoreInterrupts(InterruptsEnabled);
    return true;
}

static bool KiTpRead(void *Context, const struct x86_access *Access, void *To,
                     struct x86_fault *Fault)
{
    return KiTpAccess(Context, Access, To, NULL, FALSE, Fault);
}

/* A stack probe writes below the stack pointer, where nothing lasts and our own frames now lie. */
static bool KiTpWrite(void *Context, const struct x86_access *Access, const void *From,
                      struct x86_fault *Fault)
{
    const KTP_TRAP *Trap = Context;
    const ULONG_PTR Low = (ULONG_PTR)&Trap - BelowNewestLocal;

    return (ULONG_PTR)Access->address - Low < (ULONG_PTR)Trap->Original - Low ||
           KiTpAccess(Context, Access, (PVOID)From, NULL, TRUE, Fault);
}

static bool KiTpCompareExchange(void *Context, const struct x86_access *Access, void *Expected,
                                const void *Desired, struct x86_fault *Fault)
{
    return KiTpAccess(Context, Access, Expected, Desired, FALSE, Fault);
}

/* ---- The trap ---- */

static __attribute__((noinline)) BOOLEAN KiTpOfferBreakpoint(PKTRAP_STATE Trap)
{
    EXCEPTION_RECORD Record = {.ExceptionCode = STATUS_BREAKPOINT,
                               .ExceptionAddress = (PVOID)Trap->Ip};
    CONTEXT Context;

    KiContextFromTrap(&Context, Trap);
    if (!RtlDispatchException(&Record, &Context)) {
        return FALSE;
    }
    KiContextToTrap(&Context, Trap);
    return TRUE;
}

static VOID KiTpRaiseFault(PKTRAP_STATE State, KTP_TRAP *Trap)
{
    static const EXCEPTION_RECORD Records[] = {
        [X86_VECTOR_DE] = {.ExceptionCode = STATUS_INTEGER_DIVIDE_BY_ZERO},
        [X86_VECTOR_UD] = {.ExceptionCode = STATUS_ILLEGAL_INSTRUCTION},
    };
    static const EXCEPTION_RECORD Protection = {.ExceptionCode = STATUS_ACCESS_VIOLATION,
                                                .NumberParameters = 2,
                                                .ExceptionInformation = {0, MAXULONG_PTR}};
    const ULONG Vector = Trap->Core.fault.vector;

    if (Trap->Exception.ExceptionCode == STATUS_SUCCESS) {
        Trap->Exception = Vector < COUNT_OF(Records) ? Records[Vector] : Protection;
    }
    KiRaiseAtTrap(State, &Trap->Exception);
}

BOOLEAN KiTpHandleTrap(PKTRAP_STATE State)
{
    KTP_TRAP Trap = {
        .Core = {.cpu = &Trap.Cpu, .memory = {&Trap, KiTpRead, KiTpWrite, KiTpCompareExchange}},
        .Cpu = {.ip = State->Ip, .features = KiTpFeatures},
        .State = *State,
        .Original = State,
    };

    KiTpLoadRegisters(&Trap);
    KiRestoreInterrupts((State->EFlags & EFLAGS_INTERRUPTS) != 0);
    const enum tp_verdict Verdict = tp_handle_trap(&KiTpEngine, &Trap.Core, TP_FIRST_CHANCE);

    KiTpStoreRegisters(&Trap);
    if (Trap.HasVectors) {
        KiTpMoveVectors(&Trap, FALSE);
    }
    if (Verdict == TP_RESUME || Verdict == TP_STEPPED) {
        KiResumeInKernel(&Trap.State);
    }
    *State = Trap.State;
    if (Verdict == TP_FAULTED) {
        KiTpRaiseFault(State, &Trap);
    } else if (Trap.IsRaised && !KiTpOfferBreakpoint(State)) {
        tp_handle_trap(&KiTpEngine, &Trap.Core, TP_SECOND_CHANCE);
    }
    return Verdict == TP_FAULTED || Trap.IsRaised;
}

ULONG_PTR NTAPI KiGetTrapFrameRegister(const VOID *TrapFrame, ULONG Number)
{
    PKTRAP_STATE Trap = (PKTRAP_STATE)TrapFrame;

    if (Number < COUNT_OF(Trap->General)) {
        return *KiTrapRegister(Trap, Number);
    }
    if (Number == TRACE_REGISTER_IP) {
        return Trap->Ip;
    }
    return Number == TRACE_REGISTER_FLAGS ? Trap->EFlags : 0;
}
