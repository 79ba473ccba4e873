/* Security descriptors, absolute and self-relative. */
#include "fakekernel/se/internal.h"

_Static_assert(sizeof(SE_PARTS) == sizeof(SECURITY_DESCRIPTOR), "SE_PARTS");

const SE_PART_BITS SepPartBits[SePartCount] = {
    [SeOwner] = {OWNER_SECURITY_INFORMATION, 0, SE_OWNER_DEFAULTED, 0},
    [SeGroup] = {GROUP_SECURITY_INFORMATION, 0, SE_GROUP_DEFAULTED, 0},
    [SeSacl] = {SACL_SECURITY_INFORMATION, SE_SACL_PRESENT, SE_SACL_DEFAULTED,
                SE_SACL_PROTECTED | SE_SACL_AUTO_INHERITED},
    [SeDacl] = {DACL_SECURITY_INFORMATION, SE_DACL_PRESENT, SE_DACL_DEFAULTED,
                SE_DACL_PROTECTED | SE_DACL_AUTO_INHERITED},
};

SE_PARTS SepUnpackAt(const VOID *Header, const VOID *Base)
{
    const SECURITY_DESCRIPTOR_RELATIVE *Relative = Header;
    SE_PARTS Parts = {Relative->Revision, 0, Relative->Control & ~SE_SELF_RELATIVE, {0}};

    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        const ULONG Offset = (&Relative->Owner)[Part];

        if (SepPartBits[Part].Present & ~Parts.Control) {
            continue;
        }
        if (!(Relative->Control & SE_SELF_RELATIVE)) {
            Parts.Parts[Part] = ((const SE_PARTS *)Header)->Parts[Part];
        } else if (Offset != 0) {
            Parts.Parts[Part] = (PVOID)((ULONG_PTR)Base + Offset);
        }
    }
    return Parts;
}

SE_PARTS SepUnpack(const VOID *Descriptor)
{
    return SepUnpackAt(Descriptor, Descriptor);
}

static BOOLEAN SepIsRelative(const SECURITY_DESCRIPTOR *Descriptor)
{
    return (Descriptor->Control & SE_SELF_RELATIVE) != 0;
}

ULONG SepSizeOfPart(SE_PART Part, const VOID *Data)
{
    if (!Data) {
        return 0;
    }
    return SepPartBits[Part].Present ? ((const ACL *)Data)->AclSize : RtlLengthSid((PSID)Data);
}

static ULONG SepSizeOfParts(const SE_PARTS *Parts)
{
    ULONG Size = 0;

    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        Size += (ULONG)ALIGN_UP_BY(SepSizeOfPart(Part, Parts->Parts[Part]), sizeof(ULONG));
    }
    return Size;
}

ULONG NTAPI RtlLengthSecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor)
{
    const SE_PARTS Parts = SepUnpack(Descriptor);
    const ULONG Header =
        SepIsRelative(Descriptor) ? sizeof(SECURITY_DESCRIPTOR_RELATIVE) : sizeof(Parts);

    return Header + SepSizeOfParts(&Parts);
}

NTSTATUS NTAPI RtlAbsoluteToSelfRelativeSD(PSECURITY_DESCRIPTOR Absolute,
                                           PSECURITY_DESCRIPTOR Buffer, PULONG Room)
{
    static const SE_PART Order[] = {SeSacl, SeDacl, SeOwner, SeGroup};
    const SE_PARTS Parts = SepUnpack(Absolute);
    SECURITY_DESCRIPTOR_RELATIVE *Relative = Buffer;
    ULONG Offset = sizeof(*Relative);
    const ULONG Needed = Offset + SepSizeOfParts(&Parts);

    if (SepIsRelative(Absolute)) {
        return STATUS_BAD_DESCRIPTOR_FORMAT;
    }
    if (*Room < Needed) {
        *Room = Needed;
        return STATUS_BUFFER_TOO_SMALL;
    }
    RtlZeroMemory(Relative, Needed);
    Relative->Revision = Parts.Revision;
    Relative->Control = Parts.Control | SE_SELF_RELATIVE;
    for (const SE_PART *Part = Order; Part < Order + COUNT_OF(Order); Part++) {
        const VOID *Data = Parts.Parts[*Part];

        if (Data) {
            RtlCopyMemory((PUCHAR)Relative + Offset, Data, SepSizeOfPart(*Part, Data));
            (&Relative->Owner)[*Part] = Offset;
            Offset += (ULONG)ALIGN_UP_BY(SepSizeOfPart(*Part, Data), sizeof(ULONG));
        }
    }
    return STATUS_SUCCESS;
}

