/*
 * The language handlers behind C's __try, __except and __finally. Version 4 differs from version 3
 * in guarding its frame with the module's security cookie.
 */
#include "fakekernel/arch/x86/rtl/chain.h"

enum {
    OutsideAllScopes = -1, /* version 4 has -2 */
    NoStackCookie = -2,
    FastFailStackCookie = 2,
};

typedef struct _RTLP_SCOPE {
    LONG Enclosing;
    const VOID *Filter;  /* NULL for a __finally */
    const VOID *Handler; /* the __except or __finally block */
} RTLP_SCOPE;

/* The word at `Offset` is the cookie xor the address at `XorOffset`. Both count from ebp. */
typedef struct _RTLP_COOKIE_PLACE {
    LONG Offset;
    LONG XorOffset;
} RTLP_COOKIE_PLACE;

typedef struct _RTLP_SCOPE_TABLE4 {
    RTLP_COOKIE_PLACE StackCookie;
    RTLP_COOKIE_PLACE FrameCookie;
    RTLP_SCOPE Scopes[];
} RTLP_SCOPE_TABLE4;

/* What a function with a __try keeps below the ebp that its filters and blocks expect. */
typedef struct _RTLP_TRY_FRAME {
    ULONG SavedEsp;
    PEXCEPTION_POINTERS Pointers;
    RTLP_REGISTRATION Registration;
    ULONG_PTR Table; /* in version 4, xor the cookie */
    LONG Level;      /* the innermost scope that the function is in */
} RTLP_TRY_FRAME;

/* Stands in the chain while a __finally block runs for an unwind. */
typedef struct _RTLP_FINALLY_GUARD {
    RTLP_REGISTRATION Registration;
    const RTLP_TRY_FRAME *Frame;
    LONG Level;
} RTLP_FINALLY_GUARD;

typedef VOID FASTCALL RTLP_COOKIE_CHECK(ULONG_PTR Cookie);

static RTLP_TRY_FRAME *RtlpTryFrameOf(RTLP_REGISTRATION *Registration)
{
    return CONTAINING_RECORD(Registration, RTLP_TRY_FRAME, Registration);
}

/* It only marks the guard. An unwind that passes it goes on from the level that is in the frame. */
static EXCEPTION_DISPOSITION __cdecl RtlpFinallyGuardHandler(PEXCEPTION_RECORD Record,
                                                             RTLP_REGISTRATION *Frame,
                                                             PCONTEXT Context,
                                                             RTLP_REGISTRATION **Dispatcher)
{
    return ExceptionContinueSearch;
}

int __cdecl RtlpAbnormalTermination(VOID)
{
    const RTLP_FINALLY_GUARD *Guard = (RTLP_FINALLY_GUARD *)RtlpFirstRegistration();

    return Guard != EXCEPTION_CHAIN_END && Guard->Registration.Handler == RtlpFinallyGuardHandler &&
           Guard->Frame->Level == Guard->Level;
}

/* Leaves scopes until the function is in `Target`, and runs their __finally blocks. */
static VOID RtlpLeaveScopes(RTLP_TRY_FRAME *Frame, const RTLP_SCOPE *Scopes, LONG Target)
{
    while (Frame->Level >= 0 && Frame->Level != Target) {
        const RTLP_SCOPE *Scope = &Scopes[Frame->Level];

        /* The level moves on first, so that an unwind that collides does not run a block again. */
        Frame->Level = Scope->Enclosing;
        if (!Scope->Filter) {
            RTLP_FINALLY_GUARD Guard = {
                {RtlpFirstRegistration(), RtlpFinallyGuardHandler}, Frame, Frame->Level};

            RtlpSetFirstRegistration(&Guard.Registration);
            RtlpCallInFrame(Scope->Handler, Frame + 1);
            RtlpSetFirstRegistration(Guard.Registration.Next);
        }
    }
}

static EXCEPTION_DISPOSITION RtlpHandleInScopes(PEXCEPTION_RECORD Record, PCONTEXT Context,
                                                RTLP_TRY_FRAME *Frame, const RTLP_SCOPE *Scopes)
{
    EXCEPTION_POINTERS Pointers = {Record, Context};

    if (RtlpIsUnwinding(Record)) {
        RtlpLeaveScopes(Frame, Scopes, OutsideAllScopes);
        return ExceptionContinueSearch;
    }
    for (LONG Level = Frame->Level; Level >= 0; Level = Scopes[Level].Enclosing) {
        if (!Scopes[Level].Filter) {
            continue;
        }
        Frame->Pointers = &Pointers;
        const LONG Verdict = RtlpCallInFrame(Scopes[Level].Filter, Frame + 1);
        if (Verdict < 0) {
            return ExceptionContinueExecution;
        }
        if (Verdict > 0) {
            RtlUnwind(&Frame->Registration, NULL, Record, NULL);
            RtlpLeaveScopes(Frame, Scopes, Level);
            Frame->Level = Scopes[Level].Enclosing;
            RtlpJumpIntoFrame(Scopes[Level].Handler, Frame + 1);
        }
    }
    return ExceptionContinueSearch;
}

