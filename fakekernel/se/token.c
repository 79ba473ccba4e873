/* Tokens. The system process is LocalSystem, and every other process an elevated administrator. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/ntdll/process.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"
#include "fakekernel/se/internal.h"

#define PRIVILEGE(Name)  (1ULL << SE_##Name##_PRIVILEGE)
#define ENABLED_GROUP    (SE_GROUP_MANDATORY | SE_GROUP_ENABLED_BY_DEFAULT | SE_GROUP_ENABLED)
#define ACCOUNT_SID(Rid) SE_SID(SeNtAuthority, SECURITY_NT_NON_UNIQUE, 1, 2, 3, Rid)

#define USER_PRIVILEGES                                                                            \
    (PRIVILEGE(CHANGE_NOTIFY) | PRIVILEGE(IMPERSONATE) | PRIVILEGE(CREATE_GLOBAL))
#define ADMINISTRATOR_PRIVILEGES                                                                   \
    (USER_PRIVILEGES | PRIVILEGE(INCREASE_QUOTA) | PRIVILEGE(SECURITY) |                           \
     PRIVILEGE(TAKE_OWNERSHIP) | PRIVILEGE(LOAD_DRIVER) | PRIVILEGE(SYSTEM_PROFILE) |              \
     PRIVILEGE(SYSTEMTIME) | PRIVILEGE(PROF_SINGLE_PROCESS) | PRIVILEGE(INC_BASE_PRIORITY) |       \
     PRIVILEGE(CREATE_PAGEFILE) | PRIVILEGE(BACKUP) | PRIVILEGE(RESTORE) | PRIVILEGE(SHUTDOWN) |   \
     PRIVILEGE(DEBUG) | PRIVILEGE(SYSTEM_ENVIRONMENT) | PRIVILEGE(REMOTE_SHUTDOWN) |               \
     PRIVILEGE(UNDOCK) | PRIVILEGE(MANAGE_VOLUME) | PRIVILEGE(INC_WORKING_SET) |                   \
     PRIVILEGE(TIME_ZONE) | PRIVILEGE(CREATE_SYMBOLIC_LINK))
#define EVERY_PRIVILEGE (2 * PRIVILEGE(MAX_WELL_KNOWN) - PRIVILEGE(MIN_WELL_KNOWN))

enum {
    SystemGroupCount = 3
};

/* The system belongs to the first few. */
static const SID_AND_ATTRIBUTES SepGroups[] = {
    {SE_ADMINS_SID, ENABLED_GROUP | SE_GROUP_OWNER},
    {SE_WORLD_SID, ENABLED_GROUP},
    {SE_SID(SeNtAuthority, SECURITY_AUTHENTICATED_USER_RID), ENABLED_GROUP},
    {ACCOUNT_SID(DOMAIN_GROUP_RID_USERS), ENABLED_GROUP},
    {SE_ALIAS_SID(DOMAIN_ALIAS_RID_USERS), ENABLED_GROUP},
    {SE_SID(SeNtAuthority, SECURITY_INTERACTIVE_RID), ENABLED_GROUP},
    {SE_SID(SeLocalAuthority, SECURITY_LOCAL_RID), ENABLED_GROUP},
};

static const SE_IDENTITY SepSystem = {
    .User = SE_SYSTEM_SID,
    .PrimaryGroup = SE_SYSTEM_SID,
    .Integrity = SE_SID(SeLabelAuthority, SECURITY_MANDATORY_SYSTEM_RID),
    .Groups = SepGroups,
    .GroupCount = SystemGroupCount,
    .Logon = SYSTEM_LUID,
    .Privileges = EVERY_PRIVILEGE,
    .EnabledByDefault = EVERY_PRIVILEGE,
};

static const SE_IDENTITY SepAdministrator = {
    .User = ACCOUNT_SID(DOMAIN_USER_RID_ADMIN),
    .PrimaryGroup = ACCOUNT_SID(DOMAIN_GROUP_RID_USERS),
    .Integrity = SE_SID(SeLabelAuthority, SECURITY_MANDATORY_HIGH_RID),
    .Groups = SepGroups,
    .GroupCount = COUNT_OF(SepGroups),
    .Logon = {SeAdministratorLogon, 0},
    .Privileges = ADMINISTRATOR_PRIVILEGES,
    .EnabledByDefault = USER_PRIVILEGES,
};

OBJECT_TYPE SepTokenType = {
    .Self = &SepTokenType,
    .Name = L"Token",
    .Mapping = {TOKEN_READ, TOKEN_WRITE, TOKEN_EXECUTE, TOKEN_ALL_ACCESS},
    .ValidAccess = TOKEN_ALL_ACCESS,
};
POBJECT_TYPE SepTokenTypePointer = &SepTokenType; /* exported as SeTokenObjectType */
ERESOURCE SepTokenLock;

/* Room for two entries, with the SIDs of the system and of the administrators. */
static ULONG SepDefaultDaclBuffer[13];
const ACL *const SepDefaultDacl = (PACL)SepDefaultDaclBuffer;
static TOKEN *SepSystemToken;

TOKEN *SepCreateToken(const SE_IDENTITY *Identity)
{
    TOKEN *Token = ObAllocateObject(&SepTokenType, sizeof(*Token));

    if (Token) {
        *Token = (TOKEN){Identity, SepNewLuid(), Identity->EnabledByDefault, TokenPrimary,
                         SecurityAnonymous};
    }
    return Token;
}

