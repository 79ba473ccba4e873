#include "fakekernel/ex/caller.h"

#include "fakekernel/mm/mm.h"

static MAY_FAULT VOID ExpMoveBytes(PVOID To, const VOID *From, SIZE_T Size, const VOID *Callers)
{
    if (ExGetPreviousMode() == UserMode) {
        ProbeForRead(Callers, Size, 1);
    }
    RtlMoveMemory(To, From, Size);
}

static NTSTATUS ExpCopy(PVOID To, const VOID *From, SIZE_T Size, const VOID *Callers)
{
    __try {
        ExpMoveBytes(To, From, Size, Callers);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

NTSTATUS ExCopyFromCaller(PVOID To, const VOID *From, SIZE_T Size)
{
    return ExpCopy(To, From, Size, From);
}

NTSTATUS ExCopyToCaller(PVOID To, const VOID *From, SIZE_T Size)
{
    return ExpCopy(To, From, Size, To);
}

NTSTATUS ExCopyToCallerIfAsked(PVOID To, const VOID *From, SIZE_T Size)
{
    return To ? ExCopyToCaller(To, From, Size) : STATUS_SUCCESS;
}

NTSTATUS ExProbeCallerForWrite(PVOID Address, SIZE_T Size, ULONG Alignment)
{
    if (ExGetPreviousMode() == KernelMode) {
        return STATUS_SUCCESS;
    }
    __try {
        ProbeForWrite(Address, Size, Alignment);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

NTSTATUS ExCaptureString(PUNICODE_STRING To, PCUNICODE_STRING From)
{
    UNICODE_STRING Source;
    NTSTATUS Status = ExCopyFromCaller(&Source, From, sizeof(Source));

    *To = (UNICODE_STRING){0};
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Source.Length % sizeof(WCHAR) != 0 || Source.Length > MAXUSHORT - 2 * sizeof(WCHAR)) {
        return STATUS_OBJECT_NAME_INVALID;
    }
    const USHORT Size = (USHORT)(Source.Length + sizeof(WCHAR));
    PWCHAR Buffer = MmAllocateZeroed(Size, "ExSt");
    if (!Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Status = ExCopyFromCaller(Buffer, Source.Buffer, Source.Length);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Buffer);
        return Status;
    }
    *To = (UNICODE_STRING){Source.Length, Size, Buffer};
    return STATUS_SUCCESS;
}
