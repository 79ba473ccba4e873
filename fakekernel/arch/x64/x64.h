/* What the files of arch/x64 share. */
#pragma once

#include "cores/x86/decode.h"
#include "fakekernel/ke/ke.h"

/* Windows' vectors. A vector's upper four bits are its IRQL. */
enum {
    VectorDivide = 0x00,
    VectorDebug = 0x01,
    VectorNmi = 0x02,
    VectorBreakpoint = 0x03,
    VectorOverflow = 0x04,
    VectorInvalidOpcode = 0x06,
    VectorDoubleFault = 0x08,
    VectorStackFault = 0x0c,
    VectorGeneralProtection = 0x0d,
    VectorPageFault = 0x0e,
    VectorApc = 0x1f,
    VectorFastFail = 0x29,
    VectorAssertion = 0x2c,
    VectorDispatch = 0x2f,
    VectorClock = 0xd1,
    VectorSpurious = 0xdf,
    VectorIpi = 0xe1,
    VectorCount = 0x100,
};

/* Built by trap_entry.S. */
struct _KTRAP_STATE {
    ULONG64 Home[4];
    M128A Xmm[6]; /* The others are nonvolatile, and the kernel's C code uses none. */
    ULONG MxCsr;
    ULONG64 General[X86_REGISTER_COUNT]; /* but not rsp */
    ULONG64 Vector;
    ULONG64 ErrorCode;
    ULONG64 Rip;
    ULONG64 SegCs;
    ULONG64 EFlags;
    ULONG64 Rsp;
    ULONG64 SegSs;
};
_Static_assert(offsetof(KTRAP_STATE, Xmm) == TRAP_XMM, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, MxCsr) == TRAP_MXCSR, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, General) == TRAP_GENERAL, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, Vector) == TRAP_VECTOR, "trap frame");

/* A context's general registers, which lie in encoding order. */
static inline ULONG64 *KiContextRegisters(PCONTEXT Context)
{
    return (ULONG64 *)((PUCHAR)Context + CONTEXT_OFFSET_GENERAL);
}

extern const UCHAR KiTrapStubs[VectorCount][X64_TRAP_STUB_SIZE];
extern const UCHAR KiDoubleFaultEntry[];

VOID KiDispatchTrap(PKTRAP_STATE Trap);
DECLSPEC_NORETURN VOID KiEnterProcessor(ULONG Number);

VOID KiInitializeApic(VOID);
VOID KiEndInterrupt(VOID);
VOID KiSendStartup(ULONG Processor);

DECLSPEC_NORETURN VOID RtlRestoreContext(PCONTEXT Context, PEXCEPTION_RECORD Record);

/* The stack pointer for entering a function that has no caller: stack walks end at its 0. */
static inline PVOID KiEmptyFrame(PVOID StackBase)
{
    ULONG64 *ReturnAddress = (ULONG64 *)StackBase - 5; /* below the home space */

    *ReturnAddress = 0;
    return ReturnAddress;
}
