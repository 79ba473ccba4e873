/*
 * Windows' dynamic trace interface, which no header of Microsoft's declares. The layouts are
 * STrace's reading of Windows 10 20H1 on x64. x86 has the same with pointers of its own size.
 * Signatures that are marked as ours have no public source.
 */
#pragma once

#include <ntifs.h>

/*
 * On entry, the first `RegisterCount` arguments are in `Registers`, and the rest at `Stack`. That
 * is four on x64, even for a service that takes fewer, and none on x86. On x64 `Registers[4]` is
 * the routine that will be called. On return both counts are 1, and `Registers[0]` is the result.
 * The callback may change any of them.
 */
typedef VOID NTAPI TRACE_SERVICE_CALLBACK(ULONG_PTR Service, ULONG ProbeId, ULONG Count,
                                          PULONG_PTR Registers, ULONG RegisterCount, PVOID Stack);

/* `Event` is as in a logger's buffer. It runs on the writer's thread, at its IRQL. */
typedef VOID NTAPI TRACE_EVENT_CALLBACK(PVOID Event, ULONG Size, LPCGUID Provider,
                                        ULONG_PTR Context);

/* Ours. It may change the registers. TRUE raises the breakpoint, and FALSE goes on. */
typedef BOOLEAN NTAPI TRACE_POINT_CALLBACK(PVOID Address, PCONTEXT Registers, PVOID Context);

/* Ours. FALSE ends the enumeration. */
typedef BOOLEAN NTAPI TRACE_IMAGE_CALLBACK(PCUNICODE_STRING Name, PVOID Base, SIZE_T Size,
                                           PVOID Context);

/* A fault inside it is an exception at any IRQL, and never a bugcheck. */
typedef BOOLEAN NTAPI TRACE_ACCESS_MEMORY(PVOID Safe, ULONG_PTR Unsafe, SIZE_T Size,
                                          SIZE_T ChunkSize, BOOLEAN Read);

/* What the kernel offers. A NULL callback unregisters, and waits for the calls that are running. */
typedef struct _TRACE_API {
    ULONG Flags;
    ULONG PrivateDataOffset; /* in a KTHREAD: an array of pointers that are the extension's */
    ULONG PrivateDataCount;
    ULONG TrapFrameOffset;
    ULONG64 TebOffset;

    /* The name has no Nt in front. */
    NTSTATUS(NTAPI *KeSetSystemServiceCallback)(PCSTR Name, BOOLEAN IsEntry,
                                                TRACE_SERVICE_CALLBACK *Callback,
                                                ULONG_PTR ProbeId);
    NTSTATUS(NTAPI *KeSetTracepoint)(PVOID Address, TRACE_POINT_CALLBACK *Callback,
                                     PVOID Context); /* ours */
    NTSTATUS(NTAPI *EtwRegisterEventCallback)(ULONG LoggerId, TRACE_EVENT_CALLBACK *Callback,
                                              ULONG_PTR Context);
    /* These three are ours. */
    PVOID(NTAPI *PsGetBaseTrapFrame)(PKTHREAD Thread, PVOID Unused);
    ULONG_PTR(NTAPI *KiGetTrapFrameRegister)(const VOID *TrapFrame, ULONG Number);
    NTSTATUS(NTAPI *MmEnumerateSystemImages)(TRACE_IMAGE_CALLBACK *Callback, PVOID Context);
    /* The table of 19H1 had this one, and that of 20H1 ends before it. */
    NTSTATUS(NTAPI *MmDbgCopyMemory)(ULONG64 Address, PVOID Buffer, ULONG Size, ULONG Flags);
} TRACE_API;

/* For KiGetTrapFrameRegister. The general registers go by their numbers in an instruction. */
enum {
    TRACE_REGISTER_IP = 16,
    TRACE_REGISTER_FLAGS = 17,
};

enum {
    MM_DBG_COPY_WRITE = 1,
    MM_DBG_COPY_PHYSICAL = 2,
};

/* As KiServicesTab has it. The name has no Nt in front. */
static inline ULONG TraceHashServiceName(PCSTR Name)
{
    ULONG Hash = 0;

    for (; *Name != '\0'; Name++) {
        Hash = 1025 * (Hash + (ULONG)*Name);
        Hash ^= Hash >> 6;
    }
    return Hash;
}

/*
 * What the extension offers. It fills in as many slots as the kernel has counted, this one
 * included.
 */
typedef struct _TRACE_CALLOUTS {
    ULONG_PTR Count;
    TRACE_EVENT_CALLBACK *Event;
    TRACE_SERVICE_CALLBACK *ServiceEntry;
    TRACE_SERVICE_CALLBACK *ServiceReturn;
    PVOID FunctionEntry;
    PVOID FunctionReturn;
    PVOID ProcessEntry;
    PVOID ProcessReturn;
    VOID(NTAPI *ImageUnload)(PVOID Base); /* ours; may be NULL */
} TRACE_CALLOUTS;

/* The extension's export. It says where its pointer to the table is, which the kernel then sets. */
typedef NTSTATUS NTAPI TRACE_INIT_SYSTEM(const TRACE_API ***Api, TRACE_CALLOUTS *Callouts,
                                         TRACE_ACCESS_MEMORY **AccessMemory);

/* Exports since Windows 10. They map an image into system space, and do not run its code. */
typedef NTSTATUS NTAPI MM_LOAD_SYSTEM_IMAGE(PUNICODE_STRING Path, PUNICODE_STRING Prefix,
                                            PUNICODE_STRING Name, ULONG Flags, PVOID *Handle,
                                            PVOID *Base);
typedef NTSTATUS NTAPI MM_UNLOAD_SYSTEM_IMAGE(PVOID Handle);

typedef NTSTATUS NTAPI DBGK_WER_CAPTURE_LIVE_KERNEL_DUMP(PCWSTR Component, ULONG Code,
                                                         ULONG_PTR First, ULONG_PTR Second,
                                                         ULONG_PTR Third, ULONG_PTR Fourth,
                                                         PVOID CallbackContext, PVOID Callback,
                                                         ULONG Flags);
