/* The kernel's own tracepoints. This part keeps them, and the architecture takes their traps. */
#pragma once

#include "cores/probe/tp.h"
#include "fakekernel/trace/trace.h"

typedef struct _KTRACEPOINT {
    struct tracepoint Core;
    TRACE_POINT_CALLBACK *Callback;
    PVOID Context;
    LIST_ENTRY Link;
    MDL Mdl; /* keeps the byte's page in memory */
    PFN_NUMBER Frame;
} KTRACEPOINT;

/* tracepoint.c */
extern struct tp_engine KiTpEngine;
extern ULONG KiTpFeatures; /* enum x86_feature */
NTSTATUS NTAPI KeSetTracepoint(PVOID Address, TRACE_POINT_CALLBACK *Callback, PVOID Context);
VOID KiInitializeTracepoints(VOID);
/* Removes those in the image, and stops the system if one of the rest has its callback there. */
VOID KiTpImageUnload(const VOID *Base, SIZE_T Size);

/* arch/pc/tracepoint.c */
tp_callback KiTpCallCallback;
bool KiTpFetchVectors(struct tp_trap *Trap);
