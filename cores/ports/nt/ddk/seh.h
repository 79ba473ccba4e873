/*
 * The x64 interface between an exception dispatcher and a frame's handler, which the DDK headers
 * lack. Include the DDK first.
 */
#pragma once

#include "cores/pe/unwind_info.h"

/* EXCEPTION_RECORD.ExceptionFlags */
#define EXCEPTION_UNWINDING       0x02
#define EXCEPTION_TARGET_UNWIND   0x20
#define EXCEPTION_COLLIDED_UNWIND 0x40

typedef struct _DISPATCHER_CONTEXT {
    ULONG64 ControlPc;
    ULONG64 ImageBase;
    const struct pe_function *FunctionEntry;
    ULONG64 EstablisherFrame;
    ULONG64 TargetIp;
    PCONTEXT ContextRecord;
    PEXCEPTION_ROUTINE LanguageHandler;
    PVOID HandlerData;
    PVOID HistoryTable;
    ULONG ScopeIndex;
    ULONG Fill0;
} DISPATCHER_CONTEXT, *PDISPATCHER_CONTEXT;
_Static_assert(sizeof(DISPATCHER_CONTEXT) == 80, "DISPATCHER_CONTEXT");

NTSYSAPI const struct pe_function *RtlLookupFunctionEntry(ULONG64 ControlPc, PULONG64 ImageBase,
                                                          PVOID HistoryTable);

/* `HandlerType` is an enum pe_unwind_flag. */
NTSYSAPI PEXCEPTION_ROUTINE RtlVirtualUnwind(ULONG HandlerType, ULONG64 ImageBase,
                                             ULONG64 ControlPc,
                                             const struct pe_function *FunctionEntry,
                                             PCONTEXT Context, PVOID *HandlerData,
                                             PULONG64 EstablisherFrame, PVOID ContextPointers);

NTSYSAPI VOID RtlUnwindEx(PVOID TargetFrame, PVOID TargetIp, PEXCEPTION_RECORD Record,
                          PVOID ReturnValue, PCONTEXT Context, PVOID HistoryTable);
