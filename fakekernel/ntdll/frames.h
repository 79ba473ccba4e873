/* How the kernel calls ntdll. None of these functions returns. */
#pragma once

#include <ntifs.h>

typedef struct _USER_APC {
    PKNORMAL_ROUTINE Routine;
    PVOID Context;
    PVOID Argument1;
    PVOID Argument2;
} USER_APC;

typedef NTSTATUS(NTAPI *PUSER_THREAD_START_ROUTINE)(PVOID Argument);

DECLSPEC_NORETURN VOID FASTCALL RtlUserThreadStart(PUSER_THREAD_START_ROUTINE Routine,
                                                   PVOID Argument);
DECLSPEC_NORETURN VOID FASTCALL KiUserApcDispatcher(const USER_APC *Apc, PCONTEXT Interrupted);
DECLSPEC_NORETURN VOID FASTCALL KiUserExceptionDispatcher(PEXCEPTION_RECORD Record,
                                                          PCONTEXT Context);
