#include "fakekernel/ex/reply.h"

VOID ExWriteReply(EX_REPLY *Reply, SIZE_T Offset, const VOID *Data, SIZE_T Size)
{
    if (Offset >= Reply->Room || !NT_SUCCESS(Reply->Status)) {
        return;
    }
    const SIZE_T Fits = min(Size, Reply->Room - Offset);
    if (Reply->Trusted) {
        RtlCopyMemory(Reply->Buffer + Offset, Data, Fits);
    } else {
        Reply->Status = ExCopyToCaller(Reply->Buffer + Offset, Data, Fits);
    }
}

PVOID ExAppendReply(EX_REPLY *Reply, const VOID *Data, SIZE_T Size)
{
    const ULONG Offset = Reply->Size;

    ExWriteReply(Reply, Offset, Data, Size);
    Reply->Size += (ULONG)Size;
    return (PVOID)((ULONG_PTR)Reply->Buffer + Offset);
}

VOID ExAppendString(EX_REPLY *Reply, PCUNICODE_STRING String, PUNICODE_STRING Copy)
{
    Copy->Length = String->Length;
    Copy->MaximumLength = (USHORT)(String->Length + sizeof(WCHAR));
    Copy->Buffer = ExAppendReply(Reply, String->Buffer, String->Length);
    ExAppendReply(Reply, L"", sizeof(WCHAR));
}

NTSTATUS ExFinishReply(const EX_REPLY *Reply, NTSTATUS IfShort, PULONG Needed)
{
    const NTSTATUS Status = Reply->Size <= Reply->Room ? STATUS_SUCCESS : IfShort;

    if (Reply->Trusted) {
        *Needed = Reply->Size;
        return Status;
    }
    return NT_SUCCESS(Reply->Status) ? ExReturn(Status, Needed, &Reply->Size, sizeof(*Needed))
                                     : Reply->Status;
}

NTSTATUS ExReturn(NTSTATUS Status, PVOID To, const VOID *From, SIZE_T Size)
{
    const NTSTATUS Copied = ExCopyToCallerIfAsked(To, From, Size);
    return NT_SUCCESS(Copied) ? Status : Copied;
}

NTSTATUS ExReturnExactly(PVOID Buffer, ULONG Room, const VOID *From, ULONG Size, PULONG Needed)
{
    const NTSTATUS Status =
        Room == Size ? ExCopyToCaller(Buffer, From, Size) : STATUS_INFO_LENGTH_MISMATCH;
    return ExReturn(Status, Needed, &Size, sizeof(Size));
}
