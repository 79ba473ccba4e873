/* What the memory manager's system services share. */
#pragma once

#include "fakekernel/mm/region.h"
#include "fakekernel/ntdll/process.h"

/* A call that names a process, and a range in it through two pointers that also get the result. */
typedef struct _MI_RANGE_CALL {
    PEPROCESS Process;
    MI_PLACE Place;
    PVOID *CallersBase;
    PSIZE_T CallersSize;
} MI_RANGE_CALL;

NTSTATUS MiBeginRangeCall(MI_RANGE_CALL *Call, HANDLE Process, PVOID *Base, PSIZE_T Size);
/* Returns `Status`. */
NTSTATUS MiEndRangeCall(const MI_RANGE_CALL *Call, NTSTATUS Status);

NTSTATUS MiReferenceProcess(HANDLE Handle, ACCESS_MASK Access, PEPROCESS *Process);
NTSTATUS MiApplyZeroBits(MI_PLACE *Place, ULONG_PTR ZeroBits);
