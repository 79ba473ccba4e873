/*
 * Heaps. A small block is rounded up to a power of two, cut from a segment, and kept on its size's
 * list when it is freed. A large block has a segment of its own.
 */
#include "fakekernel/ntdll/internal.h"

enum {
    SmallestShift = 5,
    LargestShift = 15,
    SegmentSize = 1 << 18,
};

/* It starts an allocation of virtual memory. */
typedef struct _RTL_HEAP_SEGMENT {
    LIST_ENTRY Links;
} RTL_HEAP_SEGMENT;

/* The caller's memory follows it. */
typedef struct _RTL_HEAP_BLOCK {
    SIZE_T Size; /* as asked for */
    union {
        ULONG_PTR Seal;                   /* while it is in use */
        struct _RTL_HEAP_BLOCK *NextFree; /* otherwise */
    };
} RTL_HEAP_BLOCK;

typedef struct _RTL_HEAP {
    RTL_CRITICAL_SECTION Lock;
    ULONG Flags;
    SIZE_T Room; /* how much more its blocks may hold */
    LIST_ENTRY Segments;
    PUCHAR Uncut;
    SIZE_T UncutSize;
    RTL_HEAP_BLOCK *Free[LargestShift + 1];
} RTL_HEAP;

RTL_HEAP RtlpProcessHeap = {
    .Lock = STATIC_CRITICAL_SECTION,
    .Room = MAXLONG_PTR,
    .Segments = {&RtlpProcessHeap.Segments, &RtlpProcessHeap.Segments},
};

static PVOID RtlpAllocatePages(SIZE_T Size, ULONG Flags)
{
    const ULONG Protection =
        Flags & HEAP_CREATE_ENABLE_EXECUTE ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
    PVOID Base = NULL;

    return NT_SUCCESS(ZwAllocateVirtualMemory(NtCurrentProcess(), &Base, 0, &Size,
                                              MEM_RESERVE | MEM_COMMIT, Protection))
               ? Base
               : NULL;
}

static VOID RtlpFreePages(PVOID Base)
{
    ZwFreeVirtualMemory(NtCurrentProcess(), &Base, &(SIZE_T){0}, MEM_RELEASE);
}

static PVOID RtlpAddSegment(RTL_HEAP *Heap, SIZE_T Size)
{
    RTL_HEAP_SEGMENT *Segment = RtlpAllocatePages(sizeof(*Segment) + Size, Heap->Flags);

    if (!Segment) {
        return NULL;
    }
    InsertTailList(&Heap->Segments, &Segment->Links);
    return Segment + 1;
}

static VOID RtlpRemoveSegment(RTL_HEAP_SEGMENT *Segment)
{
    RemoveEntryList(&Segment->Links);
    RtlpFreePages(Segment);
}

/* Beyond LargestShift for a large block. */
static ULONG RtlpShiftOf(SIZE_T Size)
{
    ULONG Shift = SmallestShift;

    while (Shift <= LargestShift && Size > ((SIZE_T)1 << Shift) - sizeof(RTL_HEAP_BLOCK)) {
        Shift++;
    }
    return Shift;
}

static RTL_HEAP_BLOCK *RtlpTakeSmallBlock(RTL_HEAP *Heap, ULONG Shift)
{
    const SIZE_T Size = (SIZE_T)1 << Shift;
    RTL_HEAP_BLOCK *Block = Heap->Free[Shift];

    if (Block) {
        Heap->Free[Shift] = Block->NextFree;
        return Block;
    }
    if (Heap->UncutSize < Size) {
        const SIZE_T Capacity = SegmentSize - sizeof(RTL_HEAP_SEGMENT);

        Heap->Uncut = RtlpAddSegment(Heap, Capacity);
        Heap->UncutSize = Heap->Uncut ? Capacity : 0;
    }
    Block = (RTL_HEAP_BLOCK *)Heap->Uncut;
    if (Block) {
        Heap->Uncut += Size;
        Heap->UncutSize -= Size;
    }
    return Block;
}

/* Odd, so that it is never a pointer to a free block. */
static ULONG_PTR RtlpSealOf(const RTL_HEAP *Heap, const RTL_HEAP_BLOCK *Block)
{
    return ((ULONG_PTR)Heap ^ (ULONG_PTR)Block ^ Block->Size << 1) | 1;
}

static VOID RtlpSealBlock(RTL_HEAP *Heap, RTL_HEAP_BLOCK *Block, SIZE_T Size)
{
    Heap->Room -= Size;
    Block->Size = Size;
    Block->Seal = RtlpSealOf(Heap, Block);
}

/* Catches a block that was freed, belongs to another heap, or was overrun by its neighbour. */
static RTL_HEAP_BLOCK *RtlpBlockOf(const RTL_HEAP *Heap, PVOID Memory)
{
    RTL_HEAP_BLOCK *Block = (RTL_HEAP_BLOCK *)Memory - 1;

    if (Block->Seal != RtlpSealOf(Heap, Block)) {
        RtlRaiseStatus(STATUS_HEAP_CORRUPTION);
    }
    return Block;
}

static PVOID RtlpRefuse(const RTL_HEAP *Heap, ULONG Flags)
{
    if ((Flags | Heap->Flags) & HEAP_GENERATE_EXCEPTIONS) {
        RtlRaiseStatus(STATUS_NO_MEMORY);
    }
    return NULL;
}

