/* From OBJECT_ATTRIBUTES or a pointer to a handle. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ob/internal.h"
#include "fakekernel/se/se.h"

static ULONG ObpAllowedFlags(ULONG Flags, KPROCESSOR_MODE Mode)
{
    return Mode == KernelMode ? Flags : Flags & ~OBJ_KERNEL_HANDLE;
}

static NTSTATUS ObpCaptureName(PUNICODE_STRING To, PCUNICODE_STRING From, KPROCESSOR_MODE Mode)
{
    if (Mode != KernelMode) {
        return ExCaptureString(To, From);
    }
    return From->Length % sizeof(WCHAR) ? STATUS_OBJECT_NAME_INVALID : ObJoinNames(To, From, NULL);
}

/* Copies the attributes, which are of `Lookup->Parse.Mode`. ObpEndLookup follows in any case. */
static NTSTATUS ObpCaptureAttributes(OB_LOOKUP *Lookup, const OBJECT_ATTRIBUTES *From)
{
    const KPROCESSOR_MODE Mode = Lookup->Parse.Mode;
    OBJECT_ATTRIBUTES Attributes;
    NTSTATUS Status = STATUS_SUCCESS;

    if (Mode == KernelMode) {
        Attributes = *From;
    } else {
        Status = ExCopyFromCaller(&Attributes, From, sizeof(Attributes));
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Attributes.Length != sizeof(Attributes) ||
        (Attributes.Attributes & ~OBJ_VALID_ATTRIBUTES)) {
        return STATUS_INVALID_PARAMETER;
    }
    Lookup->Parse.Attributes = ObpAllowedFlags(Attributes.Attributes, Mode);
    if (Attributes.ObjectName) {
        Status = ObpCaptureName(&Lookup->Path, Attributes.ObjectName, Mode);
    } else if (Attributes.RootDirectory) {
        Status = STATUS_OBJECT_NAME_INVALID;
    }
    if (NT_SUCCESS(Status)) {
        Status = SeCaptureSecurityDescriptor(Attributes.SecurityDescriptor, Mode, NonPagedPool,
                                             TRUE, &Lookup->Parse.SecurityDescriptor);
    }
    if (NT_SUCCESS(Status) && Attributes.RootDirectory) {
        Status =
            ObReferenceObjectByHandle(Attributes.RootDirectory, 0, NULL, Mode, &Lookup->Root, NULL);
    }
    return Status;
}

/* Passes on `Status`, which may say more than success, unless the handle cannot be made. */
static NTSTATUS ObpOpenFound(NTSTATUS Status, PVOID Object, const OB_PARSE *Parse, PHANDLE Handle)
{
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const NTSTATUS Opened = ObpOpen(Object, Parse->Access, Parse->Attributes, Handle);
    return NT_SUCCESS(Opened) ? Status : Opened;
}

NTSTATUS NTAPI ObOpenObjectByName(POBJECT_ATTRIBUTES Attributes, POBJECT_TYPE Type,
                                  KPROCESSOR_MODE Mode, PACCESS_STATE AccessState,
                                  ACCESS_MASK Access, PVOID Context, PHANDLE Handle)
{
    OB_LOOKUP Lookup = {
        .Parse = {.Type = Type, .Mode = Mode, .Access = Access, .Context = Context}};
    PVOID Object = NULL;
    NTSTATUS Status =
        Attributes ? ObpCaptureAttributes(&Lookup, Attributes) : STATUS_INVALID_PARAMETER;

    *Handle = NULL;
    if (NT_SUCCESS(Status)) {
        Status = ObpLookUp(&Lookup, &Object);
    }
    Status = ObpOpenFound(Status, Object, &Lookup.Parse, Handle);
    ObpEndLookup(&Lookup);
    return Status;
}

NTSTATUS NTAPI ObOpenObjectByPointer(PVOID Object, ULONG Flags, PACCESS_STATE AccessState,
                                     ACCESS_MASK Access, POBJECT_TYPE Type, KPROCESSOR_MODE Mode,
                                     PHANDLE Handle)
{
    *Handle = NULL;
    if (Type && ObGetObjectType(Object) != Type) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    if (Flags & OBJ_FORCE_ACCESS_CHECK) {
        Mode = UserMode;
    }
    const NTSTATUS Status = ObCheckAccess(Object, ObGetObjectType(Object), Mode, &Access);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    ObReferenceObject(Object);
    return ObpOpen(Object, Access, Flags, Handle);
}

NTSTATUS NTAPI ObOpenObjectByPointerWithTag(PVOID Object, ULONG Flags, PACCESS_STATE AccessState,
                                            ACCESS_MASK Access, POBJECT_TYPE Type,
                                            KPROCESSOR_MODE Mode, ULONG Tag, PHANDLE Handle)
{
    return ObOpenObjectByPointer(Object, Flags, AccessState, Access, Type, Mode, Handle);
}

