/* What the kernel tells a debugger on the serial port, and when it stops for one. */
#include "fakekernel/kd/target.h"

#include "fakekernel/ke/ke.h"

enum {
    TrapFlag = 0x100,
    LongestPath = 1024,
};

BOOLEAN KdUsesSerialPort;

static PKPRCB volatile KdpBreaker; /* Its next breakpoint is the debugger's. */
static PKPRCB volatile KdpStepper; /* So is its next debug trap. */
static volatile KAFFINITY KdpProcessorsToHold;
static volatile BOOLEAN KdpIsStopped;

VOID KdConnect(ULONG MemoryEnd)
{
    KdpMemoryEnd = MemoryEnd;
    KdpOpenPort();
    KdUsesSerialPort = TRUE;
    KdpDebuggerNotPresent = FALSE;
    KiRequestClockBy(0);
}

/* ---- Prints and state changes ---- */

static enum kd_delivery KdpSend(enum kd_type Type, const VOID *Head, SIZE_T HeadSize,
                                const VOID *Text, SIZE_T Length)
{
    enum kd_delivery Delivery;

    KdpLink.out.header.type = (USHORT)Type;
    KdpLink.out.header.size = (USHORT)(HeadSize + Length);
    RtlCopyMemory(KdpLink.out.bytes, Head, HeadSize);
    RtlCopyMemory(KdpLink.out.bytes + HeadSize, Text, Length);
    do {
        Delivery = kd_link_send(&KdpLink);
    } while (Delivery == KD_WAS_RESET);
    KdpDebuggerNotPresent = Delivery == KD_UNHEARD;
    return Delivery;
}

VOID KdpPrint(const CHAR *Text, SIZE_T Length)
{
    const KDP_TURN Turn = KdpTakePort();
    const struct kd_debug_io Head = {KD_PRINT, .processor = (USHORT)KeGetCurrentProcessorNumber(),
                                     .size = (ULONG)Length};

    if (!KdpDebuggerNotPresent) {
        KdpSend(KD_DEBUG_IO, &Head, sizeof(Head), Text, Length);
    }
    KdpReleasePort(Turn);
}

/* Returns false if the host starts afresh. */
static BOOLEAN KdpServe(PCONTEXT Context)
{
    const struct kd_manipulation *Request = &KdpLink.in.manipulation;

    while (kd_link_receive(&KdpLink)) {
        if (Request->api == KD_CONTINUE || Request->api == KD_CONTINUE_OR_STEP) {
            return TRUE;
        }
        KdpServeRequest(Context);

        enum kd_delivery Delivery;

        while ((Delivery = kd_link_send(&KdpLink)) == KD_UNHEARD) {
        }
        if (Delivery == KD_WAS_RESET) {
            break;
        }
    }
    return FALSE;
}

/* The caller has the port. Returns whether the debugger wants a single step. */
static BOOLEAN KdpReport(struct kd_state_change *Change, PCONTEXT Context, const CHAR *Path,
                         SIZE_T PathSize)
{
    Change->processor = (USHORT)KeGetCurrentProcessorNumber();
    Change->processor_count = (UCHAR)KeNumberProcessors;
    Change->thread = KdpWiden((ULONG_PTR)KeGetCurrentThread());
    Change->ip = KdpWiden(CONTEXT_IP(Context));
    do {
        if (KdpSend(KD_STATE_CHANGE, Change, sizeof(*Change), Path, PathSize) == KD_UNHEARD) {
            return FALSE;
        }
    } while (!KdpServe(Context));
    return KdpLink.in.manipulation.api == KD_CONTINUE_OR_STEP &&
           KdpLink.in.manipulation.resume.steps != 0;
}

static BOOLEAN KdpReportException(NTSTATUS Code, PCONTEXT Context)
{
    struct kd_state_change Change = {KD_EXCEPTION,
                                     .exception = {.code = (ULONG)Code,
                                                   .address = KdpWiden(CONTEXT_IP(Context)),
                                                   .is_first_chance = TRUE}};

    return KdpReport(&Change, Context, "", 0);
}

