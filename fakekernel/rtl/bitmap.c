/* Bitmaps. */
#include "fakekernel/rtl/rtl.h"

enum {
    WordBits = 32
};

VOID NTAPI RtlInitializeBitMap(PRTL_BITMAP Bitmap, PULONG Buffer, ULONG Size)
{
    *Bitmap = (RTL_BITMAP){Size, Buffer};
}

static VOID RtlpFillBits(const RTL_BITMAP *Bitmap, ULONG Start, ULONG Count, ULONG Pattern)
{
    while (Count > 0) {
        const ULONG Shift = Start % WordBits;
        const ULONG Bits = min(Count, WordBits - Shift);
        const ULONG Mask = MAXULONG >> (WordBits - Bits) << Shift;
        PULONG Word = &Bitmap->Buffer[Start / WordBits];

        *Word = (*Word & ~Mask) | (Pattern & Mask);
        Start += Bits;
        Count -= Bits;
    }
}

/* The first bit in [Start, End) that differs from `Pattern`, or `End`. */
static ULONG RtlpSkipBits(const RTL_BITMAP *Bitmap, ULONG Start, ULONG End, ULONG Pattern)
{
    while (Start < End) {
        const ULONG Different = (Bitmap->Buffer[Start / WordBits] ^ Pattern) >> (Start % WordBits);

        if (Different != 0) {
            return min(Start + (ULONG)__builtin_ctz(Different), End);
        }
        Start += min(WordBits - Start % WordBits, End - Start);
    }
    return End;
}

VOID NTAPI RtlSetBits(PRTL_BITMAP Bitmap, ULONG Start, ULONG Count)
{
    RtlpFillBits(Bitmap, Start, Count, MAXULONG);
}

VOID NTAPI RtlClearBits(PRTL_BITMAP Bitmap, ULONG Start, ULONG Count)
{
    RtlpFillBits(Bitmap, Start, Count, 0);
}

VOID NTAPI RtlClearAllBits(PRTL_BITMAP Bitmap)
{
    RtlZeroMemory(Bitmap->Buffer, align_up(Bitmap->SizeOfBitMap, WordBits) / 8);
}

static BOOLEAN RtlpAreBits(const RTL_BITMAP *Bitmap, ULONG Start, ULONG Count, ULONG Pattern)
{
    return Count != 0 && range_fits(Start, Count, Bitmap->SizeOfBitMap) &&
           RtlpSkipBits(Bitmap, Start, Start + Count, Pattern) == Start + Count;
}

BOOLEAN NTAPI RtlAreBitsSet(PRTL_BITMAP Bitmap, ULONG Start, ULONG Count)
{
    return RtlpAreBits(Bitmap, Start, Count, MAXULONG);
}

BOOLEAN NTAPI RtlAreBitsClear(PRTL_BITMAP Bitmap, ULONG Start, ULONG Count)
{
    return RtlpAreBits(Bitmap, Start, Count, 0);
}

static ULONG RtlpFindClearRun(const RTL_BITMAP *Bitmap, ULONG Count, ULONG Start)
{
    for (;;) {
        Start = RtlpSkipBits(Bitmap, Start, Bitmap->SizeOfBitMap, MAXULONG);
        if (!range_fits(Start, Count, Bitmap->SizeOfBitMap)) {
            return MAXULONG;
        }
        const ULONG End = RtlpSkipBits(Bitmap, Start, Start + Count, 0);
        if (End == Start + Count) {
            return Start;
        }
        Start = End;
    }
}

ULONG NTAPI RtlFindClearBits(PRTL_BITMAP Bitmap, ULONG Count, ULONG Hint)
{
    const ULONG Start = RtlpFindClearRun(Bitmap, Count, Hint);
    return Start != MAXULONG || Hint == 0 ? Start : RtlpFindClearRun(Bitmap, Count, 0);
}

ULONG NTAPI RtlFindClearBitsAndSet(PRTL_BITMAP Bitmap, ULONG Count, ULONG Hint)
{
    const ULONG Start = RtlFindClearBits(Bitmap, Count, Hint);

    if (Start != MAXULONG) {
        RtlSetBits(Bitmap, Start, Count);
    }
    return Start;
}
