/* Buffers for the trace unit. */
#include "fakekernel/ipt/stream.h"

#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/paging.h"

enum {
    SmallestLosslessSize = 0x10000,
    /* No packets have this many zeros in a row, so a ring that ends in them has not wrapped. */
    EndMarkSize = 32,
    EndMarkWords = EndMarkSize / sizeof(ULONG64),
};

BOOLEAN IptAreSettingsValid(union ipt_settings Settings)
{
    return Settings.version == IPT_VERSION && Settings.timing <= IPT_TIMING_CYC &&
           Settings.code_mode <= IPT_CODE_BOTH && Settings.reserved == 0;
}

static ULONG IptTablePages(ULONG Size)
{
    return IptNeedsTable(Size) ? BYTES_TO_PAGES((Size / PAGE_SIZE + 1) * sizeof(ULONG64)) : 0;
}

static VOID IptFillTable(const IPT_STREAM *Stream)
{
    PULONG64 Table = (PVOID)MiFrameAddress(Stream->FirstFrame);
    const ULONG Pages = Stream->Size / PAGE_SIZE;

    for (ULONG Page = 0; Page < Pages; Page++) {
        Table[Page] = (ULONG64)(Stream->FirstFrame + IptTablePages(Stream->Size) + Page)
                      << PAGE_SHIFT;
    }
    Table[Pages] = (ULONG64)Stream->FirstFrame << PAGE_SHIFT | IPT_TOPA_END;
    if (Stream->IsLossless) {
        Table[Pages / 2 - 1] |= IPT_TOPA_INTERRUPT;
    }
}

IPT_STREAM *IptCreateStream(union ipt_settings Settings, BOOLEAN IsLossless)
{
    const ULONG Size = max(IPT_SMALLEST_BUFFER << Settings.size, IsLossless * SmallestLosslessSize);
    IPT_STREAM *Stream = MmAllocateZeroed(sizeof(*Stream), "IptS");
    const ULONG Pages = IptTablePages(Size) + Size / PAGE_SIZE;
    const MI_FRAME_RANGE Range = {.End = MiFrameCount, .Boundary = IptNeedsTable(Size) ? 0 : Pages};
    const ULONG First = Stream ? MiAllocateFrames(Pages, Range) : 0;

    if (First == 0) {
        if (Stream) {
            ExFreePool(Stream);
        }
        return NULL;
    }
    *Stream = (IPT_STREAM){
        .Settings = Settings,
        .IsLossless = IsLossless,
        .FirstFrame = First,
        .Buffer = MiFrameAddress(First + IptTablePages(Size)),
        .Size = Size,
    };
    RtlZeroMemory(Stream->Buffer, Size);
    if (IptNeedsTable(Size)) {
        IptFillTable(Stream);
    }
    return Stream;
}

VOID IptDeleteStream(IPT_STREAM *Stream)
{
    MiFreeFrames(Stream->FirstFrame, IptTablePages(Stream->Size) + Stream->Size / PAGE_SIZE);
    ExFreePool(Stream);
}

VOID IptEmptyStream(IPT_STREAM *Stream)
{
    RtlZeroMemory(Stream->Buffer + Stream->Size - EndMarkSize, EndMarkSize);
    Stream->Position = 0;
}

static BOOLEAN IptHasWrapped(const IPT_STREAM *Stream)
{
    const ULONG64 *Mark = (PVOID)(Stream->Buffer + Stream->Size - EndMarkSize);
    ULONG64 Bits = 0;

    for (ULONG Index = 0; Index < EndMarkWords; Index++) {
        Bits |= Mark[Index];
    }
    return Bits != 0;
}

struct ipt_trace_entry IptDescribeStream(const IPT_STREAM *Stream, const KTHREAD *Thread)
{
    return (struct ipt_trace_entry){
        .thread = (ULONG_PTR)Thread->Cid.UniqueThread,
        .timing = Stream->Settings.timing,
        .mtc_period = Stream->Settings.mtc_period,
        .tsc_per_crystal = IptQueryTscRatio(),
        .offset = Stream->Position,
        .size = Stream->IsLossless ? Stream->Position : Stream->Size,
    };
}

/* Only the simulator has a trace unit, and its host has read the buffer when the notice ends. */
VOID IptSendToHost(const IPT_STREAM *Stream, const KTHREAD *Thread, enum pt_occasion Occasion)
{
    const struct notice_pt Notice = {
        .time = KiReadTimeStamp(),
        .buffer = (ULONG64)(Stream->FirstFrame + IptTablePages(Stream->Size)) << PAGE_SHIFT,
        .size = IptHasWrapped(Stream) ? Stream->Size : Stream->Position,
        .position = Stream->Position,
        .pid = HandleToULong(Thread->Cid.UniqueProcess),
        .tid = HandleToULong(Thread->Cid.UniqueThread),
        .cpu = (USHORT)KeGetCurrentPrcb()->Number,
        .occasion = (USHORT)Occasion,
        .mtc_period = Stream->Settings.mtc_period,
    };

    if (Notice.size != 0) {
        KdSendNotice(NOTICE_PT, &Notice);
    }
}
