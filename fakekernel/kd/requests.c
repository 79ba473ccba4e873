/* What a debugger may ask of a kernel that has stopped. None of it can fault. */
#include "fakekernel/kd/target.h"
#include "fakekernel/mm/mm.h"

enum {
    BreakpointCount = 32,
    BreakpointByte = 0xcc,
    FreeBuild = 0xf,
    ProtocolVersion = 6,
};

ULONG KdpMemoryEnd;

static struct {
    ULONG_PTR Address; /* 0 if it is free */
    UCHAR Original;
} KdpBreakpoints[BreakpointCount];

/* Through the direct map, where code is writable. NULL unless it is RAM, and resident. */
static PUCHAR KdpFindByte(ULONG64 Address, BOOLEAN IsPhysical)
{
    if (!IsPhysical && !MmIsAddressValid((PVOID)(ULONG_PTR)Address)) {
        return NULL;
    }
    const ULONG64 Physical =
        IsPhysical ? Address : (ULONG64)MmGetPhysicalAddress((PVOID)(ULONG_PTR)Address).QuadPart;

    return Physical < KdpMemoryEnd ? MiDirectAddress(Physical) : NULL;
}

/* Stops at the first byte that it cannot reach, and then returns FALSE. */
static BOOLEAN KdpTransfer(struct kd_manipulation *Reply, PUCHAR Bytes, ULONG Room)
{
    const ULONG Size = min(Room, Reply->memory.size);

    for (Reply->memory.done = 0; Reply->memory.done < Size; Reply->memory.done++) {
        PUCHAR Place =
            KdpFindByte(Reply->memory.address + Reply->memory.done, Reply->api == KD_READ_PHYSICAL);

        if (!Place) {
            return FALSE;
        }
        if (Reply->api == KD_WRITE_MEMORY) {
            *Place = *Bytes++;
        } else {
            *Bytes++ = *Place;
        }
    }
    return TRUE;
}

static ULONG KdpFindBreakpoint(ULONG_PTR Address)
{
    ULONG Index = 0;

    while (Index < BreakpointCount && KdpBreakpoints[Index].Address != Address) {
        Index++;
    }
    return Index;
}

BOOLEAN KdpHasBreakpointAt(ULONG_PTR Address)
{
    return KdpFindBreakpoint(Address) < BreakpointCount;
}

static BOOLEAN KdpSetBreakpoint(struct kd_manipulation *Reply)
{
    const ULONG_PTR Address = (ULONG_PTR)Reply->breakpoint.address;
    const ULONG Index = KdpFindBreakpoint(0);
    PUCHAR Place = KdpFindByte(Address, FALSE);

    if (!Place || Index == BreakpointCount || KdpHasBreakpointAt(Address)) {
        return FALSE;
    }
    KdpBreakpoints[Index].Address = Address;
    KdpBreakpoints[Index].Original = *Place;
    *Place = BreakpointByte;
    Reply->breakpoint.handle = Index + 1;
    return TRUE;
}

static BOOLEAN KdpClearBreakpoint(ULONG Handle)
{
    if (Handle - 1 >= BreakpointCount || KdpBreakpoints[Handle - 1].Address == 0) {
        return FALSE;
    }
    PUCHAR Place = KdpFindByte(KdpBreakpoints[Handle - 1].Address, FALSE);

    if (Place && *Place == BreakpointByte) { /* Its driver may have gone. */
        *Place = KdpBreakpoints[Handle - 1].Original;
    }
    KdpBreakpoints[Handle - 1].Address = 0;
    return TRUE;
}

/* The start of wdbgexts.h's KDDEBUGGER_DATA64, and zeros for the rest of what debuggers read. */
static struct {
    LIST_ENTRY Link;
    UCHAR Padding[16 - sizeof(LIST_ENTRY)];
    CHAR Tag[4];
    ULONG Size;
    ULONG64 KernelBase;
    UCHAR Unused[0x16];
    USHORT HasPae;
    ULONG64 Dispatchers[2];
    ULONG64 ModuleList;
    UCHAR Rest[0x300];
} KdpData = {.Tag = "KDBG", .Size = sizeof(KdpData), .HasPae = TRUE};
static STATIC_LIST(KdpDataList);

static struct kd_version KdpDescribeVersion(VOID)
{
    const MM_IMAGE *Kernel = MmKernelImage();

    if (IsListEmpty(&KdpDataList)) {
        KdpData.KernelBase = KdpWiden((ULONG_PTR)Kernel->Base);
        KdpData.ModuleList = KdpWiden((ULONG_PTR)&PsLoadedModuleList);
        InsertTailList(&KdpDataList, &KdpData.Link);
    }
    return (struct kd_version){
        .major = FreeBuild,
        .build = NtBuild,
        .protocol = ProtocolVersion,
        .flags = KD_MULTIPROCESSOR | KD_HAS_DATA |
                 (sizeof(PVOID) == sizeof(ULONG64) ? KD_64_BIT_POINTERS : 0),
        .machine = Kernel->Pe.file->machine,
        .kernel_base = KdpData.KernelBase,
        .module_list = KdpData.ModuleList,
        .debugger_data = KdpWiden((ULONG_PTR)&KdpDataList),
    };
}

/* Only the CPU that has stopped has a context to give. */
VOID KdpServeRequest(PCONTEXT Context)
{
    struct kd_manipulation *Reply = &KdpLink.out.manipulation;
    PUCHAR Input = KdpLink.in.bytes + sizeof(*Reply);
    PUCHAR Output = KdpLink.out.bytes + sizeof(*Reply);
    const ULONG InputSize = max(KdpLink.in.header.size, sizeof(*Reply)) - sizeof(*Reply);
    const BOOLEAN IsOwn = KdpLink.in.manipulation.processor == KeGetCurrentProcessorNumber();
    ULONG OutputSize = 0;
    BOOLEAN IsDone = TRUE;

    *Reply = KdpLink.in.manipulation;
    if (Reply->api == KD_READ_MEMORY || Reply->api == KD_READ_PHYSICAL) {
        IsDone = KdpTransfer(Reply, Output, KD_MAX_TRANSFER);
        OutputSize = Reply->memory.done;
    } else if (Reply->api == KD_WRITE_MEMORY) {
        IsDone = KdpTransfer(Reply, Input, InputSize);
    } else if (Reply->api == KD_GET_CONTEXT && IsOwn) {
        OutputSize = sizeof(*Context);
        RtlCopyMemory(Output, Context, OutputSize);
    } else if (Reply->api == KD_SET_CONTEXT && IsOwn && InputSize >= sizeof(*Context)) {
        RtlCopyMemory(Context, Input, sizeof(*Context));
    } else if (Reply->api == KD_SET_BREAKPOINT) {
        IsDone = KdpSetBreakpoint(Reply);
    } else if (Reply->api == KD_GET_VERSION) {
        Reply->version = KdpDescribeVersion();
    } else {
        IsDone = Reply->api == KD_CLEAR_BREAKPOINT && KdpClearBreakpoint(Reply->cleared_handle);
    }
    Reply->status = IsDone ? STATUS_SUCCESS : KD_STATUS_UNSUCCESSFUL;
    KdpLink.out.header.type = KD_MANIPULATE;
    KdpLink.out.header.size = (USHORT)(sizeof(*Reply) + OutputSize);
}
