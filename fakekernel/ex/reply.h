/* A service's answer of varying size, written straight into its caller's buffer. */
#pragma once

#include "fakekernel/ex/caller.h"

typedef struct _EX_REPLY {
    PUCHAR Buffer;
    ULONG Room;
    ULONG Size;      /* also counts what did not fit */
    NTSTATUS Status; /* of the first write that faulted */
    BOOLEAN Trusted; /* The buffer is the kernel's, whatever the previous mode is. */
} EX_REPLY;

/* `Reserved` bytes at the start are left for ExWriteReply. */
static inline EX_REPLY ExStartReply(PVOID Buffer, ULONG Room, SIZE_T Reserved)
{
    return (EX_REPLY){.Buffer = Buffer, .Room = Room, .Size = (ULONG)Reserved};
}

/* These write as much as fits. */
VOID ExWriteReply(EX_REPLY *Reply, SIZE_T Offset, const VOID *Data, SIZE_T Size);
/* Returns where in the buffer the data went. */
PVOID ExAppendReply(EX_REPLY *Reply, const VOID *Data, SIZE_T Size);
/* Adds a terminator. `Copy` describes the string in the buffer. */
VOID ExAppendString(EX_REPLY *Reply, PCUNICODE_STRING String, PUNICODE_STRING Copy);

/* Tells the caller the size, if it asks. Gives `IfShort` unless everything fitted. */
NTSTATUS ExFinishReply(const EX_REPLY *Reply, NTSTATUS IfShort, PULONG Needed);

/* Gives `Status`, unless writing a result that the caller asked for faults. */
NTSTATUS ExReturn(NTSTATUS Status, PVOID To, const VOID *From, SIZE_T Size);

/* For an information class whose buffer must have just the right size. */
NTSTATUS ExReturnExactly(PVOID Buffer, ULONG Room, const VOID *From, ULONG Size, PULONG Needed);
