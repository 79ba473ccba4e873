/* Microsoft-Windows-Kernel-Process, with the fields of its events' version 0. */
#include "fakekernel/etw/internal.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ob/ob.h"

/* An event's id is also its task. */
enum {
    ProcessStart = 1,
    ProcessStop,
    ThreadStart,
    ThreadStop,
    ImageLoad,
    ImageUnload,
};

enum {
    AnalyticChannel = 16,
    OpcodeInfo = 0,
    OpcodeStart = 1,
    OpcodeStop = 2,
    KeywordProcess = 0x10,
    KeywordThread = 0x20,
    KeywordImage = 0x40,
    ElevationTypeDefault = 1,
};

typedef struct {
    ULONG ProcessId;
    LONGLONG CreateTime;
    ULONG ParentProcessId;
    ULONG SessionId;
} WIRE_FORMAT PROCESS_START_FIELDS;

typedef struct {
    ULONG ProcessId;
    LONGLONG CreateTime;
    LONGLONG ExitTime;
    NTSTATUS ExitCode;
    ULONG TokenElevationType;
    ULONG HandleCount;
    ULONG64 CommitCharge;
    ULONG64 CommitPeak;
} WIRE_FORMAT PROCESS_STOP_FIELDS;

typedef struct {
    ULONG ProcessId;
    ULONG ThreadId;
    PVOID StackBase;
    PVOID StackLimit;
    PVOID UserStackBase;
    PVOID UserStackLimit;
    PVOID StartAddr;
    PVOID Win32StartAddr;
    PVOID TebBase;
} WIRE_FORMAT THREAD_FIELDS;

typedef struct {
    PVOID ImageBase;
    SIZE_T ImageSize;
    ULONG ProcessId;
    ULONG ImageCheckSum;
    ULONG TimeDateStamp;
    ULONG_PTR DefaultBase;
} WIRE_FORMAT IMAGE_FIELDS;

ETW_REG_ENTRY EtwpProcessProvider = {
    .Guid = {0x22fb2cd6, 0x0e7b, 0x422b, {0xa0, 0xc7, 0x2f, 0xad, 0x1f, 0xd0, 0xe7, 0x16}},
};

static BOOLEAN EtwpIsWanted(ULONG64 Keyword)
{
    return EtwpProcessProvider.LoggerMask != 0 &&
           EtwProviderEnabled((ULONG_PTR)&EtwpProcessProvider, ETW_LEVEL_INFORMATION, Keyword);
}

/* The name follows the fields, and is ended by a NUL of `CharacterSize`. */
static VOID EtwpWriteKernelEvent(USHORT Id, const VOID *Fields, ULONG Size, const VOID *Name,
                                 ULONG NameSize, ULONG CharacterSize)
{
    static const struct {
        UCHAR Opcode;
        UCHAR Keyword;
    } Kinds[] = {
        [ProcessStart] = {OpcodeStart, KeywordProcess},
        [ProcessStop] = {OpcodeStop, KeywordProcess},
        [ThreadStart] = {OpcodeStart, KeywordThread},
        [ThreadStop] = {OpcodeStop, KeywordThread},
        [ImageLoad] = {OpcodeInfo, KeywordImage},
        [ImageUnload] = {OpcodeInfo, KeywordImage},
    };
    const EVENT_DESCRIPTOR Descriptor = {
        .Id = Id,
        .Channel = AnalyticChannel,
        .Level = ETW_LEVEL_INFORMATION,
        .Opcode = Kinds[Id].Opcode,
        .Task = Id,
        .Keyword = Kinds[Id].Keyword,
    };
    EVENT_DATA_DESCRIPTOR Data[] = {
        etw_data(Fields, Size, EVENT_DATA_DESCRIPTOR_TYPE_NONE),
        etw_data(Name, NameSize, EVENT_DATA_DESCRIPTOR_TYPE_NONE),
        etw_data(L"", CharacterSize, EVENT_DATA_DESCRIPTOR_TYPE_NONE),
    };

    EtwWrite((ULONG_PTR)&EtwpProcessProvider, &Descriptor, NULL, COUNT_OF(Data), Data);
}

