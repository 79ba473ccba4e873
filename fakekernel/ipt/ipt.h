/* Collecting Intel PT, for threads or for events. Unless it is in use, a hook costs one test. */
#pragma once

#include "cores/control/pt.h"
#include "cores/ipt/windows.h"
#include "fakekernel/ps/ps.h"

/* device.c. The driver creates \Device\IPT, if the CPU has a trace unit. */
DRIVER_INITIALIZE IptDriverEntry;

/* unit.c */
extern BOOLEAN IptIsInUse;
/* Under the dispatcher lock. */
VOID IptSwitchThread(const KTHREAD *Next);
VOID IptInterrupt(KIRQL Interrupted);

/* session.c, at PASSIVE_LEVEL */
/* Traces every program from now on, and hands the buffers to the host. */
NTSTATUS IptTracePrograms(union ipt_settings Settings, BOOLEAN IsLossless);
VOID IptNoteNewProcess(PEPROCESS Process, const EPROCESS *Parent);
VOID IptNoteNewThread(PETHREAD Thread);
VOID IptNoteThreadExit(BOOLEAN EndsProcess);
/* With interrupts disabled: true if the current thread must not enter user mode before a flush. */
BOOLEAN IptIsFlushDue(VOID);
VOID IptFlush(VOID);

/* events.c */
extern ULONG IptEvents; /* a bit for each */
NTSTATUS IptTraceEvents(union ipt_settings Settings, ULONG Events);
VOID IptAttachToEvent(enum pt_occasion Event);

static inline VOID IptNoteEvent(enum pt_occasion Event)
{
    if (IptEvents >> Event & 1) {
        IptAttachToEvent(Event);
    }
}
