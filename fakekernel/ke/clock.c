/*
 * Time, which is the time stamp counter scaled.
 *
 * A busy CPU ticks 64 times a second, to end quanta and keep KUSER_SHARED_DATA current. An idle CPU
 * does not tick, so a simulator can skip straight to the next timer.
 */
#include "fakekernel/kd/kd.h"
#include "fakekernel/ke/ke.h"
#include "fakekernel/mm/mm.h"

/* Every run starts at midnight on 1 January 2024, so that it can be repeated. */
#define BOOT_SYSTEM_TIME 133485408000000000LL

ULONG64 KiTimeStampFrequency;
volatile KSYSTEM_TIME KeTickCount;

static ULONG64 KiBootTimeStamp;

ULONG64 KiQueryTime(VOID)
{
    const ULONG64 Ticks = KiReadTimeStamp() - KiBootTimeStamp;

    return Ticks / KiTimeStampFrequency * TIME_UNITS_PER_SECOND +
           Ticks % KiTimeStampFrequency * TIME_UNITS_PER_SECOND / KiTimeStampFrequency;
}

/* A negative timeout is relative, and any other is a system time. Millennia away is never. */
ULONG64 KiDueTime(LARGE_INTEGER Timeout)
{
    if (Timeout.QuadPart < -MAXLONGLONG / 2 || Timeout.QuadPart > MAXLONGLONG / 2) {
        return TIME_NEVER;
    }
    if (Timeout.QuadPart < 0) {
        return KiQueryTime() - (ULONG64)Timeout.QuadPart;
    }
    return Timeout.QuadPart > BOOT_SYSTEM_TIME ? (ULONG64)(Timeout.QuadPart - BOOT_SYSTEM_TIME) : 0;
}

/* 64-bit readers take the first two words at once. 32-bit readers compare the two high words. */
static VOID KiPublishTime(volatile KSYSTEM_TIME *Place, ULONG64 Time)
{
    Place->High2Time = (LONG)(Time >> 32);
#ifdef _WIN64
    typedef ULONG64 __attribute__((aligned(4), may_alias)) UNALIGNED_TIME;

    *(volatile UNALIGNED_TIME *)Place = Time;
#else
    Place->LowPart = (ULONG)Time;
    Place->High1Time = (LONG)(Time >> 32);
#endif
}

#ifndef _WIN64
/* On x64 the DDK reads these inline. */
static LONGLONG KiReadPublishedTime(const volatile KSYSTEM_TIME *Place)
{
    LARGE_INTEGER Time;

    do {
        Time.HighPart = Place->High1Time;
        Time.LowPart = Place->LowPart;
    } while (Time.HighPart != Place->High2Time);
    return Time.QuadPart;
}

VOID NTAPI KeQuerySystemTime(PLARGE_INTEGER Time)
{
    Time->QuadPart = KiReadPublishedTime(&SharedUserData->SystemTime);
}

ULONGLONG NTAPI KeQueryInterruptTime(VOID)
{
    return (ULONGLONG)KiReadPublishedTime(&SharedUserData->InterruptTime);
}

VOID NTAPI KiExportedQueryTickCount(PLARGE_INTEGER Count)
{
    Count->QuadPart = KiReadPublishedTime(&SharedUserData->TickCount);
}
#endif

static VOID KiUpdateSharedTime(VOID)
{
    static KSPIN_LOCK Lock;
    const KIRQL Irql = KiLockAtIrql(&Lock, CLOCK_LEVEL);
    const ULONG64 Now = KiQueryTime();

    KiPublishTime(&SharedUserData->InterruptTime, Now);
    KiPublishTime(&SharedUserData->SystemTime, BOOT_SYSTEM_TIME + Now);
    KiPublishTime(&SharedUserData->TickCount, Now / TIME_UNITS_PER_TICK);
    KiPublishTime(&KeTickCount, Now / TIME_UNITS_PER_TICK);
    KiUnlock(&Lock, Irql);
}

/* Any interrupt may find a timer due, before the clock's has come. */
VOID KiPublishTimeBy(ULONG64 Due)
{
    if (KeQueryInterruptTime() < Due) {
        KiUpdateSharedTime();
    }
}

VOID KiInitializeClock(VOID)
{
    KiTimeStampFrequency = KiMeasureTimeStampFrequency();
    KiBootTimeStamp = KiReadTimeStamp();
    SharedUserData->TickCountMultiplier =
        (ULONG)(((ULONG64)TIME_UNITS_PER_TICK << 24) / TIME_UNITS_PER_MILLISECOND);
    KiUpdateSharedTime();
}

/* Makes sure that this CPU gets a clock interrupt no later than `Due`. */
VOID KiRequestClockBy(ULONG64 Due)
{
    const BOOLEAN Enabled = KiDisableInterrupts();
    PKPRCB Prcb = KeGetCurrentPrcb();

    if (Due < Prcb->ClockDue) {
        const ULONG64 Now = KiQueryTime();

        Prcb->ClockDue = Due;
        KiSetClockInterrupt(Due > Now ? Due - Now : 0);
    }
    KiRestoreInterrupts(Enabled);
}

VOID KiClockInterrupt(KIRQL Interrupted)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    Prcb->ClockDue = TIME_NEVER;
    KiUpdateSharedTime();
    if (KdUsesSerialPort && Prcb->Number == 0) {
        KdPollBreakIn();
    }
    if (Prcb->CurrentThread != Prcb->IdleThread || Interrupted >= DISPATCH_LEVEL ||
        KdUsesSerialPort) {
        KiRequestClockBy(KiQueryTime() + TIME_UNITS_PER_TICK);
    }
    KiRequestInterrupt(Prcb->Number, KiRequestDispatch);
}

ULONG NTAPI KeQueryTimeIncrement(VOID)
{
    return TIME_UNITS_PER_TICK;
}

VOID NTAPI KeQuerySystemTimePrecise(PLARGE_INTEGER Time)
{
    Time->QuadPart = BOOT_SYSTEM_TIME + (LONGLONG)KiQueryTime();
}

ULONGLONG NTAPI KeQueryUnbiasedInterruptTime(VOID)
{
    return KiQueryTime();
}

ULONG64 NTAPI KeQueryInterruptTimePrecise(PULONG64 PerformanceCounter)
{
    *PerformanceCounter = KiQueryTime();
    return *PerformanceCounter;
}

LARGE_INTEGER NTAPI KeQueryPerformanceCounter(PLARGE_INTEGER Frequency)
{
    if (Frequency) {
        Frequency->QuadPart = TIME_UNITS_PER_SECOND;
    }
    return (LARGE_INTEGER){.QuadPart = (LONGLONG)KiQueryTime()};
}

VOID NTAPI KeStallExecutionProcessor(ULONG Microseconds)
{
    const ULONG64 End = KiQueryTime() + Microseconds * 10ULL;

    while (KiQueryTime() < End) {
        KiPause();
    }
}
