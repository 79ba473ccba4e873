/* A kernel dump of a system that goes on. The host writes it, while every CPU stands still. */
#include "fakekernel/kd/kd.h"
#include "fakekernel/trace/trace.h"

typedef struct _DBGKP_LIVE_DUMP {
    PKTHREAD Requester;
    struct notice_live_dump Notice;
    _Atomic BOOLEAN IsWritten;
} DBGKP_LIVE_DUMP;

static ULONG_PTR NTAPI DbgkpHoldProcessor(ULONG_PTR Context)
{
    DBGKP_LIVE_DUMP *Dump = (DBGKP_LIVE_DUMP *)Context;

    if (KeGetCurrentThread() == Dump->Requester) {
        Dump->Notice.root_table = KiCurrentRootTable();
        KdSendNoticeAndWait(NOTICE_LIVE_DUMP, &Dump->Notice.receipt);
        Dump->IsWritten = TRUE;
    }
    while (!Dump->IsWritten) {
        KiPause();
    }
    return 0;
}

NTSTATUS NTAPI DbgkWerCaptureLiveKernelDump(PCWSTR Component, ULONG Code, ULONG_PTR First,
                                            ULONG_PTR Second, ULONG_PTR Third, ULONG_PTR Fourth,
                                            PVOID CallbackContext, PVOID Callback, ULONG Flags)
{
    DBGKP_LIVE_DUMP Dump = {
        .Requester = KeGetCurrentThread(),
        .Notice.state = {.code = Code, .parameters = {First, Second, Third, Fourth}},
    };
    CONTEXT Context;

    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        return STATUS_INVALID_LEVEL;
    }
    if (Callback) { /* It would add data of its own, for which the file has no place. */
        return STATUS_NOT_SUPPORTED;
    }
    RtlCaptureContext(&Context);
    KiDescribeContext(&Context, &Dump.Notice.state);
    Dump.Notice.code_segment = Context.SegCs & MAXUSHORT;
    Dump.Notice.stack_segment = Context.SegSs & MAXUSHORT;
    KeIpiGenericCall(DbgkpHoldProcessor, (ULONG_PTR)&Dump);
    return STATUS_SUCCESS;
}
