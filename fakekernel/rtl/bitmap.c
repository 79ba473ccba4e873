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

VOID NTAPI RtlSetBit(PRTL_BITMAP Bitmap, ULONG Bit)
{
    Bitmap->Buffer[Bit / WordBits] |= 1U << Bit % WordBits;
}

VOID NTAPI RtlClearBit(PRTL_BITMAP Bitmap, ULONG Bit)
{
    Bitmap->Buffer[Bit / WordBits] &= ~(1U << Bit % WordBits);
}

BOOLEAN NTAPI RtlTestBit(PRTL_BITMAP Bitmap, ULONG Bit)
{
    return Bitmap->Buffer[Bit / WordBits] >> Bit % WordBits & 1;
}

VOID NTAPI RtlSetAllBits(PRTL_BITMAP Bitmap)
{
    RtlFillMemory(Bitmap->Buffer, align_up(Bitmap->SizeOfBitMap, WordBits) / 8, MAXUCHAR);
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

static ULONG RtlpFindRun(const RTL_BITMAP *Bitmap, ULONG Count, ULONG Start, ULONG Pattern)
{
    for (;;) {
        Start = RtlpSkipBits(Bitmap, Start, Bitmap->SizeOfBitMap, ~Pattern);
        if (!range_fits(Start, Count, Bitmap->SizeOfBitMap)) {
            return MAXULONG;
        }
        const ULONG End = RtlpSkipBits(Bitmap, Start, Start + Count, Pattern);
        if (End == Start + Count) {
            return Start;
        }
        Start = End;
    }
}

static ULONG RtlpFindBits(const RTL_BITMAP *Bitmap, ULONG Count, ULONG Hint, ULONG Pattern)
{
    const ULONG Start = RtlpFindRun(Bitmap, Count, Hint, Pattern);
    return Start != MAXULONG || Hint == 0 ? Start : RtlpFindRun(Bitmap, Count, 0, Pattern);
}

ULONG NTAPI RtlFindClearBits(PRTL_BITMAP Bitmap, ULONG Count, ULONG Hint)
{
    return RtlpFindBits(Bitmap, Count, Hint, 0);
}

ULONG NTAPI RtlFindSetBits(PRTL_BITMAP Bitmap, ULONG Count, ULONG Hint)
{
    return RtlpFindBits(Bitmap, Count, Hint, MAXULONG);
}

ULONG NTAPI RtlFindClearBitsAndSet(PRTL_BITMAP Bitmap, ULONG Count, ULONG Hint)
{
    const ULONG Start = RtlFindClearBits(Bitmap, Count, Hint);

    if (Start != MAXULONG) {
        RtlSetBits(Bitmap, Start, Count);
    }
    return Start;
}

ULONG NTAPI RtlFindSetBitsAndClear(PRTL_BITMAP Bitmap, ULONG Count, ULONG Hint)
{
    const ULONG Start = RtlFindSetBits(Bitmap, Count, Hint);

    if (Start != MAXULONG) {
        RtlClearBits(Bitmap, Start, Count);
    }
    return Start;
}

ULONG NTAPI RtlFindNextForwardRunClear(PRTL_BITMAP Bitmap, ULONG From, PULONG Start)
{
    const ULONG End = max(From, Bitmap->SizeOfBitMap);

    *Start = RtlpSkipBits(Bitmap, From, End, MAXULONG);
    return RtlpSkipBits(Bitmap, *Start, End, 0) - *Start;
}

ULONG NTAPI RtlFindFirstRunClear(PRTL_BITMAP Bitmap, PULONG Start)
{
    return RtlFindNextForwardRunClear(Bitmap, 0, Start);
}

/* The run is taken to end at `From`, if it goes on beyond. */
ULONG NTAPI RtlFindLastBackwardRunClear(PRTL_BITMAP Bitmap, ULONG From, PULONG Start)
{
    ULONG End = From < Bitmap->SizeOfBitMap ? From + 1 : Bitmap->SizeOfBitMap;

    while (End > 0 && RtlTestBit(Bitmap, End - 1)) {
        End--;
    }
    for (*Start = End; *Start > 0 && !RtlTestBit(Bitmap, *Start - 1);) {
        --*Start;
    }
    return End - *Start;
}

/* Finds the first runs, or the longest, and of those the longest first. */
ULONG NTAPI RtlFindClearRuns(PRTL_BITMAP Bitmap, PRTL_BITMAP_RUN Runs, ULONG Capacity,
                             BOOLEAN Longest)
{
    RTL_BITMAP_RUN Run = {0};
    ULONG Count = 0;

    while ((Longest || Count < Capacity) &&
           (Run.NumberOfBits = RtlFindNextForwardRunClear(
                Bitmap, Run.StartingIndex + Run.NumberOfBits, &Run.StartingIndex)) != 0) {
        ULONG Place = Count;

        while (Longest && Place > 0 && Runs[Place - 1].NumberOfBits < Run.NumberOfBits) {
            Place--;
        }
        if (Place < Capacity) {
            Count += Count < Capacity;
            RtlMoveMemory(&Runs[Place + 1], &Runs[Place], (Count - Place - 1) * sizeof(Run));
            Runs[Place] = Run;
        }
    }
    return Count;
}

ULONG NTAPI RtlFindLongestRunClear(PRTL_BITMAP Bitmap, PULONG Start)
{
    RTL_BITMAP_RUN Run = {0};

    RtlFindClearRuns(Bitmap, &Run, 1, TRUE);
    *Start = Run.StartingIndex;
    return Run.NumberOfBits;
}

ULONG NTAPI RtlNumberOfSetBits(PRTL_BITMAP Bitmap)
{
    const ULONG Whole = Bitmap->SizeOfBitMap / WordBits;
    const ULONG Rest = Bitmap->SizeOfBitMap % WordBits;
    ULONG Count = Rest ? __builtin_popcount(Bitmap->Buffer[Whole] << (WordBits - Rest)) : 0;

    for (ULONG Index = 0; Index < Whole; Index++) {
        Count += __builtin_popcount(Bitmap->Buffer[Index]);
    }
    return Count;
}

ULONG NTAPI RtlNumberOfClearBits(PRTL_BITMAP Bitmap)
{
    return Bitmap->SizeOfBitMap - RtlNumberOfSetBits(Bitmap);
}
