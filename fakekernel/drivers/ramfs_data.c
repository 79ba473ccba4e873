/*
 * The bytes of files, in chunks that get memory when they are first written, or read from a disk.
 */
#include "fakekernel/drivers/fat.h"

enum {
    ChunkSize = 16 << 10,
    MostCachedChunks = 256, /* With more on its volume, a file gives up its own. */
};

static ULONG RamFsChunksFor(ULONG Size)
{
    return (Size + ChunkSize - 1) / ChunkSize;
}

static RAMFS_CHUNK *RamFsChunkAt(const RAMFS_DATA *Data, ULONG Offset)
{
    const ULONG Index = Offset / ChunkSize;

    return Index < Data->ChunkCount && Data->Chunks[Index].Bytes ? &Data->Chunks[Index] : NULL;
}

static VOID RamFsFreeChunks(RAMFS_DATA *Data, ULONG First)
{
    for (ULONG Index = First; Index < Data->ChunkCount; Index++) {
        if (Data->Chunks[Index].Bytes) {
            ExFreePool(Data->Chunks[Index].Bytes);
            Data->Chunks[Index] = (RAMFS_CHUNK){0};
            Data->Volume->CachedChunks--;
        }
    }
    if (First == 0 && Data->Chunks) {
        ExFreePool(Data->Chunks);
        Data->Chunks = NULL;
        Data->ChunkCount = 0;
    }
}

/* ---- Sizes ---- */

VOID RamFsAdoptBootFile(RAMFS_DATA *Data, const RAMFS_BOOT_FILE *Contents)
{
    Data->Boot = *Contents;
    Data->Size = Data->Stored = Contents->Size;
    Data->Allocation = (ULONG)align_up(Contents->Size, Data->Volume->ClusterSize);
    Data->Volume->Capacity += Data->Allocation;
    Data->Volume->Used += Data->Allocation;
}

/* What is cut off must read as zeros if the file grows again. */
static VOID RamFsTruncate(RAMFS_DATA *Data, ULONG Size)
{
    const RAMFS_CHUNK *Last = RamFsChunkAt(Data, Size);

    if (Last && Size % ChunkSize != 0) {
        RtlZeroMemory(Last->Bytes + Size % ChunkSize, ChunkSize - Size % ChunkSize);
    }
    RamFsFreeChunks(Data, RamFsChunksFor(Size));
    Data->Stored = min(Data->Stored, Size);
    Data->Size = Size;
    Data->Changed = TRUE;
}