NTSTATUS SepPack(const SE_PARTS *Parts, POOL_TYPE PoolType, PSECURITY_DESCRIPTOR *Packed)
{
    ULONG Size = sizeof(SECURITY_DESCRIPTOR_RELATIVE) + SepSizeOfParts(Parts);
    PSECURITY_DESCRIPTOR Buffer = ExAllocatePoolWithTag(PoolType, Size, SE_TAG);

    if (!Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Packed = Buffer;
    return RtlAbsoluteToSelfRelativeSD((PSECURITY_DESCRIPTOR)Parts, Buffer, &Size);
}

NTSTATUS NTAPI RtlSelfRelativeToAbsoluteSD(PSECURITY_DESCRIPTOR Relative,
                                           PSECURITY_DESCRIPTOR Absolute, PULONG AbsoluteRoom,
                                           PACL Dacl, PULONG DaclRoom, PACL Sacl, PULONG SaclRoom,
                                           PSID Owner, PULONG OwnerRoom, PSID Group,
                                           PULONG GroupRoom)
{
    PVOID Buffers[SePartCount] = {Owner, Group, Sacl, Dacl};
    PULONG Rooms[SePartCount] = {OwnerRoom, GroupRoom, SaclRoom, DaclRoom};
    SE_PARTS Parts = SepUnpack(Relative);
    BOOLEAN Fits = Absolute && *AbsoluteRoom >= sizeof(Parts);

    if (!SepIsRelative(Relative)) {
        return STATUS_BAD_DESCRIPTOR_FORMAT;
    }
    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        Fits &= *Rooms[Part] >= SepSizeOfPart(Part, Parts.Parts[Part]);
    }
    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        const ULONG Size = SepSizeOfPart(Part, Parts.Parts[Part]);

        if (!Fits) {
            *Rooms[Part] = Size;
        } else if (Parts.Parts[Part]) {
            Parts.Parts[Part] = memcpy(Buffers[Part], Parts.Parts[Part], Size);
        }
    }
    if (!Fits) {
        *AbsoluteRoom = sizeof(Parts);
        return STATUS_BUFFER_TOO_SMALL;
    }
    *(SE_PARTS *)Absolute = Parts;
    return STATUS_SUCCESS;
}

BOOLEAN NTAPI RtlValidSecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor)
{
    const SE_PARTS Parts = SepUnpack(Descriptor);
    BOOLEAN Valid = Parts.Revision == SECURITY_DESCRIPTOR_REVISION;

    for (SE_PART Part = 0; Valid && Part < SePartCount; Part++) {
        PVOID Data = Parts.Parts[Part];

        if (Data) {
            Valid = SepPartBits[Part].Present ? RtlValidAcl(Data) : RtlValidSid(Data);
        }
    }
    return Valid;
}

BOOLEAN NTAPI RtlValidRelativeSecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor, ULONG Size,
                                                 SECURITY_INFORMATION Required)
{
    if (Size < sizeof(SECURITY_DESCRIPTOR_RELATIVE) || !SepIsRelative(Descriptor)) {
        return FALSE;
    }
    const SE_PARTS Parts = SepUnpack(Descriptor);
    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        const VOID *Data = Parts.Parts[Part];
        const ULONG_PTR Offset = (ULONG_PTR)Data - (ULONG_PTR)Descriptor;

        if (!Data) {
            if ((Required & SepPartBits[Part].Selector) &&
                !(Parts.Control & SepPartBits[Part].Present)) {
                return FALSE;
            }
        } else if (Offset < sizeof(SECURITY_DESCRIPTOR_RELATIVE) || Offset % sizeof(ULONG) != 0 ||
                   Offset > Size - sizeof(ACL) || SepSizeOfPart(Part, Data) > Size - Offset) {
            return FALSE;
        }
    }
    return RtlValidSecurityDescriptor(Descriptor);
}

