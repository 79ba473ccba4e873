/* Who is asking, and whether they may. */
#include "fakekernel/se/internal.h"

VOID NTAPI RtlMapGenericMask(PACCESS_MASK Access, PGENERIC_MAPPING Mapping)
{
    const ACCESS_MASK Asked = *Access;

    *Access = (Asked | (Asked & GENERIC_READ ? Mapping->GenericRead : 0) |
               (Asked & GENERIC_WRITE ? Mapping->GenericWrite : 0) |
               (Asked & GENERIC_EXECUTE ? Mapping->GenericExecute : 0) |
               (Asked & GENERIC_ALL ? Mapping->GenericAll : 0)) &
              ~(GENERIC_READ | GENERIC_WRITE | GENERIC_EXECUTE | GENERIC_ALL);
}

/* `Thread` may be NULL. */
VOID NTAPI SeCaptureSubjectContextEx(PETHREAD Thread, PEPROCESS Process,
                                     PSECURITY_SUBJECT_CONTEXT Subject)
{
    BOOLEAN Unused;

    *Subject = (SECURITY_SUBJECT_CONTEXT){
        .PrimaryToken = PsReferencePrimaryToken(Process),
        .ProcessAuditId = PsGetProcessId(Process),
    };
    if (Thread) {
        Subject->ClientToken =
            PsReferenceImpersonationToken(Thread, &Unused, &Unused, &Subject->ImpersonationLevel);
    }
}

VOID NTAPI SeCaptureSubjectContext(PSECURITY_SUBJECT_CONTEXT Subject)
{
    SeCaptureSubjectContextEx(PsGetCurrentThread(), PsGetCurrentProcess(), Subject);
}

VOID NTAPI SeReleaseSubjectContext(PSECURITY_SUBJECT_CONTEXT Subject)
{
    ObDereferenceObject(Subject->PrimaryToken);
    PsDereferenceImpersonationToken(Subject->ClientToken);
    Subject->PrimaryToken = Subject->ClientToken = NULL;
}

VOID NTAPI SeLockSubjectContext(PSECURITY_SUBJECT_CONTEXT Subject)
{
    KeEnterCriticalRegion();
    ExAcquireResourceSharedLite(&SepTokenLock, TRUE);
}

VOID NTAPI SeUnlockSubjectContext(PSECURITY_SUBJECT_CONTEXT Subject)
{
    ExReleaseResourceLite(&SepTokenLock);
    KeLeaveCriticalRegion();
}

/* A client may let itself be identified, and no more. */
static BOOLEAN SepMayAct(const SECURITY_SUBJECT_CONTEXT *Subject)
{
    return !Subject->ClientToken || Subject->ImpersonationLevel >= SecurityImpersonation;
}

static BOOLEAN SepHasPrivilege(const SECURITY_SUBJECT_CONTEXT *Subject, LUID Privilege)
{
    const TOKEN *Token = SeQuerySubjectContextToken(Subject);
    return SepMayAct(Subject) && (Token->Enabled & SepPrivilegeBit(Privilege)) != 0;
}

BOOLEAN NTAPI SePrivilegeCheck(PPRIVILEGE_SET Required, PSECURITY_SUBJECT_CONTEXT Subject,
                               KPROCESSOR_MODE Mode)
{
    PLUID_AND_ATTRIBUTES Privileges = Required->Privilege;
    ULONG Held = 0;

    if (Mode == KernelMode) {
        return TRUE;
    }
    for (ULONG Index = 0; Index < Required->PrivilegeCount; Index++) {
        if (SepHasPrivilege(Subject, Privileges[Index].Luid)) {
            Privileges[Index].Attributes |= SE_PRIVILEGE_USED_FOR_ACCESS;
            Held++;
        }
    }
    return Required->Control & PRIVILEGE_SET_ALL_NECESSARY ? Held == Required->PrivilegeCount
                                                           : Held != 0;
}

