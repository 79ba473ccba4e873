/* The exports of debugging. */

DbgPrint
DbgPrintEx
vDbgPrintEx
vDbgPrintExWithPrefix
DbgBreakPointWithStatus
DbgBreakPoint = KdpBreakPoint
RtlAssert
KdDebuggerEnabled = KdpDebuggerEnabled DATA
KdDebuggerNotPresent = KdpDebuggerNotPresent DATA
