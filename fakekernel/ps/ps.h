/* Threads as objects, and the one process that they belong to. */
#pragma once

#include "fakekernel/ke/ke.h"

VOID PsInitialize(VOID);

/* Creates and starts a system thread, and gives the caller a reference to it. */
NTSTATUS PsStartThread(PKSTART_ROUTINE Routine, PVOID Context, PKTHREAD *Thread);

VOID PsNotifyThread(HANDLE ThreadId, BOOLEAN Created);
VOID PsNotifyImageLoad(PUNICODE_STRING Name, PVOID Base, SIZE_T Size);
