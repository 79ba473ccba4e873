/* Access control lists. */
#include "fakekernel/se/internal.h"

NTSTATUS NTAPI RtlCreateAcl(PACL Acl, ULONG Size, ULONG Revision)
{
    if (Size < sizeof(*Acl)) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    if (Revision < MIN_ACL_REVISION || Revision > MAX_ACL_REVISION || Size > MAXUSHORT) {
        return STATUS_INVALID_PARAMETER;
    }
    *Acl = (ACL){.AclRevision = (UCHAR)Revision, .AclSize = (USHORT)ALIGN_DOWN_BY(Size, 4)};
    return STATUS_SUCCESS;
}

/* The size of the entry at the start of `Room` bytes, or 0 if it does not fit. */
static ULONG SepMeasureAce(const ACE_HEADER *Ace, SIZE_T Room)
{
    return Room >= sizeof(*Ace) && Ace->AceSize >= sizeof(*Ace) && Ace->AceSize <= Room
               ? Ace->AceSize
               : 0;
}

PVOID SepAceAt(const ACL *Acl, ULONG Index)
{
    ULONG Offset = sizeof(*Acl);

    if (Acl->AclSize < Offset) {
        return NULL;
    }
    for (; Index != 0; Index--) {
        const ULONG Size = SepMeasureAce((PVOID)((PUCHAR)Acl + Offset), Acl->AclSize - Offset);

        if (Size == 0) {
            return NULL;
        }
        Offset += Size;
    }
    return (PUCHAR)Acl + Offset;
}

BOOLEAN NTAPI RtlValidAcl(PACL Acl)
{
    const ULONG Fixed = offsetof(ACCESS_ALLOWED_ACE, SidStart);

    if (Acl->AclRevision < MIN_ACL_REVISION || Acl->AclRevision > MAX_ACL_REVISION ||
        !SepAceAt(Acl, Acl->AceCount)) {
        return FALSE;
    }
    FOR_EACH_ACE (Ace, Acl) {
        const ULONG Size = Ace->Header.AceSize;

        if (SepIsPlainAce(&Ace->Header) &&
            (Size < Fixed + RtlLengthRequiredSid(0) || !RtlValidSid(&Ace->SidStart) ||
             Size < Fixed + RtlLengthSid(&Ace->SidStart))) {
            return FALSE;
        }
    }
    return TRUE;
}

NTSTATUS NTAPI RtlGetAce(PACL Acl, ULONG Index, PVOID *Ace)
{
    if (Index >= Acl->AceCount || !SepAceAt(Acl, Index + 1)) {
        return STATUS_INVALID_PARAMETER;
    }
    *Ace = SepAceAt(Acl, Index);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlDeleteAce(PACL Acl, ULONG Index)
{
    if (Index >= Acl->AceCount || !RtlValidAcl(Acl)) {
        return STATUS_INVALID_PARAMETER;
    }
    PUCHAR Next = SepAceAt(Acl, Index + 1);
    RtlMoveMemory(SepAceAt(Acl, Index), Next, (PUCHAR)SepAceAt(Acl, Acl->AceCount) - Next);
    Acl->AceCount--;
    return STATUS_SUCCESS;
}

/* Opens a gap for `Count` entries before the one at `Index`. NULL if there is no room. */
static PVOID SepMakeRoom(PACL Acl, ULONG Index, ULONG Count, ULONG Size)
{
    PUCHAR Gap = SepAceAt(Acl, min(Index, Acl->AceCount));
    const UCHAR *End = SepAceAt(Acl, Acl->AceCount);

    if (Size > (SIZE_T)((PUCHAR)Acl + Acl->AclSize - End)) {
        return NULL;
    }
    RtlMoveMemory(Gap + Size, Gap, End - Gap);
    Acl->AceCount += (USHORT)Count;
    return Gap;
}

NTSTATUS NTAPI RtlAddAce(PACL Acl, ULONG Revision, ULONG Index, PVOID List, ULONG Size)
{
    ULONG Count = 0;

    if (!RtlValidAcl(Acl) || Revision > MAX_ACL_REVISION) {
        return STATUS_INVALID_PARAMETER;
    }
    for (ULONG Offset = 0; Offset < Size; Count++) {
        const ULONG One = SepMeasureAce((PVOID)((PUCHAR)List + Offset), Size - Offset);

        if (One == 0) {
            return STATUS_INVALID_PARAMETER;
        }
        Offset += One;
    }
    PVOID Gap = SepMakeRoom(Acl, Index, Count, Size);
    if (!Gap) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    RtlCopyMemory(Gap, List, Size);
    Acl->AclRevision = (UCHAR)max(Acl->AclRevision, Revision);
    return STATUS_SUCCESS;
}

NTSTATUS SepAddAce(PACL Acl, UCHAR Type, ULONG Flags, ACCESS_MASK Access, PSID Sid)
{
    const ULONG Size = offsetof(ACCESS_ALLOWED_ACE, SidStart) + RtlLengthSid(Sid);
    PACCESS_ALLOWED_ACE Ace = SepMakeRoom(Acl, Acl->AceCount, 1, Size);

    if (!Ace) {
        return STATUS_ALLOTTED_SPACE_EXCEEDED;
    }
    Ace->Header = (ACE_HEADER){Type, (UCHAR)Flags, (USHORT)Size};
    Ace->Mask = Access;
    return RtlCopySid(Size, &Ace->SidStart, Sid);
}

static NTSTATUS SepCheckAndAddAce(PACL Acl, ULONG Revision, UCHAR Type, ULONG Flags,
                                  ACCESS_MASK Access, PSID Sid)
{
    if (!RtlValidSid(Sid)) {
        return STATUS_INVALID_SID;
    }
    if (Revision > MAX_ACL_REVISION || Acl->AclRevision > MAX_ACL_REVISION) {
        return STATUS_REVISION_MISMATCH;
    }
    if (Flags & ~VALID_INHERIT_FLAGS) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!RtlValidAcl(Acl)) {
        return STATUS_INVALID_ACL;
    }
    Acl->AclRevision = (UCHAR)max(Acl->AclRevision, Revision);
    return SepAddAce(Acl, Type, Flags, Access, Sid);
}

NTSTATUS NTAPI RtlAddAccessAllowedAceEx(PACL Acl, ULONG Revision, ULONG Flags, ACCESS_MASK Access,
                                        PSID Sid)
{
    return SepCheckAndAddAce(Acl, Revision, ACCESS_ALLOWED_ACE_TYPE, Flags, Access, Sid);
}

NTSTATUS NTAPI RtlAddAccessAllowedAce(PACL Acl, ULONG Revision, ACCESS_MASK Access, PSID Sid)
{
    return RtlAddAccessAllowedAceEx(Acl, Revision, 0, Access, Sid);
}

NTSTATUS NTAPI RtlAddAccessDeniedAceEx(PACL Acl, ULONG Revision, ULONG Flags, ACCESS_MASK Access,
                                       PSID Sid)
{
    return SepCheckAndAddAce(Acl, Revision, ACCESS_DENIED_ACE_TYPE, Flags, Access, Sid);
}
