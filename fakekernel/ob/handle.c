/* The kernel handle table. */
#include "fakekernel/io/io.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"

#define KERNEL_HANDLE_BITS ((ULONG_PTR)(LONG_PTR)MINLONG)

enum {
    HandleLimit = 4096,
    HandleStep = 4, /* The low two bits belong to the caller. */
};

typedef struct _OB_HANDLE_ENTRY {
    PVOID Object;
    ACCESS_MASK Access;
} OB_HANDLE_ENTRY;

static KSPIN_LOCK ObpHandleLock;
static OB_HANDLE_ENTRY *ObpHandles; /* Entry 0 is never used. */

VOID ObInitializeHandles(VOID)
{
    ObpHandles = MmAllocateBootMemory(HandleLimit * sizeof(*ObpHandles));
}

static OB_HANDLE_ENTRY *ObpEntryOf(HANDLE Handle)
{
    const ULONG_PTR Index = ((ULONG_PTR)Handle ^ KERNEL_HANDLE_BITS) / HandleStep;
    return Index < HandleLimit && ObpHandles[Index].Object ? &ObpHandles[Index] : NULL;
}

static VOID ObpReleaseHandle(PVOID Object)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);

    if (--Header->Handles == 0) {
        if (Header->Type->LastHandleClosed) {
            Header->Type->LastHandleClosed(Object);
        }
        if (!Header->Permanent) {
            ObRemoveName(Object);
        }
    }
    ObDereferenceObject(Object);
}

NTSTATUS ObCreateHandle(PVOID Object, ACCESS_MASK Access, PHANDLE Handle)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    ULONG_PTR Index = 1;

    ObpHeaderOf(Object)->Handles++;
    while (Index < HandleLimit && ObpHandles[Index].Object) {
        Index++;
    }
    if (Index < HandleLimit) {
        ObpHandles[Index] = (OB_HANDLE_ENTRY){Object, Access};
    }
    KiUnlock(&ObpHandleLock, Irql);

    if (Index == HandleLimit) {
        ObpReleaseHandle(Object);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Handle = (HANDLE)(KERNEL_HANDLE_BITS | Index * HandleStep);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtClose(HANDLE Handle)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    OB_HANDLE_ENTRY *Entry = ObpEntryOf(Handle);
    PVOID Object = Entry ? Entry->Object : NULL;

    if (Entry) {
        Entry->Object = NULL;
    }
    KiUnlock(&ObpHandleLock, Irql);

    if (!Object) {
        return STATUS_INVALID_HANDLE;
    }
    ObpReleaseHandle(Object);
    return STATUS_SUCCESS;
}

static OB_HANDLE_ENTRY ObpResolveHandle(HANDLE Handle, KPROCESSOR_MODE Mode)
{
    if (Handle == NtCurrentThread()) {
        return (OB_HANDLE_ENTRY){KeGetCurrentThread(), THREAD_ALL_ACCESS};
    }
    if (Handle == NtCurrentProcess()) {
        return (OB_HANDLE_ENTRY){PsInitialSystemProcess, PROCESS_ALL_ACCESS};
    }
    const OB_HANDLE_ENTRY *Entry = Mode == KernelMode ? ObpEntryOf(Handle) : NULL;
    return Entry ? *Entry : (OB_HANDLE_ENTRY){0};
}

/* Kernel-mode callers are granted any access. */
NTSTATUS NTAPI ObReferenceObjectByHandle(HANDLE Handle, ACCESS_MASK Access, POBJECT_TYPE Type,
                                         KPROCESSOR_MODE Mode, PVOID *Object,
                                         POBJECT_HANDLE_INFORMATION Information)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    OB_HANDLE_ENTRY Entry = ObpResolveHandle(Handle, Mode);
    NTSTATUS Status = STATUS_SUCCESS;

    if (!Entry.Object) {
        Status = STATUS_INVALID_HANDLE;
    } else if (Type && ObpHeaderOf(Entry.Object)->Type != Type) {
        Status = STATUS_OBJECT_TYPE_MISMATCH;
        Entry.Object = NULL;
    } else {
        ObReferenceObject(Entry.Object);
    }
    KiUnlock(&ObpHandleLock, Irql);

    *Object = Entry.Object;
    if (Entry.Object && Information) {
        *Information = (OBJECT_HANDLE_INFORMATION){.GrantedAccess = Entry.Access};
    }
    return Status;
}

NTSTATUS NTAPI ObOpenObjectByPointer(PVOID Object, ULONG Attributes, PACCESS_STATE AccessState,
                                     ACCESS_MASK Access, POBJECT_TYPE Type, KPROCESSOR_MODE Mode,
                                     PHANDLE Handle)
{
    if (Type && ObpHeaderOf(Object)->Type != Type) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    ObReferenceObject(Object);
    return ObCreateHandle(Object, Access, Handle);
}

NTSTATUS ObOpenByName(const OBJECT_ATTRIBUTES *Attributes, POBJECT_TYPE Type, ACCESS_MASK Access,
                      PHANDLE Handle)
{
    PVOID Object;
    const NTSTATUS Status = ObLookupName(Attributes->ObjectName, Type, &Object, NULL);

    return NT_SUCCESS(Status) ? ObCreateHandle(Object, Access, Handle) : Status;
}

NTSTATUS NTAPI NtWaitForSingleObject(HANDLE Handle, BOOLEAN Alertable, PLARGE_INTEGER Timeout)
{
    PVOID Object;
    NTSTATUS Status =
        ObReferenceObjectByHandle(Handle, SYNCHRONIZE, NULL, KernelMode, &Object, NULL);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const OBJECT_TYPE *Type = ObpHeaderOf(Object)->Type;
    if (Type == &IopFileType) {
        Status = KeWaitForSingleObject(&((PFILE_OBJECT)Object)->Event, Executive, KernelMode,
                                       Alertable, Timeout);
    } else if (Type->IsWaitable) {
        Status = KeWaitForSingleObject(Object, Executive, KernelMode, Alertable, Timeout);
    } else {
        Status = STATUS_OBJECT_TYPE_MISMATCH;
    }
    ObDereferenceObject(Object);
    return Status;
}
