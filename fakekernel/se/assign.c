/* Making, changing and reading the descriptor that an object keeps. */
#include "fakekernel/se/internal.h"

const SECURITY_DESCRIPTOR SeOpenDescriptor = {
    .Revision = SECURITY_DESCRIPTOR_REVISION,
    .Control = SE_DACL_PRESENT,
    .Owner = SE_ADMINS_SID,
    .Group = SE_SYSTEM_SID,
};

static VOID SepTakeParts(SE_PARTS *To, const VOID *Descriptor, SECURITY_INFORMATION Selection)
{
    const SE_PARTS From = SepUnpack(Descriptor);

    for (SE_PART Part = 0; Part < SePartCount; Part++) {
        const SE_PART_BITS *Bits = &SepPartBits[Part];
        const USHORT Mask = Bits->Present | Bits->Defaulted | Bits->Others;

        if (Selection & Bits->Selector) {
            To->Parts[Part] = From.Parts[Part];
            To->Control = (To->Control & ~Mask) | (From.Control & Mask);
        }
    }
}

/* An access check sees no generic rights, so they are mapped when a descriptor is stored. */
static NTSTATUS SepStore(const SE_PARTS *Parts, POOL_TYPE PoolType, PGENERIC_MAPPING Mapping,
                         PSECURITY_DESCRIPTOR *Stored)
{
    const NTSTATUS Status = SepPack(Parts, PoolType, Stored);
    const ACL *Dacl = NT_SUCCESS(Status) ? SepUnpack(*Stored).Parts[SeDacl] : NULL;

    if (Dacl) {
        FOR_EACH_ACE (Ace, Dacl) {
            if (SepIsPlainAce(&Ace->Header) && !(Ace->Header.AceFlags & INHERIT_ONLY_ACE)) {
                RtlMapGenericMask(&Ace->Mask, Mapping);
            }
        }
    }
    return Status;
}

static VOID SepInheritAce(PACL Acl, PACCESS_ALLOWED_ACE Ace, BOOLEAN IsContainer, PSID Owner)
{
    const UCHAR Flags = Ace->Header.AceFlags;
    const BOOLEAN Applies =
        (Flags & (IsContainer ? CONTAINER_INHERIT_ACE : OBJECT_INHERIT_ACE)) != 0;
    const UCHAR Onward = IsContainer && !(Flags & NO_PROPAGATE_INHERIT_ACE)
                             ? Flags & (CONTAINER_INHERIT_ACE | OBJECT_INHERIT_ACE)
                             : 0;
    PSID Sid = &Ace->SidStart;
    const BOOLEAN IsCreator = RtlEqualSid(Sid, SepExports.SeCreatorOwnerSid);

    /* One entry serves both purposes, unless the object's has to name its owner. */
    if (Applies) {
        SepAddAce(Acl, Ace->Header.AceType, IsCreator ? 0 : Onward, Ace->Mask,
                  IsCreator ? Owner : Sid);
    }
    if (Onward && (!Applies || IsCreator)) {
        SepAddAce(Acl, Ace->Header.AceType, Onward | INHERIT_ONLY_ACE, Ace->Mask, Sid);
    }
}

static PACL SepInheritAcl(const ACL *Parent, BOOLEAN IsContainer, PSID Owner)
{
    const ULONG Most =
        Parent->AclSize + Parent->AceCount * (sizeof(ACCESS_ALLOWED_ACE) + RtlLengthSid(Owner));
    PACL Acl = ExAllocatePoolWithTag(NonPagedPool, Most, SE_TAG);

    if (Acl) {
        RtlCreateAcl(Acl, min(Most, MAXUSHORT), Parent->AclRevision);
        FOR_EACH_ACE (Ace, Parent) {
            if (SepIsPlainAce(&Ace->Header)) {
                SepInheritAce(Acl, Ace, IsContainer, Owner);
            }
        }
        Acl->AclSize = (USHORT)((PUCHAR)SepAceAt(Acl, Acl->AceCount) - (PUCHAR)Acl);
    }
    return Acl;
}

