/* Framing notices; see cores/control/notice.h. */
#include "fakekernel/kd/kd.h"
#include "fakekernel/ke/ke.h"

/* Inline, so that no probe fires once the host has seen the last notice. */
static inline __attribute__((always_inline)) VOID KdpWriteFrame(enum notice_type Type,
                                                                const UCHAR *Body)
{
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
    static KSPIN_LOCK Lock;
    const KIRQL Irql = KiLockAtIrql(&Lock, HIGH_LEVEL);

    KdpWriteFrame(Type, Body);
    KiUnlock(&Lock, Irql);
}

VOID KdSendLastNotice(enum notice_type Type, const VOID *Body)
{
    KdpWriteFrame(Type, Body);
    KiHaltProcessor();
}
