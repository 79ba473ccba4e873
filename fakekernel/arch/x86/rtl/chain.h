/* The chain of exception handlers, which starts at fs:[0] in the kernel and in user mode. */
#pragma once

#include "fakekernel/arch/rtl.h"
#include "fakekernel/arch/x86/layout.h"

/* EXCEPTION_RECORD.ExceptionFlags */
#define EXCEPTION_UNWINDING     0x02
#define EXCEPTION_EXIT_UNWIND   0x04
#define EXCEPTION_STACK_INVALID 0x08
#define EXCEPTION_NESTED_CALL   0x10

typedef struct _RTLP_REGISTRATION RTLP_REGISTRATION;

/* Through `Dispatcher` a handler names a frame, when it reports nesting or a collision. */
typedef EXCEPTION_DISPOSITION __cdecl RTLP_HANDLER(PEXCEPTION_RECORD Record,
                                                   RTLP_REGISTRATION *Frame, PCONTEXT Context,
                                                   RTLP_REGISTRATION **Dispatcher);

struct _RTLP_REGISTRATION {
    RTLP_REGISTRATION *Next;
    RTLP_HANDLER *Handler;
};

static inline RTLP_REGISTRATION *RtlpFirstRegistration(VOID)
{
    RTLP_REGISTRATION *First;

    __asm__ volatile("mov %%fs:%c1, %0" : "=r"(First) : "i"(PCR_EXCEPTION_LIST) : "memory");
    return First;
}

static inline VOID RtlpSetFirstRegistration(RTLP_REGISTRATION *First)
{
    __asm__ volatile("mov %0, %%fs:%c1" : : "r"(First), "i"(PCR_EXCEPTION_LIST) : "memory");
}

static inline BOOLEAN RtlpIsUnwinding(const EXCEPTION_RECORD *Record)
{
    return (Record->ExceptionFlags & (EXCEPTION_UNWINDING | EXCEPTION_EXIT_UNWIND)) != 0;
}

/* In context.S. Code that these call need not preserve any register. */
EXCEPTION_DISPOSITION RtlpExecuteHandler(PEXCEPTION_RECORD Record, RTLP_REGISTRATION *Frame,
                                         PCONTEXT Context, RTLP_REGISTRATION **Dispatcher);
LONG RtlpCallInFrame(const VOID *Code, PVOID FramePointer);
DECLSPEC_NORETURN VOID RtlpJumpIntoFrame(const VOID *Code, PVOID FramePointer);
