/* What the rest of the kernel asks of the I/O manager. All of it needs APC_LEVEL or lower. */
#pragma once

#include "fakekernel/nt.h"

/* Starts the built-in drivers, once the namespace and the worker threads are there. */
VOID IoInitializeSystem(VOID);

/*
 * Paging I/O on a nonpaged buffer. It takes no handle, leaves the file's position alone, needs no
 * APC, and works after the last handle has closed. A read stops at the end of the file and zeroes
 * the rest of the buffer, and a write never makes the file longer.
 */
NTSTATUS IoReadFileRange(PFILE_OBJECT File, ULONG64 Offset, PVOID Buffer, ULONG Length);
NTSTATUS IoWriteFileRange(PFILE_OBJECT File, ULONG64 Offset, const VOID *Buffer, ULONG Length);
NTSTATUS IoQueryFileSize(PFILE_OBJECT File, PULONG64 Size);
NTSTATUS IoSetFileSize(PFILE_OBJECT File, ULONG64 Size);

/* Cancels the current thread's requests and waits for them. At PASSIVE_LEVEL, with APCs enabled. */
VOID IoCancelThreadIo(VOID);
