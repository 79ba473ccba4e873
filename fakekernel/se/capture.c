/* Copying a descriptor that its owner may get wrong, or change meanwhile. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/se/internal.h"

static NTSTATUS SepRead(PVOID To, const VOID *From, SIZE_T Size, KPROCESSOR_MODE Mode)
{
    if (Mode != KernelMode) {
        return ExCopyFromCaller(To, From, Size);
    }
    RtlCopyMemory(To, From, Size);
    return STATUS_SUCCESS;
}

static NTSTATUS SepReadHeader(SE_PARTS *Parts, const VOID *Descriptor, KPROCESSOR_MODE Mode)
{
    const SIZE_T Common = sizeof(SECURITY_DESCRIPTOR_RELATIVE);
    SE_PARTS Header;
    NTSTATUS Status = SepRead(&Header, Descriptor, Common, Mode);

    if (NT_SUCCESS(Status) && !(Header.Control & SE_SELF_RELATIVE)) {
        Status = SepRead((PUCHAR)&Header + Common, (const UCHAR *)Descriptor + Common,
                         sizeof(Header) - Common, Mode);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    *Parts = SepUnpackAt(&Header, Descriptor);
    return Parts->Revision == SECURITY_DESCRIPTOR_REVISION ? STATUS_SUCCESS
                                                           : STATUS_UNKNOWN_REVISION;
}

/* The copy keeps the header that its size was taken from. */
static NTSTATUS SepCopyPart(SE_PART Part, const VOID *From, KPROCESSOR_MODE Mode, PVOID *Copy)
{
    const BOOLEAN IsAcl = SepPartBits[Part].Present != 0;
    ACL Header; /* A SID's is as long. */
    NTSTATUS Status = SepRead(&Header, From, sizeof(Header), Mode);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const ULONG Size = max(SepSizeOfPart(Part, &Header), sizeof(Header));
    PACL Data = *Copy = ExAllocatePoolWithTag(NonPagedPool, Size, SE_TAG);
    if (!Data) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Data = Header;
    Status = SepRead(Data + 1, (const ACL *)From + 1, Size - sizeof(Header), Mode);
    if (NT_SUCCESS(Status) && !(IsAcl ? RtlValidAcl(Data) : RtlValidSid(Data))) {
        Status = IsAcl ? STATUS_INVALID_ACL : STATUS_INVALID_SID;
    }
    return Status;
}

NTSTATUS NTAPI SeCaptureSecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor, KPROCESSOR_MODE Mode,
                                           POOL_TYPE PoolType, BOOLEAN Force,
                                           PSECURITY_DESCRIPTOR *Captured)
{
    SE_PARTS Original;

    if (!Descriptor || (Mode == KernelMode && !Force)) {
        *Captured = Descriptor;
        return STATUS_SUCCESS;
    }
    NTSTATUS Status = SepReadHeader(&Original, Descriptor, Mode);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    SE_PARTS Copy = {.Revision = Original.Revision, .Control = Original.Control};
    for (SE_PART Part = 0; NT_SUCCESS(Status) && Part < SePartCount; Part++) {
        if (Original.Parts[Part]) {
            Status = SepCopyPart(Part, Original.Parts[Part], Mode, &Copy.Parts[Part]);
        }
    }
    if (NT_SUCCESS(Status)) {
        Status = SepPack(&Copy, PoolType, Captured);
    }
    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        if (Copy.Parts[Part]) {
            ExFreePool(Copy.Parts[Part]);
        }
    }
    return Status;
}

VOID NTAPI SeReleaseSecurityDescriptor(PSECURITY_DESCRIPTOR Captured, KPROCESSOR_MODE Mode,
                                       BOOLEAN Force)
{
    if (Captured && (Mode != KernelMode || Force)) {
        ExFreePool(Captured);
    }
}
