/* Requests: the IRPs that the I/O manager builds, and finishes once drivers have completed them. */
#pragma once

#include "fakekernel/io/io.h"

/* What a completion port holds. */
typedef struct _IOP_PACKET {
    LIST_ENTRY Link;
    PVOID Key;
    PVOID Context;
    IO_STATUS_BLOCK IoStatus;
    PVOID Block; /* the pool that it lies in */
} IOP_PACKET;

/* It follows a request's stack locations. */
typedef struct _IOP_REQUEST {
    PIRP Irp;
    PKTHREAD Thread;
    LIST_ENTRY FileLink;
    ULONG OutputSize;       /* the most that may be copied back from the system buffer */
    UNICODE_STRING Pattern; /* of a directory query, in pool */
    PKEVENT Sender;   /* If set, the sender waits for this, and then finishes the request itself. */
    PKEVENT Finished; /* for an exiting thread */
    IOP_PACKET Packet;
} IOP_REQUEST;

typedef struct _IOP_CONTROL {
    ULONG Code;
    PVOID Input;
    ULONG InputSize;
    PVOID Output;
    ULONG OutputSize;
} IOP_CONTROL;

/* irp.c */
PIRP IopAllocateRequest(const DEVICE_OBJECT *Device, UCHAR Major, KPROCESSOR_MODE Mode);
/* NULL for an IRP that a driver has allocated or initialized. */
IOP_REQUEST *IopRequestOf(const IRP *Irp);

/* buffer.c. The caller has probed what belongs to user mode. */
NTSTATUS IopCopy(PVOID To, const VOID *From, SIZE_T Size);
/* A system buffer that starts as `Input`, and is copied to `Output` at the end. */
NTSTATUS IopAttachSystemBuffer(PIRP Irp, const VOID *Input, ULONG InputSize, PVOID Output,
                               ULONG OutputSize);
/* By the method that the device asks for. */
NTSTATUS IopAttachBuffer(PIRP Irp, const DEVICE_OBJECT *Device, PVOID Buffer, ULONG Length,
                         LOCK_OPERATION Operation);
/* These fill in the next stack location too. */
NTSTATUS IopAttachTransfer(PIRP Irp, const DEVICE_OBJECT *Device, PVOID Buffer, ULONG Length,
                           LONG64 Offset);
NTSTATUS IopAttachControl(PIRP Irp, const IOP_CONTROL *Control);
VOID IopFreeBuffers(PIRP Irp);

/* cancel.c. A tracked request can be found through its thread, and through its file if any. */
VOID IopTrackRequest(PIRP Irp);
VOID IopUntrackRequest(PIRP Irp);

/* finish.c */
/* What follows the last completion routine. */
VOID IopFinishRequest(PIRP Irp);
/* In the sender's thread. It drops a reference to `File`, if given, and then one to any event. */
VOID IopDeliverResult(PIRP Irp, PFILE_OBJECT File);

/* request.c */
PIRP IopAllocateFileRequest(PFILE_OBJECT File, const DEVICE_OBJECT *Device, UCHAR Major,
                            KPROCESSOR_MODE Mode);
/* Frees a request that was never sent. */
VOID IopAbandonRequest(PIRP Irp);
/* Returns once the request is complete. The caller delivers its result. */
NTSTATUS IopCallAndWait(PDEVICE_OBJECT Device, PIRP Irp, BOOLEAN Alertable);
/* Sends, waits and frees. It needs no APC. `Information` may be NULL. */
NTSTATUS IopSendRequest(PDEVICE_OBJECT Device, PIRP Irp, PULONG_PTR Information);
/* The same for a request with no buffers, to the top of a stack. It starts as "not supported". */
NTSTATUS IopSendToStack(PDEVICE_OBJECT Device, const IO_STACK_LOCATION *Template,
                        PULONG_PTR Information);

/* port.c */
NTSTATUS IopBindToPort(PFILE_OBJECT File, const FILE_COMPLETION_INFORMATION *Binding);
VOID IopPostPacket(PVOID Port, IOP_PACKET *Packet);
