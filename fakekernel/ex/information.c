/* NtQuerySystemInformation. The DDK headers lack its classes and their layouts. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/ex/reply.h"
#include "fakekernel/ex/verifier.h"
#include "fakekernel/io/io.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/loader.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ntdll/environment.h"
#include "fakekernel/ps/ps.h"

#include "cores/ports/nt/ddk/modules.h"
#include "cores/ports/nt/ddk/threads.h"

enum {
    SystemBasicInformation = 0,
    SystemProcessorInformation = 1,
    SystemTimeOfDayInformation = 3,

    SystemKernelDebuggerInformation = 35,
    SystemRangeStartInformation = 50,
};

typedef struct _SYSTEM_BASIC_INFORMATION {
    ULONG Reserved;
    ULONG TimerResolution;
    ULONG PageSize;
    ULONG NumberOfPhysicalPages;
    ULONG LowestPhysicalPageNumber;
    ULONG HighestPhysicalPageNumber;
    ULONG AllocationGranularity;
    ULONG_PTR MinimumUserModeAddress;
    ULONG_PTR MaximumUserModeAddress;
    KAFFINITY ActiveProcessorsAffinityMask;
    CCHAR NumberOfProcessors;
} SYSTEM_BASIC_INFORMATION;
_Static_assert(sizeof(SYSTEM_BASIC_INFORMATION) == BY_ARCHITECTURE(0x2c, 0x40), "basic");

typedef struct _SYSTEM_PROCESSOR_INFORMATION {
    USHORT ProcessorArchitecture;
    USHORT ProcessorLevel;
    USHORT ProcessorRevision;
    USHORT MaximumProcessors;
    ULONG ProcessorFeatureBits;
} SYSTEM_PROCESSOR_INFORMATION;

typedef struct _SYSTEM_TIMEOFDAY_INFORMATION {
    LARGE_INTEGER BootTime;
    LARGE_INTEGER CurrentTime;
    LARGE_INTEGER TimeZoneBias;
    ULONG TimeZoneId;
    ULONG Reserved;
    ULONGLONG BootTimeBias;
    ULONGLONG SleepTimeBias;
} SYSTEM_TIMEOFDAY_INFORMATION;

static VOID ExpAppendBasics(EX_REPLY *Reply)
{
    SYSTEM_BASIC_INFORMATION Basic;

    RtlZeroMemory(&Basic, sizeof(Basic));
    Basic.TimerResolution = KeQueryTimeIncrement();
    Basic.PageSize = PAGE_SIZE;
    Basic.NumberOfPhysicalPages = SharedUserData->NumberOfPhysicalPages;
    Basic.HighestPhysicalPageNumber = Basic.NumberOfPhysicalPages - 1;
    Basic.AllocationGranularity = MmAllocationGranularity;
    Basic.MinimumUserModeAddress = MmAllocationGranularity;
    Basic.MaximumUserModeAddress = ARCH_USER_PROBE_LIMIT - 1;
    Basic.ActiveProcessorsAffinityMask = KiAllProcessors();
    Basic.NumberOfProcessors = KeNumberProcessors;
    ExAppendReply(Reply, &Basic, sizeof(Basic));
}

static VOID ExpAppendProcessor(EX_REPLY *Reply)
{
    int Registers[4];

    __cpuid(Registers, 1);
    const ULONG Signature = Registers[0];
    const ULONG Family = Signature >> 8 & 0xf;
    const ULONG Model = (Signature >> 4 & 0xf) | (Signature >> 12 & 0xf0);
    const SYSTEM_PROCESSOR_INFORMATION Processor = {
        .ProcessorArchitecture = EX_PROCESSOR_ARCHITECTURE,
        .ProcessorLevel = (USHORT)(Family + (Family == 0xf ? Signature >> 20 & 0xff : 0)),
        .ProcessorRevision = (USHORT)(Model << 8 | (Signature & 0xf)),
        .MaximumProcessors = (USHORT)KeNumberProcessors,
    };
    ExAppendReply(Reply, &Processor, sizeof(Processor));
}

/* A caller may ask for only the first fields. */
static VOID ExpAppendTimeOfDay(EX_REPLY *Reply)
{
    SYSTEM_TIMEOFDAY_INFORMATION Time = {0};

    KeQuerySystemTime(&Time.CurrentTime);
    Time.BootTime.QuadPart = Time.CurrentTime.QuadPart - (LONGLONG)KiDueTime(Time.CurrentTime);
    ExAppendReply(Reply, &Time, Reply->Room ? min(Reply->Room, sizeof(Time)) : sizeof(Time));
}

static VOID ExpAppendThread(EX_REPLY *Reply, const ETHREAD *Thread)
{
    enum {
        Ready = 1,
        Running = 2,
        Waiting = 5,
    };
    const KTHREAD *Tcb = &Thread->Tcb;
    SYSTEM_THREAD_INFORMATION Entry;

    RtlZeroMemory(&Entry, sizeof(Entry));
    Entry.KernelTime.QuadPart = (LONGLONG)Tcb->RunTime;
    Entry.CreateTime = Thread->CreateTime;
    Entry.StartAddress = (PVOID)Thread->StartRoutine;
    Entry.ClientId = Tcb->Cid;
    Entry.Priority = Entry.BasePriority = Tcb->Priority;
    Entry.ContextSwitches = Tcb->ContextSwitches;
    Entry.ThreadState = Tcb->ReadyListEntry.Flink ? Ready : Running;
    if (Tcb->Waiting) {
        Entry.ThreadState = Waiting;
    }
    ExAppendReply(Reply, &Entry, sizeof(Entry));
}

