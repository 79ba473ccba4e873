/* Giving each CPU's trace unit the stream of whoever runs. */
#include "fakekernel/ipt/stream.h"

BOOLEAN IptIsInUse;
IPT_STREAM *IptProcessorStreams[BOOT_MAX_CPUS];

static IPT_STREAM *IptRunningStreams[BOOT_MAX_CPUS];

BOOLEAN IptIsPresent(VOID)
{
    int Leaf[4];

    __cpuid(Leaf, 0);
    if (Leaf[0] < IPT_CPUID_TSC) {
        return FALSE;
    }
    __asm__("cpuid"
            : "=a"(Leaf[0]), "=b"(Leaf[1]), "=c"(Leaf[2]), "=d"(Leaf[3])
            : "a"(IPT_CPUID_FEATURES), "c"(0));
    return (Leaf[1] & IPT_CPUID_FEATURE) != 0;
}

ULONG IptQueryTscRatio(VOID)
{
    int Leaf[4];

    __cpuid(Leaf, IPT_CPUID_TSC);
    return Leaf[0] != 0 ? (ULONG)Leaf[1] / (ULONG)Leaf[0] : 0;
}

static ULONG IptReadPosition(const IPT_STREAM *Stream)
{
    const ULONG64 Place = __readmsr(IPT_MSR_OUTPUT_MASK_PTRS);
    const ULONG Page = IptNeedsTable(Stream->Size) ? (ULONG)Place >> IPT_PLACE_INDEX_SHIFT : 0;

    return Page * PAGE_SIZE + (ULONG)(Place >> IPT_PLACE_OFFSET_SHIFT);
}

static VOID IptWritePosition(const IPT_STREAM *Stream)
{
    const ULONG Position = Stream->Position;

    __writemsr(IPT_MSR_OUTPUT_MASK_PTRS,
               IptNeedsTable(Stream->Size)
                   ? (ULONG64)BYTE_OFFSET(Position) << IPT_PLACE_OFFSET_SHIFT |
                         Position / PAGE_SIZE << IPT_PLACE_INDEX_SHIFT
                   : (ULONG64)Position << IPT_PLACE_OFFSET_SHIFT | (Stream->Size - 1));
}

IPT_STREAM *IptStopUnit(VOID)
{
    IPT_STREAM **Running = &IptRunningStreams[KeGetCurrentPrcb()->Number];
    IPT_STREAM *Stream = *Running;

    if (Stream) {
        __writemsr(IPT_MSR_CONTROL, 0);
        Stream->Position = IptReadPosition(Stream);
        Stream->HasStopped = (__readmsr(IPT_MSR_STATUS) & IPT_STATUS_STOPPED) != 0;
        *Running = NULL;
    }
    return Stream;
}

/* Unlike Windows, it always asks for the TSC, which tells the host what code was there. */
static ULONG64 IptControlFor(union ipt_settings Settings)
{
    static const USHORT Modes[] = {
        [IPT_CODE_USER] = IPT_CONTROL_USER,
        [IPT_CODE_KERNEL] = IPT_CONTROL_KERNEL,
        [IPT_CODE_BOTH] = IPT_CONTROL_USER | IPT_CONTROL_KERNEL,
    };
    static const USHORT Timings[] = {
        [IPT_TIMING_MTC] = IPT_CONTROL_MTC,
        [IPT_TIMING_CYC] = IPT_CONTROL_MTC | IPT_CONTROL_CYC,
    };

    return IPT_CONTROL_TRACE | IPT_CONTROL_BRANCHES | IPT_CONTROL_TSC | Modes[Settings.code_mode] |
           Timings[Settings.timing] | (ULONG64)Settings.mtc_period << IPT_FIELD_MTC_PERIOD |
           (ULONG64)Settings.cyc_threshold << IPT_FIELD_CYC_THRESHOLD;
}

static BOOLEAN IptIsHalfFull(const IPT_STREAM *Stream, ULONG Position)
{
    return Stream->IsLossless && Position >= Stream->Size / 2;
}

