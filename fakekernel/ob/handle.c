/* Creating, using and closing handles. */
#include "fakekernel/ex/verifier.h"
#include "fakekernel/ob/internal.h"
#include "fakekernel/ps/ps.h"

VOID ObpHoldOpen(PVOID Object)
{
    ObReferenceObject(Object);
    ObpHeaderOf(Object)->Handles++;
}

VOID ObpLetGo(PVOID Object)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);

    if (--Header->Handles == 0) {
        if (Header->Type->LastHandleClosed) {
            Header->Type->LastHandleClosed(Object);
        }
        ObpRemoveNameIfUnused(Object);
    }
    ObDereferenceObject(Object);
}

NTSTATUS ObpAddHandle(const OB_NEW_HANDLE *New, PHANDLE Handle)
{
    const BOOLEAN IsKernel = (New->Flags & OBJ_KERNEL_HANDLE) != 0;
    const OB_HANDLE_ENTRY Entry = {New->Object, New->Access, New->Flags & OB_HANDLE_FLAGS};

    ObpHoldOpen(New->Object);
    const NTSTATUS Status =
        ObpAddEntry(IsKernel ? PsInitialSystemProcess : New->Target, &Entry, Handle);
    if (!NT_SUCCESS(Status)) {
        ObpLetGo(New->Object);
    } else if (IsKernel) {
        *Handle = ObpMarkKernelHandle(*Handle);
    }
    return Status;
}

NTSTATUS ObpOpen(PVOID Object, ACCESS_MASK Access, ULONG Flags, PHANDLE Handle)
{
    OB_NEW_HANDLE New = {
        .Object = Object,
        .Target = PsGetCurrentProcess(),
        .Access = ObpMapAccess(ObGetObjectType(Object), Access),
        .Flags = Flags & ~OBJ_PROTECT_CLOSE,
    };
    return ObpCreateHandle(&New, Handle);
}

NTSTATUS ObCreateHandle(PVOID Object, ACCESS_MASK Access, PHANDLE Handle)
{
    return ObpOpen(Object, Access, OBJ_KERNEL_HANDLE, Handle);
}

NTSTATUS ObpCloseHandle(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode)
{
    enum {
        HandleIsProtected = 0,
        HandleIsInvalid = 1,
    };
    PVOID Object;

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlZwPassive, Handle);
    const NTSTATUS Status = ObpRemoveEntry(Process, Handle, Mode, &Object);
    if (NT_SUCCESS(Status)) {
        ObpLetGo(Object);
    } else if (Mode == KernelMode && ObIsKernelHandle(Handle)) {
        KeBugCheckEx(INVALID_KERNEL_HANDLE, (ULONG_PTR)Handle,
                     Status == STATUS_INVALID_HANDLE ? HandleIsInvalid : HandleIsProtected, 0, 0);
    }
    return Handle == NtCurrentProcess() || Handle == NtCurrentThread() ? STATUS_SUCCESS : Status;
}

NTSTATUS NTAPI ObCloseHandle(HANDLE Handle, KPROCESSOR_MODE Mode)
{
    return ObpCloseHandle(PsGetCurrentProcess(), Handle, Mode);
}

NTSTATUS NTAPI NtClose(HANDLE Handle)
{
    return ObCloseHandle(Handle, ExGetPreviousMode());
}

NTSTATUS ObpResolveHandle(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode,
                          OB_HANDLE_ENTRY *Entry)
{
    if (Handle != NtCurrentThread() && Handle != NtCurrentProcess()) {
        return ObpReadEntry(Process, Handle, Mode, Entry);
    }
    PVOID Object = Handle == NtCurrentThread() ? (PVOID)KeGetCurrentThread() : Process;

    ObReferenceObject(Object);
    *Entry = (OB_HANDLE_ENTRY){.Object = Object, .Access = ObGetObjectType(Object)->ValidAccess};
    return STATUS_SUCCESS;
}

/* Kernel-mode callers are granted any access. */
NTSTATUS NTAPI ObReferenceObjectByHandle(HANDLE Handle, ACCESS_MASK Access, POBJECT_TYPE Type,
                                         KPROCESSOR_MODE Mode, PVOID *Object,
                                         POBJECT_HANDLE_INFORMATION Information)
{
    OB_HANDLE_ENTRY Entry;

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlObPassive, Handle);
    *Object = NULL;
    const NTSTATUS Status = ObpResolveHandle(PsGetCurrentProcess(), Handle, Mode, &Entry);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const BOOLEAN WrongType = Type && ObGetObjectType(Entry.Object) != Type;
    if (WrongType || (Mode != KernelMode && (Access & ~Entry.Access))) {
        ObDereferenceObject(Entry.Object);
        return WrongType ? STATUS_OBJECT_TYPE_MISMATCH : STATUS_ACCESS_DENIED;
    }
    *Object = Entry.Object;
    if (Information) {
        *Information = (OBJECT_HANDLE_INFORMATION){Entry.Flags, Entry.Access};
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI ObReferenceObjectByHandleWithTag(HANDLE Handle, ACCESS_MASK Access,
                                                POBJECT_TYPE Type, KPROCESSOR_MODE Mode, ULONG Tag,
                                                PVOID *Object,
                                                POBJECT_HANDLE_INFORMATION Information)
{
    return ObReferenceObjectByHandle(Handle, Access, Type, Mode, Object, Information);
}

NTSTATUS ObReferenceForCaller(HANDLE Handle, ACCESS_MASK Access, POBJECT_TYPE Type, PVOID Object)
{
    return ObReferenceObjectByHandle(Handle, Access, Type, ExGetPreviousMode(), Object, NULL);
}
