/* Calling a system service by its number, for user mode and for the Zw exports. */
#include "fakekernel/ke/service.h"

#include "cores/ports/nt/ddk/service_table.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/services.h"
#include "fakekernel/trace/trace.h"

static const UCHAR KiArgumentCounts[] = {
#define SERVICE(...) SERVICE_ARGUMENT_COUNT(__VA_ARGS__),
#include "fakekernel/services.inc"
};

#ifdef _X86_
static const UCHAR KiArgumentTable[] = {
#define SERVICE(...) SERVICE_ARGUMENT_COUNT(__VA_ARGS__) * sizeof(ULONG),
#include "fakekernel/services.inc"
};

const KSERVICE_TABLE_DESCRIPTOR KeServiceDescriptorTable[2] = {
    {KiServiceTable, NULL, COUNT_OF(KiArgumentTable), KiArgumentTable}};
#endif

LONG KiServiceArgumentCount(ULONG Number)
{
    return Number < COUNT_OF(KiArgumentCounts) ? KiArgumentCounts[Number] : -1;
}

NTSTATUS KiDispatchService(ULONG Number, const ULONG_PTR *Arguments, KPROCESSOR_MODE Mode)
{
    PKTHREAD Thread = KeGetCurrentThread();
    const KPROCESSOR_MODE Previous = Thread->PreviousMode;

    Thread->PreviousMode = Mode;
    IptNoteEvent(PT_AT_SYSTEM_CALL_ENTER);
    const NTSTATUS Status =
        KiDynamicTraceMask & KiTraceSystemServices
            ? KiTrackSystemCall(Number, Arguments)
            : KiCallService(KiServiceTable[Number], Arguments, KiArgumentCounts[Number]);
    IptNoteEvent(PT_AT_SYSTEM_CALL_EXIT);
    Thread->PreviousMode = Previous;
    if (Mode == UserMode) {
        KiCheckServiceReturn(KiServiceTable[Number]);
    }
    return Status;
}
