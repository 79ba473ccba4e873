/* The list of further arguments and results that creating a process or a thread takes. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/psp.h"

enum {
    AttributeLimit = 32
};

static NTSTATUS PspCaptureName(PUNICODE_STRING Name, const PS_ATTRIBUTE *Attribute)
{
    if (Name->Buffer || Attribute->Size == 0 || Attribute->Size > UNICODE_STRING_MAX_BYTES ||
        Attribute->Size % sizeof(WCHAR) != 0) {
        return STATUS_INVALID_PARAMETER;
    }
    const USHORT Size = (USHORT)Attribute->Size;
    *Name = (UNICODE_STRING){Size, Size, MmAllocateZeroed(Size, "PsNm")};
    return Name->Buffer ? ExCopyFromCaller(Name->Buffer, Attribute->Value, Size)
                        : STATUS_INSUFFICIENT_RESOURCES;
}

static NTSTATUS PspProbeResult(const PS_ATTRIBUTE *Attribute, SIZE_T Size)
{
    return Attribute->Size == Size ? ExProbeCallerForWrite(Attribute->Value, Size, 1)
                                   : STATUS_INVALID_PARAMETER;
}

static NTSTATUS PspCaptureAttribute(const PS_ATTRIBUTE *Callers, PSP_ATTRIBUTES *Attributes)
{
    PS_ATTRIBUTE Attribute;
    const NTSTATUS Status = ExCopyFromCaller(&Attribute, Callers, sizeof(Attribute));

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    switch (Attribute.Attribute) {
    case PsAttributeImageName:
        return PspCaptureName(&Attributes->ImageName, &Attribute);
    case PsAttributeClientId:
        Attributes->ClientId = Attribute.Value;
        return PspProbeResult(&Attribute, sizeof(CLIENT_ID));
    case PsAttributeTebAddress:
        Attributes->Teb = Attribute.Value;
        return PspProbeResult(&Attribute, sizeof(PVOID));
    default:
        return STATUS_NOT_SUPPORTED;
    }
}

NTSTATUS PspCaptureAttributes(const PS_ATTRIBUTE_LIST *List, PSP_ATTRIBUTES *Attributes)
{
    SIZE_T Length = sizeof(*List);
    NTSTATUS Status = List ? ExCopyFromCaller(&Length, List, sizeof(Length)) : STATUS_SUCCESS;
    const SIZE_T Count = (Length - sizeof(*List)) / sizeof(PS_ATTRIBUTE);

    *Attributes = (PSP_ATTRIBUTES){0};
    if (NT_SUCCESS(Status) &&
        (Count > AttributeLimit || Length != sizeof(*List) + Count * sizeof(PS_ATTRIBUTE))) {
        return STATUS_INVALID_PARAMETER;
    }
    for (SIZE_T Index = 0; NT_SUCCESS(Status) && Index < Count; Index++) {
        Status = PspCaptureAttribute(&List->Attributes[Index], Attributes);
    }
    if (!NT_SUCCESS(Status)) {
        RtlFreeUnicodeString(&Attributes->ImageName);
    }
    return Status;
}

NTSTATUS PspReturnAttributes(const PSP_ATTRIBUTES *Attributes, const ETHREAD *Thread)
{
    const NTSTATUS Status =
        ExCopyToCallerIfAsked(Attributes->ClientId, &Thread->Tcb.Cid, sizeof(CLIENT_ID));

    return NT_SUCCESS(Status)
               ? ExCopyToCallerIfAsked(Attributes->Teb, &Thread->Tcb.Teb, sizeof(PVOID))
               : Status;
}
