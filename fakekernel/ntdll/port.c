/* What the code that ntdll.dll shares with the kernel asks of its surroundings. */
#include "fakekernel/kd/kd.h"
#include "fakekernel/ntdll/internal.h"

PVOID NTAPI ExAllocatePoolWithTag(POOL_TYPE Type, SIZE_T Size, ULONG Tag)
{
    return RtlAllocateHeap(&RtlpProcessHeap, 0, Size);
}

VOID NTAPI ExFreePool(PVOID Memory)
{
    RtlFreeHeap(&RtlpProcessHeap, 0, Memory);
}

VOID NTAPI ExRaiseStatus(NTSTATUS Status)
{
    RtlRaiseStatus(Status);
}

NTSTATUS NTAPI KeDelayExecutionThread(KPROCESSOR_MODE Mode, BOOLEAN Alertable,
                                      PLARGE_INTEGER Interval)
{
    return NtDelayExecution(Alertable, Interval);
}

VOID KdWriteConsole(const CHAR *Text, SIZE_T Length)
{
    NtDebugPrint(Text, (ULONG)Length);
}

VOID RtlpGetStackLimits(PULONG_PTR Low, PULONG_PTR High)
{
    *Low = (ULONG_PTR)RtlCurrentTeb()->NtTib.StackLimit;
    *High = (ULONG_PTR)RtlCurrentTeb()->NtTib.StackBase;
}

/* A walk of the stack reads nothing but the stack and code. */
BOOLEAN RtlpIsReadable(const VOID *Address)
{
    const NT_TIB *Tib = &RtlCurrentTeb()->NtTib;
    PUCHAR Base;

    return (Address >= Tib->StackLimit && Address < Tib->StackBase) || RtlpImageAt(Address, &Base);
}