/*
 * Before anything is opened: the caller finds NULL after a failure, and a bad pointer costs
 * nothing.
 */
static NTSTATUS ObpClearCallersHandle(PHANDLE To)
{
    return ExCopyToCaller(To, &(HANDLE){NULL}, sizeof(*To));
}

static NTSTATUS ObpReturnHandle(NTSTATUS Status, HANDLE Handle, PHANDLE To)
{
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const NTSTATUS Copied = ExCopyToCaller(To, &Handle, sizeof(Handle));
    if (!NT_SUCCESS(Copied)) {
        NtClose(Handle);
        return Copied;
    }
    return Status;
}

NTSTATUS ObOpenForCaller(const OBJECT_ATTRIBUTES *Attributes, POBJECT_TYPE Type, ACCESS_MASK Access,
                         PVOID Context, PHANDLE To)
{
    HANDLE Handle = NULL;
    NTSTATUS Status = ObpClearCallersHandle(To);

    if (NT_SUCCESS(Status)) {
        Status = ObOpenObjectByName((POBJECT_ATTRIBUTES)Attributes, Type, ExGetPreviousMode(), NULL,
                                    Access, Context, &Handle);
    }
    return ObpReturnHandle(Status, Handle, To);
}

NTSTATUS ObOpenPointerForCaller(PVOID Object, ULONG Flags, ACCESS_MASK Access, PHANDLE To)
{
    const KPROCESSOR_MODE Mode = ExGetPreviousMode();
    HANDLE Handle;
    const NTSTATUS Status = ObOpenObjectByPointer(Object, ObpAllowedFlags(Flags, Mode), NULL,
                                                  Access, NULL, Mode, &Handle);

    ObDereferenceObject(Object);
    return ObpReturnHandle(Status, Handle, To);
}

static NTSTATUS ObpInsert(OB_LOOKUP *Lookup, PHANDLE Handle)
{
    PVOID Object = Lookup->Insert;

    if ((Lookup->Parse.Attributes & OBJ_PERMANENT) &&
        !SeSinglePrivilegeCheck((LUID){SE_CREATE_PERMANENT_PRIVILEGE, 0}, Lookup->Parse.Mode)) {
        return STATUS_PRIVILEGE_NOT_HELD;
    }
    if (Lookup->Path.Length == 0) {
        ObReferenceObject(Object);
        return ObpOpenFound(STATUS_SUCCESS, Object, &Lookup->Parse, Handle);
    }
    /* Another thread's open and close must not take the name away before the handle exists. */
    ObpHoldOpen(Lookup->Insert);
    NTSTATUS Status = ObpLookUp(Lookup, &Object);
    Status = ObpOpenFound(Status, Object, &Lookup->Parse, Handle);
    if (Status == STATUS_SUCCESS) {
        ObpHeaderOf(Object)->Permanent = (Lookup->Parse.Attributes & OBJ_PERMANENT) != 0;
    }
    ObpLetGo(Lookup->Insert);
    return Status;
}

NTSTATUS ObInsertByName(PVOID Object, const OBJECT_ATTRIBUTES *Attributes, KPROCESSOR_MODE Mode,
                        ACCESS_MASK Access, PHANDLE Handle)
{
    if (!Object) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    OB_LOOKUP Lookup = {
        .Insert = Object,
        .Parse = {.Type = ObGetObjectType(Object), .Mode = Mode, .Access = Access},
    };
    NTSTATUS Status = Attributes ? ObpCaptureAttributes(&Lookup, Attributes) : STATUS_SUCCESS;

    if (NT_SUCCESS(Status)) {
        Status = ObAssignSecurity(Object, Lookup.Parse.SecurityDescriptor, NULL);
    }
    if (NT_SUCCESS(Status)) {
        Status = ObpInsert(&Lookup, Handle);
    }
    ObpEndLookup(&Lookup);
    ObDereferenceObject(Object);
    return Status;
}

NTSTATUS ObInsertForCaller(PVOID Object, const OBJECT_ATTRIBUTES *Attributes, ACCESS_MASK Access,
                           PHANDLE To)
{
    HANDLE Handle = NULL;
    NTSTATUS Status = ObpClearCallersHandle(To);

    if (NT_SUCCESS(Status)) {
        Status = ObInsertByName(Object, Attributes, ExGetPreviousMode(), Access, &Handle);
    } else if (Object) {
        ObDereferenceObject(Object);
    }
    return ObpReturnHandle(Status, Handle, To);
}
