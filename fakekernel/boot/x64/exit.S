/* loader_enter_long_mode(top, entry, boot): the boot loader's last step. */
#include "fakekernel/arch/x64/layout.h"
#include "fakekernel/arch/x64/long_mode.inc"

    .intel_syntax noprefix
    .text
    .globl loader_enter_long_mode
loader_enter_long_mode:
    lgdt [gdt_register]
    mov eax, [esp + 4]
    ENABLE_LONG_MODE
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
    BOOT_GDT
gdt_register:
    .short BOOT_GDT_LIMIT
    .long gdt
