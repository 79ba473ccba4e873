/*
 * How the kernel calls ntdll. It passes two arguments in registers, and leaves no return address.
 *
 *   RtlUserThreadStart(Routine, Argument)
 *   KiUserApcDispatcher(USER_APC *, the interrupted CONTEXT *)
 *   KiUserExceptionDispatcher(EXCEPTION_RECORD *, CONTEXT *)
 *
 * Before a thread starts, it runs LdrInitializeThunk as an APC.
 */
#pragma once

#include <ntifs.h>

typedef struct _USER_APC {
    PKNORMAL_ROUTINE Routine;
    PVOID Context;
    PVOID Argument1;
    PVOID Argument2;
} USER_APC;
