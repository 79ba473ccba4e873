/* The exports of debugging. */

/* Debugging and system information */
DbgPrint
DbgPrintEx
vDbgPrintEx
vDbgPrintExWithPrefix
DbgBreakPointWithStatus
DbgBreakPoint = KdpBreakPoint
RtlAssert
KdDebuggerEnabled = KdpDebuggerEnabled DATA
KdDebuggerNotPresent = KdpDebuggerNotPresent DATA
