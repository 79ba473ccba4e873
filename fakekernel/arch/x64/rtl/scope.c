/* The language handler behind C's __try, __except and __finally. */
#include "fakekernel/arch/rtl.h"

#include "cores/ports/nt/ddk/seh.h"

/* Innermost first. Addresses are RVAs. */
typedef struct _RTLP_SCOPE {
    ULONG Begin;
    ULONG End;
    ULONG Handler; /* a filter, the constant EXCEPTION_EXECUTE_HANDLER, or a __finally block */
    ULONG Target;  /* the __except block, or 0 for a __finally */
} RTLP_SCOPE;

typedef struct _RTLP_SCOPE_TABLE {
    ULONG Count;
    RTLP_SCOPE Scopes[];
} RTLP_SCOPE_TABLE;

typedef LONG (*RTLP_FILTER)(PEXCEPTION_POINTERS Pointers, PVOID Frame);
typedef VOID (*RTLP_FINALLY)(BOOLEAN Abnormal, PVOID Frame);

static BOOLEAN RtlpScopeHolds(const RTLP_SCOPE *Scope, ULONG64 Rva)
{
    return Rva >= Scope->Begin && Rva < Scope->End;
}

static EXCEPTION_DISPOSITION RtlpRunFilters(PEXCEPTION_RECORD Record, PVOID Frame, PCONTEXT Context,
                                            const DISPATCHER_CONTEXT *Dispatcher)
{
    const RTLP_SCOPE_TABLE *Table = Dispatcher->HandlerData;
    const ULONG64 Base = Dispatcher->ImageBase;
    EXCEPTION_POINTERS Pointers = {Record, Context};

    for (ULONG Index = Dispatcher->ScopeIndex; Index < Table->Count; Index++) {
        const RTLP_SCOPE *Scope = &Table->Scopes[Index];

        if (Scope->Target == 0 || !RtlpScopeHolds(Scope, Dispatcher->ControlPc - Base)) {
            continue;
        }
        const LONG Verdict = Scope->Handler == EXCEPTION_EXECUTE_HANDLER
                                 ? EXCEPTION_EXECUTE_HANDLER
                                 : ((RTLP_FILTER)(Base + Scope->Handler))(&Pointers, Frame);
        if (Verdict < 0) {
            return ExceptionContinueExecution;
        }
        if (Verdict > 0) {
            RtlUnwindEx(Frame, (PVOID)(Base + Scope->Target), Record,
                        LongToPtr(Record->ExceptionCode), Dispatcher->ContextRecord, NULL);
        }
    }
    return ExceptionContinueSearch;
}

static VOID RtlpRunFinallyBlocks(const EXCEPTION_RECORD *Record, PVOID Frame,
                                 PDISPATCHER_CONTEXT Dispatcher)
{
    const RTLP_SCOPE_TABLE *Table = Dispatcher->HandlerData;
    const ULONG64 Base = Dispatcher->ImageBase;
    const ULONG64 Target = Dispatcher->TargetIp - Base;
    const BOOLEAN IsLastFrame = (Record->ExceptionFlags & EXCEPTION_TARGET_UNWIND) != 0;

    /* The index moves on first, so that an unwind that collides does not run a block again. */
    while (Dispatcher->ScopeIndex < Table->Count) {
        const RTLP_SCOPE *Scope = &Table->Scopes[Dispatcher->ScopeIndex++];

        if (!RtlpScopeHolds(Scope, Dispatcher->ControlPc - Base)) {
            continue;
        }
        if (IsLastFrame && (Scope->Target == Target || RtlpScopeHolds(Scope, Target))) {
            return;
        }
        if (Scope->Target == 0) {
            ((RTLP_FINALLY)(Base + Scope->Handler))(TRUE, Frame);
        }
    }
}

int __C_specific_handler(PEXCEPTION_RECORD Record, PVOID Frame, PCONTEXT Context,
                         PDISPATCHER_CONTEXT Dispatcher)
{
    if (Record->ExceptionFlags & EXCEPTION_UNWINDING) {
        RtlpRunFinallyBlocks(Record, Frame, Dispatcher);
        return ExceptionContinueSearch;
    }
    return RtlpRunFilters(Record, Frame, Context, Dispatcher);
}
