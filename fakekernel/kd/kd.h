/* The kernel's line to the host. */
#pragma once

#include "cores/control/notice.h"
#include "fakekernel/nt.h"

enum {
    KdPrintLimit = 512 /* bytes for each call of DbgPrint, as on Windows */
};

/* `Body` has notice_size(Type) bytes. */
VOID KdSendNotice(enum notice_type Type, const VOID *Body);

/* For a notice that starts with a receipt. It spins until the host has acted. */
VOID KdSendNoticeAndWait(enum notice_type Type, struct notice_receipt *Body);

/*
 * Keeps the other CPUs from sending for good, since an NMI does not stop them at once. It waits up
 * to a second for one that is sending.
 */
VOID KdClaimNoticePort(VOID);

/* Sends without waiting for a lock, and halts. The other CPUs are frozen. */
DECLSPEC_NORETURN VOID KdSendLastNotice(enum notice_type Type, const VOID *Body);

/* Prints nonpaged text as it is. */
VOID KdWriteConsole(const CHAR *Text, SIZE_T Length);
/* How many bytes have been printed. */
ULONG64 KdQueryPrinted(VOID);

/* From now on the system looks as if it had been booted without /DEBUG. */
VOID KdDisableDebugging(VOID);
BOOLEAN KdIsDebuggingEnabled(VOID);
extern BOOLEAN KdpDebuggerNotPresent;

/* ---- target.c: a debugger on the serial port. It then gets the prints and the notices. ---- */

extern BOOLEAN KdUsesSerialPort;

VOID KdConnect(ULONG MemoryEnd);
VOID KdReportImage(PCUNICODE_STRING Name, const VOID *Base, ULONG Size, BOOLEAN IsUnloaded);
DECLSPEC_NORETURN VOID KdReportBugCheck(const struct notice_stopped *Notice, PCONTEXT Context);
VOID KdPollBreakIn(VOID);

/* For STATUS_BREAKPOINT and STATUS_SINGLE_STEP. Any that is not the debugger's is an exception. */
BOOLEAN KdWantsTrap(NTSTATUS Code, ULONG_PTR Ip);
VOID KdStopAtTrap(NTSTATUS Code, PCONTEXT Context);

/* For an NMI. True if it was sent to hold this CPU while another was stopped. */
BOOLEAN KdHoldProcessor(VOID);
