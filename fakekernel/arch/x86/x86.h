/* The x86 half of pc.h. */
#pragma once

#define ARCH_USER_CODE    X86_USER_CODE
#define ARCH_USER_DATA    X86_USER_DATA
#define ARCH_REX_PREFIXES ""
#define ARCH_PCR_SEGMENT  X86_FS

enum {
    GeneralRegisterCount = 8
};

/* Built by trap_entry.S. */
struct _KTRAP_STATE {
    ULONG SegFs;
    ULONG SegEs;
    ULONG SegDs;
    ULONG General[GeneralRegisterCount];
    ULONG Frame[2]; /* ebp and eip once more, as a link in the chain of frames */
    ULONG Vector;
    ULONG ErrorCode;
    ULONG Ip;
    ULONG SegCs;
    ULONG EFlags;
    ULONG UserSp; /* These two exist only for ring 3. Use General for esp. */
    ULONG SegSs;
};
_Static_assert(offsetof(KTRAP_STATE, General) == TRAP_GENERAL, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, Frame) == TRAP_FRAME, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, Vector) == TRAP_VECTOR, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, Ip) == TRAP_IP, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, SegCs) == TRAP_CS, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, EFlags) == TRAP_EFLAGS, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, UserSp) == TRAP_USER_SP, "trap frame");

static inline ULONG_PTR KiCurrentPcr(VOID)
{
    return __readfsdword(FIELD_OFFSET(KPCR, SelfPcr));
}

static inline PULONG_PTR KiTrapRegister(PKTRAP_STATE Trap, ULONG Number)
{
    return &Trap->General[Number];
}

static inline KTRAP_STATE KiFirstUserTrap(VOID)
{
    return (KTRAP_STATE){
        .SegFs = X86_TEB | UserPrivilege,
        .SegEs = X86_USER_DATA | UserPrivilege,
        .SegDs = X86_USER_DATA | UserPrivilege,
    };
}

/* The stack pointer for entering a function that has no caller: stack walks end at its 0. */
static inline PVOID KiEmptyFrame(PVOID StackBase)
{
    ULONG *ReturnAddress = (ULONG *)StackBase - 1;

    *ReturnAddress = 0;
    return ReturnAddress;
}
