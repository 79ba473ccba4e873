/* The exports of dynamic tracing. The rest of it reaches the extension driver in a table. */
DbgkWerCaptureLiveKernelDump
MmDbgCopyMemory
