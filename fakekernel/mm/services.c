/* The system services for virtual memory. */
#include "fakekernel/mm/services.h"
#include "fakekernel/ex/reply.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"

enum {
    MemoryBasicInformation = 0,
    MemoryMappedFilenameInformation = 2,
    MapProcess = 1,
    MapSystem = 2,
    MostZeroBits = 21,
};

NTSTATUS MiBeginRangeCall(MI_RANGE_CALL *Call, HANDLE Process, PVOID *Base, PSIZE_T Size)
{
    NTSTATUS Status = ExProbeCallerForWrite((PVOID)Base, sizeof(*Base), 1);

    *Call = (MI_RANGE_CALL){.CallersBase = Base, .CallersSize = Size};
    if (NT_SUCCESS(Status)) {
        Status = ExProbeCallerForWrite(Size, sizeof(*Size), 1);
    }
    if (NT_SUCCESS(Status)) {
        Status = ExCopyFromCaller((PVOID)&Call->Place.Base, (PVOID)Base, sizeof(*Base));
    }
    if (NT_SUCCESS(Status)) {
        Status = ExCopyFromCaller(&Call->Place.Size, Size, sizeof(*Size));
    }
    return NT_SUCCESS(Status) ? MiReferenceProcess(Process, PROCESS_VM_OPERATION, &Call->Process)
                              : Status;
}

/* The work is done, so it stands even if it has taken away the caller's own variables. */
NTSTATUS MiEndRangeCall(const MI_RANGE_CALL *Call, NTSTATUS Status)
{
    ObDereferenceObject(Call->Process);
    if (NT_SUCCESS(Status)) {
        ExCopyToCaller((PVOID)Call->CallersBase, (PVOID)&Call->Place.Base, sizeof(PVOID));
        ExCopyToCaller(Call->CallersSize, &Call->Place.Size, sizeof(SIZE_T));
    }
    return Status;
}

NTSTATUS MiReferenceProcess(HANDLE Handle, ACCESS_MASK Access, PEPROCESS *Process)
{
    return ObReferenceForCaller(Handle, Access, PspProcessTypePointer, (PVOID)Process);
}

