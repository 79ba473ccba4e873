/* Objects' security descriptors, and the access that they allow. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/internal.h"
#include "fakekernel/se/se.h"

static KSPIN_LOCK ObpSecurityLock; /* guards every header's descriptor */

static OBJECT_HEADER *ObpGuardOf(PVOID Object)
{
    const OBJECT_TYPE *Type = ObGetObjectType(Object);
    return ObpHeaderOf(Type->SecuredBy ? Type->SecuredBy(Object) : Object);
}

static PSECURITY_DESCRIPTOR ObpDescriptorOf(const OBJECT_HEADER *Guard)
{
    return Guard->SecurityDescriptor ? Guard->SecurityDescriptor : (PVOID)&SeOpenDescriptor;
}

ACCESS_MASK ObpMapAccess(const OBJECT_TYPE *Type, ACCESS_MASK Access)
{
    if (Access & MAXIMUM_ALLOWED) {
        Access |= GENERIC_ALL;
    }
    RtlMapGenericMask(&Access, (PGENERIC_MAPPING)&Type->Mapping);
    return Access & (Type->ValidAccess | ACCESS_SYSTEM_SECURITY);
}

NTSTATUS ObCheckAccess(PVOID Object, const OBJECT_TYPE *Type, KPROCESSOR_MODE Mode,
                       ACCESS_MASK *Access)
{
    const ACCESS_MASK Desired =
        ObpMapAccess(Type, *Access & ~MAXIMUM_ALLOWED) | (*Access & MAXIMUM_ALLOWED);
    SECURITY_SUBJECT_CONTEXT Subject;
    NTSTATUS Status = STATUS_SUCCESS;

    if (Mode != KernelMode && Desired != 0) {
        const OBJECT_HEADER *Guard = ObpGuardOf(Object);

        SeCaptureSubjectContext(&Subject);
        const KIRQL Irql = KiLock(&ObpSecurityLock);
        ACCESS_MASK Granted;
        SeAccessCheck(ObpDescriptorOf(Guard), &Subject, FALSE, Desired, 0, NULL,
                      (PGENERIC_MAPPING)&Type->Mapping, Mode, &Granted, &Status);
        KiUnlock(&ObpSecurityLock, Irql);
        SeReleaseSubjectContext(&Subject);
        *Access = Granted;
    }
    *Access = ObpMapAccess(Type, *Access);
    return Status;
}

NTSTATUS ObAssignSecurity(PVOID Object, PSECURITY_DESCRIPTOR Explicit, PVOID Parent)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);
    SECURITY_SUBJECT_CONTEXT Subject;

    if (!Explicit && !(Parent && ObpHeaderOf(Parent)->SecurityDescriptor)) {
        return STATUS_SUCCESS;
    }
    SeCaptureSubjectContext(&Subject);
    const KIRQL Irql = KiLock(&ObpSecurityLock);
    const NTSTATUS Status =
        SeAssignSecurity(Parent ? ObpHeaderOf(Parent)->SecurityDescriptor : NULL, Explicit,
                         &Header->SecurityDescriptor, Parent != NULL, &Subject,
                         &Header->Type->Mapping, NonPagedPool);
    KiUnlock(&ObpSecurityLock, Irql);
    SeReleaseSubjectContext(&Subject);
    return Status;
}