/*
 * The DACL is the first that exists of: the explicit, the inherited, a defaulted one, the token's.
 */
NTSTATUS NTAPI SeAssignSecurity(PSECURITY_DESCRIPTOR Parent, PSECURITY_DESCRIPTOR Explicit,
                                PSECURITY_DESCRIPTOR *New, BOOLEAN IsContainer,
                                PSECURITY_SUBJECT_CONTEXT Subject, PGENERIC_MAPPING Mapping,
                                POOL_TYPE PoolType)
{
    const TOKEN *Token = SeQuerySubjectContextToken(Subject);
    SE_PARTS Parts =
        Explicit ? SepUnpack(Explicit) : (SE_PARTS){.Revision = SECURITY_DESCRIPTOR_REVISION};
    const ACL *Bequest = Parent ? SepUnpack(Parent).Parts[SeDacl] : NULL;
    PACL Inherited = NULL;

    if (!Parts.Parts[SeOwner]) {
        Parts.Parts[SeOwner] = SepExports.SeAliasAdminsSid;
    }
    if (!Parts.Parts[SeGroup]) {
        Parts.Parts[SeGroup] = Token->Identity->PrimaryGroup;
    }
    if (Bequest && (Parts.Control & (SE_DACL_PRESENT | SE_DACL_DEFAULTED)) != SE_DACL_PRESENT) {
        Inherited = SepInheritAcl(Bequest, IsContainer, Parts.Parts[SeOwner]);
        if (!Inherited) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
    }
    if (Inherited && Inherited->AceCount != 0) {
        Parts.Parts[SeDacl] = Inherited;
    } else if (!(Parts.Control & SE_DACL_PRESENT)) {
        Parts.Parts[SeDacl] = (PVOID)SepDefaultDacl;
    }
    Parts.Control |= SE_DACL_PRESENT;

    const NTSTATUS Status = SepStore(&Parts, PoolType, Mapping, New);
    if (Inherited) {
        ExFreePool(Inherited);
    }
    return Status;
}

NTSTATUS NTAPI SeDeassignSecurity(PSECURITY_DESCRIPTOR *Descriptor)
{
    if (*Descriptor) {
        ExFreePool(*Descriptor);
        *Descriptor = NULL;
    }
    return STATUS_SUCCESS;
}

/* The caller frees the old descriptor. */
NTSTATUS NTAPI SeSetSecurityDescriptorInfo(PVOID Object, PSECURITY_INFORMATION Selection,
                                           PSECURITY_DESCRIPTOR Changes,
                                           PSECURITY_DESCRIPTOR *Stored, POOL_TYPE PoolType,
                                           PGENERIC_MAPPING Mapping)
{
    if (!*Stored) {
        return STATUS_NO_SECURITY_ON_OBJECT;
    }
    SE_PARTS Parts = SepUnpack(*Stored);

    SepTakeParts(&Parts, Changes, *Selection);
    if (!Parts.Parts[SeOwner]) {
        return STATUS_INVALID_OWNER;
    }
    return Parts.Parts[SeGroup] ? SepStore(&Parts, PoolType, Mapping, Stored)
                                : STATUS_INVALID_PRIMARY_GROUP;
}

NTSTATUS NTAPI SeQuerySecurityDescriptorInfo(PSECURITY_INFORMATION Selection,
                                             PSECURITY_DESCRIPTOR Buffer, PULONG Room,
                                             PSECURITY_DESCRIPTOR *Stored)
{
    SE_PARTS Parts = {.Revision = SECURITY_DESCRIPTOR_REVISION};

    if (*Stored) {
        SepTakeParts(&Parts, *Stored, *Selection);
    }
    const NTSTATUS Status = RtlAbsoluteToSelfRelativeSD(&Parts, Buffer, Room);
    if (NT_SUCCESS(Status)) {
        *Room = RtlLengthSecurityDescriptor(Buffer);
    }
    return Status;
}