static IPT_STREAM *IptWantedStream(const KTHREAD *Thread)
{
    IPT_STREAM *Stream = IptProcessorStreams[KeGetCurrentPrcb()->Number] ?: Thread->IptStream;

    return Stream && !Stream->IsPaused && !Stream->IsHeld && !Stream->HasStopped &&
                   !IptIsHalfFull(Stream, Stream->Position)
               ? Stream
               : NULL;
}

/* With no bytes counted in the status, it starts with a PSB. */
VOID IptStartUnit(const KTHREAD *Thread)
{
    IPT_STREAM *Stream = IptWantedStream(Thread);

    if (!Stream) {
        return;
    }
    ULONG64 Control =
        IptControlFor(Stream->Settings) | (IptNeedsTable(Stream->Size) ? IPT_CONTROL_TOPA : 0);

    for (ULONG Index = 0; Index < IPT_RANGE_COUNT; Index++) {
        if (Stream->Ranges[Index].Use != IPT_RANGE_UNUSED) {
            __writemsr(IPT_MSR_RANGES + 2 * Index, Stream->Ranges[Index].First);
            __writemsr(IPT_MSR_RANGES + 2 * Index + 1, Stream->Ranges[Index].Last);
            Control |= (ULONG64)Stream->Ranges[Index].Use
                       << (IPT_FIELD_RANGES + Index * IPT_FIELD_BITS);
        }
    }
    IptRunningStreams[KeGetCurrentPrcb()->Number] = Stream;
    __writemsr(IPT_MSR_OUTPUT_BASE, (ULONG64)Stream->FirstFrame << PAGE_SHIFT);
    IptWritePosition(Stream);
    __writemsr(IPT_MSR_STATUS, 0);
    __writemsr(IPT_MSR_CONTROL, Control);
}

VOID IptSwitchThread(const KTHREAD *Next)
{
    const BOOLEAN Enabled = KiDisableInterrupts();
    IPT_STREAM *Stream = IptStopUnit();

    if (Stream && Stream == IptProcessorStreams[KeGetCurrentPrcb()->Number]) {
        if (IptEvents >> PT_AT_SWITCH & 1) {
            IptSendToHost(Stream, KeGetCurrentThread(), PT_AT_SWITCH);
        }
        IptEmptyStream(Stream);
    }
    IptStartUnit(Next);
    KiRestoreInterrupts(Enabled);
}

static VOID NTAPI IptRefreshUnit(PKDPC Dpc, PVOID Context, PVOID Done, PVOID Barrier)
{
    const BOOLEAN Enabled = KiDisableInterrupts();

    if (IptRunningStreams[KeGetCurrentPrcb()->Number] != IptWantedStream(KeGetCurrentThread())) {
        IptStopUnit();
        IptStartUnit(KeGetCurrentThread());
    }
    KiRestoreInterrupts(Enabled);
    KiAllowPerformanceInterrupt();
    KeSignalCallDpcDone(Done);
}

VOID IptRefreshUnits(VOID)
{
    IptIsInUse = TRUE;
    KeGenericCallDpc(IptRefreshUnit, NULL);
}

VOID IptHoldStream(IPT_STREAM *Stream)
{
    Stream->IsHeld = TRUE;
    IptRefreshUnits();
}

VOID IptReleaseStream(IPT_STREAM *Stream)
{
    Stream->IsHeld = FALSE;
    IptRefreshUnits();
}

/* It has only to bring the thread into the kernel, which flushes on the way back. */
VOID IptInterrupt(KIRQL Interrupted)
{
    __writemsr(IPT_MSR_GLOBAL_STATUS_RESET, IPT_GLOBAL_TOPA_INTERRUPT);
    KiAllowPerformanceInterrupt();
}

BOOLEAN IptIsFlushDue(VOID)
{
    const IPT_STREAM *Stream = KeGetCurrentThread()->IptStream;

    return Stream && Stream->IsLossless &&
           IptIsHalfFull(Stream, IptRunningStreams[KeGetCurrentPrcb()->Number] == Stream
                                     ? IptReadPosition(Stream)
                                     : Stream->Position);
}
