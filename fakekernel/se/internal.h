/* What the security files share. */
#pragma once

#include "fakekernel/ex/reply.h"
#include "fakekernel/se/se.h"

#define SE_TAG POOL_TAG("Se  ")

/* A constant SID. The arguments after the authority are its subauthorities. */
#define SE_SID(Authority, ...)                                                                     \
    ((PSID)(const ULONG[]){SID_REVISION | (sizeof((ULONG[]){__VA_ARGS__}) / sizeof(ULONG)) << 8,   \
                           (ULONG)(Authority) << 24, __VA_ARGS__})

/* The last byte of a SID_IDENTIFIER_AUTHORITY. */
enum {
    SeNullAuthority = 0,
    SeWorldAuthority = 1,
    SeLocalAuthority = 2,
    SeCreatorAuthority = 3,
    SeNtAuthority = 5,
    SeLabelAuthority = 16,
};

#define SE_ALIAS_SID(Rid) SE_SID(SeNtAuthority, SECURITY_BUILTIN_DOMAIN_RID, Rid)
#define SE_SYSTEM_SID     SE_SID(SeNtAuthority, SECURITY_LOCAL_SYSTEM_RID)
#define SE_ADMINS_SID     SE_ALIAS_SID(DOMAIN_ALIAS_RID_ADMINS)
#define SE_WORLD_SID      SE_SID(SeWorldAuthority, SECURITY_WORLD_RID)

/* descriptor.c. In the order that both forms of descriptor have. */
typedef enum _SE_PART {
    SeOwner,
    SeGroup,
    SeSacl,
    SeDacl,
    SePartCount,
} SE_PART;

/* An absolute descriptor. An ACL that is not present is NULL. */
typedef struct _SE_PARTS {
    UCHAR Revision;
    UCHAR Reserved;
    SECURITY_DESCRIPTOR_CONTROL Control;
    PVOID Parts[SePartCount];
} SE_PARTS;

/* What a descriptor says about one of its parts. */
typedef struct _SE_PART_BITS {
    SECURITY_INFORMATION Selector;
    SECURITY_DESCRIPTOR_CONTROL Present; /* 0 for a SID */
    SECURITY_DESCRIPTOR_CONTROL Defaulted;
    SECURITY_DESCRIPTOR_CONTROL Others;
} SE_PART_BITS;
extern const SE_PART_BITS SepPartBits[SePartCount];

/* Reads only the header, and takes its offsets from `Base`. */
SE_PARTS SepUnpackAt(const VOID *Header, const VOID *Base);
SE_PARTS SepUnpack(const VOID *Descriptor);
/* Reads no more than a SID's or an ACL's first eight bytes. */
ULONG SepSizeOfPart(SE_PART Part, const VOID *Data);
/* Makes a self-relative descriptor in pool. */
NTSTATUS SepPack(const SE_PARTS *Parts, POOL_TYPE PoolType, PSECURITY_DESCRIPTOR *Packed);

/* acl.c */
#define FOR_EACH_ACE(Ace, Acl)                                                                     \
    for (PACCESS_ALLOWED_ACE Ace = (PVOID)((Acl) + 1), End = SepAceAt(Acl, (Acl)->AceCount);       \
         (Ace) != End; (Ace) = (PVOID)((PUCHAR)(Ace) + (Ace)->Header.AceSize))

/* The ACL's end if `Index` is its count, or NULL if the entries before it leave the ACL. */
PVOID SepAceAt(const ACL *Acl, ULONG Index);
/* Whether it is laid out as an ACCESS_ALLOWED_ACE. */
static inline BOOLEAN SepIsPlainAce(const ACE_HEADER *Ace)
{
    return Ace->AceType <= ACCESS_MAX_MS_V2_ACE_TYPE;
}
NTSTATUS SepAddAce(PACL Acl, UCHAR Type, ULONG Flags, ACCESS_MASK Access, PSID Sid);
BOOLEAN NTAPI RtlValidAcl(PACL Acl);

/* token.c */
#define SE_GROUP_MANDATORY          0x01
#define SE_GROUP_ENABLED_BY_DEFAULT 0x02
#define SE_GROUP_ENABLED            0x04
#define SE_GROUP_OWNER              0x08
#define SE_GROUP_INTEGRITY          0x20
#define SE_GROUP_INTEGRITY_ENABLED  0x40

enum {
    SeAdministratorLogon = 0x10000 /* the first LUID that is not well known */
};

typedef struct _SE_IDENTITY {
    PSID User;
    PSID PrimaryGroup;
    PSID Integrity;
    const SID_AND_ATTRIBUTES *Groups;
    ULONG GroupCount;
    LUID Logon;
    ULONG Session;
    ULONG64 Privileges; /* by their numbers */
    ULONG64 EnabledByDefault;
} SE_IDENTITY;

typedef struct _TOKEN {
    const SE_IDENTITY *Identity;
    LUID Id;
    ULONG64 Enabled;
    TOKEN_TYPE Type;
    SECURITY_IMPERSONATION_LEVEL Level;
} TOKEN;

/* Held exclusively to change any token. */
extern ERESOURCE SepTokenLock;
extern struct _OBJECT_TYPE SepTokenType;
extern const ACL *const SepDefaultDacl;
extern const SE_EXPORTS SepExports;

/* 0 if there is no such privilege. */
static inline ULONG64 SepPrivilegeBit(LUID Privilege)
{
    return Privilege.HighPart == 0 && Privilege.LowPart < 64 ? 1ULL << Privilege.LowPart : 0;
}

TOKEN *SepCreateToken(const SE_IDENTITY *Identity);
BOOLEAN SepTokenHasSid(const TOKEN *Token, PSID Sid);
LUID SepNewLuid(VOID);

/* query.c. Writes a TOKEN_PRIVILEGES. */
VOID SepListPrivileges(EX_REPLY *Reply, const TOKEN *Token, ULONG64 Which);
