/* The first serial port, a 16550, and who may use it. */
#include "fakekernel/kd/target.h"
#include "fakekernel/ke/ke.h"

enum {
    UartData = 0x3f8,
    UartInterrupts,
    UartFifo,
    UartLine,
    UartModem,
    UartStatus,

    LineDivisor = 0x80, /* The first two registers become the divisor of 115,200 baud. */
    LineEightBits = 3,
    FifoEnableAndClear = 0xc7,
    ModemReady = 3,
    StatusHasByte = 0x01,
    StatusHasRoom = 0x20,
};

static void KdpSendBytes(void *Context, const void *Bytes, size_t Size)
{
    for (const UCHAR *Byte = Bytes; Byte < (const UCHAR *)Bytes + Size; Byte++) {
        while (!(__inbyte(UartStatus) & StatusHasRoom)) {
            KiPause();
        }
        __outbyte(UartData, *Byte);
    }
}

static int KdpReceiveByte(void *Context, unsigned Milliseconds)
{
    const ULONG64 Deadline = KiReadTimeStamp() + KiTimeStampFrequency / 1000 * Milliseconds;

    while (!(__inbyte(UartStatus) & StatusHasByte)) {
        if (KiReadTimeStamp() >= Deadline) {
            return -1;
        }
        KiPause();
    }
    return __inbyte(UartData);
}

struct kd_link KdpLink;

VOID KdpOpenPort(VOID)
{
    KdpLink.port = (struct kd_port){KdpSendBytes, KdpReceiveByte, NULL};
    KdpLink.next_id = KD_FIRST_ID | KD_SYNC_ID;
    KdpLink.expected_id = KD_FIRST_ID;
    __outbyte(UartLine, LineDivisor);
    __outbyte(UartData, 1);
    __outbyte(UartInterrupts, 0);
    __outbyte(UartLine, LineEightBits);
    __outbyte(UartInterrupts, 0);
    __outbyte(UartFifo, FifoEnableAndClear);
    __outbyte(UartModem, ModemReady);
}

static PKPRCB volatile KdpPortOwner;

KDP_TURN KdpTakePort(VOID)
{
    const KDP_TURN Turn = {KiDisableInterrupts(), KdpPortOwner == KeGetCurrentPrcb()};

    while (!Turn.IsNested &&
           !__sync_bool_compare_and_swap(&KdpPortOwner, NULL, KeGetCurrentPrcb())) {
        KiPause();
    }
    return Turn;
}

VOID KdpReleasePort(KDP_TURN Turn)
{
    if (!Turn.IsNested) {
        __sync_bool_compare_and_swap(&KdpPortOwner, KeGetCurrentPrcb(), NULL);
    }
    KiRestoreInterrupts(Turn.WereEnabled);
}

VOID KdpSeizePort(ULONG64 Deadline)
{
    while (KdpPortOwner != KeGetCurrentPrcb() && KiReadTimeStamp() < Deadline &&
           !__sync_bool_compare_and_swap(&KdpPortOwner, NULL, KeGetCurrentPrcb())) {
        KiPause();
    }
    KdpPortOwner = KeGetCurrentPrcb();
}
