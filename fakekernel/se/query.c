/* What can be asked about a token. */
#include "fakekernel/ob/ob.h"
#include "fakekernel/se/internal.h"

VOID SepListPrivileges(EX_REPLY *Reply, const TOKEN *Token, ULONG64 Which)
{
    ULONG Count = 0;

    Reply->Size = offsetof(TOKEN_PRIVILEGES, Privileges);
    for (LUID Luid = {0}; Luid.LowPart <= SE_MAX_WELL_KNOWN_PRIVILEGE; Luid.LowPart++) {
        const ULONG64 Bit = SepPrivilegeBit(Luid);
        const LUID_AND_ATTRIBUTES Entry = {
            Luid,
            (Token->Enabled & Bit ? SE_PRIVILEGE_ENABLED : 0) |
                (Token->Identity->EnabledByDefault & Bit ? SE_PRIVILEGE_ENABLED_BY_DEFAULT : 0),
        };

        if (Which & Bit) {
            ExAppendReply(Reply, &Entry, sizeof(Entry));
            Count++;
        }
    }
    ExWriteReply(Reply, 0, &Count, sizeof(Count));
}

/* An array at `Offset`, and then the SIDs that it points to. */
static VOID SepListSids(EX_REPLY *Reply, ULONG Offset, const SID_AND_ATTRIBUTES *Sids, ULONG Count)
{
    Reply->Size = Offset + Count * sizeof(*Sids);
    for (ULONG Index = 0; Index < Count; Index++) {
        SID_AND_ATTRIBUTES Entry;

        RtlZeroMemory(&Entry, sizeof(Entry));
        Entry.Sid = ExAppendReply(Reply, Sids[Index].Sid, RtlLengthSid(Sids[Index].Sid));
        Entry.Attributes = Sids[Index].Attributes;
        ExWriteReply(Reply, Offset + Index * sizeof(Entry), &Entry, sizeof(Entry));
    }
}

/* A pointer, and then what it points to. */
static VOID SepPointTo(EX_REPLY *Reply, SE_PART Part, const VOID *Data)
{
    Reply->Size = sizeof(Data);
    Data = ExAppendReply(Reply, Data, SepSizeOfPart(Part, Data));
    ExWriteReply(Reply, 0, (const VOID *)&Data, sizeof(Data));
}

static VOID SepAppendStatistics(EX_REPLY *Reply, const TOKEN *Token)
{
    const TOKEN_STATISTICS Statistics = {
        .TokenId = Token->Id,
        .AuthenticationId = Token->Identity->Logon,
        .ExpirationTime.QuadPart = MAXLONGLONG,
        .TokenType = Token->Type,
        .ImpersonationLevel = Token->Level,
        .GroupCount = Token->Identity->GroupCount,
        .PrivilegeCount = __builtin_popcountll(Token->Identity->Privileges),
    };
    ExAppendReply(Reply, &Statistics, sizeof(Statistics));
}

static BOOLEAN SepDescribeToken(EX_REPLY *Reply, const TOKEN *Token, TOKEN_INFORMATION_CLASS Class)
{
    const SE_IDENTITY *Identity = Token->Identity;
    const SID_AND_ATTRIBUTES Label = {Identity->Integrity,
                                      SE_GROUP_INTEGRITY | SE_GROUP_INTEGRITY_ENABLED};

    switch (Class) {
    case TokenUser:
        SepListSids(Reply, 0, &(SID_AND_ATTRIBUTES){Identity->User, 0}, 1);
        break;
    case TokenIntegrityLevel:
        SepListSids(Reply, 0, &Label, 1);
        break;
    case TokenGroups:
        SepListSids(Reply, offsetof(TOKEN_GROUPS, Groups), Identity->Groups, Identity->GroupCount);
        ExWriteReply(Reply, 0, &Identity->GroupCount, sizeof(ULONG));
        break;
    case TokenPrivileges:
        SepListPrivileges(Reply, Token, Identity->Privileges);
        break;
    case TokenOwner:
        SepPointTo(Reply, SeOwner, SepExports.SeAliasAdminsSid);
        break;
    case TokenPrimaryGroup:
        SepPointTo(Reply, SeGroup, Identity->PrimaryGroup);
        break;
    case TokenDefaultDacl:
        SepPointTo(Reply, SeDacl, SepDefaultDacl);
        break;
    case TokenStatistics:
        SepAppendStatistics(Reply, Token);
        break;
    case TokenType:
        ExAppendReply(Reply, &Token->Type, sizeof(Token->Type));
        break;
    case TokenImpersonationLevel:
        ExAppendReply(Reply, &Token->Level, sizeof(Token->Level));
        return Token->Type == TokenImpersonation;
    case TokenSessionId:
        ExAppendReply(Reply, &Identity->Session, sizeof(ULONG));
        break;
    case TokenElevation:
        ExAppendReply(Reply, &(ULONG){SeTokenIsAdmin((PVOID)Token)}, sizeof(ULONG));
        break;
    default:
        return FALSE;
    }
    return TRUE;
}

/* No class changes its size, so it can be measured first. 0 if there is no such class. */
static ULONG SepMeasure(const TOKEN *Token, TOKEN_INFORMATION_CLASS Class)
{
    EX_REPLY Reply = {0};
    return SepDescribeToken(&Reply, Token, Class) ? Reply.Size : 0;
}

NTSTATUS NTAPI NtQueryInformationToken(HANDLE Handle, TOKEN_INFORMATION_CLASS Class, PVOID Buffer,
                                       ULONG Room, PULONG Needed)
{
    TOKEN *Token;
    const NTSTATUS Status = ObReferenceForCaller(Handle, TOKEN_QUERY, &SepTokenType, &Token);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    EX_REPLY Reply = ExStartReply(Buffer, SepMeasure(Token, Class) <= Room ? Room : 0, 0);
    const BOOLEAN Known = SepDescribeToken(&Reply, Token, Class);
    ObDereferenceObject(Token);
    return Known ? ExFinishReply(&Reply, STATUS_BUFFER_TOO_SMALL, Needed)
                 : STATUS_INVALID_INFO_CLASS;
}

/* Two classes give a number in place of the pointer. */
NTSTATUS NTAPI SeQueryInformationToken(PACCESS_TOKEN Token, TOKEN_INFORMATION_CLASS Class,
                                       PVOID *Information)
{
    const SE_IDENTITY *Identity = ((TOKEN *)Token)->Identity;
    EX_REPLY Reply = {.Room = SepMeasure(Token, Class), .Trusted = TRUE};

    if (Class == TokenSessionId || Class == TokenIntegrityLevel) {
        *(PULONG)Information = Class == TokenSessionId
                                   ? Identity->Session
                                   : *RtlSubAuthoritySid(Identity->Integrity, 0);
        return STATUS_SUCCESS;
    }
    if (Reply.Room == 0) {
        return STATUS_INVALID_INFO_CLASS;
    }
    *Information = Reply.Buffer = ExAllocatePoolWithTag(PagedPool, Reply.Room, SE_TAG);
    if (!Reply.Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    SepDescribeToken(&Reply, Token, Class);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI SeQuerySessionIdToken(PACCESS_TOKEN Token, PULONG Session)
{
    return SeQueryInformationToken(Token, TokenSessionId, (PVOID *)Session);
}
