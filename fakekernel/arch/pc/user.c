/* Crossing between ring 3 and the kernel. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/ex/caller.h"
#include "fakekernel/ke/service.h"
#include "fakekernel/services.h"

enum {
    EFlagsUser = 0x240dd5, /* ID, AC, OF, DF, TF and the arithmetic flags */
    EFlagsAlwaysSet = 0x2,
    MxCsrDefined = 0xffbf,
    EscapeByte = 0x0f,
};

const XSAVE_FORMAT KiCleanFloatState = {.ControlWord = PC_FPU_MODE, .MxCsr = PC_MXCSR};

VOID KiReturnToUserMode(VOID)
{
    KiRestoreInterrupts(TRUE);
    KiPrepareUserReturn();
    KiRestoreFloat(&KiCurrentUserState()->Float);
}

VOID KiSanitizeUserState(KUSER_STATE *State)
{
    PKTRAP_STATE Trap = &State->Trap;

    Trap->SegCs = ARCH_USER_CODE | UserPrivilege;
    Trap->SegSs = ARCH_USER_DATA | UserPrivilege;
    Trap->EFlags = (Trap->EFlags & EFlagsUser) | EFLAGS_INTERRUPTS | EFlagsAlwaysSet;
    State->Float.MxCsr &= MxCsrDefined;
}

/*
 * This frame is never left, so it can hold the user state. The ring-0 stack ends just above that.
 */
VOID KiEnterUserMode(const CONTEXT *Context)
{
    PKTHREAD Thread = KeGetCurrentThread();
    KUSER_STATE State = {.Trap = KiFirstUserTrap(), .Float = KiCleanFloatState};

    KiDisableInterrupts();
    Thread->UserState = &State.Trap;
    Thread->PreviousMode = UserMode;
    KiSetUserContext(Context);
    KiLoadUserState(Thread);
    KiReturnToUserMode();
    KiExitToUserMode(&State.Trap);
}

VOID KiSystemService(PKTRAP_STATE Trap)
{
    ULONG_PTR Arguments[SERVICE_MAX_ARGUMENTS];
    ULONG_PTR *Result = &Trap->General[X86_RAX];
    const ULONG Number = (ULONG)*Result;
    const LONG Count = KiServiceArgumentCount(Number);
    NTSTATUS Status = STATUS_INVALID_SYSTEM_SERVICE;

    *Result = STATUS_SUCCESS;
    KiRestoreInterrupts((Trap->EFlags & EFLAGS_INTERRUPTS) != 0);
    if (Count >= 0) {
        Status = KiCaptureServiceArguments(Trap, Arguments, (ULONG)Count);
    }
    if (NT_SUCCESS(Status)) {
        Status =
            KiDispatchService(Number, Arguments, KiIsFromUserMode(Trap) ? UserMode : KernelMode);
    }
    if (*Result == STATUS_SUCCESS) { /* unless the service has set a context */
        *Result = (ULONG)Status;
    }
}

static BOOLEAN KiIsOneOf(UCHAR Byte, PCSTR Set, SIZE_T Size)
{
    return memchr(Set, Byte, Size - 1) != NULL;
}

BOOLEAN KiIsPrivilegedInstruction(const VOID *UserCode)
{
    static const CHAR Prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3" ARCH_REX_PREFIXES;
    /* ins, outs, in, out, hlt, cli and sti */
    static const CHAR Plain[] = "\x6c\x6d\x6e\x6f\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf4\xfa\xfb";
    /* The system groups, clts, sysret, the cache controls, moves of CRs and DRs, and the MSRs */
    static const CHAR Escaped[] = "\x00\x01\x06\x07\x08\x09\x20\x21\x22\x23\x30\x32\x33\x35";
    const UCHAR *Code = UserCode;
    UCHAR Byte;

    do {
        if (!NT_SUCCESS(ExCopyFromCaller(&Byte, Code++, 1))) {
            return FALSE;
        }
    } while (KiIsOneOf(Byte, Prefixes, sizeof(Prefixes)));

    if (Byte != EscapeByte) {
        return KiIsOneOf(Byte, Plain, sizeof(Plain));
    }
    return NT_SUCCESS(ExCopyFromCaller(&Byte, Code, 1)) &&
           KiIsOneOf(Byte, Escaped, sizeof(Escaped));
}
