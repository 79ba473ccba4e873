/* What the code that x86 and x64 share needs from each, and offers to each. */
#pragma once

#include "cores/x86/decode.h"
#include "fakekernel/ke/ke.h"

/* Windows' vectors on x64. The upper four bits are an interrupt's priority class. */
enum {
    VectorDivide = 0x00,
    VectorDebug = 0x01,
    VectorNmi = 0x02,
    VectorBreakpoint = 0x03,
    VectorOverflow = 0x04,
    VectorBound = 0x05,
    VectorInvalidOpcode = 0x06,
    VectorDoubleFault = 0x08,
    VectorNotPresent = 0x0b,
    VectorStackFault = 0x0c,
    VectorGeneralProtection = 0x0d,
    VectorPageFault = 0x0e,
    VectorFloat = 0x10,
    VectorSimd = 0x13,
    VectorApc = 0x1f,
    VectorFastFail = 0x29,
    VectorAssertion = 0x2c,
    VectorSystemCall = PC_SYSTEM_CALL_VECTOR,
    VectorDispatch = 0x2f,
    VectorClock = 0xd1,
    VectorPerformance = 0xd4,
    VectorSpurious = 0xdf,
    VectorIpi = 0xe1,
    VectorCount = 0x100,
};

enum {
    UserPrivilege = 3, /* in a selector */
    GateInterrupt = 0x8e,
    GateUserCallable = 0x60,
    DescriptorTss = 0x89,
    EFlagsTrap = 0x100,
};

#ifdef _WIN64
#include "fakekernel/arch/x64/x64.h"
#else
#include "fakekernel/arch/x86/x86.h"
#endif

typedef struct __attribute__((packed)) _KTABLE_REGISTER {
    USHORT Limit;
    PVOID Base;
} KTABLE_REGISTER;

/* A thread's ring-3 registers. Each entry from ring 3 pushes its frame onto `Trap`. */
typedef struct _KUSER_STATE {
    KTRAP_STATE Trap;
    XSAVE_FORMAT Float;
} KUSER_STATE;

static inline KUSER_STATE *KiCurrentUserState(VOID)
{
    return CONTAINING_RECORD(KeGetCurrentThread()->UserState, KUSER_STATE, Trap);
}

/*
 * Where a trap from ring 3 puts its frame. A system thread has no business there, and gets a stack
 * that is good for the bugcheck.
 */
static inline ULONG_PTR KiRingZeroStack(const KTHREAD *Thread)
{
    return Thread->UserState ? (ULONG_PTR)(Thread->UserState + 1)
                             : (ULONG_PTR)KeGetCurrentPrcb()->DpcStack.Base;
}

static inline BOOLEAN KiIsFromUserMode(const KTRAP_STATE *Trap)
{
    return (Trap->SegCs & UserPrivilege) != 0;
}

static inline BOOLEAN KiContextHas(const CONTEXT *Context, ULONG Part)
{
    return (Context->ContextFlags & Part) == Part;
}

/* What a thread starts with. */
extern const XSAVE_FORMAT KiCleanFloatState;

/* Leaves the x87 and SSE units in their default modes. */
static inline VOID KiSaveAndResetFloat(XSAVE_FORMAT *State)
{
    static const ULONG MxCsr = PC_MXCSR;

    __asm__ volatile("fxsave %0; fninit; ldmxcsr %1" : "=m"(*State) : "m"(MxCsr));
}

static inline VOID KiRestoreFloat(const XSAVE_FORMAT *State)
{
    __asm__ volatile("fxrstor %0" : : "m"(*State));
}

/* A descriptor for a segment or a TSS, or the first half of one in long mode. */
static inline ULONG64 KiDescriptor(ULONG Base, USHORT Limit, UCHAR Attributes)
{
    return Limit | (ULONG64)(Base & 0xffffff) << 16 | (ULONG64)Attributes << 40 |
           (ULONG64)(Base >> 24) << 56;
}

/* trap.c */
VOID FASTCALL KiDispatchTrap(PKTRAP_STATE Trap);
/* Returns if a handler says to go on. */
VOID KiRaiseAtTrap(PKTRAP_STATE Trap, EXCEPTION_RECORD *Record);
/* The attributes of a vector's interrupt gate. */
UCHAR KiGateAttributes(ULONG Vector);

/* tracepoint.c. `Trap` stands at the int3. Returns FALSE if that is for someone else. */
BOOLEAN KiTpHandleTrap(PKTRAP_STATE Trap);

/* user.c */
VOID KiReturnToUserMode(VOID);
VOID KiSystemService(PKTRAP_STATE Trap);
BOOLEAN KiIsPrivilegedInstruction(const VOID *UserCode);
/* Makes registers that a program has chosen safe to return to. */
VOID KiSanitizeUserState(KUSER_STATE *State);

/* apic.c */
VOID KiInitializeApic(VOID);
VOID KiEndInterrupt(VOID);
VOID KiSendStartup(ULONG Processor);

/* Each architecture's processor.c */
VOID KiCreateProcessor(ULONG Number);
VOID KiLoadProcessor(ULONG Number);

/* Its context.c */
VOID KiContextFromTrap(PCONTEXT Context, const KTRAP_STATE *Trap);
VOID KiContextToTrap(const CONTEXT *Context, PKTRAP_STATE Trap);
NTSTATUS KiCaptureServiceArguments(const KTRAP_STATE *Trap, ULONG_PTR *Arguments, ULONG Count);

/* Its trap_entry.S */
extern const UCHAR KiTrapStubs[VectorCount][PC_TRAP_STUB_SIZE];
extern const UCHAR KiDoubleFaultEntry[];
DECLSPEC_NORETURN VOID KiExitToUserMode(PKTRAP_STATE Trap);
/* Leaves a trap from the kernel through a copy of its frame. */
DECLSPEC_NORETURN VOID KiResumeInKernel(PKTRAP_STATE Copy);