static VOID ExpAppendImageName(EX_REPLY *Reply, PEPROCESS Process, PUNICODE_STRING Copy)
{
    static const UNICODE_STRING System = RTL_CONSTANT_STRING(L"System");
    const UNICODE_STRING Name =
        Process->ImagePath.Length != 0 ? IoLastComponent(&Process->ImagePath) : System;

    ExAppendString(Reply, &Name, Copy);
}

/* Returns where the entry starts. It leads on to the next. */
static ULONG ExpAppendProcess(EX_REPLY *Reply, PEPROCESS Process)
{
    const ULONG Start = Reply->Size;
    SYSTEM_PROCESS_INFORMATION Entry;

    RtlZeroMemory(&Entry, sizeof(Entry));
    Reply->Size += sizeof(Entry);
    FOR_EACH_THREAD (Thread, Process) {
        if (Thread->Tcb.Header.SignalState == 0) {
            ExpAppendThread(Reply, Thread);
            Entry.NumberOfThreads++;
            Entry.KernelTime.QuadPart += (LONGLONG)Thread->Tcb.RunTime;
        }
    }
    ExpAppendImageName(Reply, Process, &Entry.ImageName);
    Reply->Size = (ULONG)ALIGN_UP_BY(Reply->Size, sizeof(ULONG64));
    Entry.NextEntryOffset = Reply->Size - Start;
    Entry.CreateTime = Process->CreateTime;
    Entry.BasePriority = Process->Pcb.BasePriority;
    Entry.UniqueProcessId = Process->Id;
    Entry.InheritedFromUniqueProcessId = Process->ParentId;
    Entry.HandleCount = ObCountHandles(Process);
    ExWriteReply(Reply, Start, &Entry, sizeof(Entry));
    return Start;
}

/* As on Windows, the list starts with the idle process, which has no name. */
static VOID ExpAppendProcesses(EX_REPLY *Reply)
{
    static const SYSTEM_PROCESS_INFORMATION Idle = {.NextEntryOffset = sizeof(Idle)};
    ULONG Last = 0;

    ExAppendReply(Reply, &Idle, sizeof(Idle));
    for (PEPROCESS Process = NULL; (Process = PsGetNextProcess(Process)) != NULL;) {
        if (Process->Pcb.Header.SignalState == 0) {
            Last = ExpAppendProcess(Reply, Process);
        }
    }
    ExWriteReply(Reply, Last, &(ULONG){0}, sizeof(ULONG));
}

static VOID ExpAppendModules(EX_REPLY *Reply)
{
    ULONG Count = 0;

    Reply->Size = offsetof(SYSTEM_MODULES, Modules);
    MiLockLoader();
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        SYSTEM_MODULE Module = {
            .Base = Image->Base,
            .Size = Image->Size,
            .LoadOrder = (USHORT)Count++,
            .LoadCount = 1,
            .NameOffset = (USHORT)(Image->BaseName.Buffer - Image->FullName.Buffer),
        };
        ANSI_STRING Path;

        RtlInitEmptyAnsiString(&Path, Module.Path, sizeof(Module.Path));
        RtlUnicodeStringToAnsiString(&Path, &Image->FullName, FALSE);
        ExAppendReply(Reply, &Module, sizeof(Module));
    }
    MiUnlockLoader();
    ExWriteReply(Reply, 0, &Count, sizeof(Count));
}

NTSTATUS NTAPI NtQuerySystemInformation(ULONG Class, PVOID Buffer, ULONG Room, PULONG Needed)
{
    EX_REPLY Reply = ExStartReply(Buffer, Room, 0);

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlZwPassive, NULL);
    switch (Class) {
    case SystemBasicInformation:
        ExpAppendBasics(&Reply);
        break;
    case SystemProcessorInformation:
        ExpAppendProcessor(&Reply);
        break;
    case SystemTimeOfDayInformation:
        ExpAppendTimeOfDay(&Reply);
        break;
    case SystemProcessInformation:
        ExpAppendProcesses(&Reply);
        break;
    case SystemModuleInformation:
        ExpAppendModules(&Reply);
        break;
    case SystemKernelDebuggerInformation:
        ExAppendReply(&Reply, &SharedUserData->KdDebuggerEnabled, sizeof(BOOLEAN));
        ExAppendReply(&Reply, &KdpDebuggerNotPresent, sizeof(BOOLEAN));
        break;
    case SystemRangeStartInformation:
        ExAppendReply(&Reply, &(ULONG_PTR){ARCH_SYSTEM_RANGE}, sizeof(PVOID));
        break;
    default:
        return STATUS_INVALID_INFO_CLASS;
    }
    return ExFinishReply(&Reply, STATUS_INFO_LENGTH_MISMATCH, Needed);
}
