/* Stopping the system, and telling the host why. */
#include "fakekernel/kd/kd.h"
#include "fakekernel/ke/ke.h"

#ifdef _WIN64
#define EXCEPTION_IN_SERVICE 0x3b /* SYSTEM_SERVICE_EXCEPTION */
#else
#define EXCEPTION_IN_SERVICE KERNEL_MODE_EXCEPTION_NOT_HANDLED
#endif

static PKPRCB volatile KiFreezer;

/* Returns on one CPU only. */
VOID KiFreezeOtherProcessors(VOID)
{
    KiDisableInterrupts();

    PKPRCB Prcb = KeGetCurrentPrcb();
    PKPRCB First = InterlockedCompareExchangePointer((PVOID volatile *)&KiFreezer, Prcb, NULL);
    if (First && First != Prcb) {
        KiHaltProcessor();
    }
    KdClaimNoticePort();
    KiInterruptProcessors(KiOtherProcessors(), KiRequestNmi);
}

VOID KiNmiInterrupt(VOID)
{
    if (KiFreezer && KiFreezer != KeGetCurrentPrcb()) {
        KiHaltProcessor();
    }
    if (KdHoldProcessor()) {
        return;
    }
    const KIRQL Interrupted = KiSetIrql(HIGH_LEVEL);
    /* As on Windows, the callbacks see every NMI. The seed's stand for a profiler's. */
    if (!KiCallNmiCallbacks() && !KiClaimNmiOfSeed()) {
        KeBugCheck(NMI_HARDWARE_FAILURE);
    }
    KiSetIrql(Interrupted);
}

static inline __attribute__((always_inline, noreturn)) VOID
KiTellOfStop(const struct notice_stopped *Notice, PCONTEXT Context)
{
    if (KdUsesSerialPort && Notice->reason == NOTICE_BUGCHECK) {
        KdReportBugCheck(Notice, Context);
    }
    KdSendLastNotice(NOTICE_STOPPED, Notice);
}

/* Inline, so that the captured context is the caller's. Static data spares a nearly full stack. */
static inline __attribute__((always_inline, noreturn)) VOID KiStop(enum notice_stop_reason Reason,
                                                                   ULONG Code,
                                                                   const ULONG_PTR Parameters[4])
{
    static struct notice_stopped Notice;
    static CONTEXT Context;

    KiFreezeOtherProcessors();
    if (Notice.ip != 0) {
        /* A callback has failed. The first cause counts. */
        KiTellOfStop(&Notice, &Context);
    }
    RtlCaptureContext(&Context);
    KiDescribeContext(&Context, &Notice);
    Notice.reason = Reason;
    Notice.cpu = KeGetCurrentPrcb()->Number;
    Notice.code = Code;
    Notice.irql = KeGetCurrentIrql();
    for (ULONG Index = 0; Index < COUNT_OF(Notice.parameters); Index++) {
        Notice.parameters[Index] = Parameters[Index];
    }
    if (Reason == NOTICE_BUGCHECK) {
        KiCallBugCheckCallbacks();
    }
    KiTellOfStop(&Notice, &Context);
}

VOID KiStopSystem(enum notice_stop_reason Reason, ULONG_PTR Parameter)
{
    KiStop(Reason, 0, (const ULONG_PTR[4]){Parameter});
}

VOID NTAPI KeBugCheckEx(ULONG Code, ULONG_PTR First, ULONG_PTR Second, ULONG_PTR Third,
                        ULONG_PTR Fourth)
{
    KiStop(NOTICE_BUGCHECK, Code, (const ULONG_PTR[4]){First, Second, Third, Fourth});
}

VOID NTAPI KeBugCheck(ULONG Code)
{
    KeBugCheckEx(Code, 0, 0, 0, 0);
}

/* Windows' services and system threads have outermost handlers, with bugchecks of their own. */
static inline __attribute__((always_inline)) DECLSPEC_NORETURN VOID
KiStopForException(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    const ULONG_PTR Code = (ULONG_PTR)(LONG_PTR)Record->ExceptionCode;

    if (KeIsExecutingDpc()) {
        KeBugCheckEx(KMODE_EXCEPTION_NOT_HANDLED, Code, (ULONG_PTR)Record->ExceptionAddress,
                     Record->ExceptionInformation[0], Record->ExceptionInformation[1]);
    }
    if (KeGetCurrentThread()->Teb) {
        KeBugCheckEx(EXCEPTION_IN_SERVICE, Code, (ULONG_PTR)Record->ExceptionAddress,
                     (ULONG_PTR)Context, 0);
    }
    KeBugCheckEx(SYSTEM_THREAD_EXCEPTION_NOT_HANDLED, Code, (ULONG_PTR)Record->ExceptionAddress,
                 (ULONG_PTR)Record, (ULONG_PTR)Context);
}

VOID KiDispatchException(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    if (!RtlDispatchException(Record, Context)) {
        KiStopForException(Record, Context);
    }
}

LONG KiFatalFilter(const EXCEPTION_POINTERS *Exception)
{
    KiStopForException(Exception->ExceptionRecord, Exception->ContextRecord);
}
