/*
 * Connecting the extension driver. Windows loads it as an import of the kernel, so its image stays
 * for good. Only ntsim's tracer may go again.
 */
#include "cores/pe/linkage.h"
#include "fakekernel/etw/etw.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/caller.h"
#include "fakekernel/trace/tracepoint.h"

enum {
    ForceIntegrity = 0x80 /* among an image's DLL characteristics */
};

_Atomic ULONG KiDynamicTraceMask;

static ULONG KiTraceApiSetHost = MAXULONG;
static const MM_IMAGE *KiTraceExtension; /* NULL while tracing is off */
static TRACE_CALLOUTS KiDynamicTraceCallouts;

static PVOID NTAPI PsGetBaseTrapFrame(PKTHREAD Thread, PVOID Unused)
{
    return Thread->UserState;
}

static NTSTATUS NTAPI MmEnumerateSystemImages(TRACE_IMAGE_CALLBACK *Callback, PVOID Context)
{
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        if (!Callback(&Image->FullName, Image->Base, Image->Size, Context)) {
            break;
        }
    }
    return STATUS_SUCCESS;
}

static const TRACE_API KiDynamicTraceContext = {
    .PrivateDataOffset = offsetof(KTHREAD, TracingPrivate),
    .PrivateDataCount = RTL_NUMBER_OF_FIELD(KTHREAD, TracingPrivate),
    .TrapFrameOffset = offsetof(KTHREAD, UserState),
    .TebOffset = offsetof(KTHREAD, Teb),
    .KeSetSystemServiceCallback = KeSetSystemServiceCallback,
    .KeSetTracepoint = KeSetTracepoint,
    .EtwRegisterEventCallback = EtwRegisterEventCallback,
    .PsGetBaseTrapFrame = PsGetBaseTrapFrame,
    .KiGetTrapFrameRegister = KiGetTrapFrameRegister,
    .MmEnumerateSystemImages = MmEnumerateSystemImages,
    .MmDbgCopyMemory = MmDbgCopyMemory,
};

VOID KiSetTraceApiSetHost(ULONG File)
{
    KiTraceApiSetHost = File;
    KiBuildServicesTab();
    KiInitializeTracepoints();
}

static VOID KiLeaveTracingOff(enum notice_tracing_fault Fault, NTSTATUS Status)
{
    KiDynamicTraceCallouts = (TRACE_CALLOUTS){0};
    KdSendNotice(NOTICE_TRACING_OFF,
                 &(struct notice_tracing_off){KiTraceApiSetHost, Fault, Status});
}

static VOID KiConnectExtension(MM_IMAGE *Image, TRACE_INIT_SYSTEM *TraceInitSystem)
{
    const TRACE_API **Api = NULL;
    TRACE_ACCESS_MEMORY *AccessMemory = NULL;

    KiDynamicTraceCallouts.Count = sizeof(KiDynamicTraceCallouts) / sizeof(PVOID);
    const NTSTATUS Status = TraceInitSystem(&Api, &KiDynamicTraceCallouts, &AccessMemory);

    if (!NT_SUCCESS(Status)) {
        KiLeaveTracingOff(NOTICE_EXTENSION_FAILED, Status);
    } else if (!Api) {
        KiLeaveTracingOff(NOTICE_NO_TABLE_POINTER, Status);
    } else if (!KiSetTraceAccessRoutine((PVOID)AccessMemory)) {
        KiLeaveTracingOff(NOTICE_BAD_ACCESS_ROUTINE, Status);
    } else {
        Image->References += !MiIsTracer(Image);
        KiTraceExtension = Image;
        *Api = &KiDynamicTraceContext;
    }
}

VOID KiInitDynamicTraceSupport(MM_IMAGE *Image)
{
    if (Image->File != KiTraceApiSetHost || KiTraceApiSetHost == MAXULONG) {
        return;
    }
    if (KiTraceExtension) {
        KdSendNotice(NOTICE_TRACING_OFF,
                     &(struct notice_tracing_off){Image->File, NOTICE_LOADED_AGAIN,
                                                  STATUS_IMAGE_ALREADY_LOADED});
        return;
    }
    const ULONG Rva = pe_export_by_name(&Image->Pe, "TraceInitSystem");

    if (!KdIsDebuggingEnabled()) {
        KiLeaveTracingOff(NOTICE_NO_DEBUGGING, STATUS_DEBUGGER_INACTIVE);
    } else if (Rva == 0) {
        KiLeaveTracingOff(NOTICE_NO_INIT_EXPORT, STATUS_ENTRYPOINT_NOT_FOUND);
    } else {
        KiConnectExtension(Image, (TRACE_INIT_SYSTEM *)(Image->Base + Rva));
    }
}

static VOID KiDisconnectExtension(VOID)
{
    KiTraceExtension = NULL;
    KiDynamicTraceCallouts = (TRACE_CALLOUTS){0};
    KiSetTraceAccessRoutine(NULL);

    const KIRQL Irql = KiLock(&KiDispatcherLock);

    FOR_EACH_ENTRY (KTHREAD, Thread, &KiThreadList, ThreadListEntry) {
        RtlZeroMemory(Thread->TracingPrivate, sizeof(Thread->TracingPrivate));
    }
    KiUnlock(&KiDispatcherLock, Irql);
}

VOID KiTraceImageUnload(const MM_IMAGE *Image)
{
    if (Image != KiTraceExtension && KiDynamicTraceCallouts.ImageUnload) {
        KiDynamicTraceCallouts.ImageUnload(Image->Base);
    }
    if (KiDynamicTraceMask & KiTraceSystemServices) {
        KiCheckServiceCallbacks(Image->Base, Image->Size);
    }
    if (KiDynamicTraceMask & KiTraceTracepoints) {
        KiTpImageUnload(Image->Base, Image->Size);
    }
    EtwCheckUnloadedImage(Image->Base, Image->Size);
    if (Image == KiTraceExtension) {
        KiDisconnectExtension();
    }
}

/* Windows 10 19H1 asks for /INTEGRITYCHECK, and 20H1 for a routine from the extension's table. */
BOOLEAN KeIsValidTraceCallbackTarget(const VOID *Callback)
{
    const TRACE_CALLOUTS *Callouts = &KiDynamicTraceCallouts;
    const MM_IMAGE *Image = MmFindImage(Callback);

    if (!KiTraceExtension || !Image ||
        !pe_image_is_code(&Image->Pe, (ULONG_PTR)Callback - (ULONG_PTR)Image->Base)) {
        return FALSE;
    }
    return (Image->Pe.optional->dll_characteristics & ForceIntegrity) ||
           Callback == (PVOID)Callouts->Event || Callback == (PVOID)Callouts->ServiceEntry ||
           Callback == (PVOID)Callouts->ServiceReturn;
}