BOOLEAN NTAPI SeSinglePrivilegeCheck(LUID Privilege, KPROCESSOR_MODE Mode)
{
    SECURITY_SUBJECT_CONTEXT Subject;

    SeCaptureSubjectContext(&Subject);
    const BOOLEAN Held = Mode == KernelMode || SepHasPrivilege(&Subject, Privilege);
    SeReleaseSubjectContext(&Subject);
    return Held;
}

/*
 * All that the descriptor gives the token. For each right, the first entry that names it decides.
 */
static ACCESS_MASK SepAllowedAccess(const VOID *Descriptor, const TOKEN *Token,
                                    ACCESS_MASK Everything)
{
    const SE_PARTS Parts = SepUnpack(Descriptor);
    const ACL *Dacl = Parts.Parts[SeDacl];
    const BOOLEAN IsOwner = Parts.Parts[SeOwner] && SepTokenHasSid(Token, Parts.Parts[SeOwner]);
    ACCESS_MASK Allowed = IsOwner ? READ_CONTROL | WRITE_DAC : 0;
    ACCESS_MASK Denied = 0;

    if (!Dacl) {
        return Everything;
    }
    FOR_EACH_ACE (Ace, Dacl) {
        if (!SepIsPlainAce(&Ace->Header) || (Ace->Header.AceFlags & INHERIT_ONLY_ACE) ||
            !SepTokenHasSid(Token, &Ace->SidStart)) {
            continue;
        }
        if (Ace->Header.AceType == ACCESS_ALLOWED_ACE_TYPE) {
            Allowed |= Ace->Mask & ~Denied;
        } else if (Ace->Header.AceType == ACCESS_DENIED_ACE_TYPE) {
            Denied |= Ace->Mask;
        }
    }
    return Allowed & ~(ACCESS_SYSTEM_SECURITY | MAXIMUM_ALLOWED);
}

BOOLEAN NTAPI SeAccessCheck(PSECURITY_DESCRIPTOR Descriptor, PSECURITY_SUBJECT_CONTEXT Subject,
                            BOOLEAN Locked, ACCESS_MASK Desired, ACCESS_MASK Previously,
                            PPRIVILEGE_SET *Privileges, PGENERIC_MAPPING Mapping,
                            KPROCESSOR_MODE Mode, PACCESS_MASK Granted, PNTSTATUS Status)
{
    const ACCESS_MASK Named = Desired & ~MAXIMUM_ALLOWED;
    ACCESS_MASK Allowed = Named | Mapping->GenericAll;

    if (Mode != KernelMode && !SepMayAct(Subject)) {
        *Granted = 0;
        *Status = STATUS_BAD_IMPERSONATION_LEVEL;
        return FALSE;
    }
    if (Mode != KernelMode) {
        const TOKEN *Token = SeQuerySubjectContextToken(Subject);

        Allowed =
            Descriptor ? SepAllowedAccess(Descriptor, Token, Allowed & ~ACCESS_SYSTEM_SECURITY) : 0;
        if (SepHasPrivilege(Subject, SepExports.SeSecurityPrivilege)) {
            Allowed |= Named & ACCESS_SYSTEM_SECURITY;
        }
        if (SepHasPrivilege(Subject, SepExports.SeTakeOwnershipPrivilege)) {
            Allowed |= Named & WRITE_OWNER;
        }
    }
    const ACCESS_MASK Missing = Named & ~(Allowed | Previously);

    *Granted = Missing ? 0 : Previously | Named | (Desired & MAXIMUM_ALLOWED ? Allowed : 0);
    if (*Granted != 0 || Mode == KernelMode) {
        *Status = STATUS_SUCCESS;
    } else {
        *Status =
            Missing & ACCESS_SYSTEM_SECURITY ? STATUS_PRIVILEGE_NOT_HELD : STATUS_ACCESS_DENIED;
    }
    return NT_SUCCESS(*Status);
}
