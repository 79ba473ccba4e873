/*
 * From the IDT to KiDispatchTrap, and back. Code in the .trap section cannot be probed: it is not
 * entered by a call, or it depends on its return address.
 *
 *   ss, rsp, rflags, cs, rip    pushed by the CPU
 *   error code                  by the CPU or the stub
 *   vector                      by the stub
 *   the rest of KTRAP_STATE     <- rsp
 */
#include "cores/base/asm.inc"
#include "fakekernel/arch/pc/asm.inc"
#include "fakekernel/arch/x64/layout.h"

    .section .trap, "xr"

.macro FOR_EACH_GENERAL operation
    .set number, 0
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .if number != 4
    \operation \register, (TRAP_GENERAL+8*number)
    .endif
    .set number, number + 1
    .endr
.endm

.macro SAVE register, offset
    mov [rsp + \offset], \register
    .seh_savereg \register, \offset
.endm

.macro RESTORE register, offset
    mov \register, [rsp + \offset]
.endm

/*
 * The stubs are one function so that a fault in any of them has a symbol. Its unwind data is right
 * at the push of the vector, which is where a chain of page faults may run out of stack.
 */
    .balign PC_TRAP_STUB_SIZE
FUNCTION KiTrapStubs
    .seh_pushframe @code
    END_PROLOGUE
    TRAP_STUBS KiTrapEntry
END_FUNCTION

/*
 * A second double fault would start again at the top of the same stack, overwrite the record of the
 * first, and go round for ever. So this retires the stack, and the second shuts the CPU down, as
 * the busy task gate does on x86. The address of the TSS's slot lies just above the CPU's frame.
 */
FUNCTION KiDoubleFaultEntry
    .seh_pushframe @code
    PUSH_REGISTER rax
    END_PROLOGUE
    mov rax, [rsp + 56]
    mov qword ptr [rax], 0
    mov rax, [rsp]
    mov qword ptr [rsp], 8
    jmp KiTrapEntry
END_FUNCTION

/* Where `syscall` comes, with interrupts off. It builds the frame that `int 0x2e` would. */
FUNCTION KiSystemCall64
    END_PROLOGUE
    swapgs
    mov gs:[PCR_USER_RSP], rsp
    mov rsp, gs:[PCR_TSS]
    mov rsp, [rsp + TSS_RSP0]
    push X64_USER_DATA | 3
    push qword ptr gs:[PCR_USER_RSP]
    push r11
    push X64_USER_CODE | 3
    push rcx
    push 0
    push PC_SYSTEM_CALL_VECTOR
    swapgs
    jmp KiTrapEntry
END_FUNCTION

/* KiExitToUserMode(Trap) */
FUNCTION KiExitToUserMode
    END_PROLOGUE
    mov rsp, rcx
    mov ebx, 1
    jmp .Lexit
END_FUNCTION

/* KiResumeInKernel(Copy) */
FUNCTION KiResumeInKernel
    END_PROLOGUE
    cli
    mov rsp, rcx
    xor ebx, ebx
    jmp .Lexit
END_FUNCTION

/* ebx says whether gs was the user's. */
FUNCTION KiTrapEntry
    .seh_pushframe @code
    ALLOCATED 8
    ALLOCATE TRAP_VECTOR
    FOR_EACH_GENERAL SAVE
    END_PROLOGUE
    .irp n, 0, 1, 2, 3, 4, 5
    movaps [rsp + TRAP_XMM + 16 * \n], xmm\n
    .endr
    stmxcsr [rsp + TRAP_MXCSR]
    cld

    mov ebx, [rsp + TRAP_CS]
    and ebx, 1
    cmp dword ptr [rsp + TRAP_VECTOR], 2
    jne 1f
    /* An NMI can come between a change of ring and its swapgs, so only the base itself can tell. */
    mov ecx, X64_MSR_GS_BASE
    rdmsr
    test edx, edx
    setns bl
1:
    test ebx, ebx
    jz 2f
    swapgs
2:
    mov rcx, rsp
    call KiDispatchTrap

    cli
.Lexit:
    test ebx, ebx
    jz 3f
    swapgs
3:
    ldmxcsr [rsp + TRAP_MXCSR]
    .irp n, 0, 1, 2, 3, 4, 5
    movaps xmm\n, [rsp + TRAP_XMM + 16 * \n]
    .endr
    FOR_EACH_GENERAL RESTORE
    add rsp, TRAP_VECTOR + 16
    iretq
END_FUNCTION
