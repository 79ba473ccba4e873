/* The x64 half of pc.h. */
#pragma once

#define ARCH_USER_CODE    X64_USER_CODE
#define ARCH_USER_DATA    X64_USER_DATA
#define ARCH_REX_PREFIXES "@ABCDEFGHIJKLMNO"
#define ARCH_PCR_SEGMENT  X86_GS

#define STACK_ALIGNMENT   16
#define EMPTY_FRAME_SLOTS 5 /* a return address and the home space */

/* Built by trap_entry.S. */
struct _KTRAP_STATE {
    ULONG64 Home[4];
    M128A Xmm[6]; /* The others are nonvolatile, and the kernel's C code uses none. */
    ULONG MxCsr;
    ULONG64 General[X86_REGISTER_COUNT]; /* but not rsp */
    ULONG64 Vector;
    ULONG64 ErrorCode;
    ULONG64 Ip;
    ULONG64 SegCs;
    ULONG64 EFlags;
    ULONG64 Sp;
    ULONG64 SegSs;
};
_Static_assert(offsetof(KTRAP_STATE, Xmm) == TRAP_XMM, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, MxCsr) == TRAP_MXCSR, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, General) == TRAP_GENERAL, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, Vector) == TRAP_VECTOR, "trap frame");
_Static_assert(offsetof(KTRAP_STATE, SegCs) == TRAP_CS, "trap frame");

/* irql_writes.c. Returns FALSE if the invalid opcode is not one of its own. */
BOOLEAN KiEmulateIrqlWrite(PKTRAP_STATE Trap);

static inline ULONG_PTR KiCurrentPcr(VOID)
{
    return (ULONG_PTR)KeGetPcr();
}

static inline PULONG_PTR KiTrapRegister(PKTRAP_STATE Trap, ULONG Number)
{
    return Number == X86_RSP ? &Trap->Sp : &Trap->General[Number];
}

static inline KTRAP_STATE KiFirstUserTrap(VOID)
{
    return (KTRAP_STATE){.MxCsr = PC_MXCSR};
}

/* The stack pointer for entering a function that has no caller: stack walks end at its 0. */
static inline PVOID KiEmptyFrame(PVOID StackBase)
{
    ULONG64 *ReturnAddress = (ULONG64 *)StackBase - EMPTY_FRAME_SLOTS;

    *ReturnAddress = 0;
    return ReturnAddress;
}