BOOLEAN NTAPI SeValidSecurityDescriptor(ULONG Size, PSECURITY_DESCRIPTOR Descriptor)
{
    return RtlValidRelativeSecurityDescriptor(Descriptor, Size, 0);
}

NTSTATUS NTAPI RtlCreateSecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor, ULONG Revision)
{
    if (Revision != SECURITY_DESCRIPTOR_REVISION) {
        return STATUS_UNKNOWN_REVISION;
    }
    *(SE_PARTS *)Descriptor = (SE_PARTS){.Revision = SECURITY_DESCRIPTOR_REVISION};
    return STATUS_SUCCESS;
}

static NTSTATUS SepSetPart(SE_PARTS *Parts, SE_PART Part, BOOLEAN Present, PVOID Data,
                           BOOLEAN Defaulted)
{
    const SE_PART_BITS *Bits = &SepPartBits[Part];

    if (Parts->Revision != SECURITY_DESCRIPTOR_REVISION) {
        return STATUS_UNKNOWN_REVISION;
    }
    if (Parts->Control & SE_SELF_RELATIVE) {
        return STATUS_INVALID_SECURITY_DESCR;
    }
    Parts->Control &= ~(Bits->Present | Bits->Defaulted);
    if (Present) {
        Parts->Parts[Part] = Data;
        Parts->Control |= Bits->Present | (Defaulted ? Bits->Defaulted : 0);
    }
    return STATUS_SUCCESS;
}

/* `Present` is NULL for a SID. Of an absent ACL, nothing else is written. */
static NTSTATUS SepGetPart(const VOID *Descriptor, SE_PART Part, PBOOLEAN Present, PVOID *Data,
                           PBOOLEAN Defaulted)
{
    const SE_PARTS Parts = SepUnpack(Descriptor);

    if (Parts.Revision != SECURITY_DESCRIPTOR_REVISION) {
        return STATUS_UNKNOWN_REVISION;
    }
    if (Present) {
        *Present = (Parts.Control & SepPartBits[Part].Present) != 0;
    }
    if (!Present || *Present) {
        *Data = Parts.Parts[Part];
        *Defaulted = (Parts.Control & SepPartBits[Part].Defaulted) != 0;
    }
    return STATUS_SUCCESS;
}

#define SID_ACCESSORS(Part)                                                                        \
    NTSTATUS NTAPI RtlSet##Part##SecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor, PSID Sid,     \
                                                    BOOLEAN Defaulted)                             \
    {                                                                                              \
        return SepSetPart(Descriptor, Se##Part, TRUE, Sid, Defaulted);                             \
    }                                                                                              \
    NTSTATUS NTAPI RtlGet##Part##SecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor, PSID *Sid,    \
                                                    PBOOLEAN Defaulted)                            \
    {                                                                                              \
        return SepGetPart(Descriptor, Se##Part, NULL, Sid, Defaulted);                             \
    }

#define ACL_ACCESSORS(Part)                                                                        \
    NTSTATUS NTAPI RtlSet##Part##SecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor,               \
                                                    BOOLEAN Present, PACL Acl, BOOLEAN Defaulted)  \
    {                                                                                              \
        return SepSetPart(Descriptor, Se##Part, Present, Acl, Defaulted);                          \
    }                                                                                              \
    NTSTATUS NTAPI RtlGet##Part##SecurityDescriptor(                                               \
        PSECURITY_DESCRIPTOR Descriptor, PBOOLEAN Present, PACL *Acl, PBOOLEAN Defaulted)          \
    {                                                                                              \
        return SepGetPart(Descriptor, Se##Part, Present, (PVOID *)Acl, Defaulted);                 \
    }

SID_ACCESSORS(Owner)
SID_ACCESSORS(Group)
ACL_ACCESSORS(Sacl)
ACL_ACCESSORS(Dacl)
