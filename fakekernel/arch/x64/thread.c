/* A new thread's first frame, and contexts as the rest of the kernel sees them. */
#include "fakekernel/arch/x64/x64.h"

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

    *Frame = (KSWITCH_STATE){.MxCsr = X64_MXCSR, .ReturnAddress = KiThreadStartup};
    return Frame;
}

VOID KiDescribeContext(const CONTEXT *Context, struct notice_stopped *Notice)
{
    Notice->ip = Context->Rip;
    Notice->flags = Context->EFlags;
    RtlCopyMemory(Notice->general, KiContextRegisters((PCONTEXT)Context), sizeof(Notice->general));
}
