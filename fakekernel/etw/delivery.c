/* An event's way from its writer to a logger's callback, with no lock and no allocation. */
#include "fakekernel/etw/internal.h"

enum {
    ChunksPerBank = 32, /* the bits of a word */
    ChunkSize = EtwpBankSize / ChunksPerBank,
};

typedef struct _ETW_RESERVATION {
    _Atomic ULONG *Used;
    ULONG Chunks;
    PUCHAR Start; /* NULL if there is no room */
} ETW_RESERVATION;

/* The first look keeps those who come late out of the count, so that it does reach zero. */
BOOLEAN EtwpEnterGate(ETW_GATE *Gate)
{
    if (!Gate->IsOpen) {
        return FALSE;
    }
    KiHoldThread();
    Gate->Users++;
    if (!Gate->IsOpen) {
        EtwpLeaveGate(Gate);
        return FALSE;
    }
    return TRUE;
}

VOID EtwpLeaveGate(ETW_GATE *Gate)
{
    Gate->Users--;
    KiReleaseThread();
}

VOID EtwpCloseGate(ETW_GATE *Gate)
{
    Gate->IsOpen = FALSE;
    while (Gate->Users != 0) {
        KiSleepBriefly();
    }
}

/* First fit, which leaves the later banks whole for large events. */
static ETW_RESERVATION EtwpReserve(ETW_ARENA *Arena, ULONG Size)
{
    const ULONG Count = (Size + ChunkSize - 1) / ChunkSize;

    for (SIZE_T Bank = 0; Bank < EtwpArenaBanks; Bank++) {
        ULONG Used = Arena->Used[Bank];

        for (SIZE_T First = 0; First + Count <= ChunksPerBank;) {
            const ULONG Chunks = MAXULONG >> (ChunksPerBank - Count) << First;

            if (Used & Chunks) {
                First++;
            } else if (atomic_compare_exchange_strong(&Arena->Used[Bank], &Used, Used | Chunks)) {
                return (ETW_RESERVATION){&Arena->Used[Bank], Chunks,
                                         Arena->Banks + Bank * EtwpBankSize + First * ChunkSize};
            }
        }
    }
    return (ETW_RESERVATION){0};
}

/* Once it has room, an event's first field is its measured size: a source may grow meanwhile. */
VOID EtwpAppend(ETW_CURSOR *Cursor, const VOID *Data, SIZE_T Size)
{
    if (Cursor->Start && range_fits(Cursor->Size, Size, *(const USHORT *)Cursor->Start)) {
        RtlCopyMemory(Cursor->Start + Cursor->Size, Data, Size);
    }
    Cursor->Size += min(Size, EtwpMaxEventSize + 1U);
}

VOID EtwpAppendHeader(ETW_CURSOR *Cursor, const VOID *Header, SIZE_T Size)
{
    EtwpAppend(Cursor, (const USHORT *)Header + 1, Size - sizeof(USHORT));
}

static MAY_FAULT VOID EtwpCallBuilder(ETW_BUILDER *Build, ETW_CURSOR *Cursor, const VOID *Source)
{
    Build(Cursor, Source);
}

/* An exception must not leave with the gate entered. */
static NTSTATUS EtwpBuild(ETW_BUILDER *Build, ETW_CURSOR *Cursor, const VOID *Source)
{
    __try {
        EtwpCallBuilder(Build, Cursor, Source);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return Cursor->Size > EtwpMaxEventSize ? STATUS_BUFFER_OVERFLOW : STATUS_SUCCESS;
}

static NTSTATUS EtwpDeliver(WMI_LOGGER_CONTEXT *Logger, const GUID *Provider, ETW_BUILDER *Build,
                            const VOID *Source, USHORT Size)
{
    const ETW_RESERVATION Room = EtwpReserve(&Logger->Arena, Size);

    if (!Room.Start) {
        return STATUS_NO_MEMORY;
    }
    *(PUSHORT)Room.Start = Size;
    const NTSTATUS Status = EtwpBuild(Build, &(ETW_CURSOR){Room.Start, sizeof(Size)}, Source);

    if (NT_SUCCESS(Status) && EtwpEnterGate(&Logger->Callers)) {
        __try {
            Logger->Callback(Room.Start, Size, Provider, Logger->CallbackContext);
        } __except (KiFatalFilter(GetExceptionInformation())) {
        }
        EtwpLeaveGate(&Logger->Callers);
    }
    *Room.Used &= ~Room.Chunks;
    return Status;
}

NTSTATUS EtwpLogEvent(WMI_LOGGER_CONTEXT *Logger, const GUID *Provider, ETW_BUILDER *Build,
                      const VOID *Source)
{
    ETW_CURSOR Measure = {.Size = sizeof(USHORT)};
    NTSTATUS Status = EtwpBuild(Build, &Measure, Source);

    if (NT_SUCCESS(Status)) {
        Status = EtwpDeliver(Logger, Provider, Build, Source, (USHORT)Measure.Size);
    }
    if (NT_SUCCESS(Status)) {
        Logger->EventsLogged++;
    } else {
        Logger->EventsLost++;
    }
    return Status;
}
