/* Framing notices; see cores/control/notice.h. */
#include "cores/control/notice_text.h"
#include "fakekernel/kd/target.h"
#include "fakekernel/ke/ke.h"

static KSPIN_LOCK KdpNoticeLock;

/* Its text is static, to spare a nearly full stack. */
static VOID KdpPrintNotice(enum notice_type Type, const VOID *Body)
{
    static CHAR Text[NOTICE_TEXT_SIZE];

    KdpPrint(Text, notice_as_text(Text, Type, Body));
}

/* Inline, so that no probe fires once the host has seen the last notice. */
static inline __attribute__((always_inline)) VOID KdpWriteFrame(enum notice_type Type,
                                                                const UCHAR *Body)
{
    if (KdUsesSerialPort) {
        KdpPrintNotice(Type, Body);
        return;
    }
    __outbyte(NOTICE_PORT, NOTICE_END);
    __outbyte(NOTICE_PORT, (UCHAR)Type);
    for (SIZE_T Index = 0; Index < notice_size(Type); Index++) {
        UCHAR Byte = Body[Index];

        if (Byte == NOTICE_END || Byte == NOTICE_ESCAPE) {
            __outbyte(NOTICE_PORT, NOTICE_ESCAPE);
            Byte = Byte == NOTICE_END ? NOTICE_ESCAPED_END : NOTICE_ESCAPED_ESCAPE;
        }
        __outbyte(NOTICE_PORT, Byte);
    }
    __outbyte(NOTICE_PORT, NOTICE_END);
}

VOID KdSendNotice(enum notice_type Type, const VOID *Body)
{
    const KIRQL Irql = KiLockAtIrql(&KdpNoticeLock, HIGH_LEVEL);

    KdpWriteFrame(Type, Body);
    KiUnlock(&KdpNoticeLock, Irql);
}

/* A thread that blocked could be taken for a deadlock. */
VOID KdSendNoticeAndWait(enum notice_type Type, struct notice_receipt *Body)
{
    volatile UCHAR Receipt = 0;

    Body->physical_address = (ULONG64)MmGetPhysicalAddress((PVOID)&Receipt).QuadPart;
    KdSendNotice(Type, Body);
    while (!Receipt) {
        KiPause();
    }
}

VOID KdClaimNoticePort(VOID)
{
    const KSPIN_LOCK Self = (KSPIN_LOCK)KeGetCurrentPrcb();
    const ULONG64 Deadline = KiReadTimeStamp() + KiTimeStampFrequency;

    for (;;) {
        const KSPIN_LOCK Owner = __sync_val_compare_and_swap(&KdpNoticeLock, 0, Self);

        if (Owner == 0 || Owner == Self || KiReadTimeStamp() >= Deadline) {
            break;
        }
        KiPause();
    }
    KdpSeizePort(Deadline);
}

VOID KdSendLastNotice(enum notice_type Type, const VOID *Body)
{
    KdpWriteFrame(Type, Body);
    KiHaltProcessor();
}
