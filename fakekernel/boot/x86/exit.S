/* loader_enter_kernel(root, entry, boot): the boot loader's last step. */
#include "fakekernel/arch/pc/asm.inc"
#include "fakekernel/arch/x86/layout.h"

    .intel_syntax noprefix
    .text
    .globl loader_enter_kernel
loader_enter_kernel:
    lgdt [gdt_register]
    mov eax, [esp + 4]
    ENABLE_PAGING X86_EFER
    mov eax, [esp + 8]
    mov ecx, [esp + 16]
    push X86_KERNEL_CODE
    push eax
    retf

    .section .rodata
    .balign 8
gdt:
    .quad X86_BOOT_GDT
gdt_register:
    .short X86_BOOT_GDT_LIMIT
    .long gdt
