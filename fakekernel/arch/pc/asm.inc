/* Assembly that x86 and x64 share. */
#include "fakekernel/arch/pc/layout.h"

/* From real or 32-bit protected mode, with the root table in eax. A far jump must follow. */
.macro ENABLE_PAGING efer
    mov cr3, eax
    mov eax, PC_CR4
    mov cr4, eax
    mov ecx, PC_MSR_EFER
    mov eax, \efer
    xor edx, edx
    wrmsr
    mov eax, PC_CR0
    mov cr0, eax
.endm

/* One stub for each vector. It pushes an error code where the CPU does not, and then the vector. */
.macro TRAP_STUBS entry
    .set vector, 0
    .rept 256
    .if vector != 8 && (vector < 10 || vector > 14) && vector != 17 && vector != 21
    push 0
    .endif
    .byte 0x68 /* push imm32 */
    .long vector
    jmp \entry
    .balign PC_TRAP_STUB_SIZE, 0xcc
    .set vector, vector + 1
    .endr
.endm
