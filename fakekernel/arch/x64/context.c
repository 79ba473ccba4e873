/* Registers in their forms: a new thread's first frame, a trap's frame and a CONTEXT. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/arch/x64/rtl/registers.h"
#include "fakekernel/ex/caller.h"

/* SwapContext's frame. */
typedef struct _KSWITCH_STATE {
    ULONG64 Home[4];
    ULONG64 Xmm[20];
    ULONG MxCsr;
    ULONG64 Nonvolatile[8];
    VOID (*ReturnAddress)(VOID);
} KSWITCH_STATE;
_Static_assert(offsetof(KSWITCH_STATE, Xmm) == SWITCH_XMM, "switch frame");
_Static_assert(offsetof(KSWITCH_STATE, MxCsr) == SWITCH_MXCSR, "switch frame");
_Static_assert(offsetof(KSWITCH_STATE, Nonvolatile) == SWITCH_SIZE, "switch frame");

_Static_assert(offsetof(CONTEXT, ContextFlags) == CONTEXT_OFFSET_FLAGS, "CONTEXT");
_Static_assert(offsetof(CONTEXT, MxCsr) == CONTEXT_OFFSET_MXCSR, "CONTEXT");
_Static_assert(offsetof(CONTEXT, SegCs) == CONTEXT_OFFSET_CS, "CONTEXT");
_Static_assert(offsetof(CONTEXT, SegSs) == CONTEXT_OFFSET_SS, "CONTEXT");
_Static_assert(offsetof(CONTEXT, EFlags) == CONTEXT_OFFSET_EFLAGS, "CONTEXT");
_Static_assert(offsetof(CONTEXT, Rax) == CONTEXT_OFFSET_GENERAL, "CONTEXT");
_Static_assert(offsetof(CONTEXT, Rip) == CONTEXT_OFFSET_RIP, "CONTEXT");
_Static_assert(offsetof(CONTEXT, FltSave) == CONTEXT_OFFSET_FLOAT, "CONTEXT");

PVOID KiInitializeThreadStack(PVOID StackBase)
{
    KSWITCH_STATE *Frame = (KSWITCH_STATE *)KiEmptyFrame(StackBase) - 1;

    *Frame = (KSWITCH_STATE){.MxCsr = PC_MXCSR, .ReturnAddress = KiThreadStartup};
    return Frame;
}

VOID KiDescribeContext(const CONTEXT *Context, struct notice_stopped *Notice)
{
    Notice->ip = Context->Rip;
    Notice->flags = Context->EFlags;
    RtlCopyMemory(Notice->general, RtlpGeneralRegisters(Context), sizeof(Notice->general));
}

static VOID KiCopyTrapToContext(PCONTEXT Context, const KTRAP_STATE *Trap)
{
    RtlCopyMemory(RtlpGeneralRegisters(Context), Trap->General, sizeof(Trap->General));
    RtlCopyMemory(Context->FltSave.XmmRegisters, Trap->Xmm, sizeof(Trap->Xmm));
    Context->Rip = Trap->Ip;
    Context->Rsp = Trap->Sp;
    Context->EFlags = (ULONG)Trap->EFlags;
    Context->SegCs = (USHORT)Trap->SegCs;
    Context->SegSs = (USHORT)Trap->SegSs;
}

VOID KiContextFromTrap(PCONTEXT Context, const KTRAP_STATE *Trap)
{
    RtlCaptureContext(Context); /* for the vector registers that a trap does not save */
    KiCopyTrapToContext(Context, Trap);
}

VOID KiContextToTrap(const CONTEXT *Context, PKTRAP_STATE Trap)
{
    if (KiContextHas(Context, CONTEXT_INTEGER)) {
        RtlCopyMemory(Trap->General, RtlpGeneralRegisters(Context), sizeof(Trap->General));
    }
    if (KiContextHas(Context, CONTEXT_FLOATING_POINT)) {
        RtlCopyMemory(Trap->Xmm, Context->FltSave.XmmRegisters, sizeof(Trap->Xmm));
    }
    if (KiContextHas(Context, CONTEXT_CONTROL)) {
        Trap->Ip = Context->Rip;
        Trap->Sp = Context->Rsp;
        Trap->EFlags = Context->EFlags;
    }
}

VOID KiInitializeUserContext(PCONTEXT Context)
{
    *Context = (CONTEXT){
        .ContextFlags = CONTEXT_FULL,
        .MxCsr = PC_MXCSR,
        .SegCs = X64_USER_CODE | UserPrivilege,
        .SegDs = X64_USER_DATA | UserPrivilege,
        .SegEs = X64_USER_DATA | UserPrivilege,
        .SegFs = X64_USER_DATA | UserPrivilege,
        .SegGs = X64_USER_DATA | UserPrivilege,
        .SegSs = X64_USER_DATA | UserPrivilege,
        .EFlags = EFLAGS_INTERRUPTS,
        .FltSave = KiCleanFloatState,
    };
}

VOID KiGetUserContext(PCONTEXT Context)
{
    const KUSER_STATE *State = KiCurrentUserState();

    KiInitializeUserContext(Context);
    Context->FltSave = State->Float;
    Context->MxCsr = State->Float.MxCsr;
    KiCopyTrapToContext(Context, &State->Trap);
}

VOID KiSetUserContext(const CONTEXT *Context)
{
    KUSER_STATE *State = KiCurrentUserState();

    KiContextToTrap(Context, &State->Trap);
    if (KiContextHas(Context, CONTEXT_FLOATING_POINT)) {
        State->Float = Context->FltSave;
        State->Float.MxCsr = Context->MxCsr;
    }
    KiSanitizeUserState(State);
    State->Trap.MxCsr = State->Float.MxCsr;

    /* iretq to an address that is not canonical would fault in the kernel, with the user's gs. */
    State->Trap.Ip = min(State->Trap.Ip, ARCH_USER_PROBE_LIMIT);
}

VOID KiSetContextToCall(PCONTEXT Context, PVOID Function, PVOID First, PVOID Second, PVOID Stack)
{
    Context->Rip = (ULONG64)Function;
    Context->Rcx = (ULONG64)First;
    Context->Rdx = (ULONG64)Second;
    Context->Rsp = ALIGN_DOWN_BY(Stack, STACK_ALIGNMENT) - EMPTY_FRAME_SLOTS * sizeof(ULONG64);
    Context->EFlags = EFLAGS_INTERRUPTS;
}

/* `syscall` destroys rcx, so a stub moves the first argument to r10. */
NTSTATUS KiCaptureServiceArguments(const KTRAP_STATE *Trap, ULONG_PTR *Arguments, ULONG Count)
{
    static const enum x86_register Registers[] = {X86_R10, X86_RDX, X86_R8, X86_R9};
    const ULONG InRegisters = COUNT_OF(Registers);

    for (ULONG Index = 0; Index < InRegisters; Index++) {
        Arguments[Index] = Trap->General[Registers[Index]];
    }
    if (Count <= InRegisters) {
        return STATUS_SUCCESS;
    }
    return ExCopyFromCaller(Arguments + InRegisters, (ULONG64 *)Trap->Sp + EMPTY_FRAME_SLOTS,
                            (Count - InRegisters) * sizeof(ULONG64));
}
