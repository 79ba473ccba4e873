/* Changing stacks. */
#include "cores/base/asm.inc"
#include "fakekernel/arch/x64/layout.h"

/*
 * SwapContext(SavedStack, NextStack, Next). Both threads have this frame, so one set of unwind
 * data fits before and after the switch. The current thread changes together with the stack, which
 * lets a probe find the right shadow stack on the way out. A new thread's frame is not aligned
 * as the others are, since it returns into the start of a function.
 *
 *   return address
 *   rbx, rbp, rsi, rdi, r12 to r15
 *   mxcsr
 *   xmm6 to xmm15
 *   home space                       <- rsp, *SavedStack
 */
HOTPATCHABLE_FUNCTION SwapContext
    .byte 0x40 /* An empty REX prefix makes the push two bytes long. */
    .irp register, rbx, rbp, rsi, rdi, r12, r13, r14, r15
    PUSH_REGISTER \register
    .endr
    ALLOCATE SWITCH_SIZE
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups [rsp + SWITCH_XMM + 16 * (\n - 6)], xmm\n
    .seh_savexmm xmm\n, SWITCH_XMM + 16 * (\n - 6)
    .endr
    END_PROLOGUE
    stmxcsr [rsp + SWITCH_MXCSR]

    mov [rcx], rsp
    mov rsp, rdx
    mov gs:[PCR_CURRENT_THREAD], r8

    .globl KiSwapContextResume
KiSwapContextResume:
    ldmxcsr [rsp + SWITCH_MXCSR]
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups xmm\n, [rsp + SWITCH_XMM + 16 * (\n - 6)]
    .endr
    add rsp, SWITCH_SIZE
    .irp register, r15, r14, r13, r12, rdi, rsi, rbp, rbx
    pop \register
    .endr
    ret
END_FUNCTION

/*
 * KiCallOnStack(Context, Routine, StackBase).
 *
 *   old stack: return address, rbp   <- rbp
 *   new stack: home space            <- rsp
 */
HOTPATCHABLE_FUNCTION KiCallOnStack
    .byte 0x40
    PUSH_REGISTER rbp
    mov rbp, rsp
    .seh_setframe rbp, 0
    END_PROLOGUE
    lea rsp, [r8 - 32]
    call rdx
    nop /* Keeps the return address out of the epilogue. */
    lea rsp, [rbp]
    pop rbp
    ret
END_FUNCTION
