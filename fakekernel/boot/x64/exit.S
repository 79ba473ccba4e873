/* loader_enter_kernel(root, entry, boot): the boot loader's last step. */
#include "fakekernel/arch/x64/layout.h"
#include "fakekernel/arch/pc/asm.inc"

    .intel_syntax noprefix
    .text
    .globl loader_enter_kernel
loader_enter_kernel:
    lgdt [gdt_register]
    mov eax, [esp + 4]
    ENABLE_PAGING X64_EFER
    push X64_KERNEL_CODE
    mov eax, offset in_long_mode
    push eax
    retf

    .code64
in_long_mode:
    mov esp, esp
    mov ecx, [rsp + 16]
    jmp qword ptr [rsp + 8]

    .section .rodata
    .balign 8
gdt:
    .quad X64_BOOT_GDT
gdt_register:
    .short X64_BOOT_GDT_LIMIT
    .long gdt