PVOID NTAPI RtlAllocateHeap(PVOID Handle, ULONG Flags, SIZE_T Size)
{
    RTL_HEAP *Heap = Handle;
    const ULONG Shift = RtlpShiftOf(Size);
    RTL_HEAP_BLOCK *Block = NULL;

    RtlLockHeap(Heap);
    if (Size <= Heap->Room) {
        Block = Shift <= LargestShift ? RtlpTakeSmallBlock(Heap, Shift)
                                      : RtlpAddSegment(Heap, sizeof(*Block) + Size);
    }
    if (Block) {
        RtlpSealBlock(Heap, Block, Size);
    }
    RtlUnlockHeap(Heap);
    if (!Block) {
        return RtlpRefuse(Heap, Flags);
    }
    if (Shift <= LargestShift && ((Flags | Heap->Flags) & HEAP_ZERO_MEMORY)) {
        RtlZeroMemory(Block + 1, Size);
    }
    return Block + 1;
}

BOOLEAN NTAPI RtlFreeHeap(PVOID Handle, ULONG Flags, PVOID Memory)
{
    RTL_HEAP *Heap = Handle;

    if (!Memory) {
        return TRUE;
    }
    RTL_HEAP_BLOCK *Block = RtlpBlockOf(Heap, Memory);
    const ULONG Shift = RtlpShiftOf(Block->Size);

    RtlLockHeap(Heap);
    Heap->Room += Block->Size;
    if (Shift <= LargestShift) {
        Block->NextFree = Heap->Free[Shift];
        Heap->Free[Shift] = Block;
    } else {
        RtlpRemoveSegment((RTL_HEAP_SEGMENT *)Block - 1);
    }
    return RtlUnlockHeap(Heap);
}

/* A block keeps its place as long as it keeps its class. A large one cannot grow there. */
static BOOLEAN RtlpResizeBlock(RTL_HEAP *Heap, RTL_HEAP_BLOCK *Block, SIZE_T Size)
{
    const ULONG Shift = RtlpShiftOf(Size);

    RtlLockHeap(Heap);
    const BOOLEAN Fits = Shift == RtlpShiftOf(Block->Size) &&
                         Size <= Block->Size + (Shift <= LargestShift ? Heap->Room : 0);
    if (Fits) {
        Heap->Room += Block->Size;
        RtlpSealBlock(Heap, Block, Size);
    }
    RtlUnlockHeap(Heap);
    return Fits;
}

PVOID NTAPI RtlReAllocateHeap(PVOID Handle, ULONG Flags, PVOID Memory, SIZE_T Size)
{
    RTL_HEAP *Heap = Handle;

    if (!Memory) {
        return NULL;
    }
    const SIZE_T OldSize = RtlSizeHeap(Heap, Flags, Memory);

    if (RtlpResizeBlock(Heap, RtlpBlockOf(Heap, Memory), Size)) {
        if (Size > OldSize && ((Flags | Heap->Flags) & HEAP_ZERO_MEMORY)) {
            RtlZeroMemory((PUCHAR)Memory + OldSize, Size - OldSize);
        }
        return Memory;
    }
    PVOID Moved = Flags & HEAP_REALLOC_IN_PLACE_ONLY ? RtlpRefuse(Heap, Flags)
                                                     : RtlAllocateHeap(Heap, Flags, Size);
    if (Moved) {
        RtlCopyMemory(Moved, Memory, min(Size, OldSize));
        RtlFreeHeap(Heap, Flags, Memory);
    }
    return Moved;
}

SIZE_T NTAPI RtlSizeHeap(PVOID Heap, ULONG Flags, PVOID Memory)
{
    return RtlpBlockOf(Heap, Memory)->Size;
}

BOOLEAN NTAPI RtlLockHeap(PVOID Heap)
{
    return NT_SUCCESS(RtlEnterCriticalSection(&((RTL_HEAP *)Heap)->Lock));
}

BOOLEAN NTAPI RtlUnlockHeap(PVOID Heap)
{
    return NT_SUCCESS(RtlLeaveCriticalSection(&((RTL_HEAP *)Heap)->Lock));
}

/* Fails for a heap in the caller's own memory. */
PVOID NTAPI RtlCreateHeap(ULONG Flags, PVOID Base, SIZE_T Reserve, SIZE_T Commit, PVOID Lock,
                          PRTL_HEAP_PARAMETERS Parameters)
{
    RTL_HEAP *Heap = Base ? NULL : RtlpAllocatePages(sizeof(*Heap), 0);

    if (Heap) {
        RtlInitializeCriticalSection(&Heap->Lock);
        InitializeListHead(&Heap->Segments);
        Heap->Flags = Flags;
        Heap->Room =
            (Flags & HEAP_GROWABLE) || Reserve == 0 ? MAXLONG_PTR : min(Reserve, MAXLONG_PTR);
    }
    return Heap;
}

/* Returns the heap if it cannot be destroyed. */
PVOID NTAPI RtlDestroyHeap(PVOID Handle)
{
    RTL_HEAP *Heap = Handle;

    if (Heap == &RtlpProcessHeap) {
        return Heap;
    }
    while (!IsListEmpty(&Heap->Segments)) {
        RtlpRemoveSegment(CONTAINING_RECORD(Heap->Segments.Flink, RTL_HEAP_SEGMENT, Links));
    }
    RtlDeleteCriticalSection(&Heap->Lock);
    RtlpFreePages(Heap);
    return NULL;
}
