/* What the files of this folder share. */
#pragma once

#include "cores/ipt/registers.h"
#include "fakekernel/ipt/ipt.h"

/* A buffer, and the state of the trace unit that writes to it. */
typedef struct _IPT_STREAM {
    union ipt_settings Settings;
    BOOLEAN IsLossless; /* It is no ring, and asks for a flush when half of it is full. */
    ULONG FirstFrame;   /* of its table, if it has one, and then of the buffer */
    PUCHAR Buffer;
    ULONG Size;

    /* These change only while no CPU writes to it. */
    ULONG Position;
    BOOLEAN HasStopped; /* in a range */
    BOOLEAN IsPaused;
    BOOLEAN IsHeld;
    struct {
        ULONG Use;
        ULONG64 First;
        ULONG64 Last;
    } Ranges[IPT_RANGE_COUNT];
} IPT_STREAM;

enum {
    IptLargestPlainRing = 0x8000
};

/* A small ring is one aligned range. A table lists any other buffer, which may lie anywhere. */
static inline BOOLEAN IptNeedsTable(ULONG Size)
{
    return Size > IptLargestPlainRing;
}

/* stream.c */
BOOLEAN IptAreSettingsValid(union ipt_settings Settings);
IPT_STREAM *IptCreateStream(union ipt_settings Settings, BOOLEAN IsLossless);
VOID IptDeleteStream(IPT_STREAM *Stream);
VOID IptEmptyStream(IPT_STREAM *Stream);
/* The header that goes before the first `size` bytes of its buffer. */
struct ipt_trace_entry IptDescribeStream(const IPT_STREAM *Stream, const KTHREAD *Thread);
VOID IptSendToHost(const IPT_STREAM *Stream, const KTHREAD *Thread, enum pt_occasion Occasion);

/* unit.c */
BOOLEAN IptIsPresent(VOID);
ULONG IptQueryTscRatio(VOID);
/* While a CPU has one of these, no thread is traced on it. */
extern IPT_STREAM *IptProcessorStreams[BOOT_MAX_CPUS];
/* These two are for the current CPU, whose interrupts are disabled. */
IPT_STREAM *IptStopUnit(VOID);
VOID IptStartUnit(const KTHREAD *Thread);
/* At PASSIVE_LEVEL: makes every CPU start or stop as its thread's stream now says. */
VOID IptRefreshUnits(VOID);
/* At PASSIVE_LEVEL. Between these two, no CPU writes to the stream. */
VOID IptHoldStream(IPT_STREAM *Stream);
VOID IptReleaseStream(IPT_STREAM *Stream);

/* session.c, at PASSIVE_LEVEL */
VOID IptInitializeSessions(VOID);
VOID IptLock(VOID);
VOID IptUnlock(VOID);
/* The rest need the lock. */
/* It takes over `File`, a kernel handle or NULL. */
NTSTATUS IptStartProcess(PEPROCESS Process, union ipt_settings Settings, HANDLE File);
NTSTATUS IptStopProcess(PEPROCESS Process);
NTSTATUS IptQueryProcess(const EPROCESS *Process, union ipt_settings *Settings);
/* Gives the size of the process's trace, and with a `Buffer` of that size the trace. */
NTSTATUS IptReadProcess(PEPROCESS Process, PUCHAR Buffer, ULONG Room, PULONG64 Size);
