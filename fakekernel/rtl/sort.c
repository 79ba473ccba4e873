/* qsort and bsearch. */
#include "fakekernel/nt.h"

typedef int RTL_COMPARE(const void *Left, const void *Right);

static VOID RtlpSwapBytes(PUCHAR Left, PUCHAR Right, SIZE_T Size)
{
    for (SIZE_T Index = 0; Index < Size; Index++) {
        const UCHAR Byte = Left[Index];

        Left[Index] = Right[Index];
        Right[Index] = Byte;
    }
}

static VOID RtlpSiftDown(PUCHAR Heap, SIZE_T Count, SIZE_T Size, RTL_COMPARE *Compare, SIZE_T Node)
{
    for (SIZE_T Child; Node < Count / 2; Node = Child) {
        Child = 2 * Node + 1;
        if (Child + 1 < Count && Compare(Heap + Child * Size, Heap + (Child + 1) * Size) < 0) {
            Child++;
        }
        if (Compare(Heap + Node * Size, Heap + Child * Size) >= 0) {
            return;
        }
        RtlpSwapBytes(Heap + Node * Size, Heap + Child * Size, Size);
    }
}

/* A heapsort, which needs no stack. */
void qsort(void *Array, size_t Count, size_t Size, RTL_COMPARE *Compare)
{
    for (SIZE_T Node = Count / 2; Node-- > 0;) {
        RtlpSiftDown(Array, Count, Size, Compare, Node);
    }
    while (Count-- > 1) {
        RtlpSwapBytes(Array, (PUCHAR)Array + Count * Size, Size);
        RtlpSiftDown(Array, Count, Size, Compare, 0);
    }
}

void *bsearch(const void *Key, const void *Array, size_t Count, size_t Size, RTL_COMPARE *Compare)
{
    for (SIZE_T Low = 0, High = Count; Low < High;) {
        const SIZE_T Middle = Low + (High - Low) / 2;
        PUCHAR Element = (PUCHAR)Array + Middle * Size;
        const int Order = Compare(Key, Element);

        if (Order == 0) {
            return Element;
        }
        if (Order < 0) {
            High = Middle;
        } else {
            Low = Middle + 1;
        }
    }
    return NULL;
}
