/* Registers in their forms: a new thread's first frame, a trap's frame and a CONTEXT. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/ex/caller.h"

/* SwapContext's frame, above its floating-point state. */
typedef struct _KSWITCH_STATE {
    PVOID ExceptionList;
    ULONG Nonvolatile[3];
    ULONG Ebp;
    VOID (*ReturnAddress)(VOID);
} KSWITCH_STATE;

_Static_assert(sizeof(XSAVE_FORMAT) == FLOAT_STATE_SIZE, "fxsave");
_Static_assert(offsetof(CONTEXT, SegGs) == CONTEXT_OFFSET_GS, "CONTEXT");
_Static_assert(offsetof(CONTEXT, Edi) == CONTEXT_OFFSET_EDI, "CONTEXT");
_Static_assert(offsetof(CONTEXT, Eip) == CONTEXT_OFFSET_EIP, "CONTEXT");
_Static_assert(offsetof(CONTEXT, SegSs) == CONTEXT_OFFSET_SS, "CONTEXT");

PVOID KiInitializeThreadStack(PVOID StackBase)
{
    KSWITCH_STATE *Frame = (KSWITCH_STATE *)KiEmptyFrame(StackBase) - 1;
    XSAVE_FORMAT *Float = (XSAVE_FORMAT *)ALIGN_DOWN_BY(Frame, _Alignof(XSAVE_FORMAT)) - 1;
    ULONG **SavedEbp = (ULONG **)Float - 1;

    *Frame =
        (KSWITCH_STATE){.ExceptionList = EXCEPTION_CHAIN_END, .ReturnAddress = KiThreadStartup};
    *Float = KiCleanFloatState;
    *SavedEbp = &Frame->Ebp;
    return (PVOID)SavedEbp;
}

/* A context's general registers do not lie in encoding order. */
static ULONG *KiContextRegister(const CONTEXT *Context, ULONG Number)
{
    static const UCHAR Offsets[GeneralRegisterCount] = {
        CONTEXT_OFFSET_EAX, CONTEXT_OFFSET_ECX, CONTEXT_OFFSET_EDX, CONTEXT_OFFSET_EBX,
        CONTEXT_OFFSET_ESP, CONTEXT_OFFSET_EBP, CONTEXT_OFFSET_ESI, CONTEXT_OFFSET_EDI,
    };
    return (ULONG *)((PUCHAR)Context + Offsets[Number]);
}

VOID KiDescribeContext(const CONTEXT *Context, struct notice_stopped *Notice)
{
    Notice->ip = Context->Eip;
    Notice->flags = Context->EFlags;
    for (ULONG Number = 0; Number < GeneralRegisterCount; Number++) {
        Notice->general[Number] = *KiContextRegister(Context, Number);
    }
}

VOID KiContextFromTrap(PCONTEXT Context, const KTRAP_STATE *Trap)
{
    RtlZeroMemory(Context, offsetof(CONTEXT, ExtendedRegisters));
    Context->ContextFlags = CONTEXT_FULL;
    for (ULONG Number = 0; Number < GeneralRegisterCount; Number++) {
        *KiContextRegister(Context, Number) = Trap->General[Number];
    }
    Context->Eip = Trap->Ip;
    Context->EFlags = Trap->EFlags;
    Context->SegCs = (USHORT)Trap->SegCs;
    Context->SegSs = KiIsFromUserMode(Trap) ? (USHORT)Trap->SegSs : X86_KERNEL_DATA;
    Context->SegDs = (USHORT)Trap->SegDs;
    Context->SegEs = (USHORT)Trap->SegEs;
    Context->SegFs = (USHORT)Trap->SegFs;
}

VOID KiContextToTrap(const CONTEXT *Context, PKTRAP_STATE Trap)
{
    for (ULONG Number = 0; Number < GeneralRegisterCount; Number++) {
        const BOOLEAN IsControl = Number == X86_RSP || Number == X86_RBP;

        if (KiContextHas(Context, IsControl ? CONTEXT_CONTROL : CONTEXT_INTEGER)) {
            Trap->General[Number] = *KiContextRegister(Context, Number);
        }
    }
    if (KiContextHas(Context, CONTEXT_CONTROL)) {
        Trap->Ip = Context->Eip;
        Trap->EFlags = Context->EFlags;
    }
}

static VOID KiAddFloatState(PCONTEXT Context, const XSAVE_FORMAT *Float)
{
    Context->ContextFlags |= CONTEXT_EXTENDED_REGISTERS;
    RtlCopyMemory(Context->ExtendedRegisters, Float, sizeof(*Float));
}

VOID KiInitializeUserContext(PCONTEXT Context)
{
    KTRAP_STATE Trap = KiFirstUserTrap();

    Trap.SegCs = X86_USER_CODE | UserPrivilege;
    Trap.SegSs = X86_USER_DATA | UserPrivilege;
    Trap.EFlags = EFLAGS_INTERRUPTS;
    KiContextFromTrap(Context, &Trap);
    KiAddFloatState(Context, &KiCleanFloatState);
}

VOID KiGetUserContext(PCONTEXT Context)
{
    KiContextFromTrap(Context, &KiCurrentUserState()->Trap);
    KiAddFloatState(Context, &KiCurrentUserState()->Float);
}

VOID KiSetUserContext(const CONTEXT *Context)
{
    KUSER_STATE *State = KiCurrentUserState();

    KiContextToTrap(Context, &State->Trap);
    if (KiContextHas(Context, CONTEXT_EXTENDED_REGISTERS)) {
        RtlCopyMemory(&State->Float, Context->ExtendedRegisters, sizeof(State->Float));
    }
    KiSanitizeUserState(State);
}

VOID KiSetContextToCall(PCONTEXT Context, PVOID Function, PVOID First, PVOID Second, PVOID Stack)
{
    Context->Eip = (ULONG)Function;
    Context->Ecx = (ULONG)First;
    Context->Edx = (ULONG)Second;
    Context->Esp = ALIGN_DOWN_BY(Stack, sizeof(ULONG)) - sizeof(ULONG);
    Context->EFlags = EFLAGS_INTERRUPTS;
}

/* edx points at them. */
NTSTATUS KiCaptureServiceArguments(const KTRAP_STATE *Trap, ULONG_PTR *Arguments, ULONG Count)
{
    const VOID *Source = (PVOID)Trap->General[X86_RDX];

    if (KiIsFromUserMode(Trap)) {
        return ExCopyFromCaller(Arguments, Source, Count * sizeof(ULONG));
    }
    RtlCopyMemory(Arguments, Source, Count * sizeof(ULONG));
    return STATUS_SUCCESS;
}