/* A small value counts the high bits of 32 that must be zero. A large one is a mask. */
NTSTATUS MiApplyZeroBits(MI_PLACE *Place, ULONG_PTR ZeroBits)
{
    const ULONG AddressBits = 32;

    if (ZeroBits > MostZeroBits && (ZeroBits < AddressBits || sizeof(PVOID) == sizeof(ULONG))) {
        return STATUS_INVALID_PARAMETER;
    }
    if (ZeroBits != 0) {
        const ULONG64 Highest =
            ZeroBits < AddressBits ? MAXULONG >> ZeroBits : MAXULONG64 >> __builtin_clzll(ZeroBits);

        Place->Limit = (ULONG_PTR)min(Highest, ARCH_USER_PROBE_LIMIT - 1) + 1;
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtAllocateVirtualMemory(HANDLE ProcessHandle, PVOID *BaseAddress, ULONG_PTR ZeroBits,
                                       PSIZE_T RegionSize, ULONG AllocationType, ULONG Protect)
{
    MI_RANGE_CALL Call;
    NTSTATUS Status = MiBeginRangeCall(&Call, ProcessHandle, BaseAddress, RegionSize);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = MiApplyZeroBits(&Call.Place, ZeroBits);
    if (NT_SUCCESS(Status)) {
        Status = MiAllocateMemory(Call.Process, &Call.Place, AllocationType, Protect);
    }
    return MiEndRangeCall(&Call, Status);
}

NTSTATUS NTAPI NtFreeVirtualMemory(HANDLE ProcessHandle, PVOID *BaseAddress, PSIZE_T RegionSize,
                                   ULONG FreeType)
{
    MI_RANGE_CALL Call;
    const NTSTATUS Status = MiBeginRangeCall(&Call, ProcessHandle, BaseAddress, RegionSize);

    return NT_SUCCESS(Status)
               ? MiEndRangeCall(&Call, MiFreeMemory(Call.Process, &Call.Place, FreeType))
               : Status;
}

NTSTATUS NTAPI NtProtectVirtualMemory(HANDLE ProcessHandle, PVOID *BaseAddress, PSIZE_T RegionSize,
                                      ULONG NewProtect, PULONG OldProtect)
{
    MI_RANGE_CALL Call;
    ULONG Old;
    NTSTATUS Status = ExProbeCallerForWrite(OldProtect, sizeof(*OldProtect), 1);

    if (NT_SUCCESS(Status)) {
        Status = MiBeginRangeCall(&Call, ProcessHandle, BaseAddress, RegionSize);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = MiProtectMemory(Call.Process, &Call.Place, NewProtect, &Old);
    if (NT_SUCCESS(Status)) {
        ExCopyToCaller(OldProtect, &Old, sizeof(Old));
    }
    return MiEndRangeCall(&Call, Status);
}

static NTSTATUS MiHoldForCaller(HANDLE Process, PVOID *Base, PSIZE_T Size, ULONG MapType,
                                BOOLEAN Hold)
{
    MI_RANGE_CALL Call;

    if (MapType == 0 || MapType > (MapProcess | MapSystem)) {
        return STATUS_INVALID_PARAMETER;
    }
    const NTSTATUS Status = MiBeginRangeCall(&Call, Process, Base, Size);
    return NT_SUCCESS(Status) ? MiEndRangeCall(&Call, MiHoldMemory(Call.Process, &Call.Place, Hold))
                              : Status;
}

NTSTATUS NTAPI NtLockVirtualMemory(HANDLE ProcessHandle, PVOID *BaseAddress, PSIZE_T RegionSize,
                                   ULONG MapType)
{
    return MiHoldForCaller(ProcessHandle, BaseAddress, RegionSize, MapType, TRUE);
}

NTSTATUS NTAPI NtUnlockVirtualMemory(HANDLE ProcessHandle, PVOID *BaseAddress, PSIZE_T RegionSize,
                                     ULONG MapType)
{
    return MiHoldForCaller(ProcessHandle, BaseAddress, RegionSize, MapType, FALSE);
}

NTSTATUS NTAPI NtFlushVirtualMemory(HANDLE ProcessHandle, PVOID *BaseAddress, PSIZE_T RegionSize,
                                    PIO_STATUS_BLOCK IoStatus)
{
    MI_RANGE_CALL Call;
    IO_STATUS_BLOCK Result;
    NTSTATUS Status = ExProbeCallerForWrite(IoStatus, sizeof(*IoStatus), 1);

    if (NT_SUCCESS(Status)) {
        Status = MiBeginRangeCall(&Call, ProcessHandle, BaseAddress, RegionSize);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RtlZeroMemory(&Result, sizeof(Result));
    Result.Status = MiFlushView(Call.Process, &Call.Place);
    ExCopyToCaller(IoStatus, &Result, sizeof(Result));
    return MiEndRangeCall(&Call, Result.Status);
}

static NTSTATUS MiReplyWithRun(PEPROCESS Process, const VOID *Address, EX_REPLY *Reply)
{
    MEMORY_BASIC_INFORMATION Information;

    if (Reply->Room < sizeof(Information)) {
        return STATUS_INFO_LENGTH_MISMATCH;
    }
    MiQueryMemory(Process, Address, &Information);
    ExAppendReply(Reply, &Information, sizeof(Information));
    return Reply->Status;
}

static NTSTATUS MiReplyWithFileName(PEPROCESS Process, const VOID *Address, EX_REPLY *Reply)
{

    UNICODE_STRING Name;

    MiLockRegions();
    const MI_REGION *Region = MiFindRegion(MiSpaceOf(Process), Address);
    const BOOLEAN IsView = Region && Region->Section;
    PFILE_OBJECT File = IsView ? MmSectionFile(Region->Section) : NULL;
    if (File) {
        ObReferenceObject(File);
    }
    MiUnlockRegions();

    if (!File) {
        return IsView ? STATUS_FILE_INVALID : STATUS_INVALID_ADDRESS;
    }
    NTSTATUS Status = ObQueryFullName(File, &Name);
    ObDereferenceObject(File);
    if (NT_SUCCESS(Status)) {
        UNICODE_STRING Copy = {0};

        ExAppendReply(Reply, &Copy, sizeof(Copy));
        ExAppendString(Reply, &Name, &Copy);
        ExWriteReply(Reply, 0, &Copy, sizeof(Copy));
        Status = ExFinishReply(Reply, STATUS_BUFFER_OVERFLOW, NULL);
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}

NTSTATUS NTAPI NtQueryVirtualMemory(HANDLE ProcessHandle, PVOID BaseAddress,
                                    ULONG MemoryInformationClass, PVOID MemoryInformation,
                                    SIZE_T MemoryInformationLength, PSIZE_T ReturnLength)
{
    const ULONG Room = (ULONG)min(MemoryInformationLength, MAXULONG);
    EX_REPLY Reply = ExStartReply(MemoryInformation, Room, 0);
    PEPROCESS Process;

    if (!MiIsUserRange(BaseAddress, 1)) {
        return STATUS_INVALID_PARAMETER;
    }
    NTSTATUS Status =
        MiReferenceProcess(ProcessHandle, PROCESS_QUERY_LIMITED_INFORMATION, &Process);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (MemoryInformationClass == MemoryBasicInformation) {
        Status = MiReplyWithRun(Process, BaseAddress, &Reply);
    } else if (MemoryInformationClass == MemoryMappedFilenameInformation) {
        Status = MiReplyWithFileName(Process, BaseAddress, &Reply);
    } else {
        Status = STATUS_INVALID_INFO_CLASS;
    }
    ObDereferenceObject(Process);

    const SIZE_T Size = Reply.Size;
    return NT_ERROR(Status) ? Status : ExReturn(Status, ReturnLength, &Size, sizeof(Size));
}

static NTSTATUS MiCopyForCaller(HANDLE Handle, PVOID Remote, PVOID Local, SIZE_T Size,
                                PSIZE_T Result, MM_ACCESS Access)
{
    PEPROCESS Own = PsGetCurrentProcess();
    PEPROCESS Other;
    SIZE_T Copied;
    NTSTATUS Status = MiReferenceProcess(
        Handle, Access == MmWriteAccess ? PROCESS_VM_WRITE : PROCESS_VM_READ, &Other);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status =
        Access == MmWriteAccess
            ? MmCopyVirtualMemory(Own, Local, Other, Remote, Size, ExGetPreviousMode(), &Copied)
            : MmCopyVirtualMemory(Other, Remote, Own, Local, Size, ExGetPreviousMode(), &Copied);
    ObDereferenceObject(Other);

    const NTSTATUS Told = ExCopyToCallerIfAsked(Result, &Copied, sizeof(Copied));
    return NT_SUCCESS(Status) ? Told : Status;
}

NTSTATUS NTAPI NtReadVirtualMemory(HANDLE ProcessHandle, PVOID BaseAddress, PVOID Buffer,
                                   SIZE_T BufferSize, PSIZE_T NumberOfBytesRead)
{
    return MiCopyForCaller(ProcessHandle, BaseAddress, Buffer, BufferSize, NumberOfBytesRead,
                           MmReadAccess);
}

NTSTATUS NTAPI NtWriteVirtualMemory(HANDLE ProcessHandle, PVOID BaseAddress, PVOID Buffer,
                                    SIZE_T BufferSize, PSIZE_T NumberOfBytesWritten)
{
    return MiCopyForCaller(ProcessHandle, BaseAddress, Buffer, BufferSize, NumberOfBytesWritten,
                           MmWriteAccess);
}

/* The caches are coherent, but another CPU may have fetched ahead. An interrupt serializes it. */
NTSTATUS NTAPI NtFlushInstructionCache(HANDLE ProcessHandle, PVOID BaseAddress, SIZE_T Length)
{
    PEPROCESS Process;
    const NTSTATUS Status = MiReferenceProcess(ProcessHandle, PROCESS_VM_WRITE, &Process);

    if (NT_SUCCESS(Status)) {
        MiFlushSpace(MiSpaceOf(Process));
        ObDereferenceObject(Process);
    }
    return Status;
}
