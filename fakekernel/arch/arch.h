/* Everything that the rest of the kernel needs from an architecture. */
#pragma once

#include "cores/control/notice.h"
#include "fakekernel/mm/pte.h"
#include "fakekernel/nt.h"

/*
 * This defines KPRCB_HEAD, the ARCH_ constants, and the operations that are an instruction or two:
 * on the IRQL, the interrupt flag, the TLB and the time stamp counter.
 */
#include "fakekernel/arch/x64/inline.h"

typedef struct _KPRCB KPRCB, *PKPRCB;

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

/* Unmaps what only booting needed. The caller flushes every TLB. */
VOID KiUnmapBootMemory(VOID);

PKPRCB KiGetPrcb(ULONG Number);

VOID KiRequestInterrupt(ULONG Processor, KINTERRUPT_REQUEST Request);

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

/* The entry that maps `Address`, or NULL if a table is missing and `Create` cannot add it. */
MMPTE *MiGetPte(const VOID *Address, BOOLEAN Create);

/* Fills in the registers of a notice from a context. */
VOID KiDescribeContext(const CONTEXT *Context, struct notice_stopped *Notice);

/* Offers an exception to the handlers on the stack. Returns TRUE if one says to go on. */
BOOLEAN RtlDispatchException(PEXCEPTION_RECORD Record, PCONTEXT Context);