NTSTATUS RamFsSetAllocation(RAMFS_DATA *Data, ULONG64 Allocation)
{
    RAMFS_VOLUME *Volume = Data->Volume;
    const ULONG64 Others = Volume->Used - Data->Allocation;
    const ULONG Rounded = (ULONG)align_up(Allocation, Volume->ClusterSize);

    if (Allocation > min(Volume->Capacity - Others, RamFsLargestFile)) {
        return STATUS_DISK_FULL;
    }
    if (Allocation < Data->Size || Allocation == 0) {
        RamFsTruncate(Data, (ULONG)Allocation);
    }
    if (Volume->Fat && Rounded != Data->Allocation) {
        FatResizeChain(Data, Rounded);
        FatNoteChange(CONTAINING_RECORD(Data, RAMFS_NODE, Data));
    }
    Data->Allocation = Rounded;
    Volume->Used = Others + Rounded;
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

/* ---- What lies behind the cache. On a disk, that goes by whole chunks. ---- */

static NTSTATUS RamFsReadStored(RAMFS_DATA *Data, ULONG Offset, PUCHAR Buffer, ULONG Length)
{
    const ULONG Copied = Offset < Data->Stored ? min(Length, Data->Stored - Offset) : 0;
    NTSTATUS Status = STATUS_SUCCESS;

    if (Data->Volume->Fat) {
        Status = FatTransfer(Data, IRP_MJ_READ, Offset, (ULONG)align_up(Copied, RamFsSectorSize),
                             Buffer);
    } else if (Copied != 0) {
        RtlCopyMemory(Buffer, Data->Boot.Bytes + Offset, Copied);
    }
    RtlZeroMemory(Buffer + Copied, Length - Copied);
    return Status;
}

static NTSTATUS RamFsStoreChunk(RAMFS_DATA *Data, ULONG Offset, PUCHAR Bytes)
{
    const ULONG Length = min(Data->Size - Offset, ChunkSize);
    const NTSTATUS Status =
        FatTransfer(Data, IRP_MJ_WRITE, Offset, (ULONG)align_up(Length, RamFsSectorSize), Bytes);

    Data->Stored = NT_SUCCESS(Status) ? max(Data->Stored, Offset + Length) : Data->Stored;
    return Status;
}

/* FAT has no holes. */
static NTSTATUS RamFsStoreZeros(RAMFS_DATA *Data, ULONG Offset)
{
    PUCHAR Bytes = ExAllocatePoolWithTag(NonPagedPoolNx, ChunkSize, POOL_TAG("RfDt"));

    if (!Bytes) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = RamFsReadStored(Data, Offset, Bytes, ChunkSize);

    if (NT_SUCCESS(Status)) {
        Status = RamFsStoreChunk(Data, Offset, Bytes);
    }
    ExFreePool(Bytes);
    return Status;
}

NTSTATUS RamFsStoreData(RAMFS_DATA *Data)
{
    NTSTATUS Status = STATUS_SUCCESS;

    for (ULONG Offset = 0; NT_SUCCESS(Status) && Data->Changed && Offset < Data->Size;
         Offset += ChunkSize) {
        RAMFS_CHUNK *Chunk = RamFsChunkAt(Data, Offset);
        const BOOLEAN IsStored = min(Offset + ChunkSize, Data->Size) <= Data->Stored;

        if (Chunk && (Chunk->IsChanged || !IsStored)) {
            Status = RamFsStoreChunk(Data, Offset, Chunk->Bytes);
            Chunk->IsChanged = !NT_SUCCESS(Status);
        } else if (!IsStored) {
            Status = RamFsStoreZeros(Data, Offset);
        }
    }
    Data->Changed &= !NT_SUCCESS(Status);
    return Status;
}

VOID RamFsDropCache(RAMFS_DATA *Data)
{
    RamFsFreeChunks(Data, 0);
}

/* ---- The cache ---- */

static BOOLEAN RamFsGrowTable(RAMFS_DATA *Data, ULONG Count)
{
    RAMFS_CHUNK *Chunks = MmAllocateZeroed(Count * sizeof(*Chunks), "RfTb");

    if (!Chunks) {
        return FALSE;
    }
    if (Data->Chunks) {
        RtlCopyMemory(Chunks, Data->Chunks, Data->ChunkCount * sizeof(*Chunks));
        ExFreePool(Data->Chunks);
    }
    Data->Chunks = Chunks;
    Data->ChunkCount = Count;
    return TRUE;
}

static NTSTATUS RamFsLoadChunk(RAMFS_DATA *Data, ULONG Offset)
{
    const ULONG Index = Offset / ChunkSize;

    if (RamFsChunkAt(Data, Offset)) {
        return STATUS_SUCCESS;
    }
    if (Data->Volume->Fat && Data->Volume->CachedChunks >= MostCachedChunks &&
        NT_SUCCESS(RamFsStoreData(Data))) {
        RamFsDropCache(Data);
    }
    PUCHAR Bytes = Index < Data->ChunkCount || RamFsGrowTable(Data, 2 * (Index + 1))
                       ? ExAllocatePoolWithTag(NonPagedPoolNx, ChunkSize, POOL_TAG("RfDt"))
                       : NULL;
    if (!Bytes) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = RamFsReadStored(Data, Index * ChunkSize, Bytes, ChunkSize);

    if (NT_SUCCESS(Status)) {
        Data->Chunks[Index].Bytes = Bytes;
        Data->Volume->CachedChunks++;
    } else {
        ExFreePool(Bytes);
    }
    return Status;
}

BOOLEAN RamFsIsCached(const RAMFS_DATA *Data, LONG64 Offset, ULONG Length)
{
    const LONG64 End =
        Data->Volume->Fat && Offset >= 0 ? min(Offset + Length, Data->Stored) : Offset;

    for (; Offset < End; Offset += ChunkSize - (ULONG)Offset % ChunkSize) {
        if (!RamFsChunkAt(Data, (ULONG)Offset)) {
            return FALSE;
        }
    }
    return TRUE;
}

NTSTATUS RamFsReadData(RAMFS_DATA *Data, ULONG Offset, PUCHAR Buffer, ULONG Length)
{
    for (const ULONG End = Offset + Length; Offset < End;) {
        const ULONG Part = min(End - Offset, ChunkSize - Offset % ChunkSize);
        const NTSTATUS Status = Data->Volume->Fat ? RamFsLoadChunk(Data, Offset) : STATUS_SUCCESS;
        const RAMFS_CHUNK *Chunk = RamFsChunkAt(Data, Offset);

        if (!NT_SUCCESS(Status)) {
            return Status;
        }
        if (Chunk) {
            RtlCopyMemory(Buffer, Chunk->Bytes + Offset % ChunkSize, Part);
        } else {
            RamFsReadStored(Data, Offset, Buffer, Part);
        }
        Offset += Part;
        Buffer += Part;
    }
    return STATUS_SUCCESS;
}

NTSTATUS RamFsWriteData(RAMFS_DATA *Data, ULONG Offset, const UCHAR *Buffer, ULONG Length)
{
    for (const ULONG End = Offset + Length; Offset < End;) {
        const ULONG Part = min(End - Offset, ChunkSize - Offset % ChunkSize);
        const NTSTATUS Status = RamFsLoadChunk(Data, Offset);

        if (!NT_SUCCESS(Status)) {
            return Status;
        }
        RAMFS_CHUNK *Chunk = RamFsChunkAt(Data, Offset);

        Data->Changed = Chunk->IsChanged = TRUE;
        RtlCopyMemory(Chunk->Bytes + Offset % ChunkSize, Buffer, Part);
        Offset += Part;
        Buffer += Part;
    }
    return STATUS_SUCCESS;
}