VOID EtwTraceProcessStart(const EPROCESS *Process)
{
    if (!EtwpIsWanted(KeywordProcess)) {
        return;
    }
    const PROCESS_START_FIELDS Fields = {
        .ProcessId = HandleToUlong(Process->Id),
        .CreateTime = Process->CreateTime.QuadPart,
        .ParentProcessId = HandleToUlong(Process->ParentId),
    };

    EtwpWriteKernelEvent(ProcessStart, &Fields, sizeof(Fields), Process->ImagePath.Buffer,
                         Process->ImagePath.Length, sizeof(WCHAR));
}

VOID EtwTraceProcessStop(PEPROCESS Process)
{
    if (!EtwpIsWanted(KeywordProcess)) {
        return;
    }
    const PROCESS_STOP_FIELDS Fields = {
        .ProcessId = HandleToUlong(Process->Id),
        .CreateTime = Process->CreateTime.QuadPart,
        .ExitTime = Process->ExitTime.QuadPart,
        .ExitCode = Process->ExitStatus,
        .TokenElevationType = ElevationTypeDefault,
        .HandleCount = ObCountHandles(Process),
    };
    const SIZE_T Length = strnlen(Process->ImageFileName, sizeof(Process->ImageFileName));

    EtwpWriteKernelEvent(ProcessStop, &Fields, sizeof(Fields), Process->ImageFileName,
                         (ULONG)Length, sizeof(CHAR));
}

VOID EtwTraceThread(const ETHREAD *Thread, BOOLEAN Started)
{
    if (!EtwpIsWanted(KeywordThread)) {
        return;
    }
    const KTHREAD *Tcb = &Thread->Tcb;
    const THREAD_FIELDS Fields = {
        .ProcessId = HandleToUlong(Tcb->Cid.UniqueProcess),
        .ThreadId = HandleToUlong(Tcb->Cid.UniqueThread),
        .StackBase = Tcb->Stack.Base,
        .StackLimit = (PUCHAR)Tcb->Stack.Base - Tcb->Stack.Size,
        .UserStackBase = Thread->UserStack,
        .UserStackLimit = Thread->UserStackAllocation,
        .StartAddr = (PVOID)Thread->StartRoutine,
        .Win32StartAddr = (PVOID)Thread->StartRoutine,
        .TebBase = Tcb->Teb,
    };

    EtwpWriteKernelEvent(Started ? ThreadStart : ThreadStop, &Fields, sizeof(Fields), "", 0, 0);
}

static VOID EtwpTraceImage(HANDLE ProcessId, const struct pe_image *Pe, PVOID Base,
                           PCUNICODE_STRING Name, BOOLEAN Loaded)
{
    const IMAGE_FIELDS Fields = {
        .ImageBase = Base,
        .ImageSize = Pe->optional->image_size,
        .ProcessId = HandleToUlong(ProcessId),
        .ImageCheckSum = Pe->optional->checksum,
        .TimeDateStamp = Pe->file->timestamp,
        .DefaultBase = (ULONG_PTR)Pe->preferred_base,
    };

    EtwpWriteKernelEvent(Loaded ? ImageLoad : ImageUnload, &Fields, sizeof(Fields), Name->Buffer,
                         Name->Length, sizeof(WCHAR));
}

VOID EtwTraceSystemImage(const MM_IMAGE *Image, BOOLEAN Loaded)
{
    if (EtwpIsWanted(KeywordImage)) {
        EtwpTraceImage(NULL, &Image->Pe, Image->Base, &Image->FullName, Loaded);
    }
}

VOID EtwTraceUserImage(const EPROCESS *Process, PVOID Section, PVOID Base, BOOLEAN Loaded)
{
    if (!EtwpIsWanted(KeywordImage)) {
        return;
    }
    PFILE_OBJECT File = MmSectionFile(Section);
    UNICODE_STRING Name = {0};

    if (File) {
        ObQueryFullName(File, &Name);
    }
    EtwpTraceImage(Process->Id, MmSectionImage(Section), Base, &Name, Loaded);
    RtlFreeUnicodeString(&Name);
}