EXCEPTION_DISPOSITION __cdecl _except_handler3(PEXCEPTION_RECORD Record,
                                               RTLP_REGISTRATION *Registration, PCONTEXT Context,
                                               RTLP_REGISTRATION **Dispatcher)
{
    RTLP_TRY_FRAME *Frame = RtlpTryFrameOf(Registration);

    return RtlpHandleInScopes(Record, Context, Frame, (const RTLP_SCOPE *)Frame->Table);
}

static DECLSPEC_NORETURN VOID RtlpFailCookieCheck(VOID)
{
    __asm__ volatile("int $0x29" : : "c"(FastFailStackCookie));
    __builtin_unreachable();
}

/* With no `Check`, a wrong cookie is a fast fail. */
static VOID RtlpCheckCookie(const RTLP_TRY_FRAME *Frame, RTLP_COOKIE_PLACE Place, ULONG_PTR Cookie,
                            RTLP_COOKIE_CHECK *Check)
{
    const UCHAR *Ebp = (const UCHAR *)(Frame + 1);
    const ULONG_PTR Found = load32(Ebp + Place.Offset) ^ (ULONG_PTR)(Ebp + Place.XorOffset);

    if (Check) {
        Check(Found);
    } else if (Found != Cookie) {
        RtlpFailCookieCheck();
    }
}

EXCEPTION_DISPOSITION __cdecl _except_handler4_common(
    const ULONG_PTR *Cookie, RTLP_COOKIE_CHECK *Check, PEXCEPTION_RECORD Record,
    RTLP_REGISTRATION *Registration, PCONTEXT Context, RTLP_REGISTRATION **Dispatcher)
{
    RTLP_TRY_FRAME *Frame = RtlpTryFrameOf(Registration);
    const RTLP_SCOPE_TABLE4 *Table = (const RTLP_SCOPE_TABLE4 *)(Frame->Table ^ *Cookie);

    if (Table->StackCookie.Offset != NoStackCookie) {
        RtlpCheckCookie(Frame, Table->StackCookie, *Cookie, Check);
    }
    RtlpCheckCookie(Frame, Table->FrameCookie, *Cookie, Check);
    return RtlpHandleInScopes(Record, Context, Frame, Table->Scopes);
}

/*
 * Microsoft's toolchain links a copy of this into each module. For a module that imports it, the
 * registration points at the module's import thunk, which leads to the cookie.
 */
EXCEPTION_DISPOSITION __cdecl _except_handler4(PEXCEPTION_RECORD Record,
                                               RTLP_REGISTRATION *Registration, PCONTEXT Context,
                                               RTLP_REGISTRATION **Dispatcher)
{
    PUCHAR Base;
    const struct pe_image *Image = RtlpImageAt((PVOID)Registration->Handler, &Base);
    const ULONG_PTR Cookie = Image ? (ULONG_PTR)pe_image_security_cookie(Image) : 0;

    if (Cookie == 0) {
        RtlpFailCookieCheck();
    }
    return _except_handler4_common((ULONG_PTR *)Cookie, NULL, Record, Registration, Context,
                                   Dispatcher);
}

/* Microsoft's compiler calls these two to leave a __try by goto or return, past its __finally. */
VOID __cdecl _local_unwind2(RTLP_REGISTRATION *Registration, LONG Target)
{
    RTLP_TRY_FRAME *Frame = RtlpTryFrameOf(Registration);

    RtlpLeaveScopes(Frame, (const RTLP_SCOPE *)Frame->Table, Target);
}

VOID __cdecl _local_unwind4(const ULONG_PTR *Cookie, RTLP_REGISTRATION *Registration, LONG Target)
{
    RTLP_TRY_FRAME *Frame = RtlpTryFrameOf(Registration);

    RtlpLeaveScopes(Frame, ((const RTLP_SCOPE_TABLE4 *)(Frame->Table ^ *Cookie))->Scopes, Target);
}

VOID __cdecl _global_unwind2(RTLP_REGISTRATION *Registration)
{
    RtlUnwind(Registration, NULL, NULL, NULL);
}
