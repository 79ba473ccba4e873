/*
 * Dynamic tracing: what the kernel offers to its one extension driver. See docs/dynamic-tracing.md.
 */
#pragma once

#include "cores/ports/nt/ddk/dynamic_trace.h"
#include "fakekernel/mm/mm.h"

enum {
    KiTraceSystemServices = 1,
    KiTraceTracepoints = 2,
};

/* What has callbacks. */
extern _Atomic ULONG KiDynamicTraceMask;

/* extension.c */
/* Names the file that the trace API set resolves to. It is called once at most. */
VOID KiSetTraceApiSetHost(ULONG File);
/* A driver is about to start. If it is that file, tracing comes on, or the host hears why not. */
VOID KiInitDynamicTraceSupport(MM_IMAGE *Image);
/* An image is about to be unmapped. Stops the system if it has left a callback behind. */
VOID KiTraceImageUnload(const MM_IMAGE *Image);
BOOLEAN KeIsValidTraceCallbackTarget(const VOID *Callback);

/* access.c */
BOOLEAN KiSetTraceAccessRoutine(const VOID *Routine); /* or NULL */
BOOLEAN KiIsInTraceAccessMemory(const VOID *Ip);
NTSTATUS NTAPI MmDbgCopyMemory(ULONG64 Address, PVOID Buffer, ULONG Size, ULONG Flags);

/* services.c */
VOID KiBuildServicesTab(VOID);
NTSTATUS NTAPI KeSetSystemServiceCallback(PCSTR Name, BOOLEAN IsEntry,
                                          TRACE_SERVICE_CALLBACK *Callback, ULONG_PTR ProbeId);
/* As KiCallService, between the service's callbacks. */
NTSTATUS KiTrackSystemCall(ULONG Number, const ULONG_PTR *Arguments);
VOID KiCheckServiceCallbacks(const VOID *Base, SIZE_T Size);

/* live_dump.c */
DBGK_WER_CAPTURE_LIVE_KERNEL_DUMP DbgkWerCaptureLiveKernelDump;