VOID SeInitialize(VOID)
{
    PACL Dacl = (PACL)SepDefaultDaclBuffer;

    ExInitializeResourceLite(&SepTokenLock);
    RtlCreateAcl(Dacl, sizeof(SepDefaultDaclBuffer), ACL_REVISION);
    SepAddAce(Dacl, ACCESS_ALLOWED_ACE_TYPE, 0, GENERIC_ALL, SepExports.SeLocalSystemSid);
    SepAddAce(Dacl, ACCESS_ALLOWED_ACE_TYPE, 0, GENERIC_ALL, SepExports.SeAliasAdminsSid);
    SepSystemToken = SepCreateToken(&SepSystem);
}

NTSTATUS SeCreateProcessToken(PEPROCESS Process)
{
    Process->Token = SepCreateToken(&SepAdministrator);
    return Process->Token ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

PACCESS_TOKEN NTAPI PsReferencePrimaryToken(PEPROCESS Process)
{
    PACCESS_TOKEN Token = Process->Token ? Process->Token : SepSystemToken;

    ObReferenceObject(Token);
    return Token;
}

VOID NTAPI PsDereferencePrimaryToken(PACCESS_TOKEN Token)
{
    ObDereferenceObject(Token);
}

BOOLEAN SepTokenHasSid(const TOKEN *Token, PSID Sid)
{
    const SE_IDENTITY *Identity = Token->Identity;

    for (ULONG Index = 0; Index < Identity->GroupCount; Index++) {
        if (RtlEqualSid(Identity->Groups[Index].Sid, Sid)) {
            return TRUE;
        }
    }
    return RtlEqualSid(Identity->User, Sid);
}

TOKEN_TYPE NTAPI SeTokenType(PACCESS_TOKEN Token)
{
    return ((TOKEN *)Token)->Type;
}

BOOLEAN NTAPI SeTokenIsAdmin(PACCESS_TOKEN Token)
{
    return SepTokenHasSid(Token, SepExports.SeAliasAdminsSid);
}

NTSTATUS NTAPI SeQueryAuthenticationIdToken(PACCESS_TOKEN Token, PLUID Logon)
{
    *Logon = ((TOKEN *)Token)->Identity->Logon;
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtOpenProcessTokenEx(HANDLE ProcessHandle, ACCESS_MASK Access, ULONG Flags,
                                    PHANDLE Handle)
{
    PEPROCESS Process;
    const NTSTATUS Status = ObReferenceForCaller(ProcessHandle, PROCESS_QUERY_LIMITED_INFORMATION,
                                                 PspProcessTypePointer, &Process);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PACCESS_TOKEN Token = PsReferencePrimaryToken(Process);
    ObDereferenceObject(Process);
    return ObOpenPointerForCaller(Token, Flags, Access, Handle);
}

NTSTATUS NTAPI NtOpenProcessToken(HANDLE Process, ACCESS_MASK Access, PHANDLE Handle)
{
    return NtOpenProcessTokenEx(Process, Access, 0, Handle);
}

/* What the token's enabled privileges would be after the changes. */
static NTSTATUS SepApplyChanges(const TOKEN *Token, const TOKEN_PRIVILEGES *Changes,
                                ULONG64 *Enabled)
{
    const LUID_AND_ATTRIBUTES *Entries = Changes->Privileges;
    BOOLEAN AllHeld = TRUE;
    ULONG Count;
    NTSTATUS Status = ExCopyFromCaller(&Count, &Changes->PrivilegeCount, sizeof(Count));

    for (ULONG Index = 0; NT_SUCCESS(Status) && Index < Count; Index++) {
        LUID_AND_ATTRIBUTES Change = {0};

        Status = ExCopyFromCaller(&Change, &Entries[Index], sizeof(Change));
        const ULONG64 Bit = SepPrivilegeBit(Change.Luid) & Token->Identity->Privileges;
        *Enabled = Change.Attributes & SE_PRIVILEGE_ENABLED ? *Enabled | Bit : *Enabled & ~Bit;
        AllHeld &= Bit != 0;
    }
    return NT_SUCCESS(Status) && !AllHeld ? STATUS_NOT_ALL_ASSIGNED : Status;
}

NTSTATUS NTAPI NtAdjustPrivilegesToken(HANDLE Handle, BOOLEAN DisableAll, PTOKEN_PRIVILEGES Changes,
                                       ULONG Room, PTOKEN_PRIVILEGES Previous, PULONG Needed)
{
    TOKEN *Token;
    NTSTATUS Status =
        DisableAll || Changes
            ? ObReferenceForCaller(Handle, TOKEN_ADJUST_PRIVILEGES | (Previous ? TOKEN_QUERY : 0),
                                   &SepTokenType, &Token)
            : STATUS_INVALID_PARAMETER;

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    KeEnterCriticalRegion();
    ExAcquireResourceExclusiveLite(&SepTokenLock, TRUE);
    ULONG64 Enabled = DisableAll ? 0 : Token->Enabled;
    if (!DisableAll) {
        Status = SepApplyChanges(Token, Changes, &Enabled);
    }
    if (NT_SUCCESS(Status) && Previous) {
        EX_REPLY Reply = ExStartReply(Previous, Room, 0);

        SepListPrivileges(&Reply, Token, Token->Enabled ^ Enabled);
        const NTSTATUS Listed = ExFinishReply(&Reply, STATUS_BUFFER_TOO_SMALL, Needed);
        Status = NT_SUCCESS(Listed) ? Status : Listed;
    }
    if (NT_SUCCESS(Status)) {
        Token->Enabled = Enabled;
    }
    ExReleaseResourceLite(&SepTokenLock);
    KeLeaveCriticalRegion();
    ObDereferenceObject(Token);
    return Status;
}

LUID SepNewLuid(VOID)
{
    static _Atomic ULONG Last = SeAdministratorLogon;
    return (LUID){++Last, 0};
}

NTSTATUS NTAPI NtAllocateLocallyUniqueId(PLUID Luid)
{
    const LUID New = SepNewLuid();
    return ExCopyToCaller(Luid, &New, sizeof(New));
}
