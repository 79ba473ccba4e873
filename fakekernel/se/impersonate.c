/* A thread that acts with a client's token in place of its process's. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"
#include "fakekernel/se/internal.h"

typedef struct _SE_IMPERSONATION {
    PACCESS_TOKEN Token; /* referenced */
    SECURITY_IMPERSONATION_LEVEL Level;
    BOOLEAN CopyOnOpen;
    BOOLEAN EffectiveOnly;
} SE_IMPERSONATION;

static KSPIN_LOCK SepImpersonationLock; /* guards every thread's pointer */

NTSTATUS NTAPI PsImpersonateClient(PETHREAD Thread, PACCESS_TOKEN Token, BOOLEAN CopyOnOpen,
                                   BOOLEAN EffectiveOnly, SECURITY_IMPERSONATION_LEVEL Level)
{
    SE_IMPERSONATION *New = Token ? MmAllocateZeroed(sizeof(*New), "PsIm") : NULL;

    if (New) {
        *New = (SE_IMPERSONATION){Token, Level, CopyOnOpen, EffectiveOnly};
        ObReferenceObject(Token);
    } else if (Token) {
        return STATUS_NO_MEMORY;
    }
    const KIRQL Irql = KiLock(&SepImpersonationLock);
    SE_IMPERSONATION *Old = Thread->Impersonation;
    Thread->Impersonation = New;
    KiUnlock(&SepImpersonationLock, Irql);
    if (Old) {
        ObDereferenceObject(Old->Token);
        ExFreePool(Old);
    }
    return STATUS_SUCCESS;
}

VOID NTAPI PsRevertToSelf(VOID)
{
    PsImpersonateClient(PsGetCurrentThread(), NULL, FALSE, FALSE, SecurityAnonymous);
}

PACCESS_TOKEN NTAPI PsReferenceImpersonationToken(PETHREAD Thread, PBOOLEAN CopyOnOpen,
                                                  PBOOLEAN EffectiveOnly,
                                                  PSECURITY_IMPERSONATION_LEVEL Level)
{
    const KIRQL Irql = KiLock(&SepImpersonationLock);
    const SE_IMPERSONATION Current =
        Thread->Impersonation ? *Thread->Impersonation : (SE_IMPERSONATION){0};

    if (Current.Token) {
        ObReferenceObject(Current.Token);
    }
    KiUnlock(&SepImpersonationLock, Irql);
    *CopyOnOpen = Current.CopyOnOpen;
    *EffectiveOnly = Current.EffectiveOnly;
    *Level = Current.Level;
    return Current.Token;
}

VOID NTAPI PsDereferenceImpersonationToken(PACCESS_TOKEN Token)
{
    if (Token) {
        ObDereferenceObject(Token);
    }
}

static TOKEN *SepCopyToken(const TOKEN *Token, SECURITY_IMPERSONATION_LEVEL Level)
{
    TOKEN *Copy = SepCreateToken(Token->Identity);

    if (Copy) {
        Copy->Enabled = Token->Enabled;
        Copy->Type = TokenImpersonation;
        Copy->Level = Level;
    }
    return Copy;
}

/* Static tracking takes a copy of the client's token. Dynamic tracking shares it. */
NTSTATUS NTAPI SeCreateClientSecurityFromSubjectContext(PSECURITY_SUBJECT_CONTEXT Subject,
                                                        PSECURITY_QUALITY_OF_SERVICE Quality,
                                                        BOOLEAN IsRemote,
                                                        PSECURITY_CLIENT_CONTEXT Client)
{
    const SECURITY_IMPERSONATION_LEVEL Least =
        IsRemote ? SecurityDelegation : SecurityImpersonation;
    const BOOLEAN Shares = Quality->ContextTrackingMode == SECURITY_DYNAMIC_TRACKING;
    TOKEN *Token = SeQuerySubjectContextToken(Subject);

    if (Subject->ClientToken &&
        Subject->ImpersonationLevel < max(Least, Quality->ImpersonationLevel)) {
        return STATUS_BAD_IMPERSONATION_LEVEL;
    }
    if (Shares) {
        ObReferenceObject(Token);
    }
    *Client = (SECURITY_CLIENT_CONTEXT){
        .SecurityQos = *Quality,
        .ClientToken = Shares ? Token : SepCopyToken(Token, Quality->ImpersonationLevel),
        .DirectlyAccessClientToken = Shares,
        .DirectAccessEffectiveOnly = Quality->EffectiveOnly,
        .ServerIsRemote = IsRemote,
    };
    return Client->ClientToken ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

NTSTATUS NTAPI SeCreateClientSecurity(PETHREAD Thread, PSECURITY_QUALITY_OF_SERVICE Quality,
                                      BOOLEAN IsRemote, PSECURITY_CLIENT_CONTEXT Client)
{
    SECURITY_SUBJECT_CONTEXT Subject;

    SeCaptureSubjectContextEx(Thread, IoThreadToProcess(Thread), &Subject);
    const NTSTATUS Status =
        SeCreateClientSecurityFromSubjectContext(&Subject, Quality, IsRemote, Client);
    SeReleaseSubjectContext(&Subject);
    return Status;
}

NTSTATUS NTAPI SeImpersonateClientEx(PSECURITY_CLIENT_CONTEXT Client, PETHREAD Server)
{
    return PsImpersonateClient(Server ? Server : PsGetCurrentThread(), Client->ClientToken, TRUE,
                               Client->SecurityQos.EffectiveOnly,
                               Client->SecurityQos.ImpersonationLevel);
}

VOID NTAPI SeImpersonateClient(PSECURITY_CLIENT_CONTEXT Client, PETHREAD Server)
{
    SeImpersonateClientEx(Client, Server);
}

/* A token's descriptor allows everyone, so it does not matter who opens it. */
NTSTATUS NTAPI NtOpenThreadTokenEx(HANDLE ThreadHandle, ACCESS_MASK Access, BOOLEAN AsSelf,
                                   ULONG Flags, PHANDLE Handle)
{
    SECURITY_IMPERSONATION_LEVEL Level;
    BOOLEAN Copies;
    PETHREAD Thread;
    const NTSTATUS Status = ObReferenceForCaller(ThreadHandle, THREAD_QUERY_LIMITED_INFORMATION,
                                                 PspThreadTypePointer, &Thread);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    TOKEN *Token = PsReferenceImpersonationToken(Thread, &Copies, &(BOOLEAN){0}, &Level);
    ObDereferenceObject(Thread);
    if (!Token) {
        return STATUS_NO_TOKEN;
    }
    if (Copies) {
        TOKEN *Original = Token;

        Token = SepCopyToken(Original, Level);
        ObDereferenceObject(Original);
    }
    return Token ? ObOpenPointerForCaller(Token, Flags, Access, Handle)
                 : STATUS_INSUFFICIENT_RESOURCES;
}

NTSTATUS NTAPI NtOpenThreadToken(HANDLE Thread, ACCESS_MASK Access, BOOLEAN AsSelf, PHANDLE Handle)
{
    return NtOpenThreadTokenEx(Thread, Access, AsSelf, 0, Handle);
}