VOID KdReportImage(PCUNICODE_STRING Name, const VOID *Base, ULONG Size, BOOLEAN IsUnloaded)
{
    if (KdpDebuggerNotPresent) {
        return;
    }
    CHAR Path[LongestPath] = "";
    ULONG Length = 0;
    CONTEXT Context;

    RtlUnicodeToUTF8N(Path, sizeof(Path) - 1, &Length, Name->Buffer, Name->Length);
    RtlCaptureContext(&Context);

    struct kd_state_change Change = {KD_MODULE,
                                     .module = {Length + 1, .base = KdpWiden((ULONG_PTR)Base),
                                                .size = Size, .is_unloaded = IsUnloaded}};
    const KDP_TURN Turn = KdpTakePort();

    KdpReport(&Change, &Context, Path, Length + 1);
    KdpReleasePort(Turn);
}

/* The other CPUs are frozen, and this one has the port. */
VOID KdReportBugCheck(const struct notice_stopped *Notice, PCONTEXT Context)
{
    const ULONG64 *Parameters = Notice->parameters;

    DbgPrint("\n" KD_BUGCHECK_TEXT "0x%08x\n                       (0x%p,0x%p,0x%p,0x%p)\n\n",
             Notice->code, (PVOID)(ULONG_PTR)Parameters[0], (PVOID)(ULONG_PTR)Parameters[1],
             (PVOID)(ULONG_PTR)Parameters[2], (PVOID)(ULONG_PTR)Parameters[3]);
    KdpReportException(STATUS_BREAKPOINT, Context);
    KiHaltProcessor();
}

/* ---- Breaking in ---- */

VOID KdPollBreakIn(VOID)
{
    const KDP_TURN Turn = KdpTakePort();
    int Byte;

    do {
        Byte = KdpLink.port.receive(NULL, 0);
    } while (Byte >= 0 && Byte != KD_BREAK_IN_BYTE);
    if (Byte == KD_BREAK_IN_BYTE) {
        KdpBreaker = KeGetCurrentPrcb();
        __debugbreak();
    }
    KdpReleasePort(Turn);
}

BOOLEAN KdHoldProcessor(VOID)
{
    const KAFFINITY Own = KiAffinityOf(KeGetCurrentProcessorNumber());
    const BOOLEAN IsAsked =
        KdUsesSerialPort && (__sync_fetch_and_and(&KdpProcessorsToHold, ~Own) & Own);

    while (IsAsked && KdpIsStopped) {
        KiPause();
    }
    return IsAsked;
}

BOOLEAN KdWantsTrap(NTSTATUS Code, ULONG_PTR Ip)
{
    return Code == STATUS_SINGLE_STEP ? KdpStepper == KeGetCurrentPrcb()
                                      : KdpBreaker == KeGetCurrentPrcb() || KdpHasBreakpointAt(Ip);
}

/* NMIs hold the other CPUs. One that has yet to take the NMI of the last stop gets no second. */
VOID KdStopAtTrap(NTSTATUS Code, PCONTEXT Context)
{
    const KDP_TURN Turn = KdpTakePort();
    const ULONG_PTR Ip = CONTEXT_IP(Context);
    const BOOLEAN IsBreakIn = KdpBreaker == KeGetCurrentPrcb();

    /* Its breakpoint may have been cleared while another CPU was stopped. */
    if (KdWantsTrap(Code, Ip)) {
        KdpBreaker = KdpStepper = NULL;
        KdpIsStopped = TRUE;
        KiInterruptProcessors(KiOtherProcessors() &
                                  ~__sync_fetch_and_or(&KdpProcessorsToHold, KiOtherProcessors()),
                              KiRequestNmi);
        if (KdpReportException(Code, Context)) {
            KdpStepper = KeGetCurrentPrcb();
            Context->EFlags |= TrapFlag;
        }
        CONTEXT_IP(Context) += IsBreakIn && CONTEXT_IP(Context) == Ip;
        KdpIsStopped = FALSE;
    }
    KdpReleasePort(Turn);
}
