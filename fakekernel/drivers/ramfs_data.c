/* The bytes of files, in chunks that get memory when they are first written. */
#include "fakekernel/drivers/volume.h"

enum {
    ChunkSize = 4 * RamFsClusterSize
};

ULONG RamFsCapacity = 32 << 20; /* besides the boot files */
ULONG RamFsUsed;

static ULONG RamFsChunksFor(ULONG Size)
{
    return (Size + ChunkSize - 1) / ChunkSize;
}

static PUCHAR RamFsChunkAt(const RAMFS_DATA *Data, ULONG Offset)
{
    return Offset / ChunkSize < Data->ChunkCount ? Data->Chunks[Offset / ChunkSize] : NULL;
}

VOID RamFsAdoptBootFile(RAMFS_DATA *Data, const RAMFS_BOOT_FILE *Contents)
{
    Data->Boot = *Contents;
    Data->Size = Contents->Size;
    Data->Allocation = (ULONG)align_up(Contents->Size, RamFsClusterSize);
    RamFsCapacity += Data->Allocation;
    RamFsUsed += Data->Allocation;
}

/* What is cut off must read as zeros if the file grows again. */
static VOID RamFsTruncate(RAMFS_DATA *Data, ULONG Size)
{
    PUCHAR Last = RamFsChunkAt(Data, Size);

    if (Last && Size % ChunkSize != 0) {
        RtlZeroMemory(Last + Size % ChunkSize, ChunkSize - Size % ChunkSize);
    }
    for (ULONG Index = RamFsChunksFor(Size); Index < Data->ChunkCount; Index++) {
        if (Data->Chunks[Index]) {
            ExFreePool(Data->Chunks[Index]);
            Data->Chunks[Index] = NULL;
        }
    }
    if (Size == 0 && Data->Chunks) {
        ExFreePool((PVOID)Data->Chunks);
        Data->Chunks = NULL;
        Data->ChunkCount = 0;
    }
    Data->Boot.Size = min(Data->Boot.Size, Size);
    Data->Size = Size;
    Data->Changed = TRUE;
}

NTSTATUS RamFsSetAllocation(RAMFS_DATA *Data, ULONG64 Allocation)
{
    const ULONG Others = RamFsUsed - Data->Allocation;

    if (Allocation > RamFsCapacity - Others) {
        return STATUS_DISK_FULL;
    }
    if (Allocation < Data->Size || Allocation == 0) {
        RamFsTruncate(Data, (ULONG)Allocation);
    }
    Data->Allocation = (ULONG)align_up(Allocation, RamFsClusterSize);
    RamFsUsed = Others + Data->Allocation;
    return STATUS_SUCCESS;
}

NTSTATUS RamFsSetSize(RAMFS_DATA *Data, ULONG64 Size)
{
    const BOOLEAN Fits = Size >= Data->Size && Size <= Data->Allocation;
    const NTSTATUS Status = Fits ? STATUS_SUCCESS : RamFsSetAllocation(Data, Size);

    if (NT_SUCCESS(Status) && Size != Data->Size) {
        Data->Size = (ULONG)Size;
        Data->Changed = TRUE;
    }
    return Status;
}

static VOID RamFsReadUnwritten(const RAMFS_DATA *Data, ULONG Offset, PUCHAR Buffer, ULONG Length)
{
    const ULONG Copied = Offset < Data->Boot.Size ? min(Length, Data->Boot.Size - Offset) : 0;

    if (Copied != 0) {
        RtlCopyMemory(Buffer, Data->Boot.Bytes + Offset, Copied);
    }
    RtlZeroMemory(Buffer + Copied, Length - Copied);
}

VOID RamFsReadData(const RAMFS_DATA *Data, ULONG Offset, PUCHAR Buffer, ULONG Length)
{
    for (const ULONG End = Offset + Length; Offset < End;) {
        const ULONG Part = min(End - Offset, ChunkSize - Offset % ChunkSize);
        const UCHAR *Chunk = RamFsChunkAt(Data, Offset);

        if (Chunk) {
            RtlCopyMemory(Buffer, Chunk + Offset % ChunkSize, Part);
        } else {
            RamFsReadUnwritten(Data, Offset, Buffer, Part);
        }
        Offset += Part;
        Buffer += Part;
    }
}

static BOOLEAN RamFsGrowTable(RAMFS_DATA *Data, ULONG Count)
{
    PUCHAR *Chunks = (PUCHAR *)MmAllocateZeroed(Count * sizeof(*Chunks), "RfTb");

    if (!Chunks) {
        return FALSE;
    }
    if (Data->Chunks) {
        RtlCopyMemory((PVOID)Chunks, (PVOID)Data->Chunks, Data->ChunkCount * sizeof(*Chunks));
        ExFreePool((PVOID)Data->Chunks);
    }
    Data->Chunks = Chunks;
    Data->ChunkCount = Count;
    return TRUE;
}

static PUCHAR RamFsWritableChunk(RAMFS_DATA *Data, ULONG Index)
{
    if (Index >= Data->ChunkCount && !RamFsGrowTable(Data, 2 * (Index + 1))) {
        return NULL;
    }
    if (!Data->Chunks[Index]) {
        PUCHAR Chunk = ExAllocatePoolWithTag(NonPagedPoolNx, ChunkSize, POOL_TAG("RfDt"));

        if (Chunk) {
            RamFsReadUnwritten(Data, Index * ChunkSize, Chunk, ChunkSize);
        }
        Data->Chunks[Index] = Chunk;
    }
    return Data->Chunks[Index];
}

NTSTATUS RamFsWriteData(RAMFS_DATA *Data, ULONG Offset, const UCHAR *Buffer, ULONG Length)
{
    for (const ULONG End = Offset + Length; Offset < End;) {
        const ULONG Part = min(End - Offset, ChunkSize - Offset % ChunkSize);
        PUCHAR Chunk = RamFsWritableChunk(Data, Offset / ChunkSize);

        if (!Chunk) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
        Data->Changed = TRUE;
        RtlCopyMemory(Chunk + Offset % ChunkSize, Buffer, Part);
        Offset += Part;
        Buffer += Part;
    }
    return STATUS_SUCCESS;
}
