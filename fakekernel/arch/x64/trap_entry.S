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

/* One stub for each vector. They are one function so that a fault in any of them has a symbol. */
    .balign X64_TRAP_STUB_SIZE
FUNCTION KiTrapStubs
    END_PROLOGUE
    .set vector, 0
    .rept 256
    .if vector != 8 && (vector < 10 || vector > 14) && vector != 17 && vector != 21
    push 0
    .endif
    .byte 0x68 /* push imm32 */
    .long vector
    jmp KiTrapEntry
    .balign X64_TRAP_STUB_SIZE, 0xcc
    .set vector, vector + 1
    .endr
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

    mov rcx, rsp
    call KiDispatchTrap

    cli
    ldmxcsr [rsp + TRAP_MXCSR]
    .irp n, 0, 1, 2, 3, 4, 5
    movaps xmm\n, [rsp + TRAP_XMM + 16 * \n]
    .endr
    FOR_EACH_GENERAL RESTORE
    add rsp, TRAP_VECTOR + 16
    iretq
END_FUNCTION
