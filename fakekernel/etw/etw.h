/* Event Tracing for Windows, as the rest of the kernel uses it. See docs/etw.md. */
#pragma once

#include "cores/ports/nt/ddk/dynamic_trace.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/ps.h"

/* logger.c */
VOID EtwInitialize(VOID);
NTSTATUS NTAPI EtwRegisterEventCallback(ULONG LoggerId, TRACE_EVENT_CALLBACK *Callback,
                                        ULONG_PTR Context);
/* Stops the system if a provider's or a logger's callback is in an image that is going away. */
VOID EtwCheckUnloadedImage(const VOID *Base, SIZE_T Size);

/* kernel_events.c, at PASSIVE_LEVEL */
VOID EtwTraceProcessStart(const EPROCESS *Process);
VOID EtwTraceProcessStop(PEPROCESS Process);
VOID EtwTraceThread(const ETHREAD *Thread, BOOLEAN Started);
VOID EtwTraceSystemImage(const MM_IMAGE *Image, BOOLEAN Loaded);
VOID EtwTraceUserImage(const EPROCESS *Process, PVOID Section, PVOID Base, BOOLEAN Loaded);
