/* The console, and whether debugging is enabled. */
#include "fakekernel/kd/target.h"
#include "fakekernel/ke/ke.h"

/* exports.inc gives these their names, which the DDK headers use for macros. */
BOOLEAN KdpDebuggerEnabled = TRUE;
BOOLEAN KdpDebuggerNotPresent = TRUE;

static KSPIN_LOCK KdpConsoleLock;
static ULONG64 KdpPrinted;

BOOLEAN KdIsDebuggingEnabled(VOID)
{
    return KdpDebuggerEnabled;
}

VOID KdDisableDebugging(VOID)
{
    KdpDebuggerEnabled = FALSE;
    SharedUserData->KdDebuggerEnabled = FALSE;
}

ULONG64 KdQueryPrinted(VOID)
{
    const KIRQL Irql = KiLockAtIrql(&KdpConsoleLock, HIGH_LEVEL);
    const ULONG64 Printed = KdpPrinted;

    KiUnlock(&KdpConsoleLock, Irql);
    return Printed;
}

VOID KdWriteConsole(const CHAR *Text, SIZE_T Length)
{
    if (KdUsesSerialPort) {
        KdpPrint(Text, Length);
        return;
    }
    const KIRQL Irql = KiLockAtIrql(&KdpConsoleLock, HIGH_LEVEL);

    __outbytestring(CONSOLE_PORT, (PUCHAR)Text, (ULONG)Length);
    KdpPrinted += Length;
    KiUnlock(&KdpConsoleLock, Irql);
}
