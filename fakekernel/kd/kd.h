/* The kernel's line to the host. */
#pragma once

#include "cores/control/notice.h"
#include "fakekernel/nt.h"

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
