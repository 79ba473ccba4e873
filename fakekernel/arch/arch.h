/* Everything that the rest of the kernel needs from an architecture. */
#pragma once

#include "cores/control/notice.h"
#include "fakekernel/mm/pte.h"
#include "fakekernel/nt.h"

/*
 * This defines KPRCB_HEAD, the ARCH_ constants, and the operations that are an instruction or two:
 * on the IRQL, the interrupt flag, the TLB and the time stamp counter.
 */
#ifdef _WIN64
#include "fakekernel/arch/x64/inline.h"
#else
#include "fakekernel/arch/x86/inline.h"
#endif

typedef struct _KPRCB KPRCB, *PKPRCB;
typedef struct _KTRAP_STATE KTRAP_STATE, *PKTRAP_STATE;

typedef enum _KINTERRUPT_REQUEST {
    KiRequestApc,
    KiRequestDispatch,
    KiRequestIpi,
    KiRequestNmi,
} KINTERRUPT_REQUEST;

/* Sets up the boot CPU's tables, which take traps from then on. Needs no memory manager. */
VOID KiInitializeBootProcessor(VOID);

/* Gives the current CPU its emergency stacks and its interrupt controller. */
VOID KiInitializeInterrupts(VOID);

/* Starts CPU `Number` in KiStartProcessor on the stack that ends at `StackBase`. */
VOID KiBootProcessor(ULONG Number, PVOID StackBase);

PKPRCB KiGetPrcb(ULONG Number);

VOID KiRequestInterrupt(ULONG Processor, KINTERRUPT_REQUEST Request);

/* Lets the current CPU's trace unit interrupt it once. */
VOID KiAllowPerformanceInterrupt(VOID);

/* Ticks of KiReadTimeStamp in a second. */
ULONG64 KiMeasureTimeStampFrequency(VOID);

/* Replaces the current CPU's next clock interrupt by one after `Delay`, in 100 ns, or sooner. */
VOID KiSetClockInterrupt(ULONG64 Delay);

/* Returns a saved stack pointer from which SwapContext goes on in KiThreadStartup. */
PVOID KiInitializeThreadStack(PVOID StackBase);

/* Makes `Next` the current thread. Returns when another CPU or thread switches back. */
VOID SwapContext(PVOID *SavedStack, PVOID NextStack, PKTHREAD Next);
extern const UCHAR KiSwapContextResume[];

VOID KiCallOnStack(PVOID Context, VOID(NTAPI *Routine)(PVOID Context), PVOID StackBase);

/* Makes the code of a driver that is being loaded at `Base` tell the kernel of a raised IRQL. */
VOID KiWatchIrqlWrites(PUCHAR Base, const struct pe_image *File);

/* Calls a system service with `Count` arguments. */
NTSTATUS KiCallService(const VOID *Service, const ULONG_PTR *Arguments, ULONG Count);

/* Gives the CPU the TEB and the ring-0 stack of the thread that it is about to run. */
VOID KiLoadUserState(const struct _KTHREAD *Next);

/* Takes the current thread, which has a TEB, to user mode for the first time. */
DECLSPEC_NORETURN VOID KiEnterUserMode(const CONTEXT *Context);

/*
 * The ring-3 registers of the current thread, which is in the kernel. Setting them takes what
 * ContextFlags names, and keeps the privileged bits. During a system service the result register
 * reads as 0, and gets the service's result unless it has been set to something else.
 */
VOID KiGetUserContext(PCONTEXT Context);
VOID KiSetUserContext(const CONTEXT *Context);

/* A full context with clean registers, for user mode. */
VOID KiInitializeUserContext(PCONTEXT Context);

/*
 * Makes `Context` the start of a call to a FASTCALL function of two arguments, with its frame below
 * `Stack`. Nothing is written there, so the function has no return address.
 */
VOID KiSetContextToCall(PCONTEXT Context, PVOID Function, PVOID First, PVOID Second, PVOID Stack);

/* For the trace extension. Gives 0 for a number that no register has. */
ULONG_PTR NTAPI KiGetTrapFrameRegister(const VOID *TrapFrame, ULONG Number);

/* Fills in the registers of a notice from a context. */
VOID KiDescribeContext(const CONTEXT *Context, struct notice_stopped *Notice);