/* A self-relative copy in pool, of some parts of the descriptor. */
static NTSTATUS ObpCopyDescriptor(PVOID Object, SECURITY_INFORMATION Selection,
                                  PSECURITY_DESCRIPTOR *Result)
{
    const OBJECT_HEADER *Guard = ObpGuardOf(Object);
    const KIRQL Irql = KiLock(&ObpSecurityLock);
    PSECURITY_DESCRIPTOR Stored = ObpDescriptorOf(Guard);
    ULONG Size = RtlLengthSecurityDescriptor(Stored);
    PSECURITY_DESCRIPTOR Copy = MmAllocateZeroed(Size, "ObSd");

    if (Copy) {
        SeQuerySecurityDescriptorInfo(&Selection, Copy, &Size, &Stored);
    }
    KiUnlock(&ObpSecurityLock, Irql);
    *Result = Copy;
    return Copy ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

NTSTATUS NTAPI ObGetObjectSecurity(PVOID Object, PSECURITY_DESCRIPTOR *Descriptor,
                                   PBOOLEAN Allocated)
{
    const NTSTATUS Status = ObpCopyDescriptor(Object, MAXULONG, Descriptor);

    *Allocated = NT_SUCCESS(Status);
    return Status;
}

VOID NTAPI ObReleaseObjectSecurity(PSECURITY_DESCRIPTOR Descriptor, BOOLEAN Allocated)
{
    if (Allocated) {
        ExFreePool(Descriptor);
    }
}

static ACCESS_MASK ObpAccessForParts(SECURITY_INFORMATION Selection, ACCESS_MASK ForSids,
                                     ACCESS_MASK ForDacl)
{
    return (Selection & (OWNER_SECURITY_INFORMATION | GROUP_SECURITY_INFORMATION) ? ForSids : 0) |
           (Selection & DACL_SECURITY_INFORMATION ? ForDacl : 0) |
           (Selection & SACL_SECURITY_INFORMATION ? ACCESS_SYSTEM_SECURITY : 0);
}

NTSTATUS NTAPI NtQuerySecurityObject(HANDLE Handle, SECURITY_INFORMATION Selection,
                                     PSECURITY_DESCRIPTOR Buffer, ULONG Room, PULONG Needed)
{
    PSECURITY_DESCRIPTOR Copy;
    PVOID Object;
    NTSTATUS Status = ObReferenceForCaller(
        Handle, ObpAccessForParts(Selection, READ_CONTROL, READ_CONTROL), NULL, &Object);

    if (NT_SUCCESS(Status)) {
        Status = ObpCopyDescriptor(Object, Selection, &Copy);
        ObDereferenceObject(Object);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const ULONG Size = RtlLengthSecurityDescriptor(Copy);
    Status = Size <= Room ? ExCopyToCaller(Buffer, Copy, Size) : STATUS_BUFFER_TOO_SMALL;
    ExFreePool(Copy);
    return ExReturn(Status, Needed, &Size, sizeof(Size));
}

static NTSTATUS ObpSetSecurity(PVOID Object, SECURITY_INFORMATION Selection,
                               PSECURITY_DESCRIPTOR Descriptor, KPROCESSOR_MODE Mode)
{
    OBJECT_HEADER *Guard = ObpGuardOf(Object);
    PSECURITY_DESCRIPTOR Changes;
    NTSTATUS Status =
        Descriptor ? SeCaptureSecurityDescriptor(Descriptor, Mode, NonPagedPool, TRUE, &Changes)
                   : STATUS_ACCESS_VIOLATION;

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const KIRQL Irql = KiLock(&ObpSecurityLock);
    PSECURITY_DESCRIPTOR Stored = ObpDescriptorOf(Guard);
    Status = SeSetSecurityDescriptorInfo(NULL, &Selection, Changes, &Stored, NonPagedPool,
                                         &ObGetObjectType(Object)->Mapping);
    if (NT_SUCCESS(Status)) {
        SeDeassignSecurity(&Guard->SecurityDescriptor);
        Guard->SecurityDescriptor = Stored;
    }
    KiUnlock(&ObpSecurityLock, Irql);
    ExFreePool(Changes);
    if (NT_SUCCESS(Status) && Guard->Type->SecurityChanged) {
        Guard->Type->SecurityChanged(Guard + 1);
    }
    return Status;
}

NTSTATUS NTAPI ObSetSecurityObjectByPointer(PVOID Object, SECURITY_INFORMATION Selection,
                                            PSECURITY_DESCRIPTOR Descriptor)
{
    return ObpSetSecurity(Object, Selection, Descriptor, KernelMode);
}

NTSTATUS NTAPI NtSetSecurityObject(HANDLE Handle, SECURITY_INFORMATION Selection,
                                   PSECURITY_DESCRIPTOR Descriptor)
{
    PVOID Object;
    NTSTATUS Status = ObReferenceForCaller(
        Handle, ObpAccessForParts(Selection, WRITE_OWNER, WRITE_DAC), NULL, &Object);

    if (NT_SUCCESS(Status)) {
        Status = ObpSetSecurity(Object, Selection, Descriptor, ExGetPreviousMode());
        ObDereferenceObject(Object);
    }
    return Status;
}
