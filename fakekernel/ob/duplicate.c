/* Copying a handle, within a process or between two. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ob/internal.h"
#include "fakekernel/ps/ps.h"

/* More rights than the source has need the descriptor's consent. An open file cannot gain any. */
static NTSTATUS ObpWidenAccess(const OB_HANDLE_ENTRY *Source, KPROCESSOR_MODE Mode,
                               ACCESS_MASK *Access)
{
    const OBJECT_TYPE *Type = ObGetObjectType(Source->Object);
    const ACCESS_MASK Mapped = ObpMapAccess(Type, *Access);

    if ((Mapped & ~Source->Access) == 0) {
        *Access = Mapped;
        return STATUS_SUCCESS;
    }
    return Mode != KernelMode && Type->SecuredBy
               ? STATUS_ACCESS_DENIED
               : ObCheckAccess(Source->Object, Type, Mode, Access);
}

NTSTATUS NTAPI ObDuplicateObject(PEPROCESS Source, HANDLE SourceHandle, PEPROCESS Target,
                                 PHANDLE TargetHandle, ACCESS_MASK Access, ULONG Flags,
                                 ULONG Options, KPROCESSOR_MODE Mode)
{
    OB_NEW_HANDLE New = {NULL, Target, Source, Access, Flags};
    OB_HANDLE_ENTRY Entry;
    HANDLE Handle = NULL;
    NTSTATUS Status = ObpResolveHandle(Source, SourceHandle, Mode, &Entry);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Options & DUPLICATE_SAME_ATTRIBUTES) {
        New.Flags = Entry.Flags | (Flags & OBJ_KERNEL_HANDLE);
    }
    if (Mode != KernelMode) {
        New.Flags &= ~OBJ_KERNEL_HANDLE;
    }
    if (!Target) {
        Status = Options & DUPLICATE_CLOSE_SOURCE ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
    } else if (Options & DUPLICATE_SAME_ACCESS) {
        New.Access = Entry.Access;
    } else {
        Status = ObpWidenAccess(&Entry, Mode, &New.Access);
    }
    if (Target && NT_SUCCESS(Status)) {
        New.Object = Entry.Object;
        Status = ObpCreateHandle(&New, &Handle);
    } else {
        ObDereferenceObject(Entry.Object);
    }
    if (Options & DUPLICATE_CLOSE_SOURCE) {
        ObpCloseHandle(Source, SourceHandle, Mode);
    }
    if (TargetHandle) {
        *TargetHandle = Handle;
    }
    return Status;
}

NTSTATUS NTAPI NtDuplicateObject(HANDLE SourceProcess, HANDLE SourceHandle, HANDLE TargetProcess,
                                 PHANDLE TargetHandle, ACCESS_MASK Access, ULONG Flags,
                                 ULONG Options)
{
    PEPROCESS Source;
    PEPROCESS Target = NULL;
    HANDLE Handle = NULL;
    NTSTATUS Status = ExCopyToCallerIfAsked(TargetHandle, &Handle, sizeof(Handle));

    if (NT_SUCCESS(Status)) {
        Status =
            ObReferenceForCaller(SourceProcess, PROCESS_DUP_HANDLE, PspProcessTypePointer, &Source);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (TargetProcess) {
        Status =
            ObReferenceForCaller(TargetProcess, PROCESS_DUP_HANDLE, PspProcessTypePointer, &Target);
    }
    /* Even without a target, the source may have to be closed. */
    const NTSTATUS Copied = ObDuplicateObject(Source, SourceHandle, Target, &Handle, Access, Flags,
                                              Options, ExGetPreviousMode());
    if (Target) {
        ObDereferenceObject(Target);
    }
    ObDereferenceObject(Source);
    ExCopyToCallerIfAsked(TargetHandle, &Handle, sizeof(Handle));
    return NT_SUCCESS(Status) ? Copied : Status;
}
