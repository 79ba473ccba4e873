/* Entering long mode, for the boot loader and for the other CPUs' start-up code. */

/* From real or 32-bit protected mode, with the top page table in eax. A far jump must follow. */
.macro ENABLE_LONG_MODE
    mov cr3, eax
    mov eax, X64_CR4
    mov cr4, eax
    mov ecx, X64_MSR_EFER
    mov eax, X64_EFER
    xor edx, edx
    wrmsr
    mov eax, X64_CR0
    mov cr0, eax
.endm

#define BOOT_GDT_LIMIT 31

.macro BOOT_GDT
    .quad 0, 0, X64_KERNEL_CODE_DESCRIPTOR, X64_KERNEL_DATA_DESCRIPTOR
.endm
