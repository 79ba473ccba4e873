/* A ring for each CPU, which starts afresh with each switch of threads, and goes with events. */
#include "fakekernel/ipt/stream.h"

ULONG IptEvents;

NTSTATUS IptTraceEvents(union ipt_settings Settings, ULONG Events)
{
    if (!IptIsPresent()) {
        return STATUS_NOT_SUPPORTED;
    }
    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        IptProcessorStreams[Number] = IptCreateStream(Settings, FALSE);
        if (!IptProcessorStreams[Number]) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
    }
    IptRefreshUnits();
    IptEvents = Events;
    return STATUS_SUCCESS;
}

VOID IptAttachToEvent(enum pt_occasion Event)
{
    const BOOLEAN Enabled = KiDisableInterrupts();
    const IPT_STREAM *Stream = IptStopUnit();

    if (Stream) {
        IptSendToHost(Stream, KeGetCurrentThread(), Event);
        IptStartUnit(KeGetCurrentThread());
    }
    KiRestoreInterrupts(Enabled);
}
